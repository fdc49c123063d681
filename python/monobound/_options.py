"""The options of every call, by name. Their types are checked here, and their values by Rust."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from monobound._tables import plain

Rule: TypeAlias = Literal["interval", "paper"]
Threshold: TypeAlias = float | Sequence[float] | None
Measure: TypeAlias = Literal["variance", "logit-variance"]
Method: TypeAlias = Literal["pruned", "fast-march", "march"]
Pairs: TypeAlias = Literal["declared", "weak", "none"]
# The fields of `Options` in the binding.
Options: TypeAlias = dict[str, Any]


class Settings(TypedDict, total=False):
    """The options of the policy and of the search. `predict_bounds` describes them."""

    rule: Rule | None
    level: float | None
    tolerance: float | None
    epsilon: float | None
    measure: Measure | None
    search: Method
    pairs: Pairs
    budget: int | None


def number(name: str, value: Any) -> float:
    if not isinstance(value, float | Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number; got {value!r}")
    return float(plain(value) if isinstance(value, np.generic) else value)


def thresholds(name: str, value: Any) -> float | list[float]:
    if isinstance(value, list | tuple | np.ndarray) and np.shape(value) == (2,):
        return [number(name, end) for end in value]
    if isinstance(value, float | Real):
        return number(name, value)
    raise TypeError(f"{name} must be a number, or two as (low, high); got {value!r}")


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
    "threshold": thresholds,
    **dict.fromkeys(["level", "tolerance", "epsilon", "refer", "approve", "promise", "confidence"], number),
    **dict.fromkeys(["budget", "reasons", "seed", "row"], count),
    **dict.fromkeys(["rule", "measure", "search", "pairs", "kind", "on_error"], word),
    **dict.fromkeys(["witness", "bounds", "decide_only", "stats", "trace", "summary", "sampled", "recalibrate"], flag),
    **dict.fromkeys(["baseline", "by", "against_column", "features", "spec"], as_given),
}
DEFAULTS: Options = {name: False if check is flag else None for name, check in CHECKS.items()} | {"bounds": True}


def checked(settings: Mapping[str, Any], given: Mapping[str, Any]) -> Options:
    """Every option, from a method's `**settings` and its other arguments. None leaves the choice to Rust."""
    if settings and (unknown := settings.keys() - Settings.__optional_keys__):
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options = DEFAULTS.copy()
    for name, value in {**settings, **given}.items():
        if value is not None:
            options[name] = CHECKS[name](name, value)
    return options
