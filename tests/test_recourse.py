"""Plans and offers through the command, Python and the service. The library's own tests compare them with brute force."""

import io
import json
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest
from clients import records, serving
from lightgbm import LGBMClassifier
from monobound import BoundedEnsemble, MonotoneClassifier
from support import ACTIONS, LIGHTGBM, RATIOS, assert_same_table, deep_book, lenders_book

AT = ["--threshold", 0.15]


@pytest.fixture(scope="module")
def planner(book):
    return MonotoneClassifier(**ACTIONS, members=32).fit(*book)


@pytest.fixture(scope="module")
def files(planner, applicants, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recourse")
    planner.save(folder / "model.json")
    applicants.assign(id=[f"a{row}" for row in applicants.index]).to_csv(folder / "rows.csv", index=False)
    return folder / "model.json", folder / "rows.csv"


def read(text):
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow").replace("", None)


def changed(rows, plans):
    return rows.loc[plans.index].assign(**{name[3:]: plans[name] for name in plans if name.startswith("to:")})


def test_a_row_without_an_offer_is_told_why(planner, applicants):
    offers = planner.offer(applicants, "income", threshold=0.15)
    assert list(offers["reason"].notna()) == list(offers["offer"].isna())
    assert offers["reason"][1] == "no value mends this (value not seen in training: purpose)"
    assert "no value was found that the model is sure of and approves" in set(offers["reason"])


def test_python_the_command_and_the_service_agree(planner, applicants, files, run, command):
    plans = planner.recourse(applicants, threshold=0.15, plans=2)
    assert set(plans["status"]) == {"approved", "found", "none"}
    assert list(plans.index) == list(plans["row"] - 1) and plans["plan"].max() == 2
    kept = read(run("recourse", *files, *AT, "--plans", 2, "--keep", "id", "--threads", 1))
    assert list(kept.pop("id")) == [f"a{row}" for row in plans.index]
    assert_same_table(kept, plans)
    assert_same_table(planner.recourse(pl.from_pandas(applicants), threshold=0.15, plans=2).to_pandas(), plans)
    offers = planner.offer(applicants, "income", threshold=0.15)
    assert_same_table(read(run("offer", *files, *AT, "--feature", "income")), offers)

    rows = records(applicants)
    with serving(command, files[0], *map(str, AT)) as service:
        for path, asked, due in [
            ("/recourse?plans=2", rows[:50], plans.loc[:49]),
            ("/offer?feature=income", rows, offers),
        ]:
            status, answers = service.ask(path, asked)
            assert status == 200
            assert_same_table(pd.DataFrame(answers).drop(columns="fingerprint"), due)
        assert service.ask("/recourse?plans=2", rows[:51])[0] == 413
        assert service.ask("/recourse", [rows[0], 7]) == (400, {"error": "row 2: a row must be an object"})
        assert [service.ask(path, rows[:1])[0] for path in ("/offer", "/offer?feature=age", "/recourse?plans=0")] == [
            400
        ] * 3


def test_a_row_that_nothing_can_mend_is_told_what_blocks_it(planner, applicants):
    plans = planner.recourse(applicants, threshold=0.15)
    assert plans.loc[1, "status"] == "none" and "not seen in training: purpose" in plans.loc[1, "reason"]
    assert (
        plans.query("status == 'found'")["to:income"]
        .isna()
        .equals(applicants["income"][plans["status"] == "found"].isna())
    )


def test_plans_of_an_outside_model_are_approved(book, applicants):
    model = BoundedEnsemble(LGBMClassifier(**LIGHTGBM), **ACTIONS, members=5).fit(*book)
    plans = model.recourse(applicants[:40], threshold=0.2).query("status == 'found'")
    assert len(plans) > 2 and model.verify(
        applicants[:40], model.recourse(applicants[:40], threshold=0.2), threshold=0.2
    )
    assert set(model.predict_bounds(changed(applicants, plans), threshold=0.2)["decision"]) == {"below"}


def test_formulas_follow_a_plan_and_an_offer(tmp_path):
    actions = RATIOS.replace("cap = 1000", "cap = 1000, action = { step = 10, cost = 1 }")
    (spec := tmp_path / "spec.toml").write_text(
        actions.replace("-50", "-50, action = { step = 5, cost = 3, limit = 90 }")
    )
    model, rows = MonotoneClassifier(spec=spec, members=32).fit(*lenders_book(6000)), lenders_book(150, seed=1)[0]
    plans = model.recourse(rows, threshold=0.15)
    assert model.verify(rows, plans, threshold=0.15)["plans"] > 20
    for at, row in rows[(plans["status"] != "approved") & (rows["income"] > 0)].iterrows():
        changes = pd.MultiIndex.from_product(
            [np.arange(row.loan, 0, -10), np.arange(row.income, max(row.income, 90) + 1, 5)]
        )
        tried = changes.to_frame(index=False, name=["loan", "income"]).assign(debt=row.debt, bureau=row.bureau)
        scored = model.predict_bounds(tried, threshold=0.15, decide_only=True)
        costs = (row.loan - tried.loan + 3 * (tried.income - row.income))[
            scored["confident"] & (scored["upper"] < 0.15)
        ]
        assert plans.loc[at, "exact"] and plans.loc[at, "cost"] == pytest.approx(costs.min(), nan_ok=True)

    # An income may be negative, and more loan is then a lower ratio.
    rows = pd.concat([rows[:20], rows[~(rows["income"] > 0)]])
    for feature, step in ("loan", -10), ("income", 5):
        for (_, row), offer in zip(rows.iterrows(), model.offer(rows, feature, threshold=0.15)["offer"], strict=True):
            values = np.nan_to_num(row[feature]) + step * np.arange(-120, 120)
            scored = model.predict_bounds(pd.DataFrame({**row, feature: values}), threshold=0.15, decide_only=True)
            approved = values[scored["confident"] & (scored["decision"] == "below")]
            assert offer == pytest.approx(approved[0] if len(approved) else np.nan, nan_ok=True)


@pytest.mark.parametrize("has_champion", [False, True])
def test_plans_and_offers_are_the_best_with_trees_and_with_a_champion(has_champion):
    (X, _, y), rows = deep_book(4000), deep_book(40, seed=1)[0]
    champion = LGBMClassifier(monotone_constraints=[1, -1, 0, 0], **LIGHTGBM).fit(X, y) if has_champion else None
    features = {"late days": {"shape": "increasing", "action": {"cost": 1}}, "income": "decreasing"}
    model = MonotoneClassifier(features, champion=champion, members=16).fit(X, y)
    with pytest.raises(ValueError, match="trees|champion"):
        model.scorecard()
    plans, offers = model.recourse(rows, threshold=0.4), model.offer(rows, "late days", threshold=0.4)
    assert (plans["status"] == "found").sum() > 3 and plans["exact"].all()
    tried = rows.loc[rows.index.repeat(30)].assign(**{"late days": np.tile(np.arange(30.0), len(rows))})
    scored = model.predict_bounds(tried, threshold=0.4, decide_only=True).assign(days=tried["late days"])
    most = scored["days"].where(scored["confident"] & (scored["decision"] == "below")).groupby(level=0).max()
    np.testing.assert_array_equal(offers["offer"], most)
    is_plan = scored["confident"] & (scored["upper"] < 0.4) & (scored["days"] <= rows["late days"].repeat(30))
    most, is_open = scored["days"].where(is_plan).groupby(level=0).max(), plans["status"] != "approved"
    np.testing.assert_array_equal(plans["to:late days"][is_open], most[is_open])


def test_grades_move_by_grades_and_stop_at_their_limit():
    random = np.random.default_rng(0)
    places = random.integers(5, size=6000)
    X, grades = pd.DataFrame({"grade": np.array(list("ABCDE"))[places]}), list("ABCDE")
    y = random.random(6000) < np.array([0.02, 0.06, 0.1, 0.3, 0.4])[places]
    for action, to, cost in [({"cost": 5}, "C", 10), ({"cost": 5, "step": 3}, "B", 15), ({"limit": "D"}, None, None)]:
        model = MonotoneClassifier({"grade": {"shape": "increasing", "order": grades, "action": action}}).fit(X, y)
        plans = model.recourse(row := pd.DataFrame({"grade": ["E"]}), threshold=0.2, epsilon=1)
        assert_same_table(plans[["to:grade", "cost"]], pd.DataFrame({"to:grade": [to], "cost": [cost]}))
        assert model.verify(row, plans, threshold=0.2, epsilon=1)
    assert list(model.offer(row, "grade", threshold=0.2, epsilon=1)["offer"]) == ["C"]


@pytest.mark.parametrize(
    ("column", "edit", "problem"),
    [
        ("to:income", lambda income: income + 0.3, "not a whole number of steps"),
        ("to:income", lambda _: 1.0, "is for the worse"),
        ("to:income", lambda income: income - 1, "does not clear the threshold"),
        ("to:income", lambda _: np.nan, "a missing value or a code"),
        ("to:income", lambda income: income + 200, "passes its limit"),
        ("cost", lambda cost: cost / 2, "cost is"),
        ("upper", lambda upper: upper - 0.01, "upper is"),
        ("status", lambda _: "approved", "the row is not approved"),
    ],
)
def test_verify_passes_plans_and_names_one_that_was_altered(planner, applicants, column, edit, problem):
    plans = planner.recourse(applicants, threshold=0.15)
    assert planner.verify(applicants, plans, threshold=0.15)["plans"] == (plans["status"] == "found").sum()
    row = (plans["to:income"] > applicants["income"] + 1).idxmax()
    plans.loc[row, column] = edit(plans.loc[row, column])
    [failure] = planner.verify(applicants, plans, threshold=0.15)["failures"]
    assert failure["row"] == row + 1 and problem in failure["problems"][0]


def test_the_command_verifies_plans_and_misses_no_row(files, run, command, tmp_path):
    run("recourse", *files, *AT, "--plans", 3, "--keep", "id", "-o", tmp_path / "plans.parquet")
    assert "Every plan is allowed" in run("verify", *files, tmp_path / "plans.parquet", *AT)
    pd.read_parquet(tmp_path / "plans.parquet").query("row != 7").to_csv(tmp_path / "plans.csv", index=False)
    arguments = map(str, [command, "verify", *files, tmp_path / "plans.csv", *AT])
    done = subprocess.run(list(arguments), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "row 7: it has no line among the plans")


def test_explain_evaluate_and_the_report_tell_of_plans(planner, applicants, files, run):
    plans = planner.recourse(applicants, threshold=0.15)
    plan = plans[plans["to:income"] > applicants["income"]].iloc[0]
    told = run("explain", *files, *AT, "--row", plan["row"])
    assert f"income were {plan['to:income']:g} instead of" in told and "not what would cause a better outcome" in told
    groups = json.loads(run("evaluate", *files, *AT, "--by", "purpose", "--json"))["groups"]
    for group in groups[:3]:
        own = plans[(applicants["purpose"] == group["group"]) & (plans["status"] != "approved")]
        due = {"rows": len(own), "with_plan": own["cost"].notna().mean(), "median_cost": own["cost"].median()}
        assert group["recourse"] == pytest.approx(due)
    page = planner.report(applicants, threshold=0.15, by="purpose").text
    assert "median cost" in page and "would be approved if" in page


def test_what_is_missing_is_named(model, planner, applicants):
    with pytest.raises(ValueError, match="add `action = true`"):
        model.recourse(applicants, threshold=0.15)
    with pytest.raises(ValueError, match="no threshold"):
        planner.recourse(applicants)
    with pytest.raises(ValueError, match=r'"age" is not among them: \["late_90"'):
        model.offer(applicants, "age", threshold=0.15)
    with pytest.raises(ValueError, match="plans must be from 1 to 20"):
        planner.recourse(applicants, threshold=0.15, plans=21)
