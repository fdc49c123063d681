"""Other libraries' models get the same promises."""

import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from monobound import BoundedEnsemble, NotMonotoneError, SpecError
from oracle import assert_exact_bounds_are_the_best, assert_witnesses_hold
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import DECLARED, EXPECTED_FAILURES, LIGHTGBM, XGBOOST, assert_same_table, loan_book
from xgboost import XGBClassifier, XGBRegressor

LEARNERS = {
    "lightgbm": LGBMClassifier(**LIGHTGBM),
    "xgboost": XGBClassifier(**XGBOOST),
    "histogram": HistGradientBoostingClassifier(max_iter=20, max_depth=3, learning_rate=0.2),
    "ebm": ExplainableBoostingClassifier(outer_bags=1, interactions=0, max_rounds=60, learning_rate=0.1, n_jobs=1),
}


@parametrize_with_checks(
    [
        BoundedEnsemble(LGBMClassifier(**LIGHTGBM, min_child_samples=2), members=2),
        BoundedEnsemble(LGBMRegressor(**LIGHTGBM), members=2),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("relation", ["strong", "weak"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_gives_valid_and_exact_bounds(book, applicants, learner, relation):
    declared = {"features": DECLARED["features"], relation: DECLARED["strong"]}
    model = BoundedEnsemble(LEARNERS[learner], **declared, members=3).fit(*book)
    X, y = loan_book(5000, seed=2)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.7
    # An epsilon that leaves many rows unsure.
    scored = model.predict_bounds(applicants, witness=True, epsilon=1e-3)
    assert assert_witnesses_hold(model, applicants, scored, epsilon=1e-3) > 20
    assert assert_exact_bounds_are_the_best(model, applicants[~scored.confident][:8], scored, epsilon=1e-3) == 16


@pytest.mark.parametrize("relation", ["strong", "weak"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_obeys_a_pair_that_the_data_defies(learner, relation):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"kind": random.choice(["a", "b"], 2000), "more": random.integers(0, 5, 2000)})
    X["less"] = np.where(random.random(2000) < 0.1, np.nan, random.integers(0, 5, 2000))
    y = random.random(2000) < 0.1 + 0.15 * X.less.fillna(0)
    features = {"more": "increasing", "less": "increasing"}

    def worst_fall(**pairs):
        model = BoundedEnsemble(LEARNERS[learner], features, members=2, **pairs).fit(X, y)
        rows = X[X.less > X.more]
        moved = {"strong": (rows.more + 1, rows.less - 1), "weak": (rows.less, rows.more)}[relation]
        return (model.predict_proba(rows) - model.predict_proba(rows.assign(more=moved[0], less=moved[1])))[:, 1].max()

    assert worst_fall() > 0.05
    assert worst_fall(**{relation: [["more", "less"]]}) <= 0


def test_codes_caps_bins_grades_and_within_reach_the_learner():
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.integers(0, 10, 4000) for name in ("coded", "capped", "binned", "bent")})
    X["grade"] = random.choice(["A", "B", "C"], 4000)
    y = np.where(X.coded == 9, -5, X.coded) + X.capped - X.binned + np.where(X.bent <= 5, X.bent, -X.bent)
    features = {
        "coded": {"shape": "increasing", "special": [9]},
        "capped": {"shape": "increasing", "cap": 5},
        "binned": {"shape": "decreasing", "bins": [3, 6]},
        "bent": {"shape": "increasing", "within": [-np.inf, 5]},
        "grade": {"shape": "decreasing", "order": ["C", "B", "A"]},
    }
    learner = HistGradientBoostingRegressor(max_iter=60, max_depth=3, learning_rate=0.3)
    model = BoundedEnsemble(learner, features, members=2).fit(X, y - 3 * (X.grade == "A"))

    def steps(name, values):
        return np.diff(model.predict(X.loc[[0] * len(values)].assign(**{name: values}))).round()

    assert steps("coded", [0, 8, 9]) == pytest.approx([8, -13], abs=1)
    assert steps("capped", [4, 5, 9]).tolist() == [pytest.approx(3, abs=1), 0]
    assert steps("binned", [0, 2, 3, 5]).tolist() == [0, -3, 0]
    assert steps("bent", [0, 5, 6, 9]) == pytest.approx([5, -11, -3], abs=1)
    assert steps("grade", ["C", "B", "A"]).tolist() == [0, -3]


def test_clones_are_repeatable_and_survive_pickling(book, applicants):
    model = BoundedEnsemble(XGBClassifier(**XGBOOST, subsample=0.5), **DECLARED, members=3)
    expected = model.fit(*book).predict_bounds(applicants, witness=True)
    for other in (pickle.loads(pickle.dumps(model)), clone(model).set_params(n_jobs=1).fit(*book)):
        assert_same_table(other.predict_bounds(applicants, witness=True), expected)
    assert_same_table(model.predict_bounds(applicants[:1], witness=True), expected[:1])
    assert model.verify(applicants, expected)
    assert model.inputs_[:3] == ["late_90", "late_90 + late_30", "-income"]


def test_a_grid_search_reaches_the_learner_and_the_event_is_the_named_one(book):
    model = BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, positive="bad", members=2)
    search = GridSearchCV(model, {"estimator__learning_rate": [1e-6, 0.1]}, scoring="neg_log_loss", cv=2)
    best = search.fit(book[0], book[1].map({0: "good", 1: "bad"})).best_estimator_
    assert search.best_index_ == 1 and best.classes_.tolist() == ["bad", "good"]
    assert best.predict_proba(book[0])[:, 0].mean() == pytest.approx(book[1].mean(), abs=0.02)


def test_a_learner_that_ignores_its_constraints_is_refused(book):
    X, y = book
    noise = np.random.default_rng(0).normal(size=len(X))
    # Under this loss XGBoost refits its leaves after the constraints have been applied.
    with pytest.raises(NotMonotoneError):
        BoundedEnsemble(XGBRegressor(**XGBOOST, objective="reg:absoluteerror"), **DECLARED).fit(X, y + noise)


@pytest.fixture(scope="module")
def approved(book):
    """Members fitted elsewhere, on the user's own columns and under individual constraints alone."""
    X, y = book[0].astype({"purpose": "category"}), book[1]
    learner = LGBMClassifier(**LIGHTGBM, monotone_constraints=[1, 1, -1, 0, 0])
    return X, [clone(learner).fit(X[part::3], y[part::3]) for part in range(3)]


def test_fitted_members_are_used_as_they_are(approved):
    X, members = approved
    model = clone(BoundedEnsemble(members, DECLARED["features"])).fit(X)
    scored = model.predict_bounds(X[:200], witness=True)
    own = np.array([member.predict_proba(X[:200])[:, 1] for member in members])
    np.testing.assert_allclose(scored[["mean", "variance"]].T, [own.mean(axis=0), own.var(axis=0, ddof=1)], rtol=1e-12)
    assert assert_witnesses_hold(model, X[:200], scored) > 20
    assert assert_exact_bounds_are_the_best(model, X[:200][~scored.confident][:5], scored) == 10


def test_fitted_members_that_break_a_pair_are_refused_with_the_rows(approved):
    X, members = approved
    with pytest.raises(NotMonotoneError, match="late_90 outranks late_30(.|\n)*late_30 +[0-9]+ +[0-9]+") as raised:
        BoundedEnsemble(members, **DECLARED).fit(X)
    error = pickle.loads(pickle.dumps(raised.value))
    first, second = error.rows.itertuples()
    assert first.late_90 < second.late_90 and first.late_90 + first.late_30 == second.late_90 + second.late_30
    assert tuple(members[error.member].predict_proba(error.rows)[:, 1]) == error.predictions
    assert error.predictions[0] > error.predictions[1]


def spread(rows):
    """Three members that drift apart as `load` grows."""
    return np.outer(np.asarray(rows["load"]), [0.9, 1.0, 1.1])


LOADS = pd.DataFrame({"load": np.arange(11.0), "site": np.resize(["NA", "car", "Car", None], 11)})


def wrap(function, reference=LOADS, **arguments):
    return BoundedEnsemble(function, {"load": "increasing"}, **{"task": "regression"} | arguments).fit(reference)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_function_gets_the_users_kind_of_table_and_exact_labels(kind):
    def function(rows):
        assert type(rows) is type(kind(LOADS))
        offsets = [{"NA": 100, "car": 200, "Car": 300, "new": 400}.get(site, 0) for site in np.asarray(rows["site"])]
        return spread(rows) + np.c_[offsets]

    new = pd.DataFrame({"load": 9.0, "site": ["NA", "car", "Car", None, "new"]})
    scored = wrap(function, kind(LOADS)).predict_bounds(new, epsilon=0.1)
    assert scored["mean"].tolist() == pytest.approx([109, 209, 309, 9, 409])
    assert scored.lower.tolist() == pytest.approx([103, 203, 303, 3, np.nan], nan_ok=True)


def test_a_function_of_an_array_gets_an_array():
    model = BoundedEnsemble(lambda X: X[:, [1]] * [0.9, 1.1], {1: "increasing"}, task="regression")
    assert model.fit(np.c_[np.ones(11), np.arange(11)]).predict_bounds([[1, 9]], epsilon=0.1)["lower"] == [2]


def test_one_member_is_enough_with_an_uncertainty_of_ones_own():
    model = wrap(lambda rows: rows.load, uncertainty=lambda rows, predictions: abs(rows.load - 5) < 2)
    [scored] = model.predict_bounds(LOADS[5:6], epsilon=0.5).itertuples()
    assert (scored.confident, scored.lower, scored.upper) == (False, 3, 7)
    with pytest.raises(ValueError, match="give an epsilon"):
        model.predict_bounds(LOADS)


def test_logit_variance_is_that_of_the_members_log_odds():
    model = wrap(lambda rows: 1 / (1 + np.exp(-spread(rows))), task="classification")
    assert model.predict_bounds(LOADS, measure="logit-variance", epsilon=0.2).confident.sum() == 5


def chances(rows):
    return spread(rows) / 12


def test_a_fitted_ensemble_no_longer_needs_its_spec_file(tmp_path):
    (spec := tmp_path / "spec.toml").write_text('target = "y"\nfeatures = { load = "increasing" }')
    shipped = pickle.dumps(BoundedEnsemble(chances, spec=spec).fit(LOADS))
    spec.unlink()
    model = pickle.loads(shipped)
    assert is_classifier(model) and model.predict_proba(LOADS)[6, 1] == pytest.approx(0.5)


@pytest.mark.parametrize(("event", "other"), [(1, 0), (0, 1), (True, False), ("bad", "not bad")])
def test_a_function_predicts_the_named_event(event, other):
    model = wrap(chances, task="classification", positive=event)
    assert model.classes_.tolist() == sorted([event, other])
    assert model.predict(LOADS.loc[[0, 10]]).tolist() == [other, event]


def test_many_rows_share_each_call_and_every_call_is_on_the_callers_thread(applicants, book):
    calls = []

    def function(rows):
        calls.append((len(rows), threading.get_ident()))
        late = rows.late_90 + 0.5 * rows.late_30
        return 1 / (1 + np.exp(3 - np.outer(late, [0.5, 1.0]) + np.c_[rows.income.fillna(40) / 100]))

    model = BoundedEnsemble(function, **DECLARED).fit(book[0])
    calls.clear()
    scored = model.predict_bounds(book[0], stats=True)
    sizes, threads = zip(*calls, strict=True)
    assert (~scored.confident).sum() > 400 and sum(sizes) / len(sizes) > 100
    assert set(threads) == {threading.get_ident()}


def test_a_wide_table_gets_witnesses_that_a_march_cannot_reach():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (500, 20))).add_prefix("f")
    features = dict.fromkeys(X, "increasing")
    model = BoundedEnsemble(lambda rows: np.outer(rows.sum(axis=1), [0.9, 1.1]), features, task="regression").fit(X)
    options = {"epsilon": 20.0, "budget": 3000, "witness": True}
    assert model.predict_bounds(X[:10], search="fast-march", **options).lower.isna().all()
    scored = model.predict_bounds(X[:10], **options)
    assert assert_witnesses_hold(model, X[:10], scored, epsilon=20.0) == 10 and scored.lower.min() > 25


def test_a_small_dip_between_grid_values_is_found():
    X = pd.DataFrame({"load": np.arange(1000.0)})
    with pytest.raises(NotMonotoneError, match="A higher load never lowers") as raised:
        wrap(lambda rows: spread(rows) - 2 * np.c_[rows.load.between(505, 507)], X)
    assert raised.value.rows.load.tolist() == [504, 505]


def test_a_violation_that_the_probe_cannot_see_is_caught_by_the_bounds():
    model = wrap(lambda rows: spread(rows) * np.c_[rows.load <= 10])
    with pytest.raises(NotMonotoneError, match="mean is not monotone") as raised:
        model.predict_bounds(LOADS[:1].assign(load=50.0), epsilon=0.1)
    assert raised.value.rows.load.tolist() == [3, 50]


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (lambda rows: spread(rows).T, {}, ValueError, r"shape \(rows, members\)"),
        (lambda rows: rows.load, {}, ValueError, "one member has no variance"),
        (lambda rows: spread(rows) * np.nan, {}, ValueError, "not finite"),
        (spread, {"task": "classification"}, ValueError, "not a probability"),
        (lambda rows: spread(rows) + len(rows), {}, ValueError, "depends on its row alone"),
        (spread, {"uncertainty": lambda rows, _: -rows.load}, ValueError, "zero or more"),
        (spread, {"uncertainty": lambda _, predictions: predictions}, ValueError, "one for each"),
        (lambda rows: rows["absent"], {}, KeyError, "absent"),
        (LGBMClassifier, {}, TypeError, "must be an estimator"),
        ([], {}, TypeError, "must be an estimator"),
    ],
)
def test_a_bad_function_is_named(function, arguments, error, message):
    with pytest.raises(error, match=message):
        wrap(function, **arguments)


@pytest.mark.parametrize(
    ("estimator", "arguments", "error", "message"),
    [
        (LogisticRegression(), {}, TypeError, "cannot constrain a LogisticRegression"),
        (LGBMClassifier(monotone_constraints=[1, 0, 0, 0, 0]), {}, ValueError, "monotone_constraints is set"),
        (XGBClassifier(interaction_constraints="[[0, 1]]"), {}, ValueError, "interaction_constraints is set"),
        (LGBMClassifier(), {"members": 1}, ValueError, "at least 2"),
        (LGBMClassifier(), {"task": "regression"}, ValueError, "is for classification"),
        (spread, {"features": {"age": {"shape": "increasing", "bins": [30]}}}, SpecError, "its own binning"),
    ],
)
def test_a_bad_estimator_is_named(book, estimator, arguments, error, message):
    with pytest.raises(error, match=message):
        BoundedEnsemble(estimator, **arguments).fit(*book)


@pytest.mark.parametrize(("known", "offsets"), [([False, True], [0, 0, 0]), (["no", "0"], [0, 100, 0])])
def test_members_get_their_own_spelling_of_yes_and_no(known, offsets):
    def members(rows):
        assert set(rows["joint"]) <= set(known)
        return np.outer(rows["load"] + 100 * (rows["joint"] == known[1]), [0.99, 1.01])

    reference = pd.DataFrame({"load": np.arange(10.0), "joint": known * 5})
    features = {"load": "increasing", "joint": "categorical"}
    model = BoundedEnsemble(members, features, task="regression").fit(reference)
    new = pd.DataFrame({"load": 0.0, "joint": ["no", "0", "no"]})
    assert list(model.predict(new)) == pytest.approx(offsets)
