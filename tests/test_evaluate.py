"""`monobound evaluate` against scikit-learn's metrics, scipy's tests, and counts made from `predict`'s columns."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from support import SPEC, loan_book


@pytest.fixture(scope="module", params=["plain", "weighted", "tied", "regression", "price", "poisson"])
def case(request, run, tmp_path_factory):
    """The evaluation by purpose of some new rows, and those rows beside what `predict` says of them."""
    folder = tmp_path_factory.mktemp("evaluate")
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = loan_book(3000, seed)
        random = np.random.default_rng(seed)
        frame = X.assign(default=y, w=1.0)
        if request.param in ("weighted", "regression"):
            frame["w"] = random.choice([0, 0.5, 1, 7], len(X))
        if request.param == "poisson":
            frame["w"] = random.uniform(0.1, 1, len(X))
            frame["default"] = random.poisson(frame.w * (0.2 + 0.3 * X.late_30))
        if request.param in ("regression", "price"):
            frame["default"] = 20 * y + 3 * X.late_90 + random.normal(100, 1, len(X))
        if request.param == "tied":
            frame = frame.assign(income=40, age=X.age // 30)
        frame.to_csv(folder / f"{name}.csv", index=False)
    keys = 'task = "regression"' if request.param in ("regression", "price", "poisson") else ""
    keys += '\nfamily = "poisson"\nexposure = "w"' if request.param == "poisson" else '\nweight = "w"'
    (folder / "spec.toml").write_text(f"{keys}\n{SPEC}")
    model, test = folder / "model.json", folder / "test.csv"
    run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", model, "--members", 16)
    options = ["--threshold", "102,106" if request.param in ("regression", "price") else "0.15,0.3"]
    options += {"tied": ["--rule", "paper"], "poisson": ["--measure", "variance"]}.get(request.param, [])
    run("predict", model, test, "-o", folder / "scored.csv", *options)
    rows = frame.join(pd.read_csv(folder / "scored.csv", engine="pyarrow"))
    if request.param == "poisson":
        rows["default"] /= rows.w
    found = json.loads(run("evaluate", model, test, "--by", "purpose", "--json", *options))
    rows.attrs = {"kind": request.param, "tolerance": found["tolerance"]}
    assert [group["group"] for group in found["groups"]] == ["car", "home", "study"]
    return [(found, rows), *((group, rows[rows.purpose == group["group"]]) for group in found["groups"])]


def lorenz(y, order, weights):
    """The Gini coefficient of the Lorenz curve that sorts by `order`."""
    steps = pd.DataFrame({"x": weights, "y": y * weights}).groupby(order).sum().cumsum()
    return 1 - 2 * metrics.auc(*(np.r_[0, steps[axis] / steps[axis].iloc[-1]] for axis in "xy"))


def test_the_metrics_are_scikit_learns(case):
    for found, rows in case:
        arguments = (rows.default, rows["mean"])
        if "deviance" in found:
            peers = {
                "deviance": metrics.mean_poisson_deviance,
                "d2": partial(metrics.d2_tweedie_score, power=1),
                "actual_to_expected": lambda y, mean, sample_weight: y @ sample_weight / (mean @ sample_weight),
                "gini": lambda y, mean, sample_weight: lorenz(y, mean, sample_weight) / lorenz(y, y, sample_weight),
            }
        elif "rmse" in found:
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
                assert found["ks"] == pytest.approx(stats.ks_2samp(*classes).statistic, rel=1e-10)
        for name, peer in peers.items():
            assert found[name] == pytest.approx(peer(*arguments, sample_weight=rows.w), rel=1e-10), name


def assert_describes(band, rows, column):
    rows = rows[rows.w > 0]
    if rows.empty:
        assert band is None
        return
    assert band["rows"] == len(rows)
    assert [band["predicted"], band["observed"]] == pytest.approx(np.average(rows[[column, "default"]], 0, rows.w))
    if rows.attrs.get("kind") in (None, "plain", "tied"):
        wilson = stats.binomtest(int(rows.default.sum()), len(rows)).proportion_ci(method="wilson")
        assert band["interval"] == pytest.approx(list(wilson), abs=1e-9)
        jeffreys = stats.beta(rows.default.sum() + 0.5, (1 - rows.default).sum() + 0.5)
        assert band["p_value"] == pytest.approx(jeffreys.cdf(rows[column].mean()), abs=1e-8)
    elif rows.attrs["kind"] == "price" and len(rows) > 30:
        test = partial(stats.ttest_1samp, rows.default - rows[column], 0)
        assert band["interval"] == pytest.approx(rows[column].mean() + np.array(test().confidence_interval()))
        assert band["p_value"] == pytest.approx(test(alternative="greater").pvalue, abs=1e-8)


def test_calibration_bands_split_the_rows_and_average_them(case):
    for found, rows in case:
        assert sum(band["rows"] for band in found["calibration"]) == (rows.w > 0).sum()
        assert 5 <= len(found["calibration"]) <= 10
        for band in found["calibration"]:
            assert_describes(band, rows[rows["mean"].between(band["from"], band["to"])], "mean")


def test_unsure_and_undecided_shares_follow_from_predicts_columns(case):
    for found, rows in case:
        uncovered = ~rows.confident & ~rows.reason.str.contains("the members disagree", na=False)
        for at in found["epsilons"]:
            assert at["unsure_share"] == pytest.approx(((rows.variance >= at["epsilon"]) | uncovered).mean())
        link = {"regression": np.array, "price": np.array, "poisson": np.log}.get(rows.attrs["kind"], logit)
        for at in found["thresholds"]:
            threshold, tolerance = link(at["threshold"]), rows.attrs["tolerance"]
            above = (rows["mean"] >= at["threshold"]) & (link(rows.lower) >= threshold - tolerance)
            below = (rows["mean"] < at["threshold"]) & (link(rows.upper) < threshold + tolerance)
            assert at["referred_share"] == pytest.approx((~above & ~below).mean())
            assert at["too_close"] == (~above & ~below & rows.confident).sum()
            above, below = rows[above & ~rows.confident], rows[below & ~rows.confident]
            assert (at["above"], at["below"]) == (len(above), len(below))
            assert_describes(at["above_outcomes"], above, "lower")
            assert_describes(at["below_outcomes"], below, "upper")
    assert any(at["above"] + at["below"] for at in case[0][0]["thresholds"])


def test_each_decision_has_its_share_its_outcomes_and_a_ratio_to_the_highest_group(case):
    for found, rows in case:
        assert [band["decision"] for band in found["bands"]] == ["below", "between", "above", "refer"]
        for band in found["bands"]:
            counts = [(int((group.decision == band["decision"]).sum()), len(group)) for _, group in case[1:]]
            own = (int((rows.decision == band["decision"]).sum()), len(rows))
            assert (band["rows"], band["share"]) == pytest.approx((own[0], own[0] / own[1]))
            assert band["share_interval"] == pytest.approx(stats.binomtest(*own).proportion_ci(method="wilson"))
            assert_describes(band["outcomes"], rows[rows.decision == band["decision"]], "mean")
            highest = max(counts, key=lambda count: count[0] / count[1])
            if "group" in found and own != highest and 0 < own[0] < own[1]:
                ratio = stats.contingency.relative_risk(*own, *highest)
                assert band["ratio"] == pytest.approx(ratio.relative_risk)
                assert band["ratio_interval"] == pytest.approx(ratio.confidence_interval())


def test_the_unsure_rows_bounds_are_set_against_their_outcomes(case):
    found, rows = case[0]
    sets = {checked["name"]: checked for checked in found["intervals"]}
    for side in ("lower", "upper"):
        band = sets.get(f"unsure, {side} bound", {}).get(side)
        assert_describes(band, rows[~rows.confident & rows[side].notna()], side)
    confident = sum(checked["lower"]["rows"] for name, checked in sets.items() if name.startswith("confident"))
    assert confident == (0 if found["rule"] == "paper" else (rows.confident & (rows.w > 0)).sum())


def delong(y, *scores):
    """The standard error of an AUC, or of the difference of two."""
    wins = [np.sign(np.subtract.outer(score[y == 1], score[y == 0])) / 2 for score in scores]
    pairs = wins[0] - sum(wins[1:])
    return np.sqrt(sum(pairs.mean(axis).var() / pairs.shape[1 - axis] for axis in (0, 1)))


def test_two_models_are_compared_row_by_row(run, predict, tmp_path):
    (X, y), (new, outcomes) = loan_book(3000), loan_book(3000, seed=1)
    X.assign(default=y).to_csv(train := tmp_path / "train.csv", index=False)
    new.assign(default=outcomes).to_csv(test := tmp_path / "test.csv", index=False)
    weaker = 'target = "default"\nfeatures = { late_90 = "increasing", age = "free", purpose = "categorical" }'
    scored, outcomes = {}, outcomes.to_numpy()
    for name, spec in [("new", SPEC), ("old", weaker)]:
        (tmp_path / "spec.toml").write_text(spec)
        run("fit", train, "--spec", tmp_path / "spec.toml", "-o", tmp_path / name, "--members", 16)
        scored[name] = predict(tmp_path / name, test, "--threshold", 0.2).assign(default=outcomes, w=1)
    found = json.loads(
        run("evaluate", tmp_path / "new", test, "--against", tmp_path / "old", "--threshold", 0.2, "--json")
    )
    this, other, against = scored["new"], scored["old"], found["against"]
    means = [rows["mean"].to_numpy() for rows in (this, other)]
    aucs, reach = [metrics.roc_auc_score(outcomes, mean) for mean in means], stats.norm.ppf([0.025, 0.975])
    assert found["ranking"]["interval"] == pytest.approx(aucs[0] + reach * delong(outcomes, means[0]))
    ranking, loss = against["differences"]
    assert ranking["interval"] == pytest.approx(aucs[0] - aucs[1] + reach * delong(outcomes, *means))
    paired = stats.ttest_rel(*(-stats.bernoulli.logpmf(outcomes, mean) for mean in means))
    assert loss["interval"] == pytest.approx(paired.confidence_interval(), rel=1e-3)
    changes = {(rows["from"], rows["to"]): rows["rows"] for rows in against["decisions"]}
    assert changes == pd.Series(zip(other.decision, this.decision, strict=True)).value_counts().to_dict()
    assert_describes(against["swapped_in"], this[(this.decision == "below") & (other.decision != "below")], "mean")
    assert_describes(against["swapped_out"], this[(this.decision != "below") & (other.decision == "below")], "mean")
    assert {curve["feature"] for curve in against["curves"][:2]} == {"late_30", "income"}
    assert found["warnings"] == []
    reverse = json.loads(run("evaluate", tmp_path / "old", test, "--against", tmp_path / "new", "--json"))
    assert "comparison" in [warning["kind"] for warning in reverse["warnings"]]


def test_a_column_is_compared_as_a_prediction_or_by_its_order(model):
    X, y = loan_book(3000, seed=2)
    old = (0.05 + 0.1 * X.late_30 + 0.001 * X.age).clip(upper=0.9).mask(X.index % 50 == 0)
    rows = model.predict_bounds(X, threshold=0.15).assign(old=old, y=y).dropna(subset="old")
    chance, points, ranks = (
        model.evaluate(X.assign(old=scores), y, against_column="old", threshold=0.15)["against"]
        for scores in (old, 600 - 50 * logit(old), old.rank(pct=True))
    )
    peers = [metrics.roc_auc_score(rows.y, rows.old), metrics.log_loss(rows.y, rows.old)]
    assert [of["other"] for of in chance["differences"]] == pytest.approx(peers)
    for ranked in (points, ranks):
        assert [of["other"] for of in ranked["differences"]] == pytest.approx(peers[:1])
    assert sum(lift["rows"] for lift in chance["double_lift"]) == len(rows) and len(chance["double_lift"]) == 10
    for lift in chance["double_lift"]:
        band = rows[(rows["mean"] / rows.old).between(lift["from"], lift["to"])]
        assert [lift["this"], lift["other"], lift["observed"]] == pytest.approx(list(band[["mean", "old", "y"]].mean()))
    for against in (chance, points):
        approved = against["totals"][1]
        assert approved["rows"][0] == (rows.decision == "below").sum() == pytest.approx(approved["rows"][1], abs=30)
        assert approved["outcomes"][1]["observed"] == pytest.approx(rows.nsmallest(approved["rows"][1], "old").y.mean())
        assert against["conclusion"].startswith("This model is more accurate than the other. The other is old.")


def test_drift_has_the_index_of_its_formula_and_scipys_g_test(model, book):
    X, _ = loan_book(500, seed=1)
    X = X[(X.purpose != "car") | (X.age > 35)]
    counts = np.array([rows.purpose.value_counts().sort_index() for rows in (book[0], X)])
    before, now = counts / counts.sum(1, keepdims=True)
    for reference in (None, book[0]):
        shift = model.evaluate(X, reference=reference)["drift"]["features"][-1]
        assert (shift["name"], shift["psi"]) == ("purpose", pytest.approx((now - before) @ np.log(now / before)))
        assert shift["p_value"] == pytest.approx(stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue)


def test_a_counted_table_is_judged_as_its_cases_are(run, tmp_path):
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = loan_book(4000, seed)
        cases = X[["late_30", "purpose"]].assign(default=y, n=1)
        cases.to_csv(tmp_path / f"{name}.csv", index=False)
    cases.groupby(["late_30", "purpose", "default"]).sum().to_csv(tmp_path / "counted.csv")
    features = 'features = { late_30 = "increasing", purpose = "categorical" }'
    (tmp_path / "spec.toml").write_text(f'target = "default"\ncount = "n"\n{features}')
    run("fit", tmp_path / "train.csv", "--spec", tmp_path / "spec.toml", "-o", tmp_path / "model", "--members", 16)

    def figures(name):
        found = json.loads(run("evaluate", tmp_path / "model", tmp_path / name, "--threshold", 0.2, "--json"))
        overall, drift = found["outcomes"], found["drift"]["prediction"]
        intervals = [*overall["interval"], *found["ranking"]["interval"], *found["bands"][0]["share_interval"]]
        return [*intervals, overall["p_value"], drift["psi"], drift["p_value"]]

    assert figures("counted.csv") == pytest.approx(figures("test.csv"))
