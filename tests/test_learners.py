"""Other libraries' parameters, labels and columns mean through `BoundedEnsemble` what they mean without it."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, DataError
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import DECLARED, LIGHTGBM, XGBOOST, loan_book
from xgboost import XGBClassifier

RISING = {"late_90": "increasing", "late_30": "increasing"}
COLUMNS = ["late_90", "late_30", "age"]


@pytest.mark.parametrize("learner", [LGBMClassifier(**LIGHTGBM), HistGradientBoostingClassifier(max_iter=30)])
@pytest.mark.parametrize(("other", "event"), [(0, 1), (1, 0), ("good", "bad"), (2, 1)])
def test_class_weights_go_by_the_users_labels(book, learner, other, event):
    X, y = book
    weighted = clone(learner).set_params(class_weight={event: 5, other: 1})
    model = BoundedEnsemble(weighted, **DECLARED, positive=event, members=2).fit(X, y.map({0: other, 1: event}))
    expected = BoundedEnsemble(learner, **DECLARED, members=2).fit(X, y, sample_weight=1 + 4 * y)
    found = model.predict_bounds(X, bounds=False)["mean"].mean()
    assert found == pytest.approx(expected.predict_proba(X)[:, 1].mean(), abs=0.01) and found > 2 * y.mean()


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (LGBMClassifier(class_weight={"bad": 5}), r"class_weight names 'bad', but the labels are \[0, 1\]"),
        (LGBMClassifier(class_weight="balanced"), "class_weight is set.*not be probabilities"),
        (HistGradientBoostingClassifier(class_weight="balanced"), "class_weight is set.*not be probabilities"),
        (LGBMClassifier(is_unbalance=True), "is_unbalance is set.*not be probabilities"),
        (LGBMClassifier(neg_bagging_fraction=0.1, bagging_freq=1), "bagging_fraction is set.*not be probabilities"),
        (XGBClassifier(scale_pos_weight=9), "scale_pos_weight is set.*not be probabilities"),
        (XGBClassifier(missing=-999), r"missing is set.*special=\[-999\]"),
        (LGBMClassifier(zero_as_missing=True), r"zero_as_missing is set.*special=\[0\]"),
        (ExplainableBoostingClassifier(interactions=[(3, 4)]), "interactions is set.*columns of its own"),
        (LGBMClassifier(feature_penalty=[1, 1, 1, 0, 0]), "feature_penalty is set.*columns of its own"),
    ],
)
def test_a_parameter_that_would_change_its_meaning_is_refused(book, learner, message):
    with pytest.raises(ValueError, match=message):
        BoundedEnsemble(learner, **DECLARED).fit(*book)


def test_rebalanced_members_that_are_already_fitted_are_warned_of(book):
    X, y = book[0][list(RISING)], book[1]
    learner = LGBMClassifier(**LIGHTGBM, class_weight="balanced", monotone_constraints=[1, 1])
    with pytest.warns(UserWarning, match="class_weight.*not probabilities"):
        BoundedEnsemble([clone(learner).fit(X[part::2], y[part::2]) for part in range(2)], RISING).fit(X)


@pytest.mark.parametrize("outside", [0, 1])
def test_histogram_boosting_fits_when_within_covers_every_row_or_all_but_one(book, outside):
    X, y = book[0].assign(age=book[0].age.mask(book[0].index < outside, 200)), book[1]
    features = DECLARED["features"] | {"age": {"shape": "increasing", "within": [0, 100]}}
    learner = HistGradientBoostingClassifier(max_iter=10, max_depth=3, early_stopping=True, validation_fraction=0.7)
    assert roc_auc_score(y, BoundedEnsemble(learner, features, members=3).fit(X, y).predict_proba(X)[:, 1]) > 0.68


@pytest.mark.parametrize(
    ("learner", "rounds"),
    [
        (LGBMClassifier(**LIGHTGBM, early_stopping_rounds=5), lambda member: member.best_iteration_),
        (XGBClassifier(**XGBOOST, early_stopping_rounds=5), lambda member: member.best_iteration),
        (
            XGBClassifier(**XGBOOST, callbacks=[xgboost.callback.EarlyStopping(rounds=5)]),
            lambda member: member.best_iteration,
        ),
    ],
)
def test_a_learner_stops_early_on_rows_that_it_does_not_train_on(book, learner, rounds, capsys):
    model = BoundedEnsemble(clone(learner).set_params(n_estimators=2000), **DECLARED, members=3).fit(*book)
    assert all(1 < rounds(member) < 200 for member in model.estimators_) and not capsys.readouterr().out
    X, y = loan_book(5000, seed=2)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.7


def lightgbm_booster(X, y, objective="binary"):
    parameters = {"objective": objective, "monotone_constraints": [1, 1, 0], "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, y), 10)
    return booster, booster.predict


def xgboost_booster(X, y, objective="binary:logistic"):
    parameters = {"objective": objective, "monotone_constraints": "(1,1,0)", "nthread": 1}
    booster = xgboost.train(parameters, xgboost.DMatrix(X, y), 10)
    return booster, lambda rows: booster.predict(xgboost.DMatrix(rows))


def classifier(learner, **arguments):
    def fit(X, y):
        member = clone(learner).fit(X, y, **arguments)
        return member, lambda rows: member.predict_proba(rows)[:, 1]

    return fit


CATBOOST = {"iterations": 10, "depth": 3, "verbose": False, "allow_writing_files": False, "thread_count": 1}
FITTERS = {
    "lightgbm": classifier(LGBMClassifier(**LIGHTGBM, monotone_constraints=[1, 1, 0])),
    "lightgbm booster": lightgbm_booster,
    "xgboost": classifier(XGBClassifier(**XGBOOST, monotone_constraints=(1, 1, 0))),
    "xgboost booster": xgboost_booster,
    "histogram": classifier(HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[1, 1, 0])),
    "catboost": classifier(CatBoostClassifier(**CATBOOST, monotone_constraints="(1,1,0)")),
}


def halves(fit, X, y):
    """Two members, and their own mean for the rows."""
    members, functions = zip(*(fit(X[part::2], y[part::2]) for part in range(2)), strict=True)
    return list(members), np.mean([function(X) for function in functions], axis=0, dtype=float)


@pytest.mark.parametrize("library", FITTERS)
def test_fitted_members_get_their_own_columns_in_their_own_order(book, library):
    table, y = book[0].rename(columns={"age": "age in years"}), book[1]
    members, expected = halves(FITTERS[library], table[[*RISING, "age in years"]], y)
    for reference in (table[["late_30", "late_90", "age in years"]], table.iloc[:, ::-1]):
        found = BoundedEnsemble(members, RISING).fit(reference).predict_proba(table)[:, 1]
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    with pytest.raises(DataError, match="'age.in.years': is read by the fitted members"):
        BoundedEnsemble(members, RISING).fit(book[0])


@pytest.mark.filterwarnings("ignore:X has feature names", "ignore:X does not have valid")
@pytest.mark.parametrize("library", FITTERS)
def test_members_that_were_fitted_on_an_array_go_by_position(book, library):
    X = book[0][COLUMNS].astype(float)
    members, expected = halves(FITTERS[library], X.to_numpy(), book[1])
    for reference, features in ((X, RISING), (X.to_numpy(), {0: "increasing", 1: "increasing"})):
        found = BoundedEnsemble(members, features).fit(reference).predict_proba(reference)[:, 1]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_columns_are_matched_in_polars_too(book):
    X = book[0][COLUMNS]
    members, expected = halves(FITTERS["histogram"], X, book[1])
    found = BoundedEnsemble(members, RISING).fit(pl.from_pandas(X.iloc[:, ::-1])).predict_proba(X)[:, 1]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(("fit", "objective"), [(lightgbm_booster, "l2"), (xgboost_booster, "reg:squarederror")])
def test_a_boosters_objective_gives_the_task(book, fit, objective):
    X = book[0][COLUMNS]
    members, expected = halves(lambda *rows: fit(*rows, objective), X, 100.0 * book[1])
    np.testing.assert_allclose(BoundedEnsemble(members, RISING).fit(X).predict(X), expected, rtol=1e-6)


@pytest.mark.parametrize(("kind", "features"), [(pd.DataFrame, RISING), (np.asarray, {0: "increasing"})])
def test_catboost_gets_its_integer_categories_as_integers(book, kind, features):
    X, y = book[0][list(RISING)].assign(branch=book[0].age // 10 * 10), book[1]
    learner = CatBoostClassifier(**CATBOOST, monotone_constraints="(1,1,0)", one_hot_max_size=9)
    members, expected = halves(classifier(learner, cat_features=[2]), kind(X), y)
    model = BoundedEnsemble(members, features).fit(kind(X))
    np.testing.assert_allclose(model.predict_proba(kind(X))[:, 1], expected, rtol=1e-6)
    assert not model.predict_bounds(kind(X[:5].assign(branch=35)), epsilon=1)["confident"].any()


def test_a_target_must_have_the_fitted_members_labels(book):
    X, y = book[0][COLUMNS], book[1]
    members, _ = halves(FITTERS["histogram"], X, y + 1)
    with pytest.raises(DataError, match=r"y holds \[0, 1\], but the members' labels.*\[1, 2\]"):
        BoundedEnsemble(members, RISING, positive=1).fit(X, y)


def test_pipelines_get_the_users_own_missing_values_or_are_refused(book):
    X, y = book[0][:1500], book[1][:1500]
    is_blank = (y == 1) & (X.age < 50)
    X = pd.DataFrame(
        {
            "late_30": X.late_30,
            "purpose": pd.Series(np.where(is_blank, None, X.purpose), dtype=object),
            "owner": pd.Series(np.where(X.age > 70, None, X.age % 2 == 0), dtype=object),
        }
    )

    def wrap(X):
        encode = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["purpose", "owner"]), remainder="passthrough"
        )
        members = [make_pipeline(clone(encode), LogisticRegression(C=c)).fit(X, y) for c in (1, 10)]
        due = np.mean([member.predict_proba(X) for member in members], axis=0)
        return BoundedEnsemble(members, {"late_30": "increasing"}).fit(X), due

    model, due = wrap(X)
    np.testing.assert_allclose(model.predict_proba(X), due, atol=1e-9)
    X.loc[X.index[-100:], "purpose"] = np.nan
    with pytest.raises(DataError, match="answer otherwise for 100 of 1,500 rows"):
        wrap(X)


@pytest.mark.filterwarnings("ignore:the members were fitted with")
@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(LogisticRegression(class_weight="balanced")),
        CatBoostClassifier(iterations=30, class_weights=[1, 5], verbose=0, allow_writing_files=False, thread_count=1),
        LGBMClassifier(**LIGHTGBM, is_unbalance="True"),
    ],
)
def test_rebalanced_members_fail_the_check_of_their_total(book, learner):
    X, y = book[0][["late_30", "age"]], book[1]
    with pytest.raises(DataError, match=f"the outcomes average {y.mean():.4g}"):
        BoundedEnsemble([learner.fit(X, y)] * 2).fit(X, y)


def test_members_that_started_from_a_margin_fail_it_and_right_ones_pass(book):
    X, random = book[0][["late_30", "age"]], np.random.default_rng(0)
    years = random.uniform(0.02, 0.2, len(X))
    y, learner = random.poisson(years * (1 + X.late_30)), xgboost.XGBRegressor(**XGBOOST, objective="count:poisson")
    wrong = clone(learner).fit(X, y, base_margin=np.log(years))
    with pytest.raises(DataError, match="base margin"):
        BoundedEnsemble([wrong] * 2, family="poisson").fit(X, y, exposure=years)
    right = clone(learner).fit(X, y / years, sample_weight=years)
    for rows in (slice(None), slice(30)):
        BoundedEnsemble([right] * 2, family="poisson").fit(X[rows], y[rows], exposure=years[rows])


def test_a_booster_that_stopped_early_answers_as_its_classifier_does(book):
    X, y = book[0][["late_30", "age"]], book[1]
    learner = XGBClassifier(learning_rate=1, early_stopping_rounds=10, n_jobs=1)
    learner.fit(X[:500], y[:500], eval_set=[(X[500:], y[500:])], verbose=False)
    model = BoundedEnsemble([learner.get_booster()] * 2).fit(X)
    np.testing.assert_allclose(model.predict_proba(X), learner.predict_proba(X), atol=1e-6)


def test_a_numeric_category_reaches_fitted_members_as_a_category():
    X = pd.DataFrame({"grade": pd.Categorical(np.arange(600) % 3 + 1)})
    y = np.random.default_rng(0).random(600) < X.grade.astype(int) / 4
    member = LGBMClassifier(**LIGHTGBM).fit(X, y)
    model = BoundedEnsemble([member] * 2, {"grade": "increasing"}).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), member.predict_proba(X))
