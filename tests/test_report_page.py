"""The report, opened in Chromium, Firefox and WebKit."""

import json
import re
from xml.etree import ElementTree

import browsers
import pandas as pd
import pytest
from support import ROOT, loan_book

LONG = "a very long name of the kind that a warehouse makes by joining {} to the names of several tables"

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
    for (const folded of document.querySelectorAll('details')) folded.open = true;
    if (page.scrollWidth > page.clientWidth) flaws.push('the page scrolls sideways');
    for (const svg of document.querySelectorAll('svg')) {
        const frame = svg.getBoundingClientRect(), zoom = frame.width / svg.viewBox.baseVal.width, seen = [];
        for (const text of svg.querySelectorAll('text')) {
            const box = text.getBoundingClientRect(), name = svg.firstChild.textContent + ': ' + text.textContent;
            if (!box.width) continue;
            if (zoom * parseFloat(getComputedStyle(text).fontSize) < 8.5) flaws.push('small ' + name);
            if (text.textContent.includes('…') || box.top < frame.top - 1) flaws.push('cut ' + name);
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


# What can be read without scrolling, in either direction; and every finding's status.
FIRST_SCREEN = """() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const isSeen = element => {
        const box = element.getBoundingClientRect();
        return box.width > 0 && box.left >= 0 && box.right <= innerWidth && box.bottom <= innerHeight;
    };
    const seen = selector => all(selector).filter(isSeen).map(element => element.innerText);
    return {
        size: [innerWidth, innerHeight], menu: seen('nav a'), headline: seen('.headline'), tiles: seen('.tiles div'),
        findings: seen('.findings li'), statuses: all('.findings li').map(item => item.className),
        sections: all('h2').map(heading => heading.textContent),
    };
}"""
SCREENS = [(360, 640), (1280, 640)]


@pytest.fixture(scope="module")
def chromium():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture(params=[browsers.firefox, browsers.webkit])
def other_browser(request, tmp_path):
    with request.param(tmp_path) as browser:
        yield browser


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
    options = ["--threshold", 0.3, "--by", MARKUP["purpose"], "--reference", data, "--against-column", MARKUP["income"]]
    run("report", folder / "model.json", data, "-o", folder / "report.html", *options)
    return folder / "report.html"


@pytest.fixture(scope="module")
def regression(run, tmp_path_factory):
    """Long names that differ only in the middle, a comparison with an older model, and prices that have risen."""
    folder, names = tmp_path_factory.mktemp("regression"), {key: LONG.format(key) for key in ("income", "purpose")}
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = loan_book(1500, seed)
        price = 1e5 + 2e4 * (X.late_30 * (X.purpose == "car") + y + seed) + 300 * X.income.fillna(0)
        frame = X.assign(purpose=X.purpose.map(LONG.format), price=price).rename(columns=names)
        frame.to_csv(folder / f"{name}.csv", index=False)
    income, purpose = map(json.dumps, names.values())
    head = f'target = "price"\ntask = "regression"\n[features]\n{purpose} = "categorical"\nlate_30 = "increasing"\n'
    for name, spec in [("old", head), ("new", f'{head}{income} = "increasing"')]:
        (folder / "spec.toml").write_text(spec)
        run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", folder / name, "--members", 20)
    options = ["--threshold", "115000,130000", "--by", names["purpose"], "--against", folder / "old"]
    options += ["--pair", ",".join(names.values())]
    run("report", folder / "new", folder / "test.csv", "-o", folder / "report.html", *options)
    return folder / "report.html"


@pytest.fixture(scope="module")
def telco(run, data_folder, tmp_path_factory):
    """Fitted to all customers but the newest, who then show as drift."""
    folder, rows = tmp_path_factory.mktemp("telco"), pd.read_csv(data_folder / "telco.csv")
    rows[::2].query("`Tenure Months` > 3").to_csv(folder / "train.csv", index=False)
    rows[1::2].to_csv(folder / "test.csv", index=False)
    run("fit", folder / "train.csv", "--spec", ROOT / "examples/telco.toml", "-o", folder / "model", "--members", 20)
    options = ["--threshold", 0.3, "--by", "Payment Method", "--pair", "Payment Method,Contract"]
    run("report", folder / "model", folder / "test.csv", "-o", folder / "report.html", *options)
    return folder / "report.html"


def opened(browser, report, width=1280):
    """The page, which must have loaded without a message or a request for anything else."""
    page, messages, requests = browser.new_page(viewport={"width": width, "height": 640}), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert (messages, [url for url in requests if url not in (report.as_uri(), "data:,")]) == ([], [])
    return page


def assert_readable(evaluate, report, size):
    seen, text = evaluate(FIRST_SCREEN), report.read_text()
    assert tuple(seen["size"]) == size and seen["menu"] == seen["sections"] and seen["findings"]
    assert seen["statuses"] == sorted(seen["statuses"], key=["warning", "unjudged", "pass", "note"].index)
    (headline,) = seen["headline"]
    assert ("No warnings" in headline) == (seen["statuses"][0] != "warning") == report.parent.name.startswith("demo")
    referred = re.search("<td>referred</td><td>.*?</td><td>(.*?)</td>", text)[1]
    assert [referred.replace("&lt;", "<"), "referred"] in [tile.split()[:2] for tile in seen["tiles"]]
    assert evaluate(FLAWS) == []


@pytest.mark.parametrize("size", SCREENS, ids=str)
@pytest.mark.parametrize("name", ["demo", "marked_up", "regression", "telco"])
def test_the_report_opens_offline_on_its_verdict_and_referrals_and_no_label_is_cut(chromium, request, name, size):
    page = opened(chromium, report := request.getfixturevalue(name), size[0])
    assert_readable(page.evaluate, report, size)
    page.close()


# One test for each browser, so that parallel workers do not each start it.
def test_it_is_as_readable_in_other_browsers(other_browser, demo, regression, telco):
    for report in (demo, regression, telco):
        for width, height in SCREENS:
            # A window cannot be as narrow as a phone, but a frame can.
            screen = report.with_name("screen.html")
            screen.write_text(f'<iframe src="report.html" width={width} height={height}></iframe>')
            other_browser.navigate(screen.as_uri())
            other_browser.switch_to_frame(0)
            assert_readable(lambda code: other_browser.execute_script(f"return ({code})()"), report, (width, height))


# For words in a finding, words in the table or plot that is its evidence.
EVIDENCE = {
    "ranks": "Gini",
    "Predictions a": "Calibration",
    "Outcomes": "mean lower",
    "mis-scored|ach group|every group": "predicted",
    "decided differently": "ratio",
    "drift|The data is like": "Population stability index",
    "are referred|Reconsider|Unfinished": "decided below",
    "The rules": "Rule, and the reason given",
}


@pytest.mark.parametrize("width", [360, 1280])
def test_a_finding_looks_like_a_link_and_lands_on_its_evidence(chromium, telco, width):
    page = opened(chromium, telco, width)
    links = page.locator(".findings a").all()
    assert len(links) >= 6
    for link in links:
        assert link.evaluate("link => getComputedStyle(link).textDecorationLine") == "underline"
        link.click()
        shown = page.evaluate("""() => {
            const top = Math.max(0, document.querySelector('nav').getBoundingClientRect().bottom);
            const isNear = box => box.top >= top - 1 && box.top < top + 200;
            const shown = [...document.querySelectorAll('table, svg')].filter(one => one.checkVisibility());
            return shown.find(one => isNear(one.getBoundingClientRect()))?.textContent;
        }""")
        (words,) = [words for finding, words in EVIDENCE.items() if re.search(finding, link.inner_text())]
        assert words in (shown or ""), link.inner_text()
    page.close()


def test_names_are_whole_and_every_link_leads_somewhere(chromium, regression):
    page = opened(chromium, regression)
    drawn = " ".join(page.locator("#curve-0 text").all_text_contents())
    assert all(LONG.format(name) in drawn for name in ("purpose", "car", "home", "study"))
    links = page.evaluate("[...document.links].map(link => link.hash)")
    assert "#curve-1" in links and all(page.locator(link).count() == 1 for link in links)
    page.locator("#limits").scroll_into_view_if_needed()
    assert page.locator("nav").bounding_box()["y"] == 0


def test_markup_in_names_labels_and_reasons_stays_text(chromium, marked_up):
    page = opened(chromium, marked_up)
    assert page.title() == f"Model report: predicting {MARKUP['default']}"
    assert page.locator("script, img, iframe, i, u, b, s, em[id]").count() == 0
    shown = page.locator("body").inner_text()
    for text in [*MARKUP.values(), "<em id=car>", "<s>yes", "<iframe src=why.html>", "a&amp;b.csv"]:
        assert text in shown
    for svg in re.findall("<svg .*?</svg>", marked_up.read_text()):
        ElementTree.fromstring(svg)


@pytest.mark.parametrize("report", ["demo", "regression", "telco"])
def test_in_print_nothing_is_wider_than_the_paper_and_a_case_fits_a_page(chromium, request, report):
    page = opened(chromium, request.getfixturevalue(report), width=680)
    page.emulate_media(media="print")
    assert page.evaluate(FLAWS) == []
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    assert page.evaluate("Math.max(...[...document.querySelectorAll('article')].map(one => one.offsetHeight))") < 1000
    assert 5 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 25


def test_the_report_on_gmsc_is_under_three_megabytes(run, data_folder, tmp_path):
    data, model = data_folder / "gmsc.csv", tmp_path / "model.json"
    run("fit", data, "--spec", ROOT / "examples/gmsc.toml", "-o", model, "--members", 16)
    assert len(run("report", model, data, "-o", "-", "--threshold", 0.3, "--by", "age")) < 3e6
