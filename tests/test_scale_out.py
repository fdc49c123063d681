"""Spark and Dask, on this machine alone."""

import contextlib
import os
import shutil
import sys

import dask.dataframe as dd
import monobound
import monobound.spark
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, DataError
from pyspark.sql import SparkSession
from pyspark.sql.functions import when
from support import DECLARED, RATIOS, ROOT, assert_same_table, examples, lenders_book, skip_outside_ci

OPTIONS = {"threshold": 0.3, "witness": True, "stats": True}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        skip_outside_ci("Spark needs Java, and none is installed")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    # Spark 4.0 leaves a folder of artifacts where it starts.
    with contextlib.chdir(tmp_path_factory.mktemp("spark")):
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    with session:
        yield session


@pytest.fixture(scope="module")
def files(model, applicants, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    model.save(folder / "model.json")
    applicants.reset_index(names="loan.id").to_parquet(folder / "new.parquet")
    return folder / "model.json", folder / "new.parquet"


def test_spark_takes_the_columns_that_formulas_and_the_offset_read(spark, tmp_path):
    (X, y), new = lenders_book(1000), lenders_book(100, seed=1)[0]
    (tmp_path / "spec.toml").write_text(RATIOS)
    model = monobound.MonotoneClassifier(spec=tmp_path / "spec.toml", members=16).fit(X, y)
    frame = spark.createDataFrame(new.reset_index(names="id"))
    scored = monobound.spark.predict_bounds(model, frame, keep=["id"], **OPTIONS).toArrow().sort_by("id")
    assert_same_table(scored.drop_columns("id").to_pandas(), model.predict_bounds(new, **OPTIONS))


def test_spark_python_and_the_command_line_agree(spark, files, applicants, predict):
    model, frame = monobound.load(files[0]), spark.read.parquet(str(files[1])).repartition(3)
    scored = monobound.spark.predict_bounds(model, frame, keep=["loan.id"], **OPTIONS).toArrow()
    assert scored["lower"].null_count > 0
    scored = scored.to_pandas().sort_values("loan.id")
    assert_same_table(scored, predict(*files, "--keep", "loan.id", "--threshold", 0.3, "--witness", "--stats"))
    assert_same_table(scored.drop(columns="loan.id"), model.predict_bounds(applicants, **OPTIONS))


def test_spark_scores_an_outside_model_and_keeps_every_column(spark, files, book, applicants):
    model = BoundedEnsemble(LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1), **DECLARED, members=3).fit(*book)
    scored = monobound.spark.predict_bounds(model, spark.read.parquet(str(files[1]))).toArrow().to_pandas()
    assert_same_table(scored.drop(columns="loan.id"), applicants.join(model.predict_bounds(applicants)))


def test_spark_starts_from_the_models_policy(spark, files, model, book, applicants):
    lender = model.with_policy(book[0], threshold=(0.1, 0.3), refer=0.05)
    scored = monobound.spark.predict_bounds(lender, spark.read.parquet(str(files[1])), keep=[]).toArrow().to_pandas()
    assert "between" in set(scored.decision)
    assert_same_table(scored, lender.predict_bounds(applicants))


def test_spark_gives_reasons_and_refers_a_row_that_cannot_be_read(spark, files, model, applicants):
    frame = spark.read.parquet(str(files[1]))
    frame = frame.withColumn("age", when(frame["`loan.id`"] == 7, "#REF!").otherwise(frame.age.cast("string")))
    options = {"threshold": 0.3, "reasons": 2, "on_error": "refer"}
    scored = monobound.spark.predict_bounds(model, frame, keep=[], **options).toArrow().to_pandas()
    assert scored.decision[7] == "refer" and "#REF!" in scored.reason[7] and scored.reason_1.notna().any()
    assert_same_table(scored.drop(index=7), model.predict_bounds(applicants, **options).drop(index=7))


def test_mistakes_are_reported_before_spark_runs_a_task(spark, files, model):
    frame = spark.read.parquet(str(files[1]))
    with pytest.raises(DataError, match="'age': is not in the data"):
        monobound.spark.predict_bounds(model, frame.drop("age"))
    with pytest.raises(DataError, match="'Mean': has the name of a result"):
        monobound.spark.predict_bounds(model, frame.withColumn("Mean", frame.age))
    with pytest.raises(ValueError, match="from 0 to 1"):
        monobound.spark.predict_bounds(model, frame, threshold=30)


def test_spark_is_asked_for_no_setting_and_every_result_has_a_type(spark, files, model, monkeypatch):
    frame = spark.read.parquet(str(files[1]))
    # As on a serverless session.
    monkeypatch.setattr(type(spark.conf), "get", lambda *_: pytest.fail("a setting was read"))
    types = dict(monobound.spark.predict_bounds(model, frame, keep=[], **OPTIONS).dtypes)
    assert (types["mean"], types["confident"], types["decision"]) == ("double", "boolean", "string")
    assert "void" not in types.values()


def run_example(word, **names):
    [text] = [text for text in examples(ROOT / "docs/outside-models.md", "python") if word in text]
    exec(text, names)  # noqa: S102
    return names["scored"]


def test_the_manuals_spark_example_agrees_with_pandas(spark, files, model, applicants):
    frame = spark.read.parquet(str(files[1])).withColumnRenamed("loan.id", "loan_id")
    scored = run_example("spark", model=model, frame=frame).toArrow().to_pandas()
    assert_same_table(scored.drop(columns="loan_id"), model.predict_bounds(applicants, threshold=0.3, witness=True))


def test_the_manuals_dask_example_agrees_with_pandas(model, applicants):
    scored = run_example("map_partitions", model=model, frame=dd.from_pandas(applicants, npartitions=3))
    assert_same_table(scored.compute(), model.predict_bounds(applicants, threshold=0.3))
