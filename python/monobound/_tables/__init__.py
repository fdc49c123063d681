"""pandas, polars, pyarrow and numpy as columns for Rust, and its results as the same kind of table."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_dataframe
from sklearn.utils import check_array

from monobound._tables.array import Array, Records, unmasked
from monobound._tables.arrow import Arrow, Batch
from monobound._tables.frame import Coded, Column, Frame, Table, floats, label, labelled, plain, unnamed
from monobound._tables.pandas import Pandas

__all__ = [
    "Array",
    "Coded",
    "Column",
    "Frame",
    "Table",
    "floats",
    "label",
    "labelled",
    "plain",
    "read",
    "unmasked",
    "unnamed",
]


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
    # As a matrix these would lose their names. The type is asked, since a lazy table works its columns out.
    if type(X) is dict or hasattr(type(X), "columns"):
        raise TypeError(f"cannot read a {type(X).__name__}; make it a pandas, polars or pyarrow table in memory")
    # As objects, or else one text among numbers would turn them all into text.
    kind = object if isinstance(X, list | tuple) else None
    if kind:
        # As a list, a row keeps its scalars' types, which converting an array to objects would lose.
        X = [list(row) if isinstance(row, np.ndarray) and row.ndim and row.dtype != np.float64 else row for row in X]
    return Array(
        check_array(unmasked(X), dtype=kind, ensure_all_finite=False, ensure_min_samples=0, estimator=estimator)
    )
