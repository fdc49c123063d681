"""The options of every call, by name. Their types are checked here, and their values by Rust."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

Measure: TypeAlias = Literal["variance", "logit-variance"]
Method: TypeAlias = Literal["pruned", "fast-march", "march"]
Pairs: TypeAlias = Literal["declared", "weak", "none"]
# The fields of `Options` in the binding.
Options: TypeAlias = dict[str, Any]


class Search(TypedDict, total=False):
    """The search options of `predict_bounds`."""

    epsilon: float | None
    measure: Measure
    search: Method
    pairs: Pairs
    budget: int | None


def number(name: str, value: Any) -> float:
    if not isinstance(value, float | Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number; got {value!r}")
    return float(value)


def count(name: str, value: Any) -> int:
    if not (isinstance(value, int | Integral) and 0 <= int(value) < 2**64):
        raise ValueError(f"{name} must be a whole number, and not negative; got {value!r}")
    return int(value)


def word(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text; got {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def as_given(_: str, value: Any) -> Any:
    """For what the package itself has worked out."""
    return value


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(["threshold", "epsilon"], number),
    **dict.fromkeys(["budget", "seed", "row"], count),
    **dict.fromkeys(["measure", "search", "pairs", "kind"], word),
    **dict.fromkeys(["witness", "bounds", "decide_only", "stats", "trace", "summary"], flag),
    **dict.fromkeys(["baseline", "by", "features", "spec"], as_given),
}
DEFAULTS: Options = {name: False if check is flag else None for name, check in CHECKS.items()} | {"bounds": True}


def checked(search: Mapping[str, Any], given: Mapping[str, Any]) -> Options:
    """Every option, from a method's `**search` and its other arguments. None leaves the choice to Rust."""
    if search and (unknown := search.keys() - Search.__optional_keys__):
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options = DEFAULTS.copy()
    for name, value in {**search, **given}.items():
        if value is not None:
            options[name] = CHECKS[name](name, value)
    return options
