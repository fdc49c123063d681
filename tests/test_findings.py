"""The findings keep quiet about a right model, and name each planted fault."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, MonotoneClassifier, MonotoneRegressor
from scipy.special import expit, logit
from support import LIGHTGBM

SETS = 200
FEATURES = {"x": "increasing", "z": "free", "kind": "categorical"}


def draw(random, rows):
    """Rows with a region that is no feature, and their true effect."""
    X = pd.DataFrame({"x": random.normal(size=rows), "z": random.uniform(-1, 1, rows)})
    X["kind"] = random.choice(5, rows, p=[0.5, 0.3, 0.15, 0.04, 0.01])
    X["region"] = random.choice(6, rows, p=[0.4, 0.3, 0.15, 0.1, 0.04, 0.01])
    return X, (X.x + X.z**2 + 0.2 * X.kind).to_numpy()


def claims(random, effect):
    """Rare claims of very unequal sizes."""
    counts = random.poisson(0.05 * np.exp(0.5 * effect))
    return counts * random.lognormal(7, 1, len(effect))


OUTCOMES = {
    "bernoulli": lambda random, effect: random.binomial(1, expit(effect - 3)),
    "normal": lambda random, effect: effect + random.standard_t(4, len(effect)) * (1 + 0.3 * np.abs(effect)),
    "poisson": lambda random, effect: random.poisson(0.1 * np.exp(0.5 * effect) * random.gamma(2, 0.5, len(effect))),
    "tweedie": claims,
}


def fitted(family, rows=60_000):
    random = np.random.default_rng(0)
    X, effect = draw(random, rows)
    declared = {"features": FEATURES, "members": 16, "interactions": "none"}
    model = MonotoneClassifier(**declared) if family == "bernoulli" else MonotoneRegressor(**declared, family=family)
    return model.fit(X[list(FEATURES)], OUTCOMES[family](random, effect))


@pytest.fixture(scope="module")
def lender():
    return fitted("bernoulli")


def warnings(model, X, y, **options):
    return {warning["kind"]: warning["text"] for warning in model.evaluate(X, y, by="region", **options)["warnings"]}


@pytest.mark.parametrize("family", OUTCOMES)
def test_a_right_model_gets_a_warning_in_at_most_one_set_in_twenty(family):
    model, random, warned = fitted(family), np.random.default_rng(1), []
    threshold = {"bernoulli": 0.2, "normal": 1, "poisson": 0.2, "tweedie": 200}[family]
    for rows in np.geomspace(20, 20_000, SETS).astype(int):
        X, effect = draw(random, rows)
        if found := warnings(model, X, OUTCOMES[family](random, effect), threshold=threshold):
            warned.append((rows, found))
    print(f"{family}: {len(warned)} of {SETS} sets warned: {warned}")
    assert len(warned) <= 0.05 * SETS


def no_skill(random, X, risk):
    return X, random.permutation(risk)


def top_band(random, X, risk):
    """The riskiest tenth has twice the odds."""
    return X, expit(logit(risk) + np.log(2) * (risk > np.quantile(risk, 0.9)))


def one_group(random, X, risk):
    """A region of 15% of the rows has twice the odds."""
    return X, expit(logit(risk) + np.log(2) * (X.region == 2))


def one_feature(random, X, risk):
    """Half a standard deviation higher, with outcomes to match."""
    return X.assign(x=X.x + 0.5), expit(logit(risk) + 0.5)


@pytest.mark.parametrize(
    ("plant", "kind", "words"),
    [
        (no_skill, "ranking", "no better than chance"),
        (top_band, "calibration", "the top band"),
        (one_group, "group", "gap for 2 ("),
        (one_feature, "drift", "x ("),
    ],
)
def test_a_planted_fault_is_named_in_nineteen_sets_in_twenty(lender, plant, kind, words):
    random, named = np.random.default_rng(2), 0
    for _ in range(SETS // 2):
        X, effect = draw(random, 5000)
        X, risk = plant(random, X, expit(effect - 3))
        named += words in warnings(lender, X, random.binomial(1, risk)).get(kind, "")
    print(f"{plant.__name__}: named in {named} of {SETS // 2} sets")
    assert named >= 0.95 * SETS // 2


@pytest.mark.parametrize("rows", [1, 20])
def test_a_few_rows_get_neither_a_tick_nor_a_warning(lender, rows):
    X, _ = draw(np.random.default_rng(3), rows)
    findings = lender.evaluate(X, np.where(np.arange(rows) % 15, 0, 1), by="region")["findings"]
    judged = [finding for finding in findings if finding["status"] != "note" and finding["kind"] != "rules"]
    assert {finding["kind"] for finding in judged} == {"ranking", "calibration", "intervals", "group", "drift"}
    assert all(finding["text"].startswith("Too few rows to judge") for finding in judged), judged


def test_a_model_of_a_random_target_ranks_no_better_than_chance():
    random = np.random.default_rng(4)
    (X, _), (new, _) = draw(random, 2000), draw(random, 1000)
    model = MonotoneClassifier(features=FEATURES, members=16).fit(X[list(FEATURES)], random.binomial(1, 0.2, 2000))
    assert "better than chance" in warnings(model, new, random.binomial(1, 0.2, 1000))["ranking"]


def test_outcomes_beyond_the_intervals_are_named(lender):
    random = np.random.default_rng(5)
    X, effect = draw(random, 5000)
    assert "should average at most" in warnings(lender, X, random.binomial(1, expit(effect - 2.3)))["intervals"]


def test_copies_of_rows_are_no_further_evidence(lender):
    random, warned = np.random.default_rng(6), 0
    for _ in range(20):
        X, effect = draw(random, 200)
        warned += bool(warnings(lender, X.loc[X.index.repeat(25)], random.binomial(1, expit(effect - 3)).repeat(25)))
    assert warned <= 2


def test_drift_needs_neither_outcomes_nor_the_training_rows(lender):
    X, _ = draw(np.random.default_rng(7), 2000)
    assert lender.evaluate(X)["warnings"] == []
    [warning] = lender.evaluate(X.assign(kind=X.kind.where(X.index % 10 > 0, 9)))["warnings"]
    assert warning["kind"] == "drift" and "kind (" in warning["text"]
    assert lender.evaluate(X.assign(z=X.z.abs()), reference=X.assign(z=X.z.abs()))["warnings"] == []


def test_new_labels_are_no_drift_where_training_had_many_single_ones():
    random = np.random.default_rng(8)
    X = pd.DataFrame({"x": random.normal(size=4000), "postcode": random.zipf(1.3, 4000).astype(str)})
    model = MonotoneClassifier(features={"x": "increasing", "postcode": "categorical"}, members=4)
    model.fit(X[:2000], random.binomial(1, expit(X.x[:2000])))
    assert model.evaluate(X[2000:])["warnings"] == []


def test_an_outside_ensemble_can_be_the_other_model(lender):
    random = np.random.default_rng(9)
    (X, effect), (new, later) = draw(random, 1000), draw(random, 3000)
    old = BoundedEnsemble(LGBMClassifier(**LIGHTGBM), features={"z": "increasing"}, members=3)
    old.fit(X[["z"]], OUTCOMES["bernoulli"](random, effect))
    y = OUTCOMES["bernoulli"](random, later)
    assert "This model is more accurate than the other." in lender.report(new, y, against=old, threshold=0.2).text
    assert "The other model is more accurate." in warnings(old, new, y, against=lender)["comparison"]
    with pytest.raises(TypeError, match="against must be a fitted"):
        lender.evaluate(new, y, against="old.json")


@pytest.mark.filterwarnings("ignore::monobound.errors.DataWarning")
def test_a_few_large_cells_cannot_hide_tripled_claims():
    random = np.random.default_rng(10)
    X, years = pd.DataFrame({"a": random.integers(9, size=300)}), np.r_[500_000, random.lognormal(4, 2.3, 299)]
    expected = 0.04 * years * np.exp(0.12 * X.a)
    model = MonotoneRegressor(features={"a": "increasing"}, family="poisson", members=16)
    model.fit(X, random.poisson(expected), exposure=years)
    for factor, status in [(1, "pass"), (3, "warning")]:
        findings = model.evaluate(X, random.poisson(factor * expected), exposure=years)["findings"]
        assert [finding["status"] for finding in findings if finding["kind"] == "calibration"] == [status]


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("huge", ["prediction", "outcome"])
def test_one_huge_row_cannot_hide_doubled_outcomes(family, huge):
    random = np.random.default_rng(11)
    X = pd.DataFrame({"x": random.normal(size=1600)})
    y = np.exp(0.5 * X.x) * random.gamma(2, 0.5, 1600)
    model = BoundedEnsemble(
        lambda rows: np.exp(np.add.outer(0.5 * rows.x.to_numpy(), [-0.01, 0.01])),
        {"x": "increasing"},
        task="regression",
        family=family,
    ).fit(X, y)
    if huge == "prediction":
        X.loc[0, "x"] = 30
    else:
        y[0] = 1e7
    assert "calibration" in [warning["kind"] for warning in model.evaluate(X, 2 * y)["warnings"]]


def accounts(random, rows):
    arrears = random.lognormal(6, 0.6, rows) * (random.random(rows) < 0.08)
    X = pd.DataFrame({"arrears": arrears, "rate": random.choice([0.05, 0.1, 0.15, 0.2], rows)})
    return X.assign(area=random.integers(100, size=rows), x=random.normal(size=rows))


@pytest.fixture(scope="module")
def collector():
    random = np.random.default_rng(12)
    X, shapes = accounts(random, 8000), dict.fromkeys(["arrears", "rate", "x"], "increasing")
    model = MonotoneClassifier(features=shapes | {"area": "categorical"}, members=16, interactions="none")
    return model.fit(X, random.binomial(1, expit(X.x + 5 * X.rate - 2))), X


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda X, _: X.assign(arrears=2 * X.arrears), "arrears, among its highest values"),
        (lambda X, rare: X.assign(area=X.area.mask(X.area.isin(rare), rare[0])), "area, among its rare labels"),
        (lambda X, _: X.assign(rate=X.rate.replace(0.2, 0.21)), "the share of unsure rows"),
        (lambda X, _: X.astype({"rate": "float32"}).astype({"rate": float}), None),
        (lambda X, _: X.round({"arrears": 0, "x": 2}), None),
    ],
)
def test_drift_sees_inside_a_bin_and_ignores_rounding(collector, change, words):
    model, training = collector
    X = change(accounts(np.random.default_rng(13), 2000), training.area.value_counts().index[30:])
    for reference in (None, training):
        found = model.evaluate(X, reference=reference, budget=100)["warnings"]
        assert words in found[0]["text"] if words else found == []


def test_an_empty_middle_band_and_many_referrals_are_explained(lender):
    X, _ = draw(np.random.default_rng(14), 1000)
    told = str(lender.evaluate(X, threshold=(0.07, 0.0701), tolerance=0, level=0.999999))
    assert "The middle band is empty. " in told and "With 94.1% probability" in told
    told = str(lender.evaluate(X.assign(kind=X.kind.replace(0, 9)), threshold=0.2))
    assert "of the rows are referred. " in told and "are unusual, with no witness" in told
