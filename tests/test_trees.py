"""Models with trees, and with a champion, against the libraries themselves and on every route."""

import json
import pickle
import subprocess
import warnings

import lightgbm
import monobound
import numpy as np
import pandas as pd
import pytest
import xgboost
from monobound import BoundedEnsemble, MonotoneClassifier, MonotoneRegressor, NotMonotoneError
from scipy.special import logit
from sklearn.base import clone
from support import deep_book

pytestmark = pytest.mark.filterwarnings("ignore::monobound.errors.DataWarning")

FEATURES = {"late days": "increasing", "income": "decreasing"}
SIGNS = [1, -1, 0, 0]
KEEPS_LABELS = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 1)
X, RISK, Y = deep_book(1500)
AMOUNTS = 1000 * RISK * np.random.default_rng(0).gamma(4, 1 / 4, len(X))


def light(objective="binary", rows=X, y=Y, trees=25, **settings):
    settings = {"objective": objective, "monotone_constraints": SIGNS, "verbose": -1, "num_threads": 1} | settings
    return lightgbm.train({"min_data_per_group": 10} | settings, lightgbm.Dataset(rows, y), trees)


def fitted(champion, rows=X, y=Y, family=None, features=FEATURES, **keys):
    kind, keys = (MonotoneRegressor, keys | {"family": family}) if family else (MonotoneClassifier, keys)
    return kind(features, champion=champion, members=4, interactions="none", **keys).fit(rows, y)


def means(model, rows):
    return model.predict_proba(rows)[:, 1] if hasattr(model, "predict_proba") else model.predict(rows)


def hard_rows(thresholds):
    """Rows on each threshold and right beside it in both precisions, with zeros, missing values and unseen labels."""
    random, rows = np.random.default_rng(1), deep_book(3000, seed=1)[0]
    for name in [*FEATURES, "age"]:
        on = np.array([*thresholds(name), 0, 1e-35, -1e-35, float(np.float32(-1e-35))])
        on = on[abs(on) < 1e30]
        singles = [np.nextafter(on.astype(np.float32), np.float32(end)) for end in (-np.inf, np.inf)]
        near = np.concatenate(
            [on, on.astype(np.float32), *singles, *((on.astype(np.float32) + it.astype(float)) / 2 for it in singles)]
        )
        near = np.concatenate([near, np.nextafter(near, -np.inf), np.nextafter(near, np.inf), [np.nan] * len(on)])
        rows[name] = random.choice(near, len(rows))
    rows["purpose"] = pd.Categorical(random.choice([*X.purpose.cat.categories, "yacht", None], len(rows)))
    return rows


def light_thresholds(booster):
    splits = booster.trees_to_dataframe()
    return lambda name: splits.threshold[splits.split_feature == name.replace(" ", "_")].astype(float)


@pytest.mark.parametrize(
    ("objective", "family", "settings"),
    [
        ("binary", None, {}),
        ("binary", None, {"sigmoid": 0.5}),
        ("binary", None, {"use_missing": False}),
        ("binary", None, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}),
        ("binary", None, {"boosting": "dart"}),
        ("cross_entropy", None, {}),
        *((objective, "normal", {}) for objective in ("regression", "huber", "fair")),
        *((objective, objective, {}) for objective in ("poisson", "gamma", "tweedie")),
    ],
)
def test_a_lightgbm_champion_predicts_as_lightgbm_does(objective, family, settings):
    y = AMOUNTS / 500 if family else Y
    booster = light(objective, y=y, **settings)
    rows = hard_rows(light_thresholds(booster))
    np.testing.assert_allclose(means(fitted(booster, y=y, family=family), rows), booster.predict(rows), rtol=1e-9)


@pytest.mark.parametrize(
    ("objective", "family"),
    [
        *(("binary:logistic", None), ("reg:logistic", None), ("reg:squarederror", "normal")),
        *(("reg:pseudohubererror", "normal"), ("count:poisson", "poisson"), ("reg:gamma", "gamma")),
        ("reg:tweedie", "tweedie"),
    ],
)
def test_an_xgboost_champion_predicts_as_xgboost_does(objective, family, tmp_path):
    columns, y = list(X if KEEPS_LABELS else X.columns[:3]), AMOUNTS / 500 if family else Y
    settings = {"objective": objective, "monotone_constraints": tuple(SIGNS[: len(columns)]), "nthread": 1}
    booster = xgboost.train(settings | {"max_depth": 4}, xgboost.DMatrix(X[columns], y, enable_categorical=True), 20)
    booster.save_model(tmp_path / "model.json")
    trees = json.loads((tmp_path / "model.json").read_text())["learner"]["gradient_booster"]["model"]["trees"]
    splits = [pair for tree in trees for pair in zip(tree["split_indices"], tree["split_conditions"], strict=True)]
    rows = hard_rows(lambda name: [at for column, at in splits if columns[column] == name])
    # XGBoost itself refuses a label that it has not seen.
    rows = rows[rows.purpose != "yacht"].astype({"purpose": object}).astype({"purpose": X.purpose.dtype})[columns]
    for champion in booster, tmp_path / "model.json":
        found = means(fitted(champion, X[columns], y, family), rows)
        np.testing.assert_allclose(found, booster.inplace_predict(rows), rtol=1e-6, atol=1e-9)


def test_a_champion_that_stopped_early_uses_the_trees_that_its_library_does(tmp_path):
    rows, stop = X.iloc[:, :3], {"early_stopping_rounds": 5, "learning_rate": 0.9, "n_jobs": 1}
    train, held = (rows[:700], Y[:700]), [(rows[700:], Y[700:])]
    wrapper = xgboost.XGBClassifier(monotone_constraints=(1, -1, 0), **stop).fit(*train, eval_set=held, verbose=False)
    wrapper.save_model(tmp_path / "model.ubj")
    stopped, whole = wrapper.predict_proba(rows)[:, 1], wrapper.get_booster().inplace_predict(rows)
    assert abs(stopped - whole).max() > 0.01
    for champion, expected in (wrapper, stopped), (tmp_path / "model.ubj", stopped), (wrapper.get_booster(), whole):
        np.testing.assert_allclose(means(fitted(champion, rows), rows), expected, atol=1e-6)
    settings = {"objective": "binary", "monotone_constraints": SIGNS[:3], "verbose": -1} | stop
    data, valid = lightgbm.Dataset(*train), [lightgbm.Dataset(*held[0])]
    booster = lightgbm.train(settings, data, 50, valid, keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    np.testing.assert_allclose(means(fitted(booster, rows), rows), booster.predict(rows))


def test_codes_grades_and_labels_that_the_table_lacks_are_read_as_the_champion_reads_them():
    grade = pd.cut(X.age, [0, 35, 55, 99], labels=["young", "middle", "old"])
    rows = X.assign(age=grade, income=X.income.fillna(0))
    rows["late days"] = rows["late days"].mask(X.age < 25, -9)
    booster = light(rows=rows, monotone_constraints=[1, 0, 1, 0])
    features = {"late days": {"shape": "increasing", "special": [-9]}, "age": "increasing"}
    seen = rows.purpose != "study"
    model = fitted(booster, rows[seen], Y[seen], features=features)
    np.testing.assert_allclose(means(model, rows), booster.predict(rows))
    assert not model.predict_bounds(rows[~seen][:20])["confident"].any()

    booster = light(rows=rows, monotone_constraints=[1, 0, 0, 0], zero_as_missing=True)
    features = {"late days": {"shape": "increasing", "special": [0]}}
    np.testing.assert_allclose(means(fitted(booster, rows, features=features), rows), booster.predict(rows))

    coded = X.assign(purpose=10 * X.purpose.cat.codes).to_numpy(float)
    wrapper = lightgbm.LGBMClassifier(monotone_constraints=SIGNS, n_estimators=20, verbose=-1, n_jobs=1)
    wrapper.fit(coded, np.where(Y, "bad", "good"), categorical_feature=[3])
    features = {0: "increasing", 1: "decreasing", 3: "categorical"}
    model = fitted(wrapper, coded, np.where(Y, "bad", "good"), features=features, positive="good")
    coded[:50, 3] = 7
    np.testing.assert_allclose(model.predict_proba(coded), wrapper.predict_proba(coded))
    wrapper.set_params(monotone_constraints=[-1, 1, 0, 0]).fit(coded, np.where(Y, "bad", "good"))
    model = fitted(wrapper, coded, np.where(Y, "bad", "good"), features={0: "increasing"}, positive="bad")
    np.testing.assert_allclose(model.predict_proba(coded), wrapper.predict_proba(coded))


def test_a_champion_that_breaks_the_spec_is_refused_with_rows_that_show_it():
    free, kept = light(monotone_constraints=[0] * 4), light()
    amounts = {"late days": "increasing", "age": "increasing"}
    for booster, keys in [
        (free, {}),
        (kept, {"features": {"income": {"shape": "decreasing", "missing": "largest"}}}),
        (light(monotone_constraints=[1, 0, 1, 0]), {"features": amounts, "strong": [["age", "late days"]]}),
    ]:
        with pytest.raises(NotMonotoneError, match="the champion breaks a declared rule") as caught:
            fitted(booster, **keys)
        high, low = booster.predict(caught.value.rows)
        assert high > low and (high, low) == pytest.approx(caught.value.predictions)


def stumps(*leaves):
    """A Booster whose trees each split `late days` once."""
    rows = pd.DataFrame({"late days": [0.0, 10.0] * 20})
    booster = light("regression", rows, rows["late days"], len(leaves), monotone_constraints=[0], min_data_in_leaf=1)
    for tree, values in enumerate(leaves):
        for leaf, value in enumerate(values):
            booster.set_leaf_output(tree, leaf, value)
    return booster


def test_a_fall_that_other_trees_mask_is_neither_proven_nor_shown():
    with pytest.raises(ValueError, match="cannot be proven to obey the spec, nor shown to break it"):
        fitted(stumps((0, 0.3), (0.1, 0)), y=RISK, family="normal")
    assert fitted(stumps((0, 0.3), (0.1, 0.1)), y=RISK, family="normal").inspect()["trees"]["champion"] == 2


def test_the_proof_refuses_members_whose_fault_the_probe_cannot_reach():
    sound, faulty, rows = stumps((0, 1)), stumps((1, 0)), X[["late days"]].clip(upper=0)
    ensemble = BoundedEnsemble([sound, faulty], {"late days": "increasing"})
    with pytest.raises(NotMonotoneError, match="member 1 breaks") as caught:
        ensemble.fit(rows)
    assert list(faulty.predict(caught.value.rows)) == [1, 0]
    ensemble.set_params(estimator=[sound, sound]).fit(rows)
    linear = [light(linear_tree=True, trees=1, monotone_constraints=[0] * 4)] * 2
    with pytest.warns(UserWarning, match="probed, but not proven.*linear trees"):
        BoundedEnsemble(linear).fit(X)


@pytest.mark.parametrize(
    ("champion", "keys", "message"),
    [
        (lambda: light("quantile", monotone_constraints=[]), {}, 'objective "quantile", which is not read'),
        (lambda: light("regression", reg_sqrt=True), {}, "which is not read"),
        (lambda: light("regression"), {}, "whose link is not that of the spec's bernoulli family"),
        (lambda: light("multiclass", num_class=2), {}, "several outputs"),
        (lambda: light(linear_tree=True), {}, "linear trees"),
        (lambda: light(y=1 - Y, monotone_constraints=[]), {"features": {}}, "the champion fails on this table"),
        (light, {"rows": X.drop(columns="age")}, 'reads the column "age", which is not among the features'),
        (light, {"features": {"age": {"shape": "free", "cap": 40}}}, "past its limit of 40"),
        (light, {"features": {"age": "categorical"}}, "has the categories of 1 columns"),
        (light, {"rows": X.assign(purpose=X.purpose.str[::-1])}, "the data has none of them"),
        (light, {"recipe": "paper"}, "takes no champion"),
    ],
)
def test_a_champion_that_is_not_read_is_refused_as_such(champion, keys, message):
    with pytest.raises(ValueError, match=message):
        fitted(champion(), **keys)


def test_a_damaged_file_is_refused(tmp_path):
    settings = {"objective": "binary:logistic", "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(X.iloc[:, :3], Y), 2)
    text = light(trees=2).model_to_string()
    looped = text.replace("left_child=", "left_child=0 ", 1)
    files = [bytes(booster.save_raw(kind)) for kind in ("json", "ubj")] + [text.partition("end of trees")[0].encode()]
    for contents in [file[:end] for file in files for end in range(0, len(file), 397)] + [looped.encode(), b"{}"]:
        (tmp_path / "model").write_bytes(contents)
        with pytest.raises(monobound.ModelFileError):
            fitted(tmp_path / "model")


@pytest.mark.parametrize("kind", ["own", "champion"])
def test_every_route_takes_a_model_with_trees(kind, run, command, predict, tmp_path):
    model, data, spec, scored = (tmp_path / name for name in ("model.json", "rows.csv", "spec.toml", "scored.csv"))
    X, RISK, Y = deep_book(4000)
    X.assign(y=Y).to_csv(data, index=False)
    spec.write_text(
        'target = "y"\n[features]\n"late days" = "increasing"\nincome = "decreasing"\nage = "free"\npurpose = "categorical"'
    )
    booster = light(rows=X, y=Y)
    booster.save_model(tmp_path / "light.txt")
    run("fit", data, "--spec", spec, "-o", model, *(["--champion", tmp_path / "light.txt"] * (kind == "champion")))
    assert "monotone trees" in run("inspect", model)
    assert ("A champion of 25 trees" in run("inspect", model)) == (kind == "champion")

    policy = ["--threshold", 0.3]
    run("predict", model, data, "--witness", "--reasons", 2, *policy, "-o", scored)
    run("verify", model, data, scored, *policy)
    answers, loaded = pd.read_csv(scored), pickle.loads(pickle.dumps(monobound.load(model)))
    np.testing.assert_allclose(answers["mean"], booster.predict(X) if kind == "champion" else means(loaded, X))
    sure = answers[answers.confident]
    assert ((sure.lower <= RISK[sure.index]) & (RISK[sure.index] <= sure.upper)).mean() > 0.75
    assert answers[~answers.confident].lower.notna().any()
    assert answers.reason_1[answers.decision == "above"].notna().all()
    row = int(answers["mean"].idxmax())
    told = json.loads(run("explain", model, data, "--row", row + 1, *policy, "--json"))
    assert told["reason_codes"][0]["code"] == answers.reason_1[row]
    run("evaluate", model, data, *policy)
    assert ("own fit" in run("report", model, data, "-o", "-").partition('id="differences"')[2]) == (kind == "champion")

    run("policy", model, data, *policy, "--recalibrate", "-o", tmp_path / "moved.json")
    assert predict(tmp_path / "moved.json", data, "--no-bounds")["mean"].mean() == pytest.approx(Y.mean(), rel=1e-4)
    refused = subprocess.run([command, "export", model, "--format", "scorecard"], capture_output=True, check=False)
    assert refused.returncode and b'trees = "none"' in refused.stderr


def test_trees_and_a_champion_go_with_formulas_floors_shares_and_an_offset():
    ratio = {"shape": "increasing", "formula": "`late days` / income", "floor": 0.05}
    features, random = FEATURES | {"strain": ratio}, np.random.default_rng(0)
    rows, shares = X.assign(prior=random.normal(0, 0.3, len(X))), random.beta(20 * RISK, 20 * (1 - RISK))
    settings = {"family": "fractional", "members": 8, "interactions": "none", "trees": "auto"}
    model = MonotoneRegressor(features, offset="prior", **settings).fit(rows, shares)
    assert model.inspect()["trees"]["own"] and model.predict(rows).mean() == pytest.approx(shares.mean(), rel=1e-4)
    np.testing.assert_allclose(
        logit(model.predict(rows.assign(prior=rows.prior + 1))) - logit(model.predict(rows)), 1, rtol=1e-5
    )
    assert (model.predict(rows.assign(income=rows.income + 5)) <= model.predict(rows) + 1e-7).all()
    bounds = model.predict_bounds(rows[:200].assign(**{"late days": 90}))
    assert bounds["lower"].notna().mean() > 0.5 and not (bounds["lower"] > bounds["mean"]).any()

    worked = X.assign(strain=(X["late days"] / X.income).clip(lower=0.05))
    booster = light("cross_entropy", worked, shares, monotone_constraints=[*SIGNS, 1])
    np.testing.assert_allclose(fitted(booster, X, shares, "fractional", features).predict(X), booster.predict(worked))
    with pytest.raises(ValueError, match="can have no `offset`"):
        fitted(booster, rows, shares, "fractional", features, offset="prior")


def test_a_clone_keeps_its_champion_fitted():
    wrapper = lightgbm.LGBMClassifier(monotone_constraints=SIGNS, n_estimators=5, verbose=-1, n_jobs=1).fit(X, Y)
    twin = clone(MonotoneClassifier(FEATURES, champion=wrapper, members=4, trees="none")).fit(X, Y)
    np.testing.assert_allclose(twin.predict_proba(X), wrapper.predict_proba(X))
    assert twin.inspect()["trees"] == {"champion": 5, "own": 0}


def test_a_champion_whose_level_is_wrong_gets_a_warning_and_takes_no_base_rate():
    with pytest.warns(monobound.errors.DataWarning, match=f"where the outcomes average {Y.mean():.3}"):
        fitted(light(scale_pos_weight=3))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the champion predicts")
        fitted(light())
    with pytest.raises(ValueError, match="`base_rate` would move the interval"):
        fitted(light(), base_rate=0.02)
