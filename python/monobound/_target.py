"""Targets and weights as columns, and which of two labels is the event."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target

from monobound import _core
from monobound._spec import Declaration, is_monotone
from monobound._tables import Array, Column, floats, label, unmasked
from monobound._tables.cells import is_missing
from monobound.errors import DataError, SpecError


def vector(y: Any) -> NDArray[Any]:
    y = unmasked(y)
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c":
        return y
    if hasattr(y, "to_numpy") and not hasattr(y, "iloc"):
        y = np.asarray(y)
    values: NDArray[Any] = column_or_1d(y, warn=True)
    return values


def column(y: NDArray[Any], is_text: bool) -> Column:
    if y.dtype.kind in "iuf" and not (is_text and y.dtype == np.float32) and not np.any((y > 2**53) | (y < -(2**53))):
        return floats(y)
    return Array(y[:, None]).column("x0", is_text)


def weights(argument: str, given: Any, rows: int) -> NDArray[np.float64]:
    values = np.asarray(unmasked(given))
    if values.shape != (rows,) or values.dtype.kind not in "fiubO":
        raise DataError(
            f"{argument} must hold one number for each of the {rows} rows; got {values.dtype} of shape {values.shape}"
        )
    return floats(values)


def labels(argument: str, given: Any, rows: int) -> Column:
    if np.shape(given) not in ((rows,), (rows, 1)):
        raise DataError(f"{argument} must hold one value for each of the {rows} rows; got shape {np.shape(given)}")
    return column(vector(given), True)


def classes(y: NDArray[Any], name: str) -> NDArray[Any]:
    """The labels, sorted."""
    kept = y
    if y.dtype == object:
        labels = [cell for cell in dict.fromkeys(kept.tolist()) if not is_missing(cell)]
        kept = np.array(labels, dtype=object if any(isinstance(cell, str) for cell in labels) else None)
    elif y.dtype.kind in "fiub" and len(kept):
        # Seeing that there are only two is much quicker than sorting.
        ends = np.array([kept.min(), kept.max()])
        kept = ends if np.all((kept == ends[0]) | (kept == ends[1])) else kept
    found = np.unique(kept)
    if found.dtype.kind == "f":
        found = found[~np.isnan(found)]
    if len(found) > 2:
        kind = type_of_target(found, input_name="y")
        raise DataError(
            f"Only binary classification is supported, and this target is {kind}: it holds {len(found)} values, "
            f"such as {found[:3].tolist()}; merge them into two labels, or fit a regressor",
            None,
            name,
        )
    return found


def settle_event(declared: Declaration, labels: NDArray[Any]) -> None:
    """Follows scikit-learn, whose event is the second label, only where that cannot reverse a constraint."""
    if "positive" in declared or len(labels) != 2 or _event(declared, labels) is not None:
        return
    if any(map(is_monotone, declared["features"].values())):
        first, second = labels.tolist()
        raise SpecError(
            f'the labels are {first!r} and {second!r}; say whose probability "increasing" and "decreasing" speak of, '
            f"with positive={first!r} or positive={second!r}"
        )
    declared["positive"] = label(labels[1])


def parse_labels(labels: list[str]) -> NDArray[Any]:
    """A model file's labels, as the booleans or numbers that they spell, or else as text."""
    if sorted(map(str.lower, labels)) == ["false", "true"]:
        return np.array([False, True])
    for kind in (int, float):
        try:
            numbers = [kind(text) for text in labels]
        except ValueError:
            continue
        if [label(number) for number in numbers] == labels:
            return np.sort(numbers)
    return np.sort(np.array(labels, dtype=object))


def event(declared: Declaration, labels: NDArray[Any]) -> int:
    """The position of the positive label."""
    if (position := _event(declared, labels)) is None:
        positive = declared.get("positive")
        raise SpecError(f"`positive` is {positive!r}, but the labels are {labels.tolist()}; name one of them")
    return position


def _event(declared: Declaration, labels: NDArray[Any]) -> int | None:
    positive = label(declared["positive"]) if "positive" in declared else None
    return _core.event([label(value) for value in labels], positive)
