"""Two checks on members that were fitted elsewhere, whatever their library and its parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound import _fitted
from monobound._spec import Declaration
from monobound._tables import Column, Frame
from monobound.errors import DataError

# Of the largest prediction. Singles and doubles may differ by this much.
ROUNDING = 1e-4
# A total is plainly wrong when it is off by this factor, and by this many standard errors.
FACTOR, ERRORS = 1.25, 4.0


def answers_alike(
    predict: Callable[[Any], Any], X: Any, frame: Frame, declared: Declaration, means: NDArray[np.float64]
) -> None:
    """Refuses members whose `means`, from the rows that a search hands them, are not their answers for X itself."""
    columns = [at for at, name in enumerate(frame.names) if name in declared["features"]]
    try:
        own = np.asarray(predict(_fitted.select(X, columns)), np.float64).reshape(len(frame), -1).mean(axis=1)
    except Exception:  # noqa: BLE001
        # They cannot read X as it stands, so there is nothing to differ from.
        return
    differs = (np.abs(own - means) > ROUNDING * np.abs(own).max()) & ~_are_recoded(frame, declared)
    if differs.any():
        row = int(differs.argmax())
        raise DataError(
            f"the members answer otherwise for {differs.sum():,} of {len(frame):,} rows once those are rebuilt for a "
            f"search: {means[row]:.4g} and not {own[row]:.4g} at position {row}. Numbers then come as floats, and a "
            "column has one marker for a missing value. Declare the columns that the members take as labels "
            '"categorical", and spell missing values in one way'
        )


def _are_recoded(frame: Frame, declared: Declaration) -> NDArray[np.bool_]:
    """The rows that the spec itself may change: by a limit, or by taking two values for one."""
    recoded = np.zeros(len(frame), bool)
    for name, keys in declared["features"].items():
        numbers, codes = frame.numbers(name), keys.get("special", declared.get("special"))
        if numbers is not None:
            recoded |= (numbers > keys.get("cap", np.inf)) | (numbers < keys.get("floor", -np.inf))
        if isinstance(codes, Mapping):
            places, values = frame.coded(name)
            is_code = [str(value).removesuffix(".0") in map(str, codes) for value in values]
            recoded |= np.array([*is_code, "missing" in keys])[places]
        if keys.get("labels") == "loose" or (numbers is None and keys.keys() & {"cap", "floor"}):
            recoded[:] = True
    return recoded


def balanced(
    means: NDArray[np.float64], rates: NDArray[np.float64], columns: Mapping[str, Column], declared: Declaration
) -> None:
    """Refuses members whose total is not that of the outcomes. `rates` are those of the rows with any weight."""
    weights = np.ones(len(means))
    for key in ("weight", "count", "exposure"):
        if isinstance(factor := columns.get(declared.get(key, "")), np.ndarray):
            weights = weights * factor
    means, weights = means[weights > 0], weights[weights > 0]
    if (base_rate := declared.get("base_rate")) is not None:
        share = np.average(rates, weights=weights)
        weights = weights * np.where(rates > 0, base_rate / share, (1 - base_rate) / (1 - share))
    weights = weights / weights.sum()
    predicted, observed = weights @ means, weights @ rates
    variance = np.sum((weights * (rates - means)) ** 2)
    if rates.min() >= 0 and observed > 0:
        is_far = not observed / FACTOR < predicted < observed * FACTOR
        # Residuals understate the noise where chance gave few events, so it is scaled to the predicted number too.
        variance = max(variance, np.sum((weights * rates) ** 2) * predicted / observed)
    else:
        is_far = abs(predicted - observed) > (FACTOR - 1) * np.sqrt(weights @ (rates - observed) ** 2)
    if is_far and abs(predicted - observed) > ERRORS * np.sqrt(variance):
        raise DataError(
            f"the members predict {predicted:.4g} on average, but the outcomes average {observed:.4g}. Members that "
            "were fitted with rebalanced classes, or from a base margin such as log(exposure), do not predict the "
            "expected outcome: wrap a function that corrects them. To bound their scores as they are, leave y out"
        )
