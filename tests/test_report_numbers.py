"""Every number that a plot draws is read back from the page, and compared with what the other commands say.

A plot that has no check fails, and so does a mark that its check leaves over.
"""

import io
import json
import re
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from pictures import DOT_ROUNDING, ROUNDING, last_digit, number, pictures
from scipy.special import expit, logit
from support import ROOT, SPEC, loan_book

CHECKS = {}
LINKS = {"bernoulli": (logit, expit), "normal": (np.asarray, np.asarray)}


class Book:
    """A report, and the tables that the other commands give for the same model and rows."""

    def __init__(self, run, model, data, threshold, options=(), other=None):
        self.run, self.model, self.data, self.other = run, model, data, other
        self.policy, options = ["--threshold", threshold], [*options, *(["--against", other] if other else [])]
        self.rows = pd.read_csv(data)
        self.page = run("report", model, data, "-o", "-", "--row", 1, *self.policy, *options)
        self.evaluation = self.json("evaluate", *options)
        self.importance = json.loads(run("explain", model, data, "--json", "--importance"))["features"]
        self.overview = json.loads(run("inspect", model, "--json"))
        self.link, self.inverse = LINKS[self.overview["family"]]

    def json(self, command, *options):
        return json.loads(self.run(command, self.model, self.data, "--json", *self.policy, *options))

    def predict(self, rows, *options, model=None):
        rows.to_csv(path := self.model.with_name("points.csv"), index=False)
        return pd.read_csv(io.StringIO(self.run("predict", model or self.model, path, *options)))

    @cached_property
    def scored(self):
        return self.predict(self.rows, *self.policy)

    def from_baseline(self, columns):
        return pd.DataFrame({part["feature"]: part["baseline"] for part in self.importance} | columns)

    def printed(self, heading):
        """The cells of the page's table whose first column has this heading."""
        body = re.search(f">{heading}</th>.*?<tbody>(.*?)</tbody>", self.page)[1]
        return [re.findall("<td>(.*?)</td>", row) for row in re.findall("<tr.*?</tr>", body)]

    def numbers(self, feature):
        """The rows' numbers, and the ends of the training range."""
        return np.append(self.rows[feature].dropna(), self.overview["features"][feature]["range"])

    def is_counted(self, feature):
        column = self.rows[feature].dropna()
        return pd.api.types.is_numeric_dtype(column) and (column % 1 == 0).all() and np.ptp(column) <= 120

    def values_at(self, axis, feature, pixels):
        """For each place on a feature's axis, three values: the least, middle and greatest that it may stand for."""

        def values(pixel):
            if number(label := axis.label(pixel)) is None and abs(axis.ticks[label] - pixel) <= DOT_ROUNDING:
                return [None if label == "missing" else label] * 3
            near = axis.value(pixel + np.array([-DOT_ROUNDING, 0, DOT_ROUNDING]))
            return list(near.round() if self.is_counted(feature) else near)

        return [value for pixel in pixels for value in values(pixel)]

    def pixels_of(self, axis, feature):
        """Where each row lies on a feature's axis; NaN if its label is left out."""
        column = self.rows[feature]
        if pd.api.types.is_numeric_dtype(column):
            return np.where(column.isna(), axis.ticks.get("missing", np.nan), axis.pixel(column))
        return column.fillna("missing").map(axis.ticks).to_numpy(float)


def check(pattern):
    """Registers the check of the plots whose title, followed by the words of their key, matches."""
    return lambda function: CHECKS.setdefault(pattern, function)


def assert_printed(label, value):
    # A bar that is too short for a figure has no sign either.
    value = abs(value) if label[0] == "<" else value
    assert abs(number(label) - value) <= (1.01 if label[0] in "<>" else 0.51) * last_digit(label), (label, value)


def assert_bars(bars, values, atol=ROUNDING):
    """The bars' lengths are in proportion to the values, and their last labels are the values."""
    lengths, sizes = np.array([np.ptp(block.points[:, 0]) for _, block in bars]), np.abs(values)
    np.testing.assert_allclose(lengths, sizes * lengths.max() / sizes.max(), atol=atol)
    for (words, _), value in zip(bars, values, strict=True):
        assert_printed(words[-1], value)


def assert_ranking(picture, parts, key):
    shares = pd.Series({part["feature"]: part[key] for part in parts})
    shares, bars = shares / shares.abs().sum(), picture.take_bars()
    values = [shares.pop(name) for words, _ in bars if (name := words[0].split(" = ")[0]) in shares]
    assert np.all(np.diff(np.abs(values)) <= 0) and (shares.abs() <= abs(values[-1])).all()
    if len(shares):
        assert bars[-1][0][0] == f"{len(shares)} others"
        values.append(shares.sum())
    assert_bars(bars, values)
    # Every bar has one end at zero, and runs from it in the direction of its sign.
    assert np.ptp([block.points[int(value < 0), 0] for (_, block), value in zip(bars, values, strict=True)]) <= ROUNDING
    return bars


@check("What drives the (prediction|doubt)")
def importance(picture, book, subject):
    assert_ranking(picture, book.importance, "mean" if subject == "prediction" else "variance")


@check(r"Row (\d+): what drives its (prediction|doubt)")
def shapley_values(picture, book, row, subject):
    case = book.json("explain", "--row", row)
    bars = assert_ranking(picture, case["shapley"]["features"], "mean" if subject == "prediction" else "variance")
    for name, shown in (words[0].split(" = ") for words, _ in bars if " = " in words[0]):
        value = case["values"][name]
        assert shown == (value or "missing") if number(shown) is None else number(shown) == pytest.approx(value, 1e-3)


@check("Population stability index")
def stability(picture, book):
    drift, bars = book.evaluation["drift"], picture.take_bars()
    shifts = [drift["prediction"], *drift["features"], *drift["inside"], drift["unsure"]]
    named = {shift["name"]: shift for shift in shifts if shift}
    shown = [named[" ".join(words[:-1])] for words, _ in bars]
    assert_bars(bars, [shift["psi"] for shift in shown])
    assert [picture.key[block.colour] == "drifted" for _, block in bars] == [shift["drifted"] for shift in shown]


@check("What becomes of the rows")
def flow(picture, book):
    rows, bars = book.scored, picture.take_bars()
    referred, stopped = rows.decision == "refer", book.evaluation["search_stopped"]
    bands = ["below", "between", "above"]
    counts = {f"Confident, and decided {band}": (rows.confident & (rows.decision == band)).sum() for band in bands}
    counts |= {
        "Unsure, and decided by a bound": (~rows.confident & ~referred).sum(),
        "Referred to a person": referred.sum(),
        "Its interval spans the cut-off": (rows.confident & referred).sum(),
        "Unusual; no witness settles it": (~rows.confident & referred).sum() - stopped,
        "Unusual; the search stopped early": stopped,
    }
    for top in {block.points[0, 1] for _, block in bars}:
        stage = [bar for bar in bars if bar[1].points[0, 1] == top]
        parts = [counts.pop(words[0]) for words, _ in stage]
        assert [number(words[1]) for words, _ in stage] == parts
        # A part with any rows is at least two pixels wide.
        assert_bars(stage, np.divide(parts, len(rows)), atol=2)
    assert not any(counts.values())


@check(r"(?:Calibration|(.*) \([\d,]+ rows?\)) \| a band of rows")
def calibration(picture, book, group):
    figures = next((one for one in book.evaluation["groups"] if one["group"] == group), book.evaluation)
    bands = pd.DataFrame(figures["calibration"])
    picture.assert_draws("dots", "a band of rows", bands[["predicted", "observed"]])
    picture.assert_draws("dots", "a clear gap", bands[bands.gap == "clear"][["predicted", "observed"]])
    picture.assert_draws("line", "95% interval", bands.explode("interval")[["predicted", "interval"]])
    x, y = picture.take_points("dashes", "ideal").T
    np.testing.assert_allclose(y, picture.y.pixel(picture.x.value(x)), atol=DOT_ROUNDING)


@check("Double lift")
def double_lift(picture, book):
    bands = pd.DataFrame(book.evaluation["against"]["double_lift"]).assign(band=lambda bands: bands.index + 1)
    picture.assert_draws("line", "this model", bands[["band", "this"]])
    picture.assert_draws("line", "the other", bands[["band", "other"]])
    picture.assert_draws("dots", "observed", bands[["band", "observed"]])
    picture.assert_draws("line", "95% interval", bands.explode("interval")[["band", "interval"]])


@check("Referrals against ε")
def epsilons(picture, book):
    table = pd.DataFrame(book.evaluation["epsilons"])
    for shape in ("line", "dots"):
        picture.assert_draws(shape, "unsure", table[["epsilon", "unsure_share"]])
    # Only the page's own table has the referred shares, to a tenth of a point.
    printed = [row[-1] for row in book.printed("epsilon")]
    shares = np.array([number(share.removeprefix("≈ ").replace("&lt;", "<")) for share in printed])
    *whiskers, line = picture.take("line", "referred")
    for points in (line.points, picture.take_points("dots", "referred")):
        np.testing.assert_allclose(points[:, 0], picture.x.pixel(table.epsilon), atol=DOT_ROUNDING)
        picture.assert_between(points[:, 1], shares[:, None] + [-1e-3, 1e-3], "the referred share")
    sampled = line.points[["≈" in share for share in printed]]
    for whisker, (x, y) in zip(whiskers, sampled, strict=True):
        assert (whisker.points[:, 0] == x).all() and whisker.points[1, 1] <= y <= whisker.points[0, 1]
    own = table.epsilon == book.evaluation["epsilon"]
    assert_printed(printed[own.argmax()], (book.scored.decision == "refer").mean())
    picture.assert_rules(0, "in force", table.epsilon[own])


@check("Referrals against the threshold")
def thresholds(picture, book):
    rows, tolerance = book.scored, book.evaluation["tolerance"]

    def referred(threshold):
        lower, upper = (book.inverse(book.link(threshold) + by) for by in (-tolerance, tolerance))
        return 1 - np.where(rows["mean"] >= threshold, rows.lower >= lower, rows.upper < upper).mean()

    picture.assert_draws(
        "dots", "referred", pd.DataFrame(book.evaluation["thresholds"])[["threshold", "referred_share"]]
    )
    x, y = picture.take_points("line", "referred").T
    # The share steps wherever the threshold passes a mean or a bound's reach, however close together those lie.
    reaches = [book.inverse(book.link(rows.lower) + tolerance), book.inverse(book.link(rows.upper) - tolerance)]
    steps = pd.Series(np.concatenate([rows["mean"], *reaches])).dropna().sort_values()
    between = steps.rolling(2).mean().dropna().to_numpy()
    ends = picture.x.value(x[:, None] + [-ROUNDING, ROUNDING])
    ends = ends.clip(0, 1) if book.overview["task"] == "classification" else ends
    shares = [[*map(referred, [low, high, *between[(low < between) & (between < high)]])] for low, high in ends]
    picture.assert_between(y, np.array([[min(near), max(near)] for near in shares]), "the referred share")
    picture.assert_rules(1, "unsure", [1 - rows.confident.mean()])
    picture.assert_rules(0, "in force", np.atleast_1d(book.evaluation["threshold"]))


@check(r"(.*) \| mean, .*rows, up to ([\d,]+)")
def curve(picture, book, feature, tallest):
    def along(pixels, *options):
        scored = book.predict(book.from_baseline({feature: book.values_at(picture.x, feature, pixels)}), *options)
        return {name: scored[name].to_numpy().reshape(-1, 3) for name in scored}

    x, y = np.concatenate([picture.take_points(shape, "mean") for shape in ("line", "dots")]).T
    picture.assert_between(y, along(x, "--no-bounds")["mean"], "the mean")

    # An area runs out along the lower ends, and back along the upper.
    bands = [(picture.key[mark.colour], mark.points) for shape in ("area", "line") for mark in picture.take(shape)]
    x, y = np.concatenate([points for _, points in bands]).T
    is_upper = np.concatenate([np.arange(len(points)) >= len(points) / 2 for _, points in bands])
    own = along(x, "--epsilon", 1e300)
    # In a hole, `predict` gives a witness's bound and not the row's own.
    has_own = own["confident"].all(axis=1)
    assert has_own.any()
    picture.assert_between(y[has_own], np.where(is_upper[:, None], own["upper"], own["lower"])[has_own], "the band")
    is_confident = np.concatenate([[name != "unsure"] * len(points) for name, points in bands])
    assert along(x, "--no-bounds")["confident"].any(axis=1)[is_confident].all()

    rows, (panel,), counted = book.pixels_of(picture.x, feature), picture.take("block", ""), np.zeros(len(book.rows))
    for bar in picture.take("block", "rows.*"):
        (left, top), (right, bottom) = bar.points
        # A bar fills 86% of its cell, and its height is on a square-root scale with a least height.
        beyond = np.abs(rows - (left + right) / 2) - (right - left) / 0.86 / 2
        counts = np.array([(beyond < -ROUNDING).sum(), (beyond <= ROUNDING).sum()])
        least, most = np.ptp(panel.points[:, 1]) * np.sqrt(counts / number(tallest)).clip(0.08)
        assert least - ROUNDING <= bottom - top <= most + ROUNDING and counts[1] > 0
        counted += beyond <= ROUNDING
    assert counted[~np.isnan(rows)].all()


@check(r"(.*) \| confident, unsure, median")
def variance(picture, book, feature):
    epsilon = book.evaluation["epsilon"]
    x, y = book.pixels_of(picture.x, feature), picture.y.pixel(book.scored.variance.clip(1e-5 * epsilon))
    # Rows that share a label or a whole number are fanned out around it, short of its neighbours.
    is_label = ~book.rows[feature].map(lambda value: isinstance(value, float | int) and not np.isnan(value)).to_numpy()
    step = abs(picture.x.pixel(1) - picture.x.pixel(0)) if book.is_counted(feature) else 0
    label_width = np.diff(sorted(picture.x.ticks.values())).max() if is_label.all() else 280 / 5
    fan = 0.3 * np.where(is_label, label_width, step)
    for name, those in [("confident", book.scored.confident), ("unsure", ~book.scored.confident)]:
        dots = picture.take_points("dots", name)
        meets = (np.abs(dots[:, :1] - x) <= fan + DOT_ROUNDING) & (np.abs(dots[:, 1:] - y) <= DOT_ROUNDING)
        assert (meets & those.to_numpy()).any(axis=1).all() and (len(dots) > 0) == (those & ~np.isnan(x)).any()

    line = picture.take_points("line", "median")
    cell = step or np.ptp(picture.x.pixel(book.numbers(feature))) / 40 if len(line) else 0
    for centre, height, width in [*((*at, cell) for at in line), *((*at, 1) for at in picture.take_points("dots"))]:
        beyond = np.abs(x - centre) - width / 2
        inside, maybe = beyond < -ROUNDING, beyond <= 2 * ROUNDING
        for is_past in (y < height - DOT_ROUNDING, y > height + DOT_ROUNDING):
            assert maybe.any() and (inside & is_past).sum() <= maybe.sum() / 2, f"{feature}: not a median"
    picture.assert_rules(1, "ε", [epsilon])


@check(r"(.*) \| this model, the other$")
def moved_curve(picture, book, feature):
    for name, model in [("this model", book.model), ("the other", book.other)]:
        x, y = np.concatenate([picture.take_points(shape, name) for shape in ("line", "dots")]).T
        values = [*book.values_at(picture.x, feature, x), *book.rows[feature]]
        effects = book.link(book.predict(book.from_baseline({feature: values}), "--no-bounds", model=model)["mean"])
        drawn, at_rows = np.split(np.asarray(effects), [3 * len(x)])
        picture.assert_between(y, drawn.reshape(-1, 3) - at_rows.mean(), name)


def cell_of(picture, mark):
    x, y = mark.points.mean(axis=0)
    return picture.x.label(x), picture.y.label(y) if picture.y.ticks else None


def cell_features(picture, book):
    """The features across and up the side, as the axes' titles name them."""
    words = re.findall(r"\w+", " ".join(picture.notes))
    return [word for word in words if word in book.overview["features"]]


@check("The prediction over two features")
def heat_map(picture, book):
    def near(label, feature):
        """The rows' least and greatest values that round to a label."""
        if (value := number(label)) is None:
            return [None if label == "missing" else label] * 2
        numbers = book.numbers(feature)
        alike = numbers[np.abs(numbers - value) <= 0.5 * 10 ** (np.floor(np.log10(abs(value) or 1e-9)) - 2)]
        return [alike.min(), alike.max()]

    (across, up), labels = cell_features(picture, book), picture.take("label")
    cells = [cell_of(picture, label) for label in labels]
    points = [(x, y) for cell in cells for x in near(cell[0], across) for y in near(cell[1], up)]
    scored = book.predict(
        book.from_baseline(dict(zip([across, up], zip(*points, strict=True), strict=True))), "--no-bounds"
    )
    means, is_confident = (scored[name].to_numpy().reshape(-1, 4) for name in ("mean", "confident"))
    for label, near_means in zip(labels, means, strict=True):
        assert_printed(label.text, np.clip(number(label.text), near_means.min(), near_means.max()))
    corners = {cell_of(picture, corner) for corner in picture.take("area", "corner: unsure")}
    assert all((cell not in corners) in flags for cell, flags in zip(cells, is_confident, strict=True))
    # The red of a cell's blue falls from 238 at the lowest prediction to 18 at the highest.
    depths = {cell_of(picture, block): (238 - int(block.colour[1:3], 16)) / 220 for block in picture.take("block")}
    due = (means.mean(axis=1) - means.min()) / np.ptp(means)
    np.testing.assert_allclose(
        [depths[cell] for cell in cells], due, atol=0.01 + np.ptp(means, 1).max() / np.ptp(means)
    )


@check(r"Row (\d+): its lower and upper sets")
def sets(picture, book, row):
    case, features = book.json("explain", "--row", row), cell_features(picture, book)
    marks = {symbol: cell_of(picture, label) for label in picture.take("label") for symbol in label.text}
    assert {cell_of(picture, backing) for backing in picture.take("dots")} == set(marks.values())
    fills = [
        (cell_of(picture, fill), picture.key[fill.colour]) for fill in picture.take("block") + picture.take("area")
    ]
    due = {"●": case["values"]}
    for symbol, side in [("L", "lower"), ("U", "upper")]:
        if case[side]["bound"] is not None:
            due[symbol] = case["values"] | {change["feature"]: change["to"] for change in case[side]["changes"]}
            assert (marks[symbol], f"{side} set, confident") in fills
    assert marks.keys() == due.keys()
    for symbol, values in due.items():
        shown = [number(label) for label in marks[symbol][: len(features)]]
        assert shown == pytest.approx([values[feature] for feature in features], rel=5e-3)


@pytest.fixture(scope="module")
def loans(run, tmp_path_factory):
    """More regions than an axis has room for, more pairs than get a heat map, groups, and an older model."""
    folder = tmp_path_factory.mktemp("loans")
    for name, rows, seed in [("train", 3000, 0), ("test", 1000, 1)]:
        X, y = loan_book(rows, seed)
        region = [f"zone-{chr(97 + at)}" for at in np.random.default_rng(seed).integers(22, size=rows)]
        X.assign(income=X.income**2, region=region, default=y).to_csv(folder / f"{name}.csv", index=False)
    pairs = [["region", "age"], ["income", "age"], ["purpose", "income"], ["purpose", "age"], ["region", "purpose"]]
    for name, spec in [("old", f"interactions = 'none'{SPEC}"), ("new", f"interactions = {pairs}{SPEC}")]:
        (folder / "spec.toml").write_text(spec + "region = 'categorical'" * (name == "new"))
        run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", folder / name, "--members", 16)
    return Book(run, folder / "new", folder / "test.csv", "0.1,0.3", ["--by", "purpose"], folder / "old")


@pytest.fixture(scope="module")
def prices(run, tmp_path_factory):
    """A regression whose prices have risen since its training, against a column of quotes."""
    folder = tmp_path_factory.mktemp("prices")
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = loan_book(800, seed)
        X = X.assign(age=X.age + 15 * seed, price=1e5 + 2e4 * (X.late_30 + y + seed) - 300 * X.income.fillna(0))
        X.assign(quote=1e5 + 1e4 * X.late_90).to_csv(folder / f"{name}.csv", index=False)
    features = "late_30 = 'increasing', income = 'decreasing', age = 'free'"
    (folder / "spec.toml").write_text(f"target = 'price'\ntask = 'regression'\nfeatures = {{ {features} }}")
    run("fit", folder / "train.csv", "--spec", folder / "spec.toml", "-o", folder / "model", "--members", 16)
    return Book(run, folder / "model", folder / "test.csv", 115_000, ["--against-column", "quote"])


@pytest.fixture(scope="module")
def hmeq(run, data_folder, tmp_path_factory):
    """Real rows, of which two thresholds refer very many."""
    folder, rows = tmp_path_factory.mktemp("hmeq"), pd.read_csv(data_folder / "hmeq.csv")
    rows[::2].to_csv(folder / "train.csv", index=False)
    rows[1::2].to_csv(folder / "test.csv", index=False)
    run("fit", folder / "train.csv", "--spec", ROOT / "examples/hmeq.toml", "-o", folder / "model", "--members", 16)
    return Book(run, folder / "model", folder / "test.csv", "0.1,0.3")


@pytest.mark.parametrize("name", ["loans", "prices", "hmeq"])
def test_every_number_in_a_plot_is_that_of_its_table(request, name):
    book, used = request.getfixturevalue(name), set()
    for picture in pictures(book.page):
        caption = f"{picture.title} | {', '.join(picture.key.values())}"
        found = [(pattern, match) for pattern in CHECKS if (match := re.match(pattern, caption))]
        assert len(found) == 1, f"{caption} needs one check"
        ((pattern, match),) = found
        CHECKS[pattern](picture, book, *match.groups())
        assert (picture.marks, picture.bars) == ([], []), f"{caption} has marks that were not checked"
        used.add(pattern)
    assert name != "loans" or used == CHECKS.keys()


def test_the_page_says_what_its_plots_leave_out(loans):
    regions = set()
    for picture in pictures(loans.page):
        if shown := sum(label.startswith("zone") for label in [*picture.x.ticks, *picture.y.ticks]):
            assert f"{22 - shown} rarer values left out" in " ".join(picture.notes)
            regions.add(picture.title)
    assert regions == {"region", "The prediction over two features"}
    pairs = [set(pair) for pair in loans.overview["interactions"]]
    maps = [picture for picture in pictures(loans.page) if picture.title == "The prediction over two features"]
    drawn = sum(set(cell_features(picture, loans)) in pairs for picture in maps)
    assert f"The heat maps show {drawn} of these {len(pairs)} pairs." in loans.page


def test_curves_are_drawn_at_a_typical_row(hmeq):
    baseline, median = re.search(
        r"Its prediction is ([\d.]+), and the median [a-z ]* is ([\d.]+)\.<", hmeq.page
    ).groups()
    assert_printed(baseline, hmeq.predict(hmeq.from_baseline({"LOAN": [hmeq.importance[0]["baseline"]]}))["mean"][0])
    assert_printed(median, hmeq.scored["mean"].median())
    for part in hmeq.importance:
        if isinstance(part["baseline"], float):
            least, most = hmeq.rows[part["feature"]].quantile([0.4, 0.6])
            assert least <= part["baseline"] <= most, part
