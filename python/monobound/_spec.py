"""An estimator's arguments, or its spec file, as the declaration that Rust checks."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypeGuard

import numpy as np

from monobound import _core
from monobound._job import Job
from monobound._tables import Frame, label, plain, read
from monobound.errors import DataError, SpecError

# A column's name, or its position in an array.
Name: TypeAlias = str | int
Features: TypeAlias = Mapping[Any, str | Mapping[str, Any]]
Lists: TypeAlias = Sequence[Sequence[Name]]
Interactions: TypeAlias = Literal["auto", "none"] | Lists
Family: TypeAlias = Literal["normal", "poisson", "gamma", "tweedie", "fractional"]
Adverse: TypeAlias = Literal["high", "low"]
FilePath: TypeAlias = str | PathLike[str]
# The keys of a spec file.
Declaration: TypeAlias = dict[str, Any]

LISTS = ("strong", "weak", "groves")
# Keys that name a column, which is then no feature unless it is declared as one.
COLUMNS = ("exposure", "offset", "count", "group")
VALUES = ("special", "trees", "positive", "adverse", "family", "power", "base_rate", *COLUMNS)
NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
ARGUMENTS = ("features", *LISTS, "interactions", *VALUES)


def draft_spec(X: Any, target: str) -> str:
    """Draft a spec for a table, as `monobound init` does.

    Parameters
    ----------
    X : pandas, polars or pyarrow table
        The features and the target.
    target : str
        The column to predict.

    Returns
    -------
    str
        A commented spec file that `fit` takes as it is. It notes trends, but leaves you to declare directions.
    """
    return _core.draft_spec(read(X).survey(), target, Job("Drafting", None, False))


def from_file(path: FilePath, arguments: Mapping[str, Any]) -> Declaration:
    if given := [key for key in ARGUMENTS if arguments.get(key) is not None]:
        raise SpecError(f"spec is an alternative to {', '.join(given)}; give one or the other")
    declared: Declaration = json.loads(_core.read_spec(path))
    return declared


def from_arguments(arguments: Mapping[str, Any], frame: Frame, task: str, target: str) -> Declaration:
    """Features stand in the order of the table's columns, so that a saved model reads an array in that order too."""

    def name(key: Name) -> str:
        return column_name(key, frame.names)

    if not isinstance(arguments["features"] or {}, Mapping):
        raise SpecError("features must map each name to its shape, as in {'income': 'decreasing'}")
    features = {name(key): _keys(value) for key, value in (arguments["features"] or {}).items()}
    formulas = {name: keys for name, keys in features.items() if "formula" in keys}
    for feature in features:
        if feature not in formulas:
            frame.position(feature)
    declared = {key: arguments[key] for key in VALUES if arguments.get(key) is not None}
    for key in declared.keys() & COLUMNS:
        if not isinstance(declared[key], str):
            instead = "" if key == "offset" else f"; give its values to `fit` instead, as {key}="
            raise SpecError(f"{key} must be the name of a column of X{instead}")
    aside = {*map(declared.get, COLUMNS), *formula_inputs(features)} - features.keys()
    names = [name for name in dict.fromkeys([*frame.names, *formulas]) if name not in aside]
    declared |= {"target": target, "task": task, "features": with_other_columns(features, frame, names)}
    for key in (*LISTS, "interactions"):
        lists = arguments.get(key)
        if key == "interactions" and isinstance(lists, str):
            declared[key] = lists
        elif lists is not None:
            lists = [lists] if is_name(lists) else lists
            if any(map(is_name, lists)):
                raise SpecError(f"{key} must be a list of lists of features, as in {key}=[{list(lists)!r}]")
            declared[key] = [[name(feature) for feature in names] for names in lists]
    return declared


def unused(name: str, taken: Sequence[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


def is_name(value: object) -> TypeGuard[Name]:
    return isinstance(value, str | int | np.integer)


def column_name(key: Name, names: Sequence[str]) -> str:
    return str(key) if isinstance(key, str) or str(key) in names else f"x{key}"


def with_other_columns(features: Mapping[str, Any], frame: Frame, names: Sequence[str]) -> dict[str, Any]:
    """A feature for each of these columns: as declared, or else free or categorical by its type."""

    def undeclared(name: str) -> dict[str, str]:
        if frame.is_time(name):
            raise DataError("holds dates or times; turn them into numbers, or drop the column", None, name)
        return {"shape": "categorical" if frame.numbers(name) is None else "free"}

    return {name: features[name] if name in features else undeclared(name) for name in names}


def with_orders(declared: Declaration, frame: Frame) -> Declaration:
    """An ordered category is the `order` of a monotone feature that declares none."""
    for name, keys in declared["features"].items():
        is_plain = is_monotone(keys) and not keys.keys() & {"order", "formula"}
        if is_plain and name in frame.names and (order := frame.order(name)):
            keys["order"] = order
    return declared


def _keys(feature: str | Mapping[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = dict(feature) if isinstance(feature, Mapping) else {"shape": feature}
    if "within" in keys and np.shape(keys["within"]) == (2,):
        # JSON has no infinity.
        ends = zip(keys["within"], (-math.inf, math.inf), strict=True)
        keys["within"] = [None if end == open_end else end for end, open_end in ends]
    for key in ("special", "text"):
        if isinstance(keys.get(key), Mapping):
            keys[key] = {label(value): entry for value, entry in keys[key].items()}
    return keys


def to_json(declared: Declaration) -> str:
    try:
        return json.dumps(declared, allow_nan=False, default=plain)
    except ValueError as error:
        raise SpecError(f"a spec holds only text, finite numbers, lists and dicts ({error})") from None


def text_columns(declared: Declaration) -> dict[str, bool]:
    """For each column that scoring reads, whether its values are labels."""
    features = declared["features"]
    own = {
        name: keys.get("shape") == "categorical" or "order" in keys
        for name, keys in features.items()
        if "formula" not in keys
    }
    others = [*([declared["offset"]] if "offset" in declared else []), *formula_inputs(features)]
    return own | {name: False for name in others if name not in features}


def formula_inputs(features: Mapping[str, Any]) -> list[str]:
    texts = {name: keys["formula"] for name, keys in features.items() if isinstance(keys.get("formula"), str)}
    return [column for name, text in texts.items() for column in _core.formula_columns(name, text)]


def has_text_codes(declared: Declaration, name: str) -> bool:
    keys = declared["features"][name]
    codes = keys.get("special", declared.get("special", ()))
    return keys.get("shape") != "categorical" and "formula" not in keys and any(isinstance(code, str) for code in codes)


def long_codes(declared: Declaration) -> dict[str, list[float]]:
    """The numeric codes of each quantity that has one of more digits than a narrow float is sure to keep."""
    found = {}
    for name, keys in ({name: {} for name in formula_inputs(declared["features"])} | declared["features"]).items():
        codes = keys.get("special", declared.get("special", ()))
        # Rust refuses codes that are neither a list nor a table.
        codes = codes if isinstance(codes, Iterable) else ()
        numbers = [float(code) for code in codes if NUMERAL.fullmatch(str(code))]
        is_quantity = keys.get("shape") != "categorical" and not keys.keys() & {"order", "formula"}
        if is_quantity and any(float(f"{number:.3g}") != number for number in numbers):
            found[name] = numbers
    return found


def is_monotone(keys: Mapping[str, Any]) -> bool:
    return keys.get("shape") in ("increasing", "decreasing")
