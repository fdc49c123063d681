"""What differs between libraries' fitted models. None is imported: a model is known by its module."""

import json
import re
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from monobound._spec import Declaration
from monobound._tables import Frame, unnamed
from monobound.errors import DataError

# What LightGBM, XGBoost, EBM and CatBoost call the columns of an array.
MADE_UP_NAME = re.compile(r"(?:Column_|f|feature_|)(\d+)")


def libraries(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def is_booster(model: object, library: str) -> bool:
    """Whether it comes from that library's `train` function, rather than its scikit-learn interface."""
    return type(model).__name__ == "Booster" and library in libraries(model)


def task(model: Any) -> str | None:
    """What a model is for, when it says so."""
    if is_booster(model, "xgboost"):
        objective = json.loads(model.save_config())["learner"]["objective"]["name"]
    elif is_booster(model, "lightgbm"):
        objective = model.params.get("objective")
    elif isinstance(model, type):
        return None
    else:
        has_tags = hasattr(model, "__sklearn_tags__")
        kind = model.__sklearn_tags__().estimator_type if has_tags else getattr(model, "_estimator_type", None)
        return {"classifier": "classification", "regressor": "regression"}.get(kind or "")
    if not isinstance(objective, str) or objective in ("custom", "none"):
        return None
    return "classification" if re.search("binary|logistic|entropy", objective) else "regression"


def classes(members: Sequence[Any]) -> NDArray[Any] | None:
    found = {tuple(member.classes_) for member in members if hasattr(member, "classes_")}
    if found and (len(found) > 1 or len(min(found)) != 2):
        raise ValueError(f"every member must have the same two labels; got {sorted(found, key=str)}")
    return np.array(found.pop()) if found else None


def match_columns(members: Sequence[Any], declared: Declaration, frame: Frame) -> list[list[int] | None]:
    """Where each member's own columns are among the features. What it takes for categories is declared so."""
    features = declared["features"]
    names = [name for name in frame.names if name in features]
    columns = [None if names == unnamed(len(names)) else _positions(member, names) for member in members]
    for member, own in zip(members, columns, strict=True):
        for name in (names[own[at] if own else at] for at in _categorical(member)):
            if features[name] == {"shape": "free"}:
                features[name] = {"shape": "categorical"}
    return columns


def _positions(model: Any, names: Sequence[str]) -> list[int] | None:
    """Where the model's own columns are among these; None when it has no names, and so goes by position."""
    own = _feature_names(model)
    # LightGBM replaces the spaces in a name.
    known = {name.replace(" ", "_"): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
    if own and all(name in known for name in own):
        return [known[name] for name in own]
    if all((made_up := MADE_UP_NAME.fullmatch(name)) and int(made_up[1]) == at for at, name in enumerate(own)):
        return None
    absent = next(name for name in own if name not in known)
    raise DataError("is read by the fitted members, but is not among the features; add it", None, absent)


def _categorical(model: Any) -> list[int]:
    """The columns that CatBoost takes for categories, though they may hold numbers."""
    return list(model.get_cat_feature_indices()) if "catboost" in libraries(model) else []


def predict(model: Any, rows: Any, event: int | None, has_starts: bool) -> NDArray[Any]:
    """One number for each row. `event` is a column of `predict_proba`."""
    if columns := _categorical(model):
        rows = _with_integers(rows, columns)
    # Without a margin, XGBoost would start from a base score that played no part in its fit.
    start = {"base_margin": np.zeros(len(rows))} if has_starts and "xgboost" in libraries(model) else {}
    if event is not None and hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(rows, **start))[:, event]
    if is_booster(model, "xgboost"):
        # Unlike its classifier, a booster that stopped early would go on past its best round. 0 stands for all.
        rounds = int(model.attr("best_iteration") or -1) + 1
        return np.ravel(model.inplace_predict(rows, iteration_range=(0, rounds), **start))
    return np.ravel(model.predict(rows, **start))


def select(rows: Any, columns: list[int]) -> Any:
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return rows[[rows.dtype.names[column] for column in columns]]
    if hasattr(rows, "column_names"):
        return rows.select(columns)
    return getattr(rows, "iloc", rows)[:, columns]


def _feature_names(model: Any) -> list[str]:
    if is_booster(model, "lightgbm"):
        return list(model.feature_name())
    found = (getattr(model, key, None) for key in ("feature_names_in_", "feature_name_", "feature_names_"))
    names = model.feature_names if is_booster(model, "xgboost") else next((it for it in found if it is not None), None)
    return [] if names is None else [str(name) for name in names]


def _with_integers(rows: Any, columns: list[int]) -> Any:
    """CatBoost refuses a category that comes as a float."""
    if isinstance(rows, np.ndarray):
        rows = rows.astype(object)
        rows[:, columns] = np.frompyfunc(lambda it: int(it) if isinstance(it, float) else it, 1, 1)(rows[:, columns])
        return rows
    frame = nw.from_native(rows, eager_only=True)
    series = (frame[:, column] for column in columns)
    return frame.with_columns(it.cast(nw.Int64) for it in series if it.dtype.is_float()).to_native()
