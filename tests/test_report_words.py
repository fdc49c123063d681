"""What the report says of a model, set against what the other commands say."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from support import SPEC, loan_book


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    """A model that saw no age from 41 to 59; new rows like its own; and those with other outcomes, or that age."""
    folder = tmp_path_factory.mktemp("words")
    for name, seed in [("train", 0), ("new", 1)]:
        X, y = loan_book(4000, seed)
        rows = X.assign(age=np.where(X.age.between(41, 59), X.age - 20, X.age), default=y)
        rows.assign(branch=np.where(rows.index < 29, "tiny", rows.purpose)).to_csv(folder / f"{name}.csv", index=False)
    rows.assign(default=0).to_csv(folder / "calm.csv", index=False)
    rows.assign(default=1).to_csv(folder / "dire.csv", index=False)
    rows[:50].assign(age=50).to_csv(folder / "hole.csv", index=False)
    (folder / "spec.toml").write_text(SPEC)
    run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", folder / "model", "--members", 16)
    return folder


@pytest.fixture(scope="module")
def review(run, folder):
    """The report, and the evaluation, of one of the folder's tables."""

    def review(table, *options, model="model"):
        inputs = [folder / model, folder / f"{table}.csv", *options]
        return run("report", *inputs, "-o", "-"), json.loads(run("evaluate", *inputs, "--json"))

    return review


def words(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


def section(page, name):
    return re.search(f'<section id="{name}">(.*?)</section>', page)[1]


def tables(markup):
    """Each table's rows of cells, the header first."""
    rows = [re.findall("<tr.*?</tr>", table) for table in re.findall("<table.*?</table>", markup)]
    return [[list(map(words, re.findall("<t[dh][ >].*?</t[dh]>", row))) for row in table] for table in rows]


def headline(page):
    return words(re.search('<p class="headline .*?</p>', page)[0])


def test_a_model_whose_intervals_fail_loses_their_promise(review):
    page, evaluation = review("calm", "--threshold", 0.3)
    assert "intervals" in [warning["kind"] for warning in evaluation["warnings"]]
    assert headline(page).startswith("Do not rely on this model.")
    assert "% probability, the expected" not in page and "withdrawn" in words(section(page, "referrals"))

    page, evaluation = review("new", "--threshold", 0.3)
    assert headline(page) == evaluation["verdict"] and "withdrawn" not in page
    assert "% probability, the expected" in page and evaluation["promise"] in words(section(page, "referrals"))


def test_only_a_row_on_which_the_members_disagree_has_a_chart_of_its_doubt(run, folder):
    def case(table, epsilon):
        page = run("report", folder / "model", folder / table, "-o", "-", "--row", 1, "--epsilon", epsilon)
        return words(page[page.index("Asked for") :].split("</article>")[0])

    assert "the members disagree" in case("new.csv", 1e-12) and "what drives its doubt" in case("new.csv", 1e-12)
    for epsilon in (1e-12, 1):
        in_hole = case("hole.csv", epsilon)
        assert "age is 50" in in_hole and "drives its doubt" not in in_hole and "drives its prediction" in in_hole


def test_a_referral_for_a_wide_interval_is_not_said_to_be_close(review):
    page, evaluation = review("new", "--threshold", "0.1,0.3")
    assert any(at["too_close"] for at in evaluation["thresholds"])
    assert "Its interval spans the cut-off" in page and re.findall(".{30}close to the", page) == []


def test_an_empty_middle_band_and_many_referrals_are_explained(review):
    page, evaluation = review("new", "--threshold", "0.09,0.1", "--tolerance", 0)
    shares = {band["decision"]: band["share"] for band in evaluation["bands"]}
    findings = words(section(page, "summary"))
    assert shares["between"] == 0 and "The middle band is empty. The prediction lies between the thresholds" in findings
    assert f"{shares['refer']:.1%} of the rows are referred. For " in findings


def test_groups_have_one_ratio_of_approvals_to_a_named_group_and_a_small_one_is_marked(review, predict, folder):
    page, _ = review("new", "--threshold", 0.15, "--by", "branch")
    is_approved = predict(folder / "model", folder / "new.csv", "--threshold", 0.15).decision == "below"
    shares = is_approved.groupby(pd.read_csv(folder / "new.csv").branch).mean().drop("tiny")
    ((header, *rows),) = [table for table in tables(section(page, "referrals")) if "ratio" in " ".join(table[0])]
    assert header[:4] == ["branch", "decided below", "95% interval", f"ratio to {shares.idxmax()}"]
    ratios = {name: f"{share / shares.max():.2f}" for name, share in shares.items()}
    assert {row[0]: row[3] for row in rows if row[3]} == ratios
    assert [row[0] for row in rows if row[-1] == "too few rows"] == ["tiny"]


def test_the_comparison_has_the_other_models_name_and_totals_and_a_conclusion(run, review, predict, folder):
    (folder / "age.toml").write_text("target = 'default'\nfeatures = { age = 'free' }")
    run("fit", folder / "train.csv", "--spec", folder / "age.toml", "-o", old := folder / "a&b", "--members", 16)
    page, evaluation = review("new", "--threshold", 0.3, "--against", old)
    comparison = section(page, "comparison")
    conclusion = words(re.search('<p class="verdict pass">.*?</p>', comparison)[0])
    assert conclusion == evaluation["against"]["conclusion"] and "a&amp;b" in comparison
    assert conclusion.startswith("This model is more accurate than the other. The other is a&b.")
    counts = {row[0]: row[1] for table in tables(comparison) for row in table}
    for name, model in [("this model", folder / "model"), ("the other", old)]:
        decisions = predict(model, folder / "new.csv", "--threshold", 0.3).decision
        assert counts[f"decided below, {name}"] == f"{(decisions == 'below').sum():,}"


def test_a_promise_is_shown_with_its_evidence_and_tested_on_later_outcomes(run, review, predict, folder):
    run("policy", folder / "model", folder / "new.csv", "--promise", "10%", "-o", folder / "promised")
    is_approved = predict(folder / "promised", folder / "new.csv").decision == "below"
    approved, rate = f"{is_approved.sum():,}", 100 * pd.read_csv(folder / "new.csv").default[is_approved].mean()
    for table, observed, outcome in [("new", rate, "kept"), ("dire", 100, "broken")]:
        shown = section(review(table, model="promised")[0], "promise")
        assert "With 90% confidence, at most 10% of the rows" in shown and f"The promise is {outcome}." in shown
        ((_, made, now),) = tables(shown)
        assert [made[1:4], now[1:4]] == [[approved, "10%", f"{bad:.3g}%"] for bad in (rate, observed)]

    overridden, _ = review("new", "--threshold", 0.5, model="promised")
    assert "The promise does not apply." in overridden and "at most 10%" not in overridden
