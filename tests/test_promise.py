"""A promise on outcomes, a share of approvals and recalibration, against scipy and `predict_bounds`' own columns."""

import json
import pickle

import monobound
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, MonotoneClassifier, MonotoneRegressor
from scipy import stats
from scipy.special import logit
from support import DECLARED, LIGHTGBM, loan_book

X, y = loan_book(4000, seed=11)
FEW = {**DECLARED, "members": 16, "interactions": "none"}


@pytest.fixture(scope="module")
def lender(model):
    return model.with_policy(X, y, promise=0.08)


def approved(model, side="below"):
    return (model.predict_bounds(X).decision == side).to_numpy()


def finding(found, kind):
    return next(finding for finding in found["findings"] if finding["kind"] == kind)


def test_the_evidence_is_what_predict_approves_and_passes_scipys_test(lender):
    promise, rows = lender.policy_["promised"], approved(lender)
    assert (promise["cases"], promise["approved"], promise["bad"]) == (len(X), rows.sum(), y[rows].sum())
    assert 0.01 < stats.binom.cdf(y[rows].sum(), rows.sum(), 0.08) <= 0.1


def test_the_command_makes_the_same_promise_and_the_file_keeps_it(lender, files, run, tmp_path):
    found = json.loads(run("policy", *files, "--promise", "8%", "--json", "-o", tmp_path / "lender.json"))
    assert found == lender.strategy_
    assert monobound.load(tmp_path / "lender.json").policy_ == pickle.loads(pickle.dumps(lender)).policy_
    assert "With 90% confidence, at most 8% of the rows decided below" in run("inspect", tmp_path / "lender.json")


@pytest.mark.parametrize(
    "change",
    [{"threshold": 0.5}, {"tolerance": 1}, {"epsilon": 1}, {"rule": "paper"}, {"budget": 1}, {"pairs": "none"}],
)
def test_a_policy_that_is_overridden_loses_its_promise(lender, change):
    assert "promised" not in lender.with_policy(X[:50], **change).policy_
    assert lender.with_policy(X[:50], level=0.9).policy_ == lender.policy_
    assert finding(lender.evaluate(X[:50], y[:50], **change), "promise")["text"].startswith("The promise does not")


def test_later_outcomes_test_the_promise(lender):
    later, outcomes = loan_book(3000, seed=12)
    worse = outcomes.mask(later.index % 15 == 0, 1)
    for rows, given, status in [(3000, outcomes, "pass"), (3000, worse, "warning"), (20, outcomes, "unjudged")]:
        assert finding(lender.evaluate(later[:rows], given[:rows]), "promise")["status"] == status


def test_counts_are_cases_and_a_group_is_one(model, lender):
    doubled = model.with_policy(X, y, count=np.full(len(X), 2), promise=0.08).policy_["promised"]
    assert doubled["cases"] == 2 * len(X) and doubled["approved"] > 2 * lender.policy_["promised"]["approved"]
    thrice = X.index.repeat(3)
    grouped = model.with_policy(X.loc[thrice], y[thrice], group=thrice, promise=0.08).policy_
    assert grouped["promised"] == lender.policy_["promised"] | {"one_per_group": True}


def test_where_the_event_is_good_the_promise_is_of_its_absence(book):
    features = {"late_90": "decreasing", "late_30": "decreasing", "income": "increasing"}
    repaid = MonotoneClassifier(features=features, members=16, interactions="none")
    with pytest.raises(ValueError, match="adverse"):
        repaid.fit(book[0], 1 - book[1]).with_policy(X, approve=0.7)
    repaid.set_params(adverse="low").fit(book[0], 1 - book[1])
    lender = repaid.with_policy(X, 1 - y, promise=0.1, threshold=0.5)
    promise, rows = lender.policy_["promised"], approved(lender, "above")
    assert (promise["approved"], promise["bad"], lender.policy_["threshold"][0]) == (rows.sum(), y[rows].sum(), 0.5)
    assert approved(repaid.with_policy(X, approve=0.7), "above").mean() == pytest.approx(0.7, abs=0.005)


def test_an_outside_model_can_promise_but_not_recalibrate(book):
    clones = BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, members=3).fit(*book)
    lender = clones.with_policy(X, y, promise=0.1)
    assert lender.policy_["promised"]["approved"] == approved(lender).sum()
    with pytest.raises(ValueError, match="training table"):
        clones.with_policy(*book, promise=0.1)
    with pytest.raises(ValueError, match="only a model that monobound fitted"):
        clones.with_policy(X, y, recalibrate=True)


@pytest.mark.filterwarnings("ignore::monobound.errors.DataWarning")
def test_a_promise_that_has_no_exact_test_is_refused(model, book):
    shuffled = book[0].sample(frac=1, random_state=0)
    sampled = MonotoneClassifier(**FEW, base_rate=0.01).fit(*book)
    grouped = MonotoneClassifier(**FEW).fit(*book, group=np.arange(len(book[0])) // 2)
    for fitted, rows, options, words in [
        (model, (shuffled, book[1][shuffled.index]), {}, "training table"),
        (model, (X,), {}, "needs outcomes"),
        (model, (X, y), {"sample_weight": X.age}, "the weights differ"),
        (model, (X, y), {"promise": 0.005}, "No threshold can keep a promise of 0.5%"),
        (model, (X[:20], y[:20]), {}, "at least 28 approved cases"),
        (model, (X, y), {"approve": 0.5}, "one or the other"),
        (model, (X, y), {"refer": 0.05}, "fit the share first"),
        (model, (X, y), {"threshold": (0.1, 0.3)}, "only the other one"),
        (model, (X, y), {"confidence": 90}, "such as 0.9"),
        (sampled, (X, y), {}, "sampled by outcome"),
        (grouped, (X, y), {}, "which rows share a group"),
        (MonotoneRegressor(**FEW).fit(*book), (X, y), {}, "no exact test"),
    ]:
        with pytest.raises(ValueError, match=words):
            fitted.with_policy(*rows, **{"promise": 0.08} | options)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.4}, {"refer": 0.05}, {"rule": "paper"}])
def test_a_share_of_approvals_is_met(model, options):
    decisions = model.with_policy(X, approve=0.7, **options).predict_bounds(X).decision
    assert (decisions == "below").mean() == pytest.approx(0.7, abs=0.002)
    assert (decisions == "between").any() == ("threshold" in options)
    assert "refer" not in options or (decisions == "refer").mean() == pytest.approx(0.05, abs=0.002)


@pytest.mark.parametrize(
    ("estimator", "link", "later"),
    [
        (MonotoneClassifier(**FEW), logit, y.mask(X.index % 8 == 0, 1)),
        (MonotoneRegressor(**FEW, family="poisson"), np.log, 3 * y),
        (MonotoneRegressor(**FEW), np.array, y + 5),
    ],
)
@pytest.mark.filterwarnings("ignore::monobound.errors.DataWarning")
def test_recalibration_is_one_shift_that_balances_the_outcomes(book, estimator, link, later):
    fitted = estimator.fit(*book)
    moved = pickle.loads(pickle.dumps(fitted.with_policy(X, later, recalibrate=True)))
    before, after = (model.predict_bounds(X) for model in (fitted, moved))
    record = moved.inspect()["recalibration"]
    assert after["mean"].mean() == pytest.approx(later.mean(), rel=1e-6)
    assert np.allclose(link(after["mean"]) - link(before["mean"]), record["shift"], rtol=0, atol=1e-9)
    assert record["from"] == fitted.inspect()["fingerprint"] != moved.inspect()["fingerprint"]
    assert after.confident.mean() == pytest.approx(before.confident.mean(), abs=0.01)
    assert moved.evaluate(X)["warnings"] == []


def test_recalibration_loses_a_promise_and_needs_both_outcomes(lender):
    assert "promised" not in lender.with_policy(X, y, recalibrate=True).policy_
    with pytest.raises(ValueError, match="every outcome is 0"):
        lender.with_policy(X, 0 * y, recalibrate=True)


def test_unseen_labels_do_not_sway_a_recalibrated_epsilon(model):
    X, y = loan_book(300, seed=5)
    odd = X[:6].assign(purpose="yacht", late_90=9)
    plain = model.with_policy(X, y, recalibrate=True).policy_["epsilon"]
    mixed = model.with_policy(pd.concat([X, odd]), [*y, *[1] * 6], recalibrate=True).policy_["epsilon"]
    assert mixed == pytest.approx(plain, rel=0.1)
