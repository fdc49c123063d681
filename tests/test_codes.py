"""Ordered missing values and codes that are text, through the command line and the estimators."""

import json
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest
from common import Dataset
from monobound import BoundedEnsemble, MonotoneClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

SPEC = """target = "y"
[features]
months = { shape = "decreasing", missing = "largest" }
balance = { shape = "decreasing", special = { none = "smallest", unknown = "apart" } }
"""
FEATURES = {
    "months": {"shape": "decreasing", "missing": "largest"},
    "balance": {"shape": "decreasing", "special": {"none": "smallest", "unknown": "apart"}},
}
# Each of the first two rows is outside one range, with an ordered value as its only neighbour on that side.
ROWS = pd.DataFrame({"months": [90, 10, np.nan, 20], "balance": ["3", "-5", "none", "unknown"]})


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    months, balance = random.integers(50, size=6000), random.integers(-1, 6, size=6000)
    never, unknown = random.random((2, 6000)) < [[0.5], [0.2]]
    words = np.where(unknown, "unknown", np.where(balance < 0, "none", balance.astype(str)))
    log_odds = np.where(never, -2.5, -months / 30) - np.where(unknown, 0, balance / 4)
    y = (log_odds + random.logistic(size=6000) > 0).astype(int)
    return pd.DataFrame({"months": np.where(never, np.nan, months), "balance": words, "y": y})


def test_witnesses_at_ordered_values_are_written_verified_explained_and_drawn(loans, command, run, tmp_path):
    data, rows, spec, model, scored = (tmp_path / name for name in ("a.csv", "b.csv", "s.toml", "m.json", "c.csv"))
    loans.to_csv(data, index=False)
    ROWS.to_csv(rows, index=False)
    spec.write_text(SPEC)
    run("fit", data, "--spec", spec, "-o", model, "--members", 16)
    run("predict", model, rows, "--witness", "--epsilon", 1, "-o", scored)
    cells = pd.read_csv(scored, dtype=str, keep_default_na=False)
    assert list(cells["lower:months"][:2]) == ["", "10"]
    assert list(cells["lower_missing:months"]) == ["true", "false", "false", "false"]
    assert list(cells["upper:balance"]) == ["3", "none", "", ""]
    run("verify", model, rows, scored, "--epsilon", 1)

    cells.assign(**{"lower_missing:months": "false"}).to_csv(scored, index=False)
    forged = subprocess.run([command, "verify", model, rows, scored, "--epsilon=1"], capture_output=True, check=False)
    assert forged.returncode == 1 and b"lower_missing:months" in forged.stdout + forged.stderr

    explained = run("explain", model, rows, "--row", 1, "--epsilon", 1)
    assert "missing" in explained and "The largest of all is a missing value." in explained
    about = json.loads(run("inspect", model, "--json"))["features"]
    assert about["months"]["grid"][-1] is None and about["balance"]["grid"][0] == "none"
    assert about["months"]["range"] == [0, 49] and about["months"]["levels"] == [None]
    run("report", model, data, "-o", tmp_path / "report.html")
    assert not any(size in (tmp_path / "report.html").read_text() for size in ("e150", "e149", "0" * 100))


@pytest.mark.parametrize(
    "estimator",
    [
        MonotoneClassifier(features=FEATURES, members=16),
        BoundedEnsemble(HistGradientBoostingClassifier(max_iter=30), features=FEATURES, members=3),
    ],
)
def test_an_estimator_obeys_the_place_of_a_missing_value_and_of_a_code(loans, estimator):
    estimator.fit(loans[["months", "balance"]], loans["y"])
    path = pd.DataFrame({"months": [0, 0, 0, 49, 1e6, np.nan], "balance": ["none", "-9", "5", "5", "5", "5"]})
    risks = estimator.predict_proba(path)[:, 1]
    assert (np.diff(risks) <= 1e-7).all() and risks[-1] < 0.7 * risks[-2]
    bounds = estimator.predict_bounds(ROWS, witness=True, epsilon=1)
    assert bounds["lower_missing:months"][0] and bounds["upper:balance"][1] == "none"


def test_explain_tells_apart_numbers_that_share_their_first_digits(run, tmp_path):
    data, spec, model = (tmp_path / name for name in ("data.csv", "spec.toml", "model.json"))
    steps = np.arange(2000) % 101
    frame = pd.DataFrame({"x": (1e6 + steps / 1e4).round(4), "y": (steps > np.arange(2000) % 97).astype(int)})
    frame.to_csv(data, index=False)
    spec.write_text('target = "y"\n[features]\nx = "increasing"')
    run("fit", data, "--spec", spec, "-o", model, "--members", 16)
    data.write_text("x\n1000000.0125\n")
    explained = run("explain", model, data, "--row", 1, "--epsilon", 1)
    assert "1000000.0125" in explained and "1000000.01 " in explained.replace(",", " ").replace(":", " ")


def test_a_delinquency_never_lowers_a_risk_in_heloc(data_folder, run, predict, tmp_path):
    dataset, data, model = Dataset.load(data_folder, "heloc-never"), tmp_path / "data.csv", tmp_path / "model.json"
    dataset.frame.to_csv(data, index=False)
    run("fit", data, "--spec", dataset.spec_path, "-o", model)
    clean = dataset.frame[dataset.frame["MSinceMostRecentDelq"] == -7]
    months = [-7, 0, 12, 40, 83, 500]
    pd.concat([clean.assign(MSinceMostRecentDelq=since) for since in months]).to_csv(data, index=False)
    risks = predict(model, data, "--no-bounds")["mean"].to_numpy().reshape(len(months), -1)
    assert len(clean) > 4000 and (risks[1:] >= risks[0] - 1e-7).all()
    assert (risks[1] > risks[0] + 0.01).mean() > 0.5


def test_a_wrapped_model_is_given_ordered_values_as_the_user_writes_them(loans):
    def members(rows):
        balance = pd.to_numeric(rows["balance"].replace({"none": "-1", "unknown": "2"}))
        risk = 0.5 - rows["months"].fillna(60).clip(upper=60) / 200 - balance.clip(-1, 5) / 50
        return np.column_stack([risk, risk + 0.001])

    wrapped = BoundedEnsemble(members, features=FEATURES).fit(loans[["months", "balance"]])
    assert wrapped.grids_["months"][-1] is None and wrapped.grids_["balance"][0] == "none"
    bounds = wrapped.predict_bounds(ROWS, epsilon=1, rule="paper")
    assert bounds["lower"][0] == pytest.approx(0.5 - 60 / 200 - 3 / 50, abs=0.002)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, lambda columns: columns["x0"][:, None]])
def test_a_long_code_in_a_narrow_column_is_the_code(kind):
    random = np.random.default_rng(0)
    is_code = np.arange(600) % 4 == 0
    wide, y = np.where(is_code, 99999999.0, random.integers(5, size=600)), random.random(600) < 0.7 - 0.6 * is_code
    model, narrow = MonotoneClassifier({"x0": "increasing"}, special=[99999999], members=4), wide.astype(np.float32)
    due = model.fit(kind({"x0": wide}), y).predict_proba(kind({"x0": wide}))
    assert due[0, 1] < 0.2 and np.array_equal(model.predict_proba(kind({"x0": narrow})), due)
    assert np.array_equal(model.fit(kind({"x0": narrow}), y).predict_proba(kind({"x0": wide})), due)
