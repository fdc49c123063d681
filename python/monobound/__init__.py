"""Monotone ensembles that bound the predictions they are unsure of."""

import importlib
from typing import TYPE_CHECKING, Any

from monobound._core import VERSION as __version__
from monobound.errors import (
    DataError,
    DataWarning,
    DirectionWarning,
    EpsilonWarning,
    ModelFileError,
    NotMonotoneError,
    SpecError,
)

if TYPE_CHECKING:
    from monobound._bounded import BoundedEnsemble
    from monobound._native import MonotoneClassifier, MonotoneRegressor, load
    from monobound._spec import draft_spec

__all__ = [
    "BoundedEnsemble",
    "DataError",
    "DataWarning",
    "DirectionWarning",
    "EpsilonWarning",
    "ModelFileError",
    "MonotoneClassifier",
    "MonotoneRegressor",
    "NotMonotoneError",
    "SpecError",
    "__version__",
    "draft_spec",
    "load",
]

# Importing scikit-learn takes a second, which the `monobound` command should not wait for.
_HOMES = {
    "BoundedEnsemble": "_bounded",
    "MonotoneClassifier": "_native",
    "MonotoneRegressor": "_native",
    "draft_spec": "_spec",
    "load": "_native",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
