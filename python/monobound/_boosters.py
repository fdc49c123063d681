"""LightGBM's and XGBoost's models as the files that Rust reads, for a champion and for the proof of members."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from monobound import _core, _fitted, _spec, _target
from monobound._job import Job
from monobound._members import Fitted, Members, Translator
from monobound._spec import Declaration
from monobound._tables import Frame, Table
from monobound.errors import NotMonotoneError, SpecError

# The rows that a pair which shows a fault is sought from.
MOST_ROWS = 10_000


@dataclass
class Booster:
    file: bytes
    # The feature that each of its columns is; empty to go by its own names.
    columns: Sequence[str] = ()
    # Whether the event is the label that it knows as 0.
    is_flipped: bool = False


def file(model: Any) -> bytes | None:
    """The trees that the model itself predicts with; None for a model of another library."""
    if "lightgbm" in _fitted.libraries(model):
        return str((model if _fitted.is_booster(model, "lightgbm") else model.booster_).model_to_string()).encode()
    if _fitted.is_booster(model, "xgboost"):
        booster, mark = model.copy(), None
    elif "xgboost" in _fitted.libraries(model):
        # The mark of an estimator, which stops at its best iteration where a Booster does not.
        booster, mark = model.get_booster().copy(), "{}"
    else:
        return None
    booster.set_attr(scikit_learn=mark)
    return bytes(booster.save_raw("ubj"))


def champion(model: Any, declared: Declaration, classes: Any) -> Booster:
    if isinstance(model, str | PathLike):
        return Booster(Path(model).read_bytes())
    if (contents := file(model)) is None:
        raise TypeError(f"champion must be a fitted LightGBM or XGBoost model, or the path of its file; got {model!r}")
    if _own_missing(model):
        raise ValueError(f"the champion reads {model.missing} as missing; replace that by NaN, and set missing=np.nan")
    if classes is None or (own := _fitted.classes([model])) is None:
        return Booster(contents)
    # XGBoost takes only the labels 0 and 1, which then stand for the other label and the event.
    if own.tolist() != classes.tolist() and own.tolist() != [0, 1]:
        raise ValueError(f"y holds {classes.tolist()}, but the champion's labels are {own.tolist()}")
    return Booster(contents, is_flipped=own.tolist() == classes.tolist() and _target.event(declared, classes) == 0)


def translator(declared: Declaration, frame: Frame) -> Translator:
    """For showing a champion's faulty rows as the training table would hold them."""
    knowing = Translator(declared, frame, is_fitted_elsewhere=False)
    knowing.table(frame)
    return knowing


def prove(members: Members, declared: Declaration, frame: Frame, sample: _core.Sample, job: Job) -> None:
    """Refuses a LightGBM or XGBoost member whose trees do not prove the declared directions."""
    fitted = members.predict
    if not isinstance(fitted, Fitted) or not (files := _files(fitted.members)):
        return
    if members.most_categories is None:
        names, table, shown = members.translator.blank.names, members.translator.table(frame), members.translator.rows
    else:
        declared, table = _inputs(sample, members.most_categories)
        names, shown = list(table[0]), _as_matrix

    def booster(at: int) -> Booster:
        own = fitted.columns[at] if fitted.columns else None
        return Booster(files[at], [names[column] for column in own] if own else names, fitted.event == 0)

    try:
        unread = _core.prove([(at, booster(at)) for at in files], _spec.to_json(declared), table, job)
    except NotMonotoneError as error:
        error.rows = shown(error.rows)
        raise
    except SpecError as error:
        unread = [(min(files), str(error))]
    for at, why in unread[:1]:
        warnings.warn(f"member {at} is probed, but not proven to be monotone: {why}", stacklevel=3)


def _files(members: Sequence[Any]) -> dict[int, bytes]:
    return {at: contents for at, member in enumerate(members) if (contents := file(member)) is not None}


def _own_missing(model: Any) -> bool:
    missing = getattr(model, "missing", None)
    return missing is not None and not math.isnan(missing)


def _inputs(sample: _core.Sample, most_categories: int) -> tuple[Declaration, Table]:
    """A spec and a table of the columns that clones are trained on."""
    matrix = sample.matrix(most_categories)
    features: dict[str, Any] = {}
    for it in sample.reference.inputs():
        shape = "categorical" if it["is_categorical"] else "increasing" if it["rises"] else "free"
        features[_spec.unused(it["name"], list(features))] = {"shape": shape}
    columns = [np.ascontiguousarray(column) for column in matrix[:: math.ceil(len(matrix) / MOST_ROWS)].T]
    return {"target": _spec.unused("target", list(features)), "features": features}, (list(features), [*columns])


def _as_matrix(columns: Sequence[Any]) -> Any:
    def numbers(column: Any) -> Any:
        if not isinstance(column, tuple):
            return column
        codes, labels = column
        return [float(labels[code]) if code < len(labels) and labels[code].isdigit() else np.nan for code in codes]

    return np.column_stack([numbers(column) for column in columns])
