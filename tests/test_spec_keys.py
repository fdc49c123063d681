"""Formulas, floors, offsets and shares, against columns made by hand and against other libraries' fits."""

import json
import pickle
import warnings

import monobound
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from monobound import BoundedEnsemble, MonotoneClassifier, MonotoneRegressor
from monobound.errors import DataError, SpecError
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from support import LIGHTGBM, RATIOS, XGBOOST, assert_same_table, lenders_book
from xgboost import XGBClassifier, XGBRegressor

pytestmark = pytest.mark.filterwarnings("ignore::monobound.errors.EpsilonWarning")

X, y = lenders_book(3000)
NEW = lenders_book(300, seed=1)[0]
SOLVENT = NEW[~(NEW.income < 0)]
PARTS = {"income": "decreasing", "loan": "increasing"}
INVERSE = {"bernoulli": expit, "fractional": expit, "normal": np.positive, "poisson": np.exp, "gamma": np.exp}


def with_ratio(rows):
    return rows.assign(ratio=rows.loan / rows.income.where(rows.income != 0))


def test_a_formula_over_plain_columns_is_the_column_made_by_hand():
    features = {"ratio": {"shape": "increasing", "cap": 9}}
    by_hand = MonotoneClassifier(features, members=16).fit(with_ratio(X)[["debt", "ratio"]], y)
    features["ratio"]["formula"] = "loan / income"
    model = MonotoneClassifier(features, members=16).fit(X[["debt", "loan", "income"]], y)
    options = {"threshold": 0.2, "witness": True, "reasons": 2}
    scored = model.predict_bounds(SOLVENT, **options)
    assert scored["lower:ratio"].notna().any() and "ratio" in set(scored.reason_1)
    assert_same_table(scored, by_hand.predict_bounds(with_ratio(SOLVENT), **options))


def test_a_formula_over_monotone_features_predicts_as_the_column_made_by_hand_does():
    features = {"loan": {"shape": "increasing", "cap": 150}, "income": "decreasing", "ratio": {"shape": "increasing"}}
    by_hand = MonotoneClassifier(features, members=16).fit(with_ratio(X)[list(features)], y)
    features["ratio"]["formula"] = "loan / income"
    model = pickle.loads(pickle.dumps(MonotoneClassifier(features, members=16).fit(X[["loan", "income"]], y)))
    found, due = model.predict_bounds(SOLVENT, bounds=False), by_hand.predict_bounds(with_ratio(SOLVENT), bounds=False)
    assert_same_table(found, due)
    np.testing.assert_array_equal(model.predict_proba(NEW), by_hand.predict_proba(with_ratio(NEW)))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("trained_on", [X, X[~(X.income < 0)]], ids=["both signs", "one sign"])
def test_a_quotient_does_not_approve_a_row_whose_divisor_has_the_unusual_sign(trained_on, sign):
    def signed(rows):
        return sign * rows[["loan", "income"]]

    features = {"ratio": {"shape": "increasing", "formula": "loan / income"}}
    model = MonotoneClassifier(features, members=16).fit(signed(trained_on), y[trained_on.index])
    scored = model.predict_bounds(signed(NEW), threshold=0.3)
    assert list(scored.reason.str.contains("a divisor has the unusual sign: ratio", na=False)) == list(NEW.income < 0)
    insolvent = scored[NEW.income < 0]
    assert set(insolvent.decision) == {"refer"} and insolvent.upper.isna().all() and insolvent.upper_exact.all()
    assert "No rule lets a witness change it" in str(model.explain(signed(NEW), int(insolvent.index[0])))


def test_a_range_of_monotonicity_lets_a_quotient_learn_the_other_sign():
    features = {"ratio": {"shape": "increasing", "formula": "loan / income", "within": [0, np.inf]}}
    model = MonotoneClassifier(features, members=16).fit(X[["loan", "income"]], y | (X.income < 0))
    assert "above" in set(model.predict_bounds(NEW[NEW.income < 0], threshold=0.3, epsilon=1).decision)


def test_a_floor_is_the_column_raised_by_hand():
    raised = [rows[["income", "loan"]].assign(income=rows.income.clip(lower=25)) for rows in (X, NEW)]
    by_hand = MonotoneClassifier(PARTS, members=16).fit(raised[0], y)
    features = PARTS | {"income": {"shape": "decreasing", "floor": 25}}
    model = MonotoneClassifier(features, members=16).fit(X[["income", "loan"]], y)
    assert_same_table(model.predict_bounds(NEW, threshold=0.2), by_hand.predict_bounds(raised[1], threshold=0.2))


@pytest.fixture(scope="module")
def ratios(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ratios")
    (folder / "spec.toml").write_text(RATIOS)
    X.assign(default=y).to_csv(folder / "rows.csv", index=False)
    run("fit", folder / "rows.csv", "--spec", folder / "spec.toml", "-o", folder / "model.json", "--members", 16)
    return folder / "model.json"


def test_a_row_with_the_other_sign_is_not_bounded_through_its_quotient(ratios):
    rows = pd.DataFrame({"loan": [900, 900, 900], "income": [40, -40, 0], "debt": 5.0, "bureau": 0.0})
    scored = monobound.load(ratios).predict_bounds(rows, witness=True)
    assert scored["lower:income"][0] >= 40
    assert np.isnan(scored.lower[1]) and np.isnan(scored.upper[1])
    assert scored["lower:income"][2] == 0 and np.isnan(scored["lower:loan_to_income"][2])


def test_reasons_drift_and_the_report_name_the_formula_and_not_a_column_that_only_it_reads(ratios):
    model, rows = monobound.load(ratios), NEW.assign(debt=3 * NEW.debt)
    assert {"debt_ratio", "loan_to_income"} <= set(model.predict_bounds(rows, threshold=0.1, reasons=2).reason_1)
    shifts = model.evaluate(rows)["drift"]["features"]
    assert [shift["name"] for shift in shifts if shift["drifted"]] == ["debt_ratio"]
    names = ["loan", "income", "loan_to_income", "debt_ratio", "bureau"]
    assert [shift["name"] for shift in shifts] == names
    assert [part["feature"] for part in model.explain(rows, 0)["shapley"]["features"]] == names
    page = model.report(NEW, lenders_book(300, seed=1)[1], threshold=0.2).text
    assert "debt_ratio" in page and ">debt<" not in page


def test_verify_refuses_a_witness_that_breaks_its_formula(ratios):
    model = monobound.load(ratios)
    scored = model.predict_bounds(NEW, witness=True, epsilon=1e-4)
    assert scored["lower:debt_ratio"].notna().any()
    assert not model.verify(NEW, scored, epsilon=1e-4)["failures"]
    scored["lower:debt_ratio"] *= 0.999
    assert "debt_ratio is not what its formula gives" in str(model.verify(NEW, scored, epsilon=1e-4))


def test_a_missing_offset_is_an_error_and_one_on_the_wrong_scale_is_unsure(ratios, predict, tmp_path):
    rows = NEW[:3].assign(bureau=[np.nan, 650, 0.0])
    with pytest.raises(DataError, match="the offset is missing"):
        monobound.load(ratios).predict_bounds(rows)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    reasons = predict(ratios, tmp_path / "rows.csv", "--on-error", "refer").reason
    assert "the offset is missing" in reasons[0] and reasons[1] == "outside the training range: bureau"


def tariff(family, rows, seed=0):
    """Two factors, an offset that goes with one of them, the outcomes and their true means."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"zone": random.choice(["a", "b", "c"], rows), "young": random.integers(0, 2, rows)})
    table["known"] = random.normal(0.8 * table.young, 0.7) + (3 if family == "gamma" else -1)
    mean = INVERSE[family](table.known + 0.5 * table.young + table.zone.map({"a": 0.4, "b": 0, "c": 0.9})).to_numpy()
    draw = {
        "bernoulli": lambda: random.binomial(1, mean),
        "fractional": lambda: np.round(random.beta(2 * mean, 2 * (1 - mean)), 1),
        "normal": lambda: random.normal(mean),
        "poisson": lambda: random.poisson(mean),
        "gamma": lambda: random.gamma(2, mean / 2),
    }
    return table, draw[family](), mean


def glm(family, table, outcomes):
    """The unpenalised fit with the offset, by minimising the negative quasi-likelihood."""
    design = np.c_[pd.get_dummies(table.zone), table.young].astype(float)
    losses = {
        "normal": lambda eta: (eta - outcomes) ** 2 / 2,
        "poisson": lambda eta: np.exp(eta) - outcomes * eta,
        "gamma": lambda eta: eta + outcomes * np.exp(-eta),
    }
    loss = losses.get(family, lambda eta: np.logaddexp(0, eta) - outcomes * eta)
    found = minimize(lambda weights: loss(table.known + design @ weights).mean(), np.zeros(4), tol=1e-7)
    return INVERSE[family](table.known + design @ found.x)


def means(model, rows):
    return model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)


@pytest.mark.parametrize("family", INVERSE)
def test_a_fit_with_an_offset_is_the_glms_and_is_balanced(family):
    table, outcomes, _ = tariff(family, 20_000)
    keys = {"features": {"young": "increasing"}, "offset": "known", "interactions": "none", "members": 16}
    model = MonotoneClassifier(**keys) if family == "bernoulli" else MonotoneRegressor(**keys, family=family)
    found = means(model.fit(table, outcomes), table)
    np.testing.assert_allclose(found, glm(family, table, outcomes), rtol=0.02, atol=0.005)
    assert found.sum() == pytest.approx(outcomes.sum(), rel=1e-5)


def test_an_offset_is_an_exposure_under_a_log_link_and_a_difference_under_the_identity():
    table, claims, _ = tariff("poisson", 5000)
    factors, years = table.drop(columns="known"), np.exp(table.known)
    model = MonotoneRegressor(family="poisson", offset="known").fit(table, claims)
    by_exposure = MonotoneRegressor(family="poisson").fit(factors, claims, exposure=years)
    np.testing.assert_allclose(model.predict(table), years * by_exposure.predict(factors), rtol=1e-3)

    amounts, table = tariff("normal", 5000)[1] - table.known, table.assign(known=1e6 + 30 * table.known)
    model = MonotoneRegressor(offset="known").fit(table, amounts + table.known)
    by_hand = MonotoneRegressor().fit(factors, amounts)
    found, due = model.predict_bounds(table, epsilon=9), by_hand.predict_bounds(factors, epsilon=9)
    for column in ("mean", "lower", "upper"):
        np.testing.assert_allclose(found[column] - table.known, due[column], atol=0.01)


def corner(rows, seed=0):
    """A rate that is high only where three features all are, which takes trees; and an offset."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((rows, 3)).round(3), columns=list("abc"))
    sums = 2.5 * (table > 0.4).all(axis=1) - 2
    table["known"] = random.normal(0, 0.5, rows)
    return table, random.poisson(np.exp(sums + table.known))


def test_neither_trees_nor_the_form_error_scale_an_offset():
    (table, claims), features = corner(6000), dict.fromkeys("abc", "increasing")
    plain = MonotoneRegressor(features, family="poisson").fit(table[list("abc")], claims)
    model = MonotoneRegressor(features, family="poisson", offset="known").fit(table.assign(known=0), claims)
    rows, ends = table[:300], ["mean", "lower", "upper"]
    assert plain.inspect()["trees"]["own"]
    due = plain.predict_bounds(rows, epsilon=9)[ends].mul(np.exp(rows.known), axis=0)
    np.testing.assert_allclose(model.predict_bounds(rows, epsilon=9)[ends], due, rtol=1e-4)
    reasons = model.explain(rows.assign(known=3), 0)["reason_codes"]
    assert reasons[0]["effect"] == pytest.approx(3, rel=1e-4)


def test_a_plan_under_an_offset_is_the_first_step_that_is_approved():
    table, claims = corner(6000)
    features = {"a": {"shape": "increasing", "action": {"step": 0.02}}, "b": "increasing", "c": "increasing"}
    model = MonotoneRegressor(features, family="poisson", offset="known", interactions="none").fit(table, claims)
    rows, options = table[:300].assign(known=table.known - 4), {"threshold": 0.02, "tolerance": 0, "epsilon": 9}
    plans, offers = model.recourse(rows, **options), model.offer(rows, "a", **options)
    is_found = plans.status == "found"
    assert is_found.sum() > 30 and (offers.offer[plans.status == "none"].fillna(0) < 0.021).all()
    np.testing.assert_allclose(plans["to:a"][is_found], offers.offer[is_found], atol=0.02)


@pytest.mark.parametrize("garble", [np.negative, expit, lambda known: 1.5 * known], ids=["sign", "link", "slope"])
def test_the_intervals_allow_for_an_offset_that_the_outcomes_contradict(garble):
    table, outcomes, truth = tariff("bernoulli", 10_000)
    table["known"] = garble(table.known)
    scored = MonotoneClassifier(offset="known").fit(table, outcomes).predict_bounds(table)
    assert ((scored.lower <= truth) & (truth <= scored.upper))[scored.confident].mean() > 0.8


def test_a_loaded_model_takes_no_matrix_where_its_offset_could_be_any_column(tmp_path):
    table = X[["bureau", "loan", "debt"]]
    MonotoneClassifier(offset="bureau", members=4).fit(table, y).save(tmp_path / "model.json")
    with pytest.raises(DataError, match="another order"):
        monobound.load(tmp_path / "model.json").predict(table.to_numpy())


def test_an_offset_on_the_wrong_scale_fails_the_fit():
    table, claims, _ = tariff("poisson", 2000)
    with pytest.raises(DataError, match="`offset` is on the scale of the link"):
        MonotoneRegressor(family="poisson", offset="known").fit(table.assign(known=5 * np.exp(table.known)), claims)


@pytest.mark.parametrize(
    ("family", "learner"),
    [
        ("bernoulli", LGBMClassifier(**LIGHTGBM)),
        ("bernoulli", LGBMClassifier(**LIGHTGBM, early_stopping_round=10)),
        ("bernoulli", XGBClassifier(**XGBOOST)),
        ("bernoulli", XGBClassifier(**XGBOOST, early_stopping_rounds=10)),
        ("fractional", LGBMRegressor(**LIGHTGBM)),
        ("fractional", XGBRegressor(**XGBOOST)),
        ("normal", LGBMRegressor(**LIGHTGBM)),
        ("poisson", XGBRegressor(**XGBOOST)),
        ("gamma", HistGradientBoostingRegressor(max_iter=40)),
    ],
)
def test_a_learner_is_trained_under_the_offset(family, learner):
    table, outcomes, truth = tariff(family, 20_000)
    keys = {} if family == "bernoulli" else {"family": family}
    model = BoundedEnsemble(learner, {"young": "increasing"}, offset="known", members=3, **keys).fit(table, outcomes)
    # Trained without the offset, a learner would be off by about three times as much.
    assert np.abs(means(model, table) - truth).mean() < 0.1 * truth.std()


def test_fitted_members_get_the_offset_added_and_a_learner_that_cannot_take_one_is_refused():
    table, outcomes, _ = tariff("bernoulli", 3000)
    members = [XGBClassifier(**XGBOOST, subsample=0.5, monotone_constraints=(1,), random_state=it) for it in (0, 1)]
    members = [member.fit(table[["young"]], outcomes, base_margin=table.known) for member in members]
    model = BoundedEnsemble(members, {"young": "increasing"}, offset="known").fit(table[["young", "known"]], outcomes)
    own = [member.predict_proba(table[["young"]], base_margin=table.known)[:, 1] for member in members]
    np.testing.assert_allclose(means(model, table), np.mean(own, axis=0), atol=1e-6)
    with pytest.raises(ValueError, match="cannot start from an offset"):
        BoundedEnsemble(HistGradientBoostingClassifier(), offset="known").fit(table, outcomes)


def test_an_outside_models_witnesses_satisfy_their_formulas():
    def function(rows):
        return expit(np.outer(np.log1p(rows.ratio.fillna(3).clip(0)), [0.8, 1, 1.2]) - 3)

    features = PARTS | {"ratio": {"shape": "increasing", "formula": "loan / income"}}
    for estimator, rows in ((LGBMClassifier(**LIGHTGBM), X[["loan", "income"]]), (function, with_ratio(X))):
        model = BoundedEnsemble(estimator, features, members=3).fit(rows.filter(list(features)), y)
        scored = model.predict_bounds(NEW, witness=True, epsilon=2e-4).dropna(subset="lower:ratio")
        assert len(scored) > 10
        assert scored["lower:ratio"].equals(scored["lower:loan"] / scored["lower:income"])


def test_init_suggests_the_family_for_a_share_and_its_predictions_stay_shares(tmp_path):
    random = np.random.default_rng(0)
    cover = random.lognormal(0, 1, 4000)
    truth = expit(-2 - 2 * np.log(cover))
    table = pd.DataFrame({"cover": cover, "loss": np.round(random.beta(truth, 1 - truth), 2)})
    (tmp_path / "spec.toml").write_text(monobound.draft_spec(table, "loss"))
    with warnings.catch_warnings(action="error"):
        model = MonotoneRegressor(spec=tmp_path / "spec.toml").fit(table)
    scored = model.predict_bounds(table)
    assert model.spec_["family"] == "fractional" and scored.lower.min() > 0 and scored.upper.max() < 1
    assert np.median(np.abs(logit(scored["mean"]) - logit(truth))) < 0.1
    assert ((scored.lower <= truth) & (truth <= scored.upper))[scored.confident].mean() > 0.8
    found = model.evaluate(table, threshold=0.3)
    assert '"d2"' in json.dumps(found) and "AUC" not in str(found) + model.report(table, threshold=0.3).text
    with pytest.raises(DataError, match="shares from 0 to 1"):
        MonotoneRegressor(family="fractional").fit(table[["cover"]], 100 * table.loss)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"features": {"loan": {"shape": "increasing", "floor": 5, "cap": 5}}}, "`floor` must lie below"),
        ({"features": {"loan": {"shape": "increasing", "floor": 5, "grid": [1, 9]}}}, "below `floor`"),
        ({"features": {"loan": "increasing"}, "offset": "loan"}, "is also a feature"),
        ({"features": {"ratio": {"shape": "free", "formula": "loan /"}}}, "ratio.*at its end"),
    ],
)
def test_keys_that_make_no_sense_are_refused(keys, words):
    with pytest.raises(SpecError, match=words):
        MonotoneClassifier(**keys).fit(X, y)
