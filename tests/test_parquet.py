"""Parquet as other programs write it gives the result of the clean CSV file."""

import datetime
import json
import subprocess
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from monobound import MonotoneClassifier, load
from support import assert_same_table

ROWS = pd.DataFrame({"use": [0.7, 99.9, 0.25, None], "region": ["EU", "NA", None, "Asia"]})


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    """A model in which 0.7 is a bin's edge, 99.9 is a code, and "NA" is a region."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"use": random.choice([0.25, 0.5, 0.7, 0.9, 99.9, np.nan], 4000)})
    X["region"] = random.choice(["EU", "NA", "Asia", None], 4000)
    y = random.random(4000) < 0.1 + 0.3 * X.use.between(0.7, 1) + 0.4 * (X.region == "NA")
    features = {"use": {"shape": "increasing", "bins": [0.7], "special": [99.9]}}
    path = tmp_path_factory.mktemp("parquet") / "model.json"
    MonotoneClassifier(features, members=4).fit(X, y).save(path)
    return path


@pytest.fixture
def score(model_file, predict):
    return lambda path, *options: predict(model_file, path, "--no-bounds", *options)


@pytest.fixture
def clean(score, tmp_path):
    ROWS.to_csv(tmp_path / "clean.csv", index=False)
    return score(tmp_path / "clean.csv")


@pytest.fixture
def refusal(command, model_file):
    def refusal(path, *options):
        done = subprocess.run(
            [command, "predict", model_file, path, *options], capture_output=True, text=True, check=False
        )
        assert done.returncode == 2, done.stderr
        return done.stderr

    return refusal


def saved(folder, columns, **options):
    """`ROWS` in a file, with these columns added or replaced."""
    table = pa.table({name: pa.array(ROWS[name]) for name in ROWS} | columns)
    pq.write_table(table, folder / "t.parquet", **options)
    return folder / "t.parquet"


def test_na_is_a_region_to_a_model_that_learned_it_as_one(clean):
    assert clean["mean"][1] > clean["mean"][2] + 0.3


@pytest.mark.parametrize(
    "use",
    [
        pa.array(ROWS.use.astype("float32")),
        pa.array(ROWS.use.to_numpy("float16")),
        pa.array([Decimal("0.7"), Decimal("99.9"), Decimal("0.25"), None], pa.decimal256(76, 38)),
        pa.array([Decimal("0.7"), Decimal("99.9"), Decimal("0.25"), None], pa.decimal128(4, 2)),
        pa.array(["70%", "99.9", "0.25", "NA"]).dictionary_encode(),
    ],
    ids=lambda use: str(use.type),
)
def test_a_number_is_the_decimal_that_was_typed(score, clean, tmp_path, use):
    assert_same_table(score(saved(tmp_path, {"use": use}, compression="brotli")), clean)


@pytest.mark.parametrize(("narrow", "code"), [("float32", 99_999_999), ("float16", 9999)])
def test_a_code_with_more_digits_than_its_column_is_still_the_code(command, predict, tmp_path, narrow, code):
    def fit(table, special, *options):
        keys = f'{{ shape = "increasing", special = {special} }}'
        (tmp_path / "spec.toml").write_text(f'target = "y"\nfeatures.x = {keys}')
        arguments = ["fit", table, "--spec", tmp_path / "spec.toml", "--members", "2", "-o", model, *options]
        return subprocess.run([command, *arguments], capture_output=True, text=True, check=False)

    rows = pd.DataFrame({"x": [1, 2, code, -code] * 50, "y": [0, 1, 0, 1] * 40 + [1, 0, 1, 0] * 10})
    exact, rounded, model = tmp_path / "t.csv", tmp_path / "t.parquet", tmp_path / "model.json"
    rows.to_csv(exact, index=False)
    rows.astype({"x": narrow}).to_parquet(rounded)
    models = []
    for table in exact, rounded:
        fit(table, [code], "--missing", str(-code)).check_returncode()
        models.append(model.read_text())
    assert models[0] == models[1]
    assert_same_table(predict(model, rounded), predict(model, exact))
    assert f'row 3, column "x": could be the code {code} or {code + 1}' in fit(rounded, [code, code + 1]).stderr

    # A double holds the code, so there its neighbour is a number like any other.
    pd.DataFrame({"x": [code + 1.0]}).to_parquet(rounded)
    assert "range" in predict(model, rounded)["reason"][0]


def test_a_value_with_a_unit_is_refused_as_a_number(refusal, tmp_path):
    days = [datetime.timedelta(days) for days in range(4)]
    for unit in "s", "ns":
        assert '"use": holds durations' in refusal(saved(tmp_path, {"use": pa.array(days, pa.duration(unit))}))
    assert "dates or times" in refusal(saved(tmp_path, {"use": [datetime.date(2020, 1, 1)] * 4}))
    ROWS.assign(use=pd.period_range("2020", periods=4, freq="M")).to_parquet(tmp_path / "t.parquet")
    assert "dates or times" in refusal(tmp_path / "t.parquet")

    schema = {"type": "struct", "fields": [{"name": "use", "type": "interval day to second"}]}
    spark = pa.table({"use": [1], "region": ["EU"]})
    spark = spark.replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": json.dumps(schema)})
    pq.write_table(spark, tmp_path / "t.parquet")
    assert "durations" in refusal(tmp_path / "t.parquet")


def test_128_bit_integers_are_refused_only_where_they_are_needed(score, clean, refusal, tmp_path):
    pytest.importorskip("polars", "2", reason="older versions cannot write them")
    path, rows = tmp_path / "t.parquet", pl.from_pandas(ROWS).with_columns(id=pl.lit(70, pl.Int128))
    rows.write_parquet(path)
    assert_same_table(score(path), clean)
    rows.with_columns(use="id").write_parquet(path)
    assert "128-bit" in refusal(path)
    rows.with_columns(use=pl.duration(days=1)).write_parquet(path)
    assert "durations" in refusal(path)


def test_a_page_that_fails_its_checksum_is_refused(refusal, tmp_path):
    path = saved(tmp_path, {}, compression="none", write_statistics=False, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(np.float64(0.25).tobytes(), np.float64(0.5).tobytes()))
    assert "damaged" in refusal(path)


KEPT = {
    "id": pa.array([-1, None, 2**62 + 1, 0]),
    "small": pa.array([1, 2, None, 255], pa.uint8()),
    "single": pa.array([0.7, None, 1e-7, 3], pa.float32()),
    "flag": pa.array([True, None, False, True]),
    "money": pa.array([Decimal("1.50"), None, Decimal(-2), Decimal(0)], pa.decimal128(9, 2)),
    "day": pa.array([datetime.date(2020, 2, 29), None, None, None]),
    "moment": pa.array([0, None, 1500, None], pa.timestamp("ms", "Europe/Paris")),
    "wait": pa.array([90, None, 0, None], pa.duration("s")),
    "grade": pa.array(["b", None, "=a", "b"]).dictionary_encode(),
    "key": pa.array([uuid.UUID(int=255).bytes, None, None, None], pa.uuid()),
}


def test_a_kept_column_keeps_its_type(run, model_file, tmp_path):
    kept = KEPT | {"list": pa.array([[1], [], None, [2, 3]]), "pair": pa.array([{"a": 1, "b": "x"}] * 4)}
    path, out = saved(tmp_path, kept, row_group_size=3), tmp_path / "out.parquet"
    run("predict", model_file, path, "--witness", "--keep", ",".join(kept), "-o", out)
    written, original = (pq.read_table(file).select(list(kept)) for file in (out, path))
    assert written.schema.types == original.schema.types and written.to_pylist() == original.to_pylist()
    run("verify", model_file, path, out)


def test_a_kept_column_is_spelled_in_full_as_text(run, model_file, refusal, tmp_path):
    lines = run("predict", model_file, saved(tmp_path, KEPT), "--keep", ",".join(KEPT)).splitlines()
    first = "-1,1,0.7,true,1.50,2020-02-29,1970-01-01 00:00:00Z,PT90S,b,00000000-0000-0000-0000-0000000000ff,"
    assert lines[1].startswith(first)
    assert lines[3].startswith("4611686018427387905,,0.0000001,false,-2.00,,1970-01-01 00:00:01.500Z,P0D,'=a,,")
    assert "write Parquet" in refusal(saved(tmp_path, {"list": [[1]] * 4}), "--keep", "list")


def test_sparks_timestamps_reach_the_year_9999(run, model_file, tmp_path):
    until = {"until": [datetime.datetime(9999, 12, 31)] * 4}
    path = saved(tmp_path, until, use_deprecated_int96_timestamps=True, store_schema=False)
    assert "\n9999-12-31 00:00:00," in run("predict", model_file, path, "--keep", "until")


def test_a_folders_parts_are_read_in_the_order_of_their_numbers(score, clean, refusal, tmp_path):
    (folder := tmp_path / "table").mkdir()
    (folder / "_SUCCESS").touch()
    (folder / ".part.0.parquet.crc").touch()
    # Each part has the types that its own rows suggest, and its own order of columns.
    for number, row in zip((0, 2, 10, 11), pa.Table.from_pandas(ROWS).to_pylist(), strict=True):
        pq.write_table(
            pa.Table.from_pylist([dict(sorted(row.items(), reverse=number == 2))]), folder / f"part.{number}.parquet"
        )
    assert_same_table(score(folder), clean)
    assert score(folder, "--keep", "use")["use"].tolist()[:3] == [0.7, 99.9, 0.25]
    assert "part of the input" in refusal(folder, "-o", folder / "scored.parquet")

    ROWS[["use"]].to_parquet(folder / "part.12.parquet")
    assert '"part.12.parquet" lacks this column' in refusal(folder)


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie", "_spark_metadata"])
def test_a_folder_whose_log_says_which_parts_count_is_refused(refusal, tmp_path, log):
    saved(tmp_path, {})
    (tmp_path / log).mkdir()
    assert f"({log}), so its folder may hold uncommitted or deleted rows" in refusal(tmp_path)


@pytest.mark.parametrize("null", ["__HIVE_DEFAULT_PARTITION__", "NULL"])
def test_a_partitioned_folder_has_its_columns_in_its_paths(score, clean, tmp_path, null):
    table = pa.Table.from_pandas(ROWS.assign(id=range(4), branch="a/b c"))
    pq.write_to_dataset(table, tmp_path / "table", ["region", "branch"])
    (tmp_path / "table/region=__HIVE_DEFAULT_PARTITION__").rename(tmp_path / f"table/region={null}")
    scored = score(tmp_path / "table", "--keep", "id,branch").sort_values("id")
    assert set(scored.pop("branch")) == {"a/b c"}
    assert_same_table(scored.drop(columns="id"), clean)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_category_is_its_own_order(run, tmp_path, library):
    order, path = ["low", "middling", "high", "unheard of"], tmp_path / "t.parquet"
    rows = {"grade": [None, "high", "low", "middling"] * 100, "y": [0, 1, 0, 0] * 100}
    if library == "pandas":
        pd.DataFrame(rows).astype({"grade": pd.CategoricalDtype(order, ordered=True)}).to_parquet(path)
    else:
        pytest.importorskip("polars", "2", reason="older versions do not mark an Enum as ordered")
        pl.DataFrame(rows).cast({"grade": pl.Enum(order)}).write_parquet(path)
    (tmp_path / "spec.toml").write_text('target = "y"\nfeatures = { grade = "increasing" }')
    run("fit", path, "--spec", tmp_path / "spec.toml", "--members", 2, "-o", tmp_path / "model.json")
    assert load(tmp_path / "model.json").spec_["features"]["grade"]["order"] == order
