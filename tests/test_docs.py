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


def test_the_readme_shows_the_real_output(demo, run):
    page = ROOT / "README.md"
    (demo / "spec.toml").write_text(blocks(page, "toml")[0])
    for arguments in commands(page)[:2]:
        run(*arguments)
    real = pd.read_csv("applicants.csv").join(pd.read_csv("scored.csv")).iloc[[0, 76, 2832]]
    lines = [line for line in page.read_text().splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip(" `*") for cell in line.strip("|").split("|")] for line in lines[:5])
    shown = pd.DataFrame(rows, index=real.index, columns=header).astype(real[header].dtypes)
    pd.testing.assert_frame_equal(shown, real[header], atol=0.001)


@pytest.mark.filterwarnings("ignore::monobound.errors.EpsilonWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_runs(demo, page):
    X, new = pd.read_csv("loans.csv")[:4000], pd.read_csv("applicants.csv")[:100]
    names = {"y": X.pop("default"), "X": X, "y_test": new.pop("default"), "X_test": new, "X_new": new[:10]}
    for text in blocks(page, "python"):
        exec(text, names)  # noqa: S102


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
