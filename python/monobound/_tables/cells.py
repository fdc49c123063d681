"""Columns of Python objects, which have no type but that of each cell."""

import datetime
from decimal import Decimal
from functools import cache
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound._tables.frame import NARROW, Coded, plain

# Up to this many rows, reading cells in Python is quicker than a table library's fixed cost for each column.
FEW_ROWS = 8

TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# The types of pandas' missing values, by name so that pandas is not imported.
MARKS = ("NAType", "NaTType")


def numbers(cells: list[Any]) -> NDArray[np.float64] | None:
    """The cells as floats, unless one is neither a number nor missing."""
    kinds = set(map(type, cells))
    if not kinds.isdisjoint(NARROW):
        cells = widened(cells)
    others = [kind for kind in kinds if not _casts_to_float(kind)]
    if not others:
        return np.array(cells, dtype=np.float64)
    if all(kind.__name__ in MARKS for kind in others):
        return np.array([None if type(cell) in others else cell for cell in cells], dtype=np.float64)
    return None


def coded(cells: list[Any]) -> Coded:
    try:
        codes = dict.fromkeys(cells, -1)
    except TypeError:
        return coded([cell if cell.__hash__ else str(cell) for cell in cells])
    values = [cell for cell in codes if not is_missing(cell)]
    codes.update(zip(values, range(len(values)), strict=True))
    return np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells)), widened(values)


def widened(cells: list[Any]) -> list[Any]:
    return [plain(cell) if isinstance(cell, NARROW) else cell for cell in cells]


def has_times(cells: list[Any]) -> bool:
    return any(issubclass(kind, TIMES) and kind.__name__ not in MARKS for kind in set(map(type, cells)))


def is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ in MARKS or cell != cell  # noqa: PLR0124


@cache
def _casts_to_float(kind: type) -> bool:
    # numpy counts a duration among its integers.
    return kind is not np.timedelta64 and issubclass(kind, (Real, Decimal, np.bool_, NoneType))
