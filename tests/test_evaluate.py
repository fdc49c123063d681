"""`monobound evaluate` against scikit-learn's metrics, and against counts made from `predict`'s columns."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics
from support import SPEC, loan_book


@pytest.fixture(scope="module", params=["plain", "weighted", "tied", "regression"])
def case(request, run, tmp_path_factory):
    """The evaluation by purpose of some new rows, and those rows beside what `predict` says of them."""
    folder = tmp_path_factory.mktemp("evaluate")
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = loan_book(3000, seed)
        random = np.random.default_rng(seed)
        frame = X.assign(default=y, w=1.0)
        if request.param in ("weighted", "regression"):
            frame["w"] = random.choice([0, 0.5, 1, 7], len(X))
        if request.param == "regression":
            frame["default"] = 20 * y + 3 * X.late_90 + random.normal(100, 1, len(X))
        if request.param == "tied":
            frame = frame.assign(income=40, age=X.age // 30)
        frame.to_csv(folder / f"{name}.csv", index=False)
    task = "regression" if request.param == "regression" else "classification"
    (folder / "spec.toml").write_text(f'task = "{task}"\nweight = "w"\n{SPEC}')
    model, test = folder / "model.json", folder / "test.csv"
    run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", model, "--members", 16)
    run("predict", model, test, "-o", folder / "scored.csv")
    rows = frame.join(pd.read_csv(folder / "scored.csv"))
    found = json.loads(run("evaluate", model, test, "--by", "purpose", "--json"))
    assert [group["group"] for group in found["groups"]] == ["car", "home", "study"]
    return [(found, rows), *((group, rows[rows.purpose == group["group"]]) for group in found["groups"])]


def test_the_metrics_are_scikit_learns(case):
    for found, rows in case:
        arguments = (rows.default, rows["mean"])
        if "rmse" in found:
            peers = {
                "rmse": metrics.root_mean_squared_error,
                "mae": metrics.mean_absolute_error,
                "r2": metrics.r2_score,
            }
        else:
            peers = {"auc": metrics.roc_auc_score, "log_loss": metrics.log_loss, "brier": metrics.brier_score_loss}
            false_alarms, hits, _ = metrics.roc_curve(*arguments, sample_weight=rows.w)
            assert found["ks"] == pytest.approx(np.abs(hits - false_alarms).max(), rel=1e-10)
            assert found["gini"] == pytest.approx(2 * metrics.auc(false_alarms, hits) - 1, rel=1e-10)
            if rows.w.nunique() == 1:
                classes = [rows["mean"][rows.default == label] for label in (0, 1)]
                assert found["ks"] == pytest.approx(ks_2samp(*classes).statistic, rel=1e-10)
        for name, peer in peers.items():
            assert found[name] == pytest.approx(peer(*arguments, sample_weight=rows.w), rel=1e-10), name


def assert_describes(band, rows, column):
    rows = rows[rows.w > 0]
    if rows.empty:
        assert band is None
        return
    assert band["rows"] == len(rows)
    assert [band["predicted"], band["observed"]] == pytest.approx(np.average(rows[[column, "default"]], 0, rows.w))
    if rows.w.nunique() == 1 and rows.default.max() <= 1:
        wilson = binomtest(int(rows.default.sum()), len(rows)).proportion_ci(method="wilson")
        assert band["interval"] == pytest.approx(list(wilson), abs=1e-9)


def test_calibration_bands_split_the_rows_and_average_them(case):
    for found, rows in case:
        assert sum(band["rows"] for band in found["calibration"]) == (rows.w > 0).sum()
        assert 5 <= len(found["calibration"]) <= 10
        for band in found["calibration"]:
            assert_describes(band, rows[rows["mean"].between(band["from"], band["to"])], "mean")


def test_unsure_and_undecided_shares_follow_from_predicts_columns(case):
    for found, rows in case:
        uncovered = ~rows.confident & (rows.reason != "the members disagree")
        for at in found["epsilons"]:
            assert at["unsure_share"] == pytest.approx(((rows.variance >= at["epsilon"]) | uncovered).mean())
        unsure = rows[~rows.confident]
        assert any(at["above"] + at["below"] for at in found["thresholds"])
        for at in found["thresholds"]:
            above, below = unsure[unsure.lower >= at["threshold"]], unsure[unsure.upper < at["threshold"]]
            assert (at["above"], at["below"]) == (len(above), len(below))
            assert at["referred_share"] == pytest.approx((len(unsure) - len(above) - len(below)) / len(rows))
            assert_describes(at["above_outcomes"], above, "lower")
            assert_describes(at["below_outcomes"], below, "upper")
