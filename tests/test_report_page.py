"""The report, opened in headless Chromium."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from support import ROOT, loan_book, skip_outside_ci

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]

MARKUP = {
    "late_90": "<script>document.title='run'</script>",
    "late_30": '"><img src=x.png>',
    "income": "</svg></style><i>&amp;",
    "purpose": "<u>kind</u>",
    "default": "</title><b>y",
}

# Text that is too small, that leaves its picture, or that runs into other upright text; and whatever leaves the page.
FLAWS = """() => {
    const flaws = [], page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) flaws.push('the page scrolls sideways');
    for (const svg of document.querySelectorAll('svg')) {
        const frame = svg.getBoundingClientRect(), zoom = frame.width / svg.viewBox.baseVal.width, seen = [];
        for (const text of svg.querySelectorAll('text')) {
            const box = text.getBoundingClientRect(), name = svg.firstChild.textContent + ': ' + text.textContent;
            if (!box.width) continue;
            if (zoom * parseFloat(getComputedStyle(text).fontSize) < 8.5) flaws.push('small ' + name);
            if (box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1)
                flaws.push('cut ' + name);
            if (text.closest('[transform]')) continue;
            const meets = other => Math.min(box.right, other.right) - Math.max(box.left, other.left) > 1
                && Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 4;
            if (seen.some(meets)) flaws.push('overlap ' + name);
            seen.push(box);
        }
    }
    return flaws;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (path := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        skip_outside_ci("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture(scope="module")
def demo(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run("demo", "--out", folder)
    return folder / "report.html"


@pytest.fixture(scope="module")
def marked_up(run, tmp_path_factory):
    """A report in which every name, label and reason is markup."""
    folder = tmp_path_factory.mktemp("markup")
    X, y = loan_book(2000)
    frame = X.assign(purpose="<em id=" + X.purpose + ">", default=y.map({0: "<s>no", 1: "<s>yes"}))
    frame.rename(columns=MARKUP).to_csv(data := folder / "a&amp;b.csv", index=False)
    name = {key: json.dumps(text) for key, text in MARKUP.items()}
    (folder / "spec.toml").write_text(f"""
        target = {name["default"]}
        positive = "<s>yes"
        strong = [[{name["late_90"]}, {name["late_30"]}]]
        [features]
        {name["late_90"]} = {{ shape = "increasing", why = "<iframe src=why.html>" }}
        {name["late_30"]} = "increasing"
        {name["income"]} = "decreasing"
        {name["purpose"]} = "categorical"
    """)
    run("fit", data, "--spec", folder / "spec.toml", "-o", folder / "model.json")
    options = ["--threshold", 0.3, "--by", MARKUP["purpose"], "--reference", data]
    run("report", folder / "model.json", data, "-o", folder / "report.html", *options)
    return folder / "report.html"


@pytest.fixture(scope="module")
def gmsc(run, data_folder, tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("gmsc"), data_folder / "gmsc.csv"
    run("fit", data, "--spec", ROOT / "examples/gmsc.toml", "-o", folder / "model.json")
    options = ["--threshold", 0.3, "--by", "age", "--reference", data]
    run("report", folder / "model.json", data, "-o", folder / "report.html", *options)
    return folder / "report.html"


def opened(browser, report, width=1280):
    """The page, which must have loaded without a message or a request for anything else."""
    page, messages, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri(), wait_until="networkidle")
    assert (messages, requests) == ([], [report.as_uri()])
    return page


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("report", ["demo", "marked_up", "gmsc"])
def test_the_report_opens_offline_and_is_readable_on_a_phone_and_a_desktop(browser, request, report, width):
    page = opened(browser, request.getfixturevalue(report), width)
    assert page.locator("svg").count() > 15
    assert page.evaluate(FLAWS) == []


def test_markup_in_names_labels_and_reasons_stays_text(browser, marked_up):
    page = opened(browser, marked_up)
    assert page.title() == f"Model report: predicting {MARKUP['default']}"
    assert page.locator("script, img, iframe, i, u, b, s, em[id]").count() == 0
    shown = page.locator("body").inner_text()
    for text in [*MARKUP.values(), "<em id=car>", "<s>yes", "<iframe src=why.html>", "a&amp;b.csv"]:
        assert text in shown
    for svg in re.findall("<svg .*?</svg>", marked_up.read_text()):
        ElementTree.fromstring(svg)


def test_in_print_nothing_is_wider_than_the_paper(browser, demo):
    page = opened(browser, demo, width=680)  # A4 within the page's margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    assert 5 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 12


def test_the_report_on_gmsc_is_under_three_megabytes(gmsc):
    assert gmsc.stat().st_size < 3e6
