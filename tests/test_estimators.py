"""The estimators as scikit-learn's users meet them."""

import inspect
import pickle

import monobound
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, DataError, ModelFileError, MonotoneClassifier, MonotoneRegressor, SpecError
from monobound._options import Settings
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import DECLARED, EXPECTED_FAILURES, LIGHTGBM, SPEC, assert_same_table, loan_book


@parametrize_with_checks(
    [MonotoneClassifier(members=4), MonotoneRegressor(members=4)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_the_classifier_learns_the_risk(model):
    X, y = loan_book(5000, seed=2)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.72
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.5)


def test_the_regressor_obeys_its_direction_and_bounds_a_row_beyond_training():
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (1000, 2))
    model = MonotoneRegressor({0: "decreasing"}, members=16).fit(X, X[:, 1] - 2 * X[:, 0] + random.normal(size=1000))
    assert np.all(np.diff(model.predict(np.c_[np.linspace(-5, 15, 200), np.full(200, 5.0)])) <= 0)
    [far] = model.predict_bounds([[100.0, 5.0]], witness=True)
    assert not far["confident"] and np.isnan(far["lower"])
    assert far["upper"] == model.predict_bounds([[far["upper:x0"], 5.0]])["upper"][0] < -10


@pytest.mark.parametrize(("safe", "event"), [("good", "bad"), (2, 1), (1.5, 2.5), ("paid", "written off")])
def test_any_two_labels_give_the_same_model(model, book, applicants, safe, event, tmp_path):
    X, y = book
    named = clone(model).set_params(positive=event).fit(X, y.map({0: safe, 1: event}))
    named.save(tmp_path / "model.json")
    for fitted in (named, monobound.load(tmp_path / "model.json")):
        assert fitted.classes_.tolist() == sorted([safe, event])
        risk = fitted.predict_proba(applicants)[:, fitted.classes_.tolist().index(event)]
        assert np.array_equal(risk, model.predict_proba(applicants)[:, 1])
        assert fitted.predict(applicants).tolist() == [(safe, event)[label] for label in model.predict(applicants)]


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), ("No", "Yes"), (b"no", b"yes"), (0.0, 1.0)])
def test_plain_labels_need_no_positive(model, book, applicants, labels):
    named = clone(model).fit(book[0], book[1].map(dict(enumerate(labels))))
    assert np.array_equal(named.predict_proba(applicants), model.predict_proba(applicants))


@pytest.mark.parametrize("labels", [(-1, 1), ("No", "Yes"), ("f", "t")])
def test_python_and_the_command_line_choose_the_same_event(book, labels, run, tmp_path):
    table = book[0].assign(default=book[1].map(dict(enumerate(labels))))
    table.to_csv(tmp_path / "book.csv", index=False)
    (tmp_path / "spec.toml").write_text(SPEC)
    run("fit", tmp_path / "book.csv", "--spec", tmp_path / "spec.toml", "--members", 2, "-o", tmp_path / "model.json")
    ours = MonotoneClassifier(spec=tmp_path / "spec.toml", members=2).fit(table)
    theirs = monobound.load(tmp_path / "model.json")
    assert ours.inspect() == theirs.inspect() and theirs.classes_.tolist() == list(labels)
    assert "positive" not in monobound.draft_spec(table, "default")


def test_the_event_is_never_guessed(book):
    with pytest.raises(SpecError, match="positive='bad' or positive='good'"):
        MonotoneClassifier(**DECLARED).fit(book[0], book[1].map({0: "good", 1: "bad"}))


RECODERS = {
    "cross_val_predict": lambda model, X, y: cross_val_predict(model, X, y, cv=2, method="predict_proba"),
    "voting": lambda model, X, y: VotingClassifier([("only", model)], voting="soft").fit(X, y).predict_proba(X),
    "stacking": lambda model, X, y: StackingClassifier([("only", model)], cv=2).fit(X, y).predict_proba(X),
}


@pytest.mark.parametrize("recoder", RECODERS)
@pytest.mark.parametrize(
    "model",
    [MonotoneClassifier(**DECLARED, members=2), BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, members=2)],
    ids=["own", "outside"],
)
def test_scikit_learns_recoding_of_labels_never_reverses_the_event(book, recoder, model):
    X, y = book
    for other, event in [(2, 1), ("good", "bad"), (1, 2)]:
        with pytest.raises(SpecError, match=f"`positive` is {event!r}.*y == {event!r} as the target"):
            RECODERS[recoder](clone(model).set_params(positive=event), X, y.map({0: other, 1: event}))
    # What the error advises, and labels that the recoding leaves as they are.
    for positive, labels, column in [(None, y == 1, 1), (1, y, 1), (0, 1 - y, 0)]:
        risks = RECODERS[recoder](clone(model).set_params(positive=positive), X, labels)
        assert roc_auc_score(y, risks[:, column]) > 0.68


def test_directions_against_the_data_are_allowed_where_no_label_was_recoded(book):
    with pytest.warns(monobound.DirectionWarning):
        MonotoneClassifier({"late_30": "decreasing"}, positive=1, members=2).fit(book[0], book[1].to_numpy(float))


def test_rows_of_weight_zero_are_dropped_and_other_weights_count(model, book, applicants):
    X, y = book
    kept = np.arange(len(X)) % 3 > 0
    weighted = clone(model).fit(X, y.where(kept, 7), sample_weight=2.0 * kept)
    assert np.array_equal(
        weighted.predict_proba(applicants), clone(model).fit(X[kept], y[kept]).predict_proba(applicants)
    )
    tilted = clone(model).fit(X, y, sample_weight=1 + 9 * y)
    assert tilted.predict_proba(X)[:, 1].mean() > 2 * y.mean()


def test_a_pickled_or_saved_model_answers_the_same(model, applicants, tmp_path):
    model.save(tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(model)), monobound.load(tmp_path / "model.json")):
        assert_same_table(copy.predict_bounds(applicants, witness=True), model.predict_bounds(applicants, witness=True))


def test_a_loaded_model_refits_to_itself(model, book, tmp_path):
    model.save(tmp_path / "model.json")
    assert clone(monobound.load(tmp_path / "model.json")).fit(*book).inspect() == model.inspect()


@pytest.mark.filterwarnings("ignore::monobound.DirectionWarning")
def test_it_works_in_a_pipeline_under_a_grid_search(book):
    scale = ColumnTransformer([("scale", StandardScaler(), ["income"])], remainder="passthrough")
    scale.set_params(verbose_feature_names_out=False).set_output(transform="pandas")
    backward = DECLARED["features"] | {"late_90": "decreasing", "late_30": "decreasing"}
    grid = {"monotoneclassifier__features": [backward, DECLARED["features"]]}
    pipeline = make_pipeline(scale, MonotoneClassifier(**DECLARED, members=4))
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, n_jobs=2, error_score="raise").fit(*book)
    assert search.best_index_ == 1


def test_a_spec_file_ignores_other_columns_and_finds_its_target(model, book, tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC, encoding="utf-8-sig")
    table = book[0].assign(default=book[1], opened=pd.Timestamp("2020-01-01")).iloc[:, ::-1]
    from_file = MonotoneClassifier(spec=tmp_path / "spec.toml", members=16).fit(table)
    assert from_file.inspect()["fingerprint"] == model.inspect()["fingerprint"]
    with pytest.raises(DataError, match="another order"):
        from_file.predict(book[0].to_numpy())


def test_a_drafted_spec_is_the_command_lines_and_fits(book, run, tmp_path):
    table = book[0].assign(default=book[1], loan_id=np.arange(len(book[1])))
    table.to_csv(tmp_path / "book.csv", index=False)
    draft = monobound.draft_spec(table, "default")
    assert draft == run("init", tmp_path / "book.csv", "--target", "default")
    (tmp_path / "spec.toml").write_text(draft, encoding="utf-16")
    fitted = MonotoneClassifier(spec=tmp_path / "spec.toml", members=2).fit(table)
    assert fitted.feature_names_in_.tolist() == list(book[0])


def test_a_direction_that_the_data_contradicts_is_warned_of(book):
    with pytest.warns(monobound.DirectionWarning, match="late_30"):
        MonotoneClassifier({"late_30": "decreasing"}, members=4).fit(*book)


def test_the_papers_recipe_obeys_the_order_too(book):
    X, y = book[0][:600], book[1][:600]
    model = MonotoneClassifier(**DECLARED, recipe="paper").fit(X, y)
    assert (model.inspect()["recipe"], model.inspect()["members"]) == ("paper", 10)
    worse = model.predict_proba(X.assign(late_90=X.late_90 + X.late_30, late_30=0))[:, 1] - model.predict_proba(X)[:, 1]
    assert worse.min() > -1e-6 and worse.max() > 0


def test_interactions_are_found_unless_turned_off_or_listed(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (1500, 3))
    y = 4 * X[:, 0] * X[:, 1] + random.normal(0, 0.1, len(X))
    for interactions, expected in [(None, [["x0", "x1"]]), ("none", []), ([(0, 2)], [["x0", "x2"]])]:
        model = MonotoneRegressor({0: "increasing"}, interactions=interactions, members=4).fit(X, y)
        assert model.inspect()["interactions"] == expected
        model.save(tmp_path / "model.json")
        assert np.array_equal(clone(monobound.load(tmp_path / "model.json")).fit(X, y).predict(X), model.predict(X))


def test_every_key_of_a_feature_reaches_the_model(book):
    X = book[0].assign(grade=np.resize(["C", "A", "B"], len(book[0])))
    features = {
        "late_90": {"shape": "increasing", "cap": 3, "special": [np.int64(98)], "why": "It is late."},
        "income": {"shape": "decreasing", "within": (-np.inf, 100), "grid": np.array([20, 50])},
        "age": {"shape": "free", "bins": [30, 50]},
        "grade": {"shape": "increasing", "order": ["A", "B", "C"]},
    }
    found = MonotoneClassifier(features, members=2).fit(X, book[1]).inspect()["features"]
    assert (found["late_90"]["range"], found["late_90"]["why"]) == ([0, 3], "It is late.")
    assert (found["income"]["grid"], found["age"]["edges"]) == ([20, 50], [30, 50])
    assert found["grade"]["grid"] == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"features": {"incme": "decreasing"}}, DataError, "column 'incme': is not in the data"),
        ({"features": {"income": "down"}}, SpecError, "`down`.*`decreasing`"),
        ({"features": {"income": {"shape": "free", "kap": 3}}}, SpecError, "unknown field `kap`"),
        ({"special": 98}, SpecError, "special must be a list of codes"),
        ({"features": ["income"]}, SpecError, "must map each name"),
        (
            {"features": {"purpose": "increasing"}, "strong": []},
            DataError,
            "position 0, column 'purpose'.*not a number",
        ),
        ({"strong": ["late_90", "late_30"]}, SpecError, "list of lists"),
        ({"strong": "late_90"}, SpecError, r"as in strong=\[\['late_90'\]\]"),
        ({"strong": [["late_90", "income"]]}, SpecError, "both must be increasing"),
        ({"spec": "spec.toml"}, SpecError, "one or the other"),
        ({"members": 1}, ValueError, "from 2 to"),
        ({"members": -3}, ValueError, "whole number"),
        ({"recipe": "forest"}, ValueError, "one of bootstrap"),
        ({"recipe": 3}, TypeError, "recipe must be text"),
        ({"random_state": "0"}, TypeError, "random_state must be"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"n_jobs": 1.5}, ValueError, "n_jobs"),
    ],
)
def test_a_bad_argument_is_named(book, arguments, error, message):
    with pytest.raises(error, match=message):
        MonotoneClassifier(**DECLARED | arguments).fit(*book)


@pytest.mark.parametrize(
    ("method", "needed"),
    [
        ("predict_bounds", {}),
        ("with_policy", {}),
        ("explain", {}),
        ("importance", {}),
        ("evaluate", {}),
        ("report", {}),
        ("plot", {"kind": "flow"}),
        ("verify", {"scored": pd.DataFrame({"mean": [0.5]})}),
    ],
)
def test_any_option_of_the_wrong_type_is_named(model, book, method, needed):
    call, table = getattr(model, method), book[0][:5].assign(default=book[1])
    parameters = inspect.signature(call).parameters
    names = [name for name in parameters if name not in ("X", "y", "scored", "reference", "path")]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        names = [*names[:-1], *Settings.__annotations__, "no_such_option"]
    for name in names:
        for wrong in ([[0, 1]], 1j):
            with pytest.raises((TypeError, ValueError), match=rf"^{name} must|unexpected.*'{name}'"):
                call(X=table, **needed | {name: wrong})
    if "threshold" in names:
        with pytest.raises(TypeError, match="^threshold must be a number.*; got '0.3'"):
            call(X=table, **needed, threshold="0.3")


def test_bad_data_is_located(model, book):
    X, y = book
    with pytest.raises(DataError, match="too large") as raised:
        model.predict(X.assign(income=X.income.mask(X.index == 7, np.inf)))
    assert (raised.value.row, raised.value.column) == (7, "income")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    with pytest.raises(DataError, match="drop the target from X"):
        clone(model).fit(X.assign(default=y), y)
    with pytest.raises(DataError, match="dates or times"):
        clone(model).fit(X.assign(opened=pd.Timestamp("2020-01-01")), y)
    with pytest.raises(DataError, match="position 3.*target is missing"):
        clone(model).fit(X, y.mask(y.index == 3))


def test_bad_files_raise_their_own_errors(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        model.save(tmp_path / "absent" / "model.json")
    model.save(path := tmp_path / "model.json")
    path.write_text(path.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(ModelFileError, match="model.json.*edited"):
        monobound.load(path)
