"""The policy from Python: its options, a budget for referrals, and the rule that an outside model gets."""

import json
import pickle

import monobound
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble
from scipy.special import expit, logit
from sklearn.base import clone
from support import DECLARED, LIGHTGBM, assert_same_table, lateness, loan_book

X, y = loan_book(2000, seed=4)


@pytest.fixture(scope="module")
def clones(book):
    return BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, members=4).fit(*book)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"threshold": (0.1, 0.3)}, "--threshold 0.1,0.3"),
        ({"threshold": np.array([0.1, 0.3], np.float32), "rule": "paper"}, "--threshold 0.1,0.3 --rule paper"),
        ({"threshold": 0.2, "level": 0.8, "tolerance": 0.05}, "--threshold 0.2 --level 0.8 --tolerance 0.05"),
    ],
)
def test_the_options_are_the_command_lines(model, files, predict, options, flags):
    scored = model.predict_bounds(X, witness=True, **options)
    assert_same_table(scored, predict(*files, "--witness", *flags.split()))
    assert model.verify(X, scored, **options) and not model.verify(X, scored, threshold=0.2)


def test_a_fitted_policy_and_its_table_are_the_command_lines(model, files, run, tmp_path):
    lender = model.with_policy(X, y, threshold=(0.1, 0.3), refer=0.05)
    line = ["policy", *files, "--threshold", "0.1,0.3", "--refer", "5%"]
    assert lender.strategy_ == json.loads(run(*line, "--json", "-o", tmp_path / "theirs.json"))
    assert f"{lender.strategy_}\n" == run(*line)
    lender.save(tmp_path / "ours.json")
    assert (tmp_path / "ours.json").read_text() == (tmp_path / "theirs.json").read_text()
    assert monobound.load(tmp_path / "ours.json").policy_ == lender.policy_


@pytest.mark.parametrize("name", ["model", "clones"])
def test_a_budget_holds_on_fresh_rows_and_every_method_starts_from_its_policy(request, book, name):
    fitted = request.getfixturevalue(name)
    lender = pickle.loads(pickle.dumps(fitted.with_policy(X, threshold=0.15, refer=0.05)))
    fresh = loan_book(2000, seed=5)[0]
    scored = lender.predict_bounds(fresh, witness=True)
    assert (scored.decision == "refer").mean() == pytest.approx(0.05, abs=0.02)
    assert lender.verify(fresh, scored) and lender.explain(fresh, 3)["decision"] == scored.decision[3]
    assert (lender.policy_["threshold"], fitted.policy_["threshold"]) == (0.15, None)
    assert lender.fit(*book).policy_ == fitted.policy_ and not hasattr(lender, "strategy_")


def test_a_budget_that_cannot_be_reached_is_refused(model):
    with pytest.raises(ValueError, match="refer=0.05 cannot be reached"):
        model.with_policy(X[:50].assign(purpose="yacht"), threshold=0.3, refer=0.05)


def test_clones_get_intervals_that_hold_their_members(clones):
    scored = clones.predict_bounds(X, threshold=0.3)
    confident = scored[scored.confident]
    assert clones.policy_["rule"] == "interval" and len(confident) > 0.95 * len(scored)
    assert np.all(confident.lower < confident["mean"]) and np.all(confident["mean"] < confident.upper)
    is_above = (confident["mean"] >= 0.3) & (confident.lower >= expit(logit(0.3) - 0.25))
    assert is_above.any() and np.array_equal(confident.decision == "above", is_above)


def chances(rows):
    return expit(np.add.outer(rows.late_90.to_numpy() - 2.0, np.linspace(-0.05, 0.05, 40)))


def test_other_members_keep_the_papers_rule_unless_asked(book):
    rows = book[0]
    given = BoundedEnsemble(chances, {"late_90": "increasing"}).fit(rows)
    own = BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **DECLARED, members=2, uncertainty=lateness).fit(*book)
    for scored in (given.predict_bounds(rows[:50]), own.predict_bounds(rows[:50], epsilon=0.5)):
        assert scored.confident.any() and scored.lower[scored.confident].equals(scored["mean"][scored.confident])
    asked = clone(given).set_params(rule="interval").fit(rows).predict_bounds(rows[:50])
    assert_same_table(given.predict_bounds(rows[:50], rule="interval"), asked)
    assert np.abs(logit(asked.upper[0]) - logit(asked.lower[0])) == pytest.approx(0.09, abs=0.01)


def test_a_policy_keeps_the_epsilon_of_ones_own_uncertainty(book):
    rows = book[0]
    model = BoundedEnsemble(chances, {"late_90": "increasing"}, uncertainty=lateness).fit(rows)
    kept = model.with_policy(rows[:50], threshold=0.3, epsilon=1.5)
    assert np.array_equal(kept.predict_bounds(rows).confident, rows.late_90 < 1.5)
    for fitted, options in ((model, {}), (kept, {"rule": "interval"})):
        with pytest.raises(ValueError, match="give an epsilon"):
            fitted.predict_bounds(rows, **options)
