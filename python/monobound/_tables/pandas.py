"""pandas data frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound._tables import cells
from monobound._tables.frame import Coded, Column, Frame, Table, floats, unnamed


class Pandas(Frame):
    """pandas has an index, and columns of mixed objects, which narwhals leaves to its users."""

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
            return floats(series.values if isinstance(dtype, np.dtype) else series.to_numpy(float, na_value=np.nan))
        return cells.numbers(series.tolist()) if dtype == object else None

    def coded(self, name: str) -> Coded:
        series = self.series(name)
        array = series.array
        # A categorical has its codes already, but a slice of one may have far more categories than rows.
        if array.dtype.name == "category" and len(array.categories) <= len(array):
            return array.codes, array.categories.tolist()
        codes, values = series.factorize()
        return codes, values.tolist()

    def is_time(self, name: str) -> bool:
        series = self.series(name)
        if series.dtype == object:
            return cells.has_times(series.tolist())
        return series.dtype.kind in "mM" or series.dtype.name.startswith("period")

    def table(self, is_text: Mapping[str, bool]) -> Table:
        # By size, as the columns that are not wanted are converted too.
        if self.frame.size > cells.FEW_ROWS * len(is_text):
            return super().table(is_text)
        columns = self.frame.to_numpy(object).T.tolist()
        return list(is_text), [cells.column(columns[self.position(name)], text) for name, text in is_text.items()]

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        import pandas as pd

        def text(coded: Coded) -> Any:
            return pd.Index(coded[1] or [""]).array.take(coded[0], allow_fill=True)

        arrays = {name: text(column) if isinstance(column, tuple) else column for name, column in columns}
        return pd.DataFrame(arrays, index=self.frame.index, copy=False)

    def blank(self, names: list[str]) -> Frame:
        blank = Pandas(self.frame.iloc[:0, [self.position(name) for name in names]].reset_index(drop=True).copy())
        blank.names = names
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

        typed = [(columns[name], dtype) for name, dtype in zip(self.names, self.frame.dtypes, strict=True)]
        arrays = [labels(column, dtype) if isinstance(column, tuple) else column for column, dtype in typed]
        return pd.DataFrame(dict(zip(self.labels, arrays, strict=True)), copy=False)
