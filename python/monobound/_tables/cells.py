"""Columns of Python objects, which have no type but that of each cell."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound._tables.frame import Coded, Column, labelled

# Up to this many rows, reading cells in Python is quicker than a table library's fixed cost for each column.
FEW_ROWS = 8

TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def column(cells: list[Any], is_text: bool) -> Column:
    found = None if is_text else numbers(cells)
    return labelled(coded(cells)) if found is None else found


def numbers(cells: list[Any]) -> NDArray[np.float64] | None:
    """The cells as floats, unless one is neither a number nor missing."""
    if set(map(type, cells)) <= {float, int, bool, type(None)}:
        return np.array(cells, dtype=np.float64)
    if all(_is_number(cell) or is_missing(cell) for cell in cells):
        return np.array([None if is_missing(cell) else cell for cell in cells], dtype=np.float64)
    return None


def coded(cells: list[Any]) -> Coded:
    try:
        codes = dict.fromkeys(cells, -1)
    except TypeError:
        return coded([cell if cell.__hash__ else str(cell) for cell in cells])
    values = [cell for cell in codes if not is_missing(cell)]
    codes.update(zip(values, range(len(values)), strict=True))
    return np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells)), values


def has_times(cells: list[Any]) -> bool:
    # NaT is a date by its type, but only marks a missing value.
    return any(issubclass(kind, TIMES) and kind.__name__ != "NaTType" for kind in set(map(type, cells)))


def is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or cell != cell  # noqa: PLR0124


def _is_number(cell: object) -> bool:
    # numpy counts a duration among its integers.
    return isinstance(cell, Real | Decimal | np.bool_) and not isinstance(cell, np.timedelta64)
