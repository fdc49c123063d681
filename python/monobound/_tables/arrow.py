"""Tables that keep their columns in Arrow's layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dtypes import DType
from numpy.typing import NDArray

from monobound._tables import cells
from monobound._tables.frame import Coded, Column, Frame, floats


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
        if isinstance(dtype, nw.Decimal):
            # Through its digits, as in a file: casting can miss the nearest float.
            series = series.cast(nw.String).cast(nw.Float64)
        elif isinstance(dtype, nw.Boolean | nw.Int128):
            series = series.cast(nw.Float64)
        elif not dtype.is_numeric():
            return None
        return floats(series.to_numpy())

    def coded(self, name: str) -> Coded:
        series = self.series(name)
        if len(series) <= cells.FEW_ROWS:
            return cells.coded(series.to_list())
        # Text too, since pyarrow computes little on string views.
        if series.dtype in (nw.Categorical, nw.Enum, nw.String):
            series = series.cast(nw.String)
        elif series.dtype.is_float():
            series = series.fill_nan(None)
        if series.implementation.is_pyarrow():
            encoded = series.to_native().dictionary_encode().combine_chunks()
            return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.drop_null().to_pylist()
        values = series.drop_nulls().unique(maintain_order=True).to_list()
        if not values:
            return np.full(len(series), -1), []
        codes = series.replace_strict(values, range(len(values)), return_dtype=nw.Int64)
        return codes.fill_null(-1).to_numpy(), values

    def is_time(self, name: str) -> bool:
        return self.series(name).dtype.is_temporal()

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        return self._assemble({name: self._series(column, nw.String()) for name, column in columns})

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
