"""Reasons, rows that cannot be read and the exports are the command line's."""

import pandas as pd
import polars as pl
import pytest
from monobound import DataError
from support import assert_same_table


@pytest.fixture(scope="module")
def model_file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("files") / "model.json")
    return path


def test_reasons_are_the_command_lines(model, model_file, applicants, predict, tmp_path):
    applicants.to_parquet(tmp_path / "new.parquet")
    scored = model.predict_bounds(applicants, threshold=0.3, reasons=2)
    assert {"late_90", "late_30"} <= set(scored.reason_1)
    assert_same_table(scored, predict(model_file, tmp_path / "new.parquet", "--threshold", 0.3, "--reasons", 2))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_a_bad_cell_stops_the_call_unless_its_row_may_be_referred(model, applicants, kind):
    table = kind(applicants.assign(age=applicants.age.astype(str).mask(applicants.index == 5, "forty")))
    with pytest.raises(DataError, match="position 5, column 'age'"):
        model.predict_bounds(table, threshold=0.3)
    scored = model.predict_bounds(table, threshold=0.3, on_error="refer")
    scored = scored if kind is pd.DataFrame else scored.to_pandas()
    assert scored.decision[5] == "refer" and "forty" in scored.reason[5] and pd.isna(scored["mean"][5])
    assert_same_table(scored.drop(index=5), model.predict_bounds(applicants, threshold=0.3).drop(index=5))


def test_the_sql_is_the_command_lines(model, model_file, run):
    flags = [
        "--format",
        "sql",
        "--dialect",
        "postgres",
        "--table",
        "loans",
        "--keep",
        "id",
        "--threshold",
        "0.1,0.3",
        "--level",
        "0.8",
    ]
    assert model.export_sql("loans", dialect="postgres", keep="id", threshold=(0.1, 0.3), level=0.8) == run(
        "export", model_file, *flags
    )


def test_the_scorecard_is_the_command_lines(model, model_file, run, tmp_path):
    flags = ["--format", "scorecard", "--base-score", "500", "--base-odds", "20", "--points-to-double", "40"]
    run("export", model_file, *flags, "-o", tmp_path / "card.parquet")
    card = pd.DataFrame(model.scorecard(base_score=500, base_odds=20, points_to_double=40))
    assert_same_table(card, pd.read_parquet(tmp_path / "card.parquet"))
