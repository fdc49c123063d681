"""pandas, polars, pyarrow and numpy as columns for Rust, and its results as the same kind of table."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_dataframe
from numpy.typing import NDArray
from sklearn.utils import check_array

from monobound.errors import DataError

# Each row's position among some values, with -1 for a missing one; and those values.
Coded: TypeAlias = tuple[NDArray[Any], list[Any]]
Column: TypeAlias = NDArray[Any] | Coded
# Names, with a matrix or a list of columns.
Table: TypeAlias = tuple[Sequence[str], NDArray[np.float64] | list[Column]]

# What pandas calls a column of objects that are all numbers or missing.
NUMBER_OBJECTS = ("boolean", "decimal", "empty", "floating", "integer", "integer-na", "mixed-integer-float")


class Frame:
    """A user's table. A subclass knows one kind."""

    names: list[str]
    is_named = True

    def __len__(self) -> int:
        raise NotImplementedError

    def values(self, name: str) -> NDArray[Any]:
        return np.asarray(self.series(name))

    def series(self, name: str) -> Any:
        raise NotImplementedError

    def numbers(self, name: str) -> NDArray[np.float64] | None:
        """A column as numbers, unless its type says that it holds something else."""
        raise NotImplementedError

    def coded(self, name: str) -> Coded:
        raise NotImplementedError

    def is_time(self, name: str) -> bool:
        raise NotImplementedError

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        """A table of this kind, with one row for each of these."""
        raise NotImplementedError

    def position(self, name: str) -> int:
        if name not in self.names:
            raise DataError("is not in the data; add it, or correct its name", None, name)
        if self.names.count(name) > 1:
            raise DataError("appears twice; rename or drop one of the two", None, name)
        return self.names.index(name)

    def table(self, is_text: Mapping[str, bool]) -> Table:
        """These columns, each as labels or as quantities."""
        return list(is_text), [self.column(name, text) for name, text in is_text.items()]

    def column(self, name: str, is_text: bool) -> Column:
        numbers = None if is_text else self.numbers(name)
        return labelled(self.coded(name)) if numbers is None else numbers


def labelled(coded: Coded) -> Coded:
    return coded[0].astype(np.uint32), [str(value) for value in coded[1]]


def floats(values: Any) -> NDArray[np.float64]:
    return np.require(values, np.float64, ["C", "A", "E"])


def read(X: Any, estimator: object = None) -> Frame:
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.shape[1]:
        return Array(X)
    if is_pandas_dataframe(X):
        return Pandas(X)
    if is_into_dataframe(X):
        return Arrow(nw.from_native(X, eager_only=True))
    if type(X).__name__ == "RecordBatch":
        import pyarrow as pa

        return Batch(nw.from_native(pa.Table.from_batches([X]), eager_only=True))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return Records(X)
    # As objects, or else one text among numbers would turn them all into text.
    kind = object if isinstance(X, list | tuple) else None
    return Array(check_array(X, dtype=kind, ensure_all_finite=False, ensure_min_samples=0, estimator=estimator))


@lru_cache
def unnamed(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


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
        from pandas.api.types import infer_dtype

        series = self.series(name)
        if series.dtype == object and infer_dtype(series) in NUMBER_OBJECTS:
            return floats(series.where(series.notna(), np.nan))
        if series.dtype.kind not in "fiub":
            return None
        return floats(series.values if isinstance(series.dtype, np.dtype) else series.to_numpy(float, na_value=np.nan))

    def coded(self, name: str) -> Coded:
        codes, values = self.series(name).factorize()
        return codes, values.tolist()

    def is_time(self, name: str) -> bool:
        return self.series(name).dtype.kind in "mM"

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        import pandas as pd

        def text(coded: Coded) -> Any:
            return pd.Index(coded[1] or [""]).array.take(coded[0], allow_fill=True)

        arrays = {name: text(column) if isinstance(column, tuple) else column for name, column in columns}
        return pd.DataFrame(arrays, index=self.frame.index, copy=False)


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
        if series.dtype == nw.Decimal:
            # Through its digits, as in a file: casting can miss the nearest float.
            series = series.cast(nw.String).cast(nw.Float64)
        elif series.dtype == nw.Boolean:
            series = series.cast(nw.Float64)
        return floats(series.to_numpy()) if series.dtype.is_numeric() else None

    def coded(self, name: str) -> Coded:
        series = self.series(name)
        if series.dtype in (nw.Categorical, nw.Enum):
            series = series.cast(nw.String)
        elif series.dtype.is_float():
            series = series.fill_nan(None)
        values = series.drop_nulls().unique(maintain_order=True).to_list()
        if not values:
            return np.full(len(series), -1), []
        codes = series.replace_strict(values, range(len(values)), return_dtype=nw.Int64)
        return codes.fill_null(-1).to_numpy(), values

    def is_time(self, name: str) -> bool:
        return self.series(name).dtype.is_temporal()

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        backend = self.frame.implementation

        def series(name: str, column: Column) -> nw.Series[Any]:
            if isinstance(column, tuple):
                codes, labels = column
                return nw.new_series(name, [*labels, None], nw.String, backend=backend)[codes % (len(labels) + 1)]
            whole = nw.new_series(name, column, backend=backend)
            return whole.fill_nan(None) if column.dtype.kind == "f" else whole

        return nw.from_dict({name: series(name, column) for name, column in columns}, backend=backend).to_native()


class Batch(Arrow):
    """A pyarrow record batch."""

    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        import pyarrow as pa

        table = super().results(columns)
        return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
