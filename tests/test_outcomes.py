"""Families, exposures, counts, groups and base rates, for our own model and through `BoundedEnsemble`."""

import monobound
import numpy as np
import pandas as pd
import pytest
from interpret.glassbox import ExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from monobound import BoundedEnsemble, DataError, MonotoneClassifier, MonotoneRegressor, SpecError
from scipy.special import expit, rel_entr
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import d2_tweedie_score, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_score
from support import DECLARED, LIGHTGBM, XGBOOST, loan_book
from xgboost import XGBRegressor

POWER = {"power": "increasing"}
REGRESSORS = {
    "own": lambda **keys: MonotoneRegressor(POWER, members=8, **keys),
    **{
        name: lambda learner=learner, **keys: BoundedEnsemble(learner, POWER, members=2, **keys)
        for name, learner in {
            "lightgbm": LGBMRegressor(**LIGHTGBM, learning_rate=0.3),
            "xgboost": XGBRegressor(**XGBOOST | {"n_estimators": 50}, learning_rate=0.2),
            "histogram": HistGradientBoostingRegressor(max_iter=20, max_depth=3, learning_rate=0.3),
            "ebm": ExplainableBoostingRegressor(
                outer_bags=1, interactions=0, max_rounds=80, learning_rate=0.2, n_jobs=1
            ),
        }.items()
    },
}
CLASSIFIERS = {
    "own": lambda **keys: MonotoneClassifier(**DECLARED, members=16, **keys),
    "outside": lambda **keys: BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, members=8, **keys),
}


def policies(rows=4000):
    """Motor policies, the true rate of claims in a year, and the claims."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"power": random.integers(0, 5, rows), "region": random.choice(["north", "south"], rows)})
    X["years"] = random.uniform(0.1, 2, rows).round(2)
    rate = 0.5 * np.exp(0.4 * X.power) * np.where(X.region == "north", 1, 2)
    return X, rate, pd.Series(random.poisson(rate * X.years), name="claims")


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("name", REGRESSORS)
def test_predictions_are_for_one_unit_of_exposure(name, family):
    X, rate, claims = policies()
    y = rate * X.years * np.random.default_rng(1).gamma(2, 0.5, len(X)) if family == "gamma" else claims
    model = REGRESSORS[name](family=family, exposure="years").fit(X, y)
    assert model.feature_names_in_.tolist() == ["power", "region"]
    assert np.abs(np.log(model.predict(X) / rate)).mean() < 0.08
    scored = model.predict_bounds(X[:50].drop(columns="years"), threshold=2)
    assert scored.lower.min() > 0 and {"above", "below"} <= set(scored.decision)


def test_a_learner_gets_the_familys_objective_unless_it_has_its_own():
    X, _, y = policies(300)
    for given, expected in ((None, "tweedie"), ("poisson", "poisson")):
        learner = LGBMRegressor(**LIGHTGBM, objective=given)
        [member, _] = BoundedEnsemble(learner, POWER, family="tweedie", power=1.2, members=2).fit(X, y).estimators_
        assert member.objective_ == expected
        assert member.get_params().get("tweedie_variance_power") == (None if given else 1.2)


def test_arguments_arrays_and_the_command_line_give_one_model(run, tmp_path):
    X, _, y = policies(600)
    X = X.assign(drivers=1 + X.index % 3, fleet=[f"f{row // 4}" for row in X.index])
    columns = {"exposure": "years", "count": "drivers", "group": "fleet"}
    named = MonotoneRegressor(POWER, family="tweedie", power=1.3, members=4, **columns).fit(X, y)
    values = {key: X[name].to_numpy() for key, name in columns.items()}
    given = clone(named).set_params(**dict.fromkeys(columns)).fit(X[["power", "region"]], y, **values)

    keys = "".join(f'{key} = "{name}"\n' for key, name in columns.items())
    features = 'features = { power = "increasing", region = "categorical" }'
    spec = f'target = "claims"\ntask = "regression"\nfamily = "tweedie"\npower = 1.3\n{keys}{features}'
    (tmp_path / "spec.toml").write_text(spec)
    X.assign(claims=y).to_csv(tmp_path / "book.csv", index=False)
    run("fit", tmp_path / "book.csv", "--spec", tmp_path / "spec.toml", "--members", 4, "-o", tmp_path / "model.json")
    loaded = monobound.load(tmp_path / "model.json")
    from_file = MonotoneRegressor(spec=tmp_path / "spec.toml", members=4).fit(X.assign(claims=y))
    for other in (given, loaded, clone(loaded).fit(X, y), from_file):
        assert np.array_equal(other.predict(X), named.predict(X))


@pytest.mark.parametrize("name", ["own", "lightgbm"])
def test_scores_compare_predictions_with_the_outcome_for_each_unit(name):
    X, _, y = policies(600)
    model = REGRESSORS[name](family="poisson", exposure="years").fit(X, y)
    arguments = {"y_true": y / X.years, "y_pred": model.predict(X), "sample_weight": X.years}
    assert model.score(X, y) == pytest.approx(d2_tweedie_score(**arguments, power=1))
    features = X.drop(columns="years")
    for found in (model.evaluate(X, y), model.evaluate(features, y, exposure=X.years)):
        assert found["mae"] == pytest.approx(mean_absolute_error(**arguments))
    with pytest.raises(DataError, match="years"):
        model.evaluate(features, y)


@pytest.mark.filterwarnings("ignore::monobound.errors.DirectionWarning")
@pytest.mark.parametrize("name", ["own", "lightgbm"])
def test_model_selection_routes_exposure_count_and_group(name):
    X, _, y = policies(600)
    X = X.assign(cases=1 + X.index % 3, holder=X.index // 2)
    named = REGRESSORS[name](family="poisson", exposure="years", count="cases", group="holder")
    due = cross_val_score(named, X, y, cv=2, error_score="raise")
    given, features = {"exposure": X.years, "count": X.cases, "group": X.holder}, X[["power", "region"]]
    model = REGRESSORS[name](family="poisson")
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(model, features, y, cv=2, params=given) == pytest.approx(due)
        candidates = {"features": [{"power": "decreasing"}, POWER]}
        assert GridSearchCV(model, candidates, cv=2).fit(features, y, **given).best_index_ == 1
    with pytest.raises(DataError, match="enable_metadata_routing"):
        model.fit(features, y, **given).score(features, y)


def test_cross_validation_scores_shares_from_an_offset_by_their_deviance():
    X, _, _ = policies(600)
    y = np.random.default_rng(0).binomial(4, expit(0.3 * X.power - X.years)) / 4
    X, model = X.assign(years=-X.years), REGRESSORS["own"](family="fractional", offset="years")
    [found] = cross_val_score(model, X, y, cv=[(np.arange(300), np.arange(300, 600))], error_score="raise")
    means, y = model.fit(X[:300], y[:300]).predict(X[300:]), y[300:]
    own, null = ((rel_entr(y, it) + rel_entr(1 - y, 1 - it)).sum() for it in (means, y.mean()))
    assert found == pytest.approx(1 - own / null) and found > 0.2


def spread(model, X):
    return np.sqrt(model.predict_bounds(X, bounds=False).variance).mean()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_rows_of_a_group_are_one_piece_of_evidence(name):
    X, y = loan_book(600)
    rows = X.index.repeat(8)
    months = X.loc[rows].assign(customer=rows, month=np.resize(np.arange(8), len(rows)))
    grouped = CLASSIFIERS[name](group="customer").fit(months, y[rows])
    # With pairs, a model that is not told of the groups learns the customers by heart, which spreads its members too.
    ungrouped = CLASSIFIERS[name](**{"interactions": "none"} if name == "own" else {}).fit(
        months.drop(columns="customer"), y[rows]
    )
    found = spread(grouped, months[:400])
    assert found > spread(ungrouped, months[:400])
    assert found == pytest.approx(spread(CLASSIFIERS[name]().fit(X, y), X[:50]), rel=0.3)


def test_a_learner_stops_early_on_whole_groups():
    random = np.random.default_rng(0)
    customers = np.arange(300).repeat(10)
    # The outcome is noise, but a tree can learn it by heart for the customers that it sees.
    X, y = random.normal(size=(300, 3))[customers], random.integers(0, 2, 300)[customers]
    learner = LGBMClassifier(**LIGHTGBM | {"n_estimators": 300}, early_stopping_rounds=5)
    model = BoundedEnsemble(learner, members=2).fit(X, y, group=customers)
    assert max(member.best_iteration_ for member in model.estimators_) < 30


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_counted_rows_give_the_risks_and_the_spread_of_the_cases(name):
    X, y = loan_book(20_000)
    X = X[list(DECLARED["features"])].assign(income=X.income // 40 * 40).fillna(0)
    counted = X.assign(default=y).value_counts().reset_index(name="cases")
    totals = CLASSIFIERS[name](count="cases")
    if name == "outside":
        totals.set_params(estimator=clone(totals.estimator).set_params(min_child_samples=1))
    totals, cases = totals.fit(counted.drop(columns="default"), counted.default), CLASSIFIERS[name]().fit(X, y)
    assert np.abs(totals.predict_proba(X) - cases.predict_proba(X)).mean() < 0.01
    assert spread(totals, X[:500]) == pytest.approx(spread(cases, X[:500]), rel=0.6)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_base_rate_undoes_sampling_by_outcome(name):
    X, y = loan_book(10_000)
    kept = (y == 1) | (X.index % 5 == 0)
    model = CLASSIFIERS[name](base_rate=y.mean()).fit(X[kept], y[kept])
    assert y[kept].mean() > 0.4 and model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)
    for sampled in (False, True):
        warnings = model.evaluate(X[kept][:1000], y[kept][:1000], sampled=sampled, budget=1)["warnings"]
        assert any(warning["kind"] == "calibration" for warning in warnings) != sampled


@pytest.mark.parametrize(
    ("arguments", "given", "error", "message"),
    [
        ({"family": "binomial"}, {}, SpecError, "family.*poisson"),
        ({"exposure": "years"}, {}, SpecError, "`exposure` needs"),
        ({"family": "poisson", "exposure": "yaers"}, {}, DataError, "yaers"),
        ({"family": "poisson", "exposure": np.ones(100)}, {}, SpecError, "exposure must be the name.*to `fit`"),
        ({"family": "poisson"}, {"exposure": np.ones(3)}, DataError, "exposure must hold one number for each"),
        ({}, {"group": "region"}, DataError, "group must hold one value for each"),
    ],
)
def test_a_mistake_is_named(arguments, given, error, message):
    X, _, y = policies(100)
    with pytest.raises(error, match=message):
        MonotoneRegressor(**arguments).fit(X, y, **given)
