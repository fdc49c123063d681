"""Checks of the options' types, so that an error names the argument. Rust checks their values."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

Measure: TypeAlias = Literal["variance", "logit-variance"]
Method: TypeAlias = Literal["pruned", "fast-march", "march"]
Pairs: TypeAlias = Literal["declared", "weak", "none"]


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


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(["threshold", "epsilon"], number),
    **dict.fromkeys(["budget", "members", "seed"], count),
    **dict.fromkeys(["measure", "search", "pairs", "recipe", "kind"], word),
    **dict.fromkeys(["witness", "bounds", "decide_only", "stats", "trace"], flag),
}


def checked(**options: Any) -> dict[str, Any]:
    """The options as plain Python values. None stands for the default."""
    return {name: value if value is None else CHECKS[name](name, value) for name, value in options.items()}
