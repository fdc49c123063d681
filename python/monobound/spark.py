"""Bounds, plans and offers for a Spark DataFrame. It needs the `spark` extra here, and monobound on every executor."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from monobound._base import Bounded
from monobound._recourse import Advising
from monobound.errors import DataError, EpsilonWarning

__all__ = ["offer", "predict_bounds", "recourse"]


def predict_bounds(model: Bounded, frame: DataFrame, *, keep: Sequence[str] | None = None, **options: Any) -> DataFrame:
    """Score and bound a DataFrame lazily, one Arrow batch at a time.

    A row's answer does not depend on the other rows, so it is the same however the data is partitioned.

    Parameters
    ----------
    model : MonotoneClassifier, MonotoneRegressor or BoundedEnsemble
        A fitted estimator. It is broadcast once.
    frame : pyspark.sql.DataFrame
        The rows. Columns are matched by name.
    keep : list of str, optional
        The columns to copy to the result, such as an identifier; by default all of them. Only these and the features
        are sent to Python.
    **options
        Those of the model's `predict_bounds`, such as `threshold`, `witness`, `reasons` and `on_error`.

    Returns
    -------
    pyspark.sql.DataFrame
        The kept columns, and then those of `predict_bounds`. An empty cell is null.
    """
    return _answer(model, frame, keep, lambda scorer, batch: scorer.predict_bounds(batch, **options))


def recourse(model: Advising, frame: DataFrame, *, keep: Sequence[str] | None = None, **options: Any) -> DataFrame:
    """As `predict_bounds`, for the model's `recourse`.

    A row's kept columns stand beside each of its plans. There is no column `row`, as a DataFrame has no order.
    """
    return _answer(model, frame, keep, lambda scorer, batch: scorer.recourse(batch, **options))


def offer(
    model: Advising, frame: DataFrame, feature: str, *, keep: Sequence[str] | None = None, **options: Any
) -> DataFrame:
    """As `predict_bounds`, for the model's `offer`."""
    return _answer(model, frame, keep, lambda scorer, batch: scorer.offer(batch, feature, **options))


def _answer(model: Bounded, frame: DataFrame, keep: Sequence[str] | None, ask: Callable[[Any, Any], Any]) -> DataFrame:
    model._check_fitted()
    kept = list(frame.columns if keep is None else [keep] if isinstance(keep, str) else keep)
    needed = list(dict.fromkeys([*kept, *model._is_text]))
    if absent := [name for name in needed if name not in frame.columns]:
        raise DataError("is not in the data; add it, or correct its name", None, absent[0])

    # Scoring no rows gives the schema, and reports a bad option now instead of from every task.
    blank = to_arrow_schema(StructType([frame.schema[name] for name in model._is_text])).empty_table()
    results = from_arrow_schema(pa.schema([field for field in ask(model, blank).schema if field.name != "row"]))
    # Spark ignores letter case in names.
    if clashes := [name for name in kept if name.lower() in map(str.lower, results.names)]:
        raise DataError("has the name of a result; rename it, or leave it out of `keep`", None, clashes[0])

    quiet = copy.copy(model).set_params(verbose=False)
    if hasattr(quiet, "champion"):
        # Its trees are in the model, and the executors need not have its library.
        quiet.champion = None
    # Spark Connect has no context to broadcast with, so there the model travels with the function.
    shipped = frame.sparkSession.sparkContext.broadcast(quiet) if hasattr(frame, "_jdf") else quiet

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        scorer, task = copy.copy(shipped if isinstance(shipped, Bounded) else shipped.value), TaskContext.get()
        # Spark already runs a task for each core. The task is asked, as a serverless session hides its settings.
        scorer.n_jobs = scorer.n_jobs or (task and task.cpus()) or 1
        warnings.simplefilter("ignore", EpsilonWarning)
        for batch in (batch.rename_columns(needed) for batch in batches):
            lines = ask(scorer, batch)
            rows = batch.take(pc.subtract(lines["row"], 1)) if "row" in lines.schema.names else batch
            columns = [*rows.select(kept).columns, *lines.select(results.names).columns]
            yield pa.record_batch(columns, names=[*kept, *results.names])

    # `mapInArrow` misreads a name that holds a dot, so the columns travel under their positions.
    quoted = ["`" + name.replace("`", "``") + "`" for name in needed]
    plain = frame.select(*quoted).toDF(*map(str, range(len(needed))))
    return plain.mapInArrow(score, StructType([*(frame.schema[name] for name in kept), *results]))
