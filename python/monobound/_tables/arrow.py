"""Tables that keep their columns in Arrow's layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dtypes import DType
from numpy.typing import NDArray

from monobound import _core
from monobound._tables import cells
from monobound._tables.frame import Coded, Column, Frame, floats, plain


class Arrow(Frame):
    """polars, pyarrow and whatever else narwhals knows."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame = frame
        self.labels = frame.columns
        self.names = self.labels

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, name: str) -> nw.Series[Any]:
        return self.frame.get_column(self.labels[self.position(name)])

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        series = self.series(name)
        dtype = series.dtype
        if dtype == nw.Float64:
            # This way they are not copied.
            return floats(series.to_numpy())
        if dtype == nw.Int128:
            # Arrow has no such type.
            return floats(series.cast(nw.Float64).to_numpy())
        return None if dtype in (nw.Categorical, nw.Object) else _core.arrow_numbers(_exported(series))

    def labelled(self, name: str) -> Coded:
        series = self.series(name)
        found = None if series.dtype in (nw.Int128, nw.Object) else _core.arrow_labels(_exported(series))
        return found or super().labelled(name)

    def coded(self, name: str) -> Coded:
        series = self.series(name)
        numbers = self.numbers(name) if series.dtype.is_float() else None
        return cells.coded(series.to_list() if numbers is None else numbers.tolist())

    def categories(self, name: str) -> list[Any] | None:
        series = self.series(name)
        if series.implementation.is_pyarrow():
            return ordered_dictionary(series.to_native())
        return list(dtype.categories) if isinstance(dtype := series.dtype, nw.Enum) else None

    def is_time(self, name: str) -> bool:
        return self.series(name).dtype.is_temporal()

    def results(self, columns: Sequence[tuple[str, Column]], rows: NDArray[np.intp] | None = None) -> Any:
        table = self._assemble({name: self._series(column, nw.String()) for name, column in columns})
        if not self.frame.implementation.is_pyarrow():
            return table
        import pyarrow as pa

        # Some versions of narwhals give no type to a column that is empty or all null.
        types = [
            (name, pa.string() if isinstance(it, tuple) else pa.from_numpy_dtype(it.dtype)) for name, it in columns
        ]
        schema = pa.schema(types)
        return table if table.schema == schema else table.cast(schema)

    def blank(self, names: list[str]) -> Frame:
        blank = type(self)(self.frame[[], [self.position(name) for name in names]])
        blank.names = names
        return blank

    def filled(self, columns: Mapping[str, Column]) -> Any:
        named = zip(self.names, self.frame.schema.items(), strict=True)
        return self._assemble({label: self._series(columns[name], dtype) for name, (label, dtype) in named})

    def _series(self, column: Column, dtype: DType) -> nw.Series[Any]:
        backend = self.frame.implementation
        if not isinstance(column, tuple):
            if column.dtype.kind != "f" or not np.isnan(column).any():
                return nw.new_series("", column, backend=backend)
            if len(column) > cells.FEW_ROWS:
                return nw.new_series("", column, backend=backend).fill_nan(None)
            numbers = [None if cells.is_missing(number) else number for number in column.tolist()]
            return nw.new_series("", numbers, nw.Float64, backend=backend)
        codes, values = column
        plain = nw.String() if dtype in (nw.Categorical, nw.Enum) else dtype
        return nw.new_series("", [*values, None], plain, backend=backend)[codes % (len(values) + 1)].cast(dtype)

    def _assemble(self, columns: Mapping[str, nw.Series[Any]]) -> Any:
        return nw.from_dict(columns, backend=self.frame.implementation).to_native()


class Batch(Arrow):
    """A pyarrow record batch."""

    def _assemble(self, columns: Mapping[str, nw.Series[Any]]) -> Any:
        import pyarrow as pa

        table = super()._assemble(columns)
        return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)


def _exported(series: nw.Series[Any]) -> Any:
    """A table of just this column, for Rust to read through Arrow's C stream."""
    # pyarrow 18 can crash as it exports string views.
    if series.implementation.is_pyarrow() and series.to_native().type == "string_view":
        series = series.cast(nw.String)
    return series.to_frame()


def ordered_dictionary(column: Any) -> list[Any] | None:
    """The values of a pyarrow column's ordered dictionary, if it has one that all its chunks share."""
    if not getattr(column.type, "ordered", False) or not column.num_chunks:
        return None
    first, *others = (chunk.dictionary for chunk in column.chunks)
    values: list[Any] = plain(first.to_numpy(zero_copy_only=False))
    return values if all(first.equals(other) for other in others) else None
