"""The manual's examples run, in a folder that the demo left, and its links lead somewhere."""

import re
import shlex

import pandas as pd
import pytest
from support import ROOT, examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A synopsis is no example. Those for Spark and Dask run in test_scale_out.py, and the service in test_service.py.
NOT_RUN = re.compile(r"\b(MODEL|DATA)\b|spark|map_partitions|monobound serve")
# These make their own data, and run in test_rate_table.py.
WORKED = {"lending.md", "tariff.md"}


def blocks(page, language):
    return [text for text in examples(page, language) if not NOT_RUN.search(text) and page.name not in WORKED]


def commands(page):
    lines = (line.removeprefix("$ ") for text in blocks(page, "|sh") for line in text.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("monobound ")]


@pytest.fixture
def demo(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo", "--out", ".")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(demo, run, page):
    for arguments in commands(page):
        run(*arguments)


@pytest.mark.parametrize("name", ["README.md", "docs/spec.md"])
def test_the_whole_specs_fit(demo, run, name):
    [spec] = blocks(ROOT / name, "toml")
    (demo / "spec.toml").write_text(spec)
    run("fit", "loans.csv", "--spec", "spec.toml", "-o", "model.json")


@pytest.mark.filterwarnings("ignore::monobound.errors.EpsilonWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_runs(demo, page):
    X, new = pd.read_csv("loans.csv")[:4000], pd.read_csv("applicants.csv")[:100]
    names = {"y": X.pop("default"), "X": X, "y_test": new.pop("default"), "X_test": new, "X_new": new[:10]}
    for text in blocks(page, "python"):
        exec(text, names)  # noqa: S102


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
