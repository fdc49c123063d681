"""numpy's matrices and structured arrays."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound import _core
from monobound._tables import cells
from monobound._tables.frame import NARROW, Coded, Column, Frame, Table, floats, plain, unnamed


class Array(Frame):
    """A matrix, whose columns go by position."""

    is_named = False

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.names = unnamed(array.shape[1])

    def __len__(self) -> int:
        return len(self.array)

    def series(self, name: str) -> NDArray[Any]:
        return self.array[:, self.position(name)]

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        values = self.values(name)
        if values.dtype.kind in "fiub":
            return floats(values)
        found = cells.numbers(values.tolist()) if values.dtype == object else None
        # A matrix has one type for all its columns, so there text may stand for numbers.
        if found is None and not self.is_named and values.dtype.kind in "OSU" and not self.is_time(name):
            with suppress(TypeError, ValueError):
                return floats(np.array(cells.widened(values.tolist()), dtype=object))
        return found

    def coded(self, name: str) -> Coded:
        values = self.values(name)
        if values.dtype in ("M8[ns]", "m8[ns]"):
            # Or else they would come out as integers.
            values = values.astype(f"{values.dtype.kind}8[us]")
        return cells.coded(plain(values))

    def labelled(self, name: str) -> Coded:
        codes, labels = super().labelled(name)
        # A matrix of text has no missing value of its own, so it spells one as a file does.
        is_untyped = not self.is_named and self.array.dtype.kind in "SU"
        return codes, ["" if is_untyped and _core.is_missing(label) else label for label in labels]

    def is_time(self, name: str) -> bool:
        values = self.values(name)
        return cells.has_times(values.tolist()) if values.dtype == object else values.dtype.kind in "mM"

    def table(self, is_text: Mapping[str, bool]) -> Table:
        if self.array.dtype == np.float64 and self.array.flags.aligned:
            return self.names, self.array
        if self.array.dtype.kind in "fiub" and not any(is_text.values()):
            if self.array.dtype.type in NARROW:
                return self.names, floats(self.array.T).T
            return self.names, self.array.astype(np.float64, order="F")
        return super().table(is_text)

    def results(self, columns: Sequence[tuple[str, Column]], rows: NDArray[np.intp] | None = None) -> Any:
        fields = tuple([(name, object if isinstance(it, tuple) else it.dtype) for name, it in columns])
        _, first = columns[0]
        records = np.zeros(len(first[0] if isinstance(first, tuple) else first), _layout(fields))
        for name, column in columns:
            if not isinstance(column, tuple):
                records[name] = column
                continue
            # Objects are slow to copy, and most rows have no `reason`.
            codes, values = column
            records[name] = None
            if values:
                (rows,) = (codes >= 0).nonzero()
                records[name][rows] = _objects((codes[rows], values))
        return records

    def blank(self, names: list[str]) -> Frame:
        blank = type(self)(self.array[:0].copy())
        blank.names = names
        return blank

    def filled(self, columns: Mapping[str, Column]) -> Any:
        ordered = [_objects(it) if isinstance(it := columns[name], tuple) else it for name in self.names]
        matrix = np.column_stack(ordered)
        return matrix.astype(np.float64, copy=False) if self.array.dtype.kind in "fiub" else matrix


def unmasked(values: Any) -> Any:
    """A masked array with None in place of what it hides, which numpy's conversions would uncover."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    hidden: Any = None
    return np.where(values.mask, hidden, values.data) if values.mask.any() else values.data


def _objects(coded: Coded) -> NDArray[np.object_]:
    return np.array([*coded[1], None], dtype=object)[coded[0]]


@lru_cache
def _layout(fields: tuple[tuple[str, Any], ...]) -> np.dtype[np.void]:
    return np.dtype(list(fields))


class Records(Array):
    """A structured array."""

    is_named = True

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.names = list(array.dtype.names or ())

    def series(self, name: str) -> Any:
        return unmasked(self.array[(self.array.dtype.names or ())[self.position(name)]])

    def filled(self, columns: Mapping[str, Column]) -> Any:
        return self.results([(name, columns[name]) for name in self.names])
