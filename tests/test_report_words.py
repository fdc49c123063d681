"""What the report says of a model, set against what the other commands say."""

import html
import json
import re

import numpy as np
import pytest
from support import SPEC, loan_book


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    """A model that saw no age from 41 to 59; new rows like its own; and new rows of which none defaults."""
    folder = tmp_path_factory.mktemp("words")
    for name, seed in [("train", 0), ("new", 1)]:
        X, y = loan_book(4000, seed)
        rows = X.assign(age=np.where(X.age.between(41, 59), X.age - 20, X.age), default=y)
        rows.assign(branch=np.where(rows.index < 29, "tiny", rows.purpose)).to_csv(folder / f"{name}.csv", index=False)
    rows.assign(default=0).to_csv(folder / "calm.csv", index=False)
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


def headline(page):
    return words(re.search('<p class="headline .*?</p>', page)[0])


def test_a_model_whose_intervals_fail_loses_their_promise(review):
    page, evaluation = review("calm", "--threshold", 0.3)
    assert "intervals" in [warning["kind"] for warning in evaluation["warnings"]]
    assert headline(page).startswith("Do not rely on this model.")
    assert "With 95% probability" not in page and "withdrawn" in words(section(page, "referrals"))

    page, evaluation = review("new", "--threshold", 0.3)
    assert headline(page) == evaluation["verdict"] and "withdrawn" not in page
    assert "With 95% probability" in words(section(page, "referrals"))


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
