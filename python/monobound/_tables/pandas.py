"""pandas data frames."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound import _core
from monobound._tables import cells
from monobound._tables.arrow import ordered_dictionary
from monobound._tables.frame import NARROW, Coded, Column, Frame, Table, floats, label, labelled, unnamed

# Up to this many rows, copying a column is quicker than asking pandas for it.
COPIED_ROWS = 10_000
# The types that become doubles by a plain cast.
PLAIN = frozenset(type(np.dtype(code)) for code in "?bhilqBHILQd")


class Pandas(Frame):
    """pandas has an index, and columns of mixed objects, which narwhals leaves to its users."""

    # In a blank, how each column of objects spelled a missing value.
    markers: Mapping[str, object] = {}

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.labels = frame.columns.tolist()
        self.names = [str(label) for label in self.labels]
        if all(isinstance(label, int) for label in self.labels):
            # Numbers that count the columns are an array's. In any other order they are names.
            self.names = [f"x{label}" for label in self.labels]
            self.is_named = self.names != unnamed(len(self.names))

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, name: str) -> Any:
        return self.frame[self.labels[self.position(name)]]

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        series = self.series(name)
        dtype = series.dtype
        if dtype.kind in "fiub":
            return _floats(series)
        return cells.numbers(series.tolist()) if dtype == object else None

    def coded(self, name: str) -> Coded:
        series = self.series(name)
        array = series.array
        # A categorical has its codes already, but a slice of one may have far more categories than rows.
        if array.dtype.name == "category" and len(array.categories) <= len(array):
            return array.codes, _values(array.categories)
        if series.dtype.kind == "f":
            # pandas has no index of halves to put the values in.
            series = type(series)(_floats(series))
        codes, values = series.factorize()
        return codes, _values(values)

    def labelled(self, name: str) -> Coded:
        array = self.series(name).array
        if getattr(array.dtype, "storage", None) != "pyarrow" or array.dtype.type is not str:
            return super().labelled(name)
        import pyarrow as pa

        # Text that is kept in Arrow's layout is read several times as fast from there.
        return _core.arrow_labels(pa.table([array.__arrow_array__()], [name])) or super().labelled(name)

    def categories(self, name: str) -> list[Any] | None:
        dtype = self.series(name).dtype
        if dtype.name == "category":
            return _values(dtype.categories) if dtype.ordered else None
        return (
            ordered_dictionary(self.series(name).array.__arrow_array__()) if hasattr(dtype, "pyarrow_dtype") else None
        )

    def is_time(self, name: str) -> bool:
        series = self.series(name)
        if series.dtype == object:
            return cells.has_times(series.tolist())
        return series.dtype.kind in "mM" or series.dtype.name.startswith("period")

    def table(self, is_text: Mapping[str, bool]) -> Table:
        # By size, as the columns that are not wanted are converted too.
        height = len(self) * len(self.names) / max(len(is_text), 1)
        is_few = height <= cells.FEW_ROWS
        if height <= COPIED_ROWS and not (is_few and any(is_text.values())) and self._is_plain():
            matrix = np.require(self.frame.to_numpy(np.float64).T, requirements=["C", "A"])
            if self.names == list(is_text) and not any(is_text.values()):
                return list(is_text), matrix.T
            columns = [self.labelled(name) if text else matrix[self.position(name)] for name, text in is_text.items()]
            return list(is_text), columns
        return self._table_of_cells(is_text) if is_few else super().table(is_text)

    def _is_plain(self) -> bool:
        return PLAIN.issuperset(map(type, self.frame.dtypes.values))

    def _table_of_cells(self, is_text: Mapping[str, bool]) -> Table:
        rows = self.frame.to_numpy(object)

        def column(name: str, is_text: bool) -> Column:
            values = rows[:, self.position(name)].tolist()
            # As objects, narrow floats have lost their type.
            if any(map(_may_be_narrow, values)):
                return self.column(name, is_text)
            if is_text:
                return labelled(cells.coded(values))
            numbers = cells.numbers(values)
            return self.column(name, is_text) if numbers is None else numbers

        return list(is_text), [column(name, text) for name, text in is_text.items()]

    def results(self, columns: Sequence[tuple[str, Column]], rows: NDArray[np.intp] | None = None) -> Any:
        import pandas as pd

        def text(coded: Coded) -> Any:
            codes, labels = coded
            return _one_text(codes.item(), *labels).copy() if len(codes) == 1 else _texts(codes, labels)

        arrays = {name: text(column) if isinstance(column, tuple) else column for name, column in columns}
        index = self.frame.index.view() if rows is None else self.frame.index.take(rows)
        if (from_blocks := _from_blocks()) is None:
            return pd.DataFrame(arrays, index=index, copy=False)
        blocks = (array[None] if isinstance(array, np.ndarray) else array for array in arrays.values())
        places = np.arange(len(arrays))[:, None]
        return from_blocks(list(zip(blocks, places, strict=True)), index, _index(*arrays).view())

    def blank(self, names: list[str]) -> Frame:
        blank = Pandas(self.frame.iloc[:0, [self.position(name) for name in names]].reset_index(drop=True).copy())
        blank.names = names
        objects = {name: self.series(name) for name in names if self.series(name).dtype == object}
        blank.markers = {name: next(iter(series[series.isna()]), np.nan) for name, series in objects.items()}
        return blank

    def filled(self, columns: Mapping[str, Column]) -> Any:
        import pandas as pd

        def labels(coded: Coded, dtype: Any) -> Any:
            codes, values = coded
            if isinstance(dtype, pd.CategoricalDtype):
                # A model may go by the codes, so the categories keep their order.
                known = dtype.categories.tolist()
                return pd.Categorical(values, list(dict.fromkeys(known + values)), dtype.ordered).take(
                    codes, allow_fill=True
                )
            exact = None if dtype.kind in "iub" and isinstance(dtype, np.dtype) else dtype
            return pd.Series(values, dtype=exact).reindex(codes).reset_index(drop=True)

        def typed(name: str, dtype: Any) -> Any:
            column: Any = columns[name]
            if self.keeps_types and isinstance(dtype, pd.CategoricalDtype) and not isinstance(column, tuple):
                codes, numbers = pd.factorize(column)
                known = dict(zip(map(label, _values(dtype.categories)), dtype.categories.tolist(), strict=True))
                column = codes, [known.get(label(it).removesuffix(".0"), it) for it in numbers.tolist()]
            is_coded = isinstance(column, tuple)
            column = labels(column, dtype) if is_coded else column
            if name not in self.markers or not (is_coded or self.keeps_types):
                return column
            return pd.Series(np.where(pd.isna(column), np.array(self.markers[name], object), column), dtype=object)

        arrays = [typed(name, dtype) for name, dtype in zip(self.names, self.frame.dtypes, strict=True)]
        return pd.DataFrame(dict(zip(self.labels, arrays, strict=True)), copy=False)


def _texts(codes: Any, labels: Sequence[str]) -> Any:
    import pandas as pd

    return pd.api.extensions.take(_index(*labels or [""]).values, codes, allow_fill=True)


@lru_cache(256)
def _one_text(code: int, *labels: str) -> Any:
    """Calls for one row give the same few texts again and again."""
    return _texts([code], labels)


@lru_cache(32)
def _index(*labels: str) -> Any:
    import pandas as pd

    return pd.Index(labels)


@cache
def _from_blocks() -> Any:
    """pandas 3 can make a frame of ready arrays, several times as fast as its constructor does."""
    try:
        from pandas.api.internals import create_dataframe_from_blocks
    except ImportError:
        return None
    return create_dataframe_from_blocks


def _floats(series: Any) -> NDArray[np.float64]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return floats(series.values)
    return floats(series.to_numpy(dtype.numpy_dtype if _is_narrow(dtype) else float, na_value=np.nan))


def _values(index: Any) -> list[Any]:
    if index.dtype.name == "category":
        index = index.astype(index.categories.dtype)
    values: list[Any] = _floats(index).tolist() if _is_narrow(index.dtype) else cells.widened(index.tolist())
    return values


def _is_narrow(dtype: Any) -> bool:
    return getattr(dtype, "numpy_dtype", dtype).type in NARROW


def _may_be_narrow(cell: object) -> bool:
    """Whether a number has no more bits than a single, and could stand for a shorter decimal."""
    return (
        type(cell) is float
        and (math.frexp(cell)[0] * 2**24).is_integer()
        and not (cell.is_integer() and abs(cell) <= 2048)
    )
