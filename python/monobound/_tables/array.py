"""numpy's matrices and structured arrays."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound._tables.frame import Coded, Column, Frame, Table, floats, unnamed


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
        try:
            return floats(values) if values.dtype.kind in "fiubOU" else None
        except (TypeError, ValueError):
            return None

    def coded(self, name: str) -> Coded:
        positions: dict[Any, int] = {}
        cells = (cell if cell.__hash__ else str(cell) for cell in self.values(name).tolist())
        codes = [-1 if _is_missing(cell) else positions.setdefault(cell, len(positions)) for cell in cells]
        return np.array(codes, dtype=np.int64), list(positions)

    def is_time(self, name: str) -> bool:
        return self.values(name).dtype.kind in "mM"

    def table(self, is_text: Mapping[str, bool]) -> Table:
        if self.array.dtype == np.float64 and self.array.flags.aligned:
            return self.names, self.array
        return super().table(is_text)

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        arrays = [_objects(column) if isinstance(column, tuple) else column for _, column in columns]
        layout = _layout(tuple([name for name, _ in columns]), tuple([array.dtype for array in arrays]))
        records = np.zeros(len(arrays[0]), layout)
        for (name, _), array in zip(columns, arrays, strict=True):
            records[name] = array
        return records

    def blank(self, names: list[str]) -> Frame:
        blank = type(self)(self.array[:0].copy())
        blank.names = names
        return blank

    def filled(self, columns: Mapping[str, Column]) -> Any:
        ordered = [_objects(it) if isinstance(it := columns[name], tuple) else it for name in self.names]
        matrix = np.column_stack(ordered)
        return matrix.astype(np.float64, copy=False) if self.array.dtype.kind in "fiub" else matrix


def _is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or cell != cell  # noqa: PLR0124


def _objects(coded: Coded) -> NDArray[np.object_]:
    return np.array([*coded[1], None], dtype=object)[coded[0]]


@lru_cache
def _layout(names: tuple[str, ...], types: tuple[np.dtype[Any], ...]) -> np.dtype[np.void]:
    return np.dtype(list(zip(names, types, strict=True)))


class Records(Array):
    """A structured array."""

    is_named = True

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.names = list(array.dtype.names or ())

    def series(self, name: str) -> NDArray[Any]:
        return self.array[(self.array.dtype.names or ())[self.position(name)]]

    def filled(self, columns: Mapping[str, Column]) -> Any:
        return self.results([(name, columns[name]) for name in self.names])
