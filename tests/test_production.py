"""Reasons, rows that cannot be read and the exports are the command line's."""

import tomllib

import pandas as pd
import polars as pl
import pytest
from monobound import DataError, MonotoneClassifier, draft_spec
from support import assert_same_table, loan_book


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


def test_reasons_follow_the_adverse_side_and_are_worded_by_label():
    X, y = loan_book(2000)
    X["joint"] = y.astype(bool) ^ (X.index % 4 == 0)
    features = {"late_90": "decreasing", "joint": {"shape": "categorical", "text": {True: "A joint loan"}}}
    X, repaid = X[list(features)], 1 - y
    row = pd.DataFrame({"late_90": [0], "joint": ["yes"]})
    with pytest.raises(ValueError, match="declare adverse"):
        MonotoneClassifier(features, members=16).fit(X, repaid).predict_bounds(row, reasons=1)
    model = MonotoneClassifier(features, adverse="low", members=16).fit(X, repaid)
    assert list(model.predict_bounds(row, threshold=0.9, reasons=1).reason_1) == ["joint"]
    assert "A joint loan" in str(model.explain(row, 0, threshold=0.9))


def test_a_category_of_digits_is_drafted_as_categorical(run, tmp_path):
    rows = pd.DataFrame({"region": pd.Categorical(["11", "24", "53"] * 40), "y": [0, 1] * 60})
    rows.to_parquet(tmp_path / "rows.parquet")
    for spec in run("init", tmp_path / "rows.parquet", "--target", "y"), draft_spec(rows, "y"):
        assert tomllib.loads(spec)["features"] == {"region": "categorical"}
