"""The scorecard as a rate table, which features it says matter, and the two worked pages."""

import io
import json
import shlex

import monobound
import numpy as np
import pandas as pd
import pytest
from monobound import MonotoneClassifier, MonotoneRegressor
from pictures import Picture
from scipy.special import expit
from support import ROOT, examples


def motor_book(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"area": random.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])})
    X = X.assign(
        age=random.uniform(18, 80, rows), power=random.integers(4, 12, rows), tariff=random.normal(6, 0.3, rows)
    )
    # The commonest area has the least exposure.
    X["years"] = random.uniform(0.5, 1, rows) * X.area.map({"a": 0.1, "b": 1, "c": 1})
    rate = np.exp(X.tariff - 6 + 0.4 * (X.area == "c") + 0.1 * X.power - X.age / 50)
    return X, random.poisson(X.years * rate)


X, claims = motor_book(5000)


@pytest.fixture(scope="module")
def tariff():
    features = {"power": {"shape": "increasing", "bins": [6, 10]}, "age": "decreasing"}
    keys = {"family": "poisson", "exposure": "years", "offset": "tariff", "interactions": [["area", "age"]]}
    return MonotoneRegressor(features, **keys, members=16).fit(X, claims)


def relativity(lines, row, suffixes):
    """A term's, as a reader of the table finds it: between knots its logarithm is straight."""
    if not suffixes:
        return lines.relativity.item()
    feature, start, end, label = (lines[name + suffixes[0]] for name in ("feature", "from", "to", "label"))
    value = row[feature.iloc[0]]
    is_its = label == value if isinstance(value, str) else (start != end) & ~(value < start) & ~(value >= end)
    if is_its.any():
        return relativity(lines[is_its], row, suffixes[1:])
    knots = np.unique(start)
    return np.exp(np.interp(value, knots, [np.log(relativity(lines[start == it], row, suffixes[1:])) for it in knots]))


@pytest.mark.parametrize("base", [None, {"area": "c", "age": 33.3, "power": 11}])
def test_the_relativities_multiply_to_predicts_mean(tariff, base):
    card, rows = pd.DataFrame(tariff.scorecard(base=base)), motor_book(30, seed=1)[0]
    products = card.relativity[0] * np.exp(rows.tariff)
    for _, lines in card[1:].groupby("term"):
        suffixes = ["", "_2"] if lines.feature_2.notna().all() else [""]
        products *= [relativity(lines, row, suffixes) for _, row in rows.iterrows()]
    assert card.feature_2.notna().any()
    np.testing.assert_allclose(products, tariff.predict(rows), rtol=1e-6)
    if base:
        assert card.relativity[0] == pytest.approx(tariff.predict(pd.DataFrame([base | {"tariff": 0}]))[0], rel=1e-6)


def test_each_term_holds_the_exposure_and_the_base_is_the_level_with_the_most(tariff, run, tmp_path):
    tariff.save(tmp_path / "model.json")

    def card(*options):
        return pd.read_csv(io.StringIO(run("export", tmp_path / "model.json", "--format", "scorecard", *options)))

    curves = card().query("feature_2.isna()")
    np.testing.assert_allclose(card().groupby("term").exposure.sum(), X.years.sum(), rtol=1e-6)
    areas, powers = curves.query("feature == 'area'").set_index("label"), curves.query("feature == 'power'")
    np.testing.assert_allclose(areas.exposure.sort_index(), X.years.groupby(X.area).sum(), rtol=1e-6)
    np.testing.assert_allclose(powers.exposure, X.years.groupby(np.digitize(X.power, [6, 10])).sum(), rtol=1e-6)
    assert (
        areas.exposure.idxmax() == "b" and (curves.relativity[curves.groupby("term").exposure.idxmax()[1:]] == 1).all()
    )
    assert card("--base", "area=a").query("feature_2.isna() and label == 'a'").relativity.item() == 1


@pytest.mark.parametrize(
    ("base", "words"),
    [({"area": "z"}, "not seen in training"), ({"size": 1}, "no such feature"), ({"tariff": 1}, "zero")],
)
def test_a_base_that_the_model_lacks_is_refused(tariff, base, words):
    with pytest.raises(ValueError, match=words):
        tariff.scorecard(base=base)


def test_a_curves_plot_shows_the_observed_rates_and_the_exposure(tariff):
    picture = Picture(tariff.plot("observed", X, claims, feature="area").text)
    totals = X.assign(observed=claims, predicted=X.years * tariff.predict(X)).groupby("area").sum()
    for name in ("observed", "predicted"):
        dots = picture.take_points("dots", f"{name}.*")
        rates = (totals[name] / totals.years)[[picture.x.label(across) for across in dots[:, 0]]]
        assert len(dots) == 3 and np.allclose(dots[:, 1], picture.y.pixel(rates.to_numpy()), atol=1)
    heights = np.array([np.ptp(bar.points[:, 1]) for bar in picture.take("block", "exposure.*")])
    np.testing.assert_allclose((heights / heights.max()) ** 2, totals.years / totals.years.max(), atol=0.05)
    with pytest.raises(ValueError, match="the target column"):
        tariff.plot("observed", X, feature="area")


def noisy_book(rows, seed):
    """Each kind of effect, and beside it a column of the same kind that has none. `copy` only goes with `rising`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 5)), columns=["rising", "noise", "bent", "free_noise", "copy"])
    X["copy"] += X.rising
    X["place"], X["place_noise"] = random.integers(0, 60, (2, rows))
    return X, -1 + 0.5 * X.rising + 0.3 * X.bent**2 + random.normal(0, 0.6, 60)[X.place], random


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_real_effects_are_shown_to_matter_and_noise_is_not(task):
    features = dict.fromkeys(["rising", "noise", "copy"], "increasing") | dict.fromkeys(
        ["place", "place_noise"], "categorical"
    )
    shown = []
    for seed in range(20):
        X, sums, random = noisy_book(2000, seed)
        if task == "classification":
            model = MonotoneClassifier(features, members=2).fit(X, random.binomial(1, expit(sums)))
        else:
            model = MonotoneRegressor(features, members=2).fit(X, random.normal(sums, np.exp(X.noise / 2)))
        shown.append({name: facts["matters"] for name, facts in model.inspect()["features"].items()})
    shares = pd.DataFrame(shown).mean()
    # Of 80 tests at the 5% level, over 10 pass once in 500.
    assert shares[["rising", "bent", "place"]].min() >= 0.95 and shares.filter(regex="noise|copy").mean() <= 10 / 80, (
        shares
    )


def test_inspect_the_scorecard_and_the_report_agree_on_what_matters():
    X, sums, random = noisy_book(2000, 0)
    X, y = X[["rising", "noise"]], random.binomial(1, expit(sums))
    model = MonotoneClassifier(dict.fromkeys(X, "increasing"), members=16).fit(X, y)
    sentence = "the training data show an effect of rising. They show none of noise."
    assert sentence in str(model.inspect()) and sentence in model.report(X[:200], y[:200], threshold=0.3).text
    card = pd.DataFrame(model.scorecard())[1:]
    assert set(zip(card.feature, card.matters, strict=True)) == {("rising", "true"), ("noise", "false")}


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Does what a page says, and returns what each of its commands printed."""
    monkeypatch.chdir(tmp_path)

    def follow(name):
        page = ROOT / "docs" / name
        exec(examples(page, "python")[0], {})  # noqa: S102
        for spec in examples(page, "toml"):
            (tmp_path / spec.split()[1]).write_text(spec)
        return [run(*shlex.split(line)[1:]) for text in examples(page, "sh") for line in text.splitlines()]

    return follow


def test_the_lenders_page_is_true(follow, run):
    follow("lending.md")
    matter = json.loads(run("inspect", "lender.json", "--json"))["matter"]
    assert {"loan_to_income", "loan_to_value"} <= set(matter) and "noise" not in matter
    row = pd.read_csv("applicant.csv")
    answer = monobound.load("lender.json").predict_bounds(row, threshold=0.05, witness=True).iloc[0]
    assert not answer.confident and answer.decision == "above" and answer.lower > 0.05
    assert answer["lower:loan_to_income"] == answer["lower:loan"] / answer["lower:income"] < 30
    assert answer["lower:loan_to_value"] == answer["lower:loan"] / row.value[0]


def test_the_tariffs_page_is_true(follow):
    follow("tariff.md")
    frequency = pd.read_csv("frequency.csv").set_index("label").relativity
    assert frequency["country"] == 1 and frequency["city"] == pytest.approx(1.5, rel=0.1)
    matters = pd.read_csv("severity.csv").groupby("feature").matters.first()
    assert matters["power"] and not matters["area"]
    hazards = pd.read_csv("hazards.csv")
    np.testing.assert_allclose(hazards["mean"], np.where(hazards.area == "city", 0.4, 0.2), rtol=0.1)
