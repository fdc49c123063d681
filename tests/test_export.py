"""The SQL view on real databases, and the scorecard, against `predict`."""

import io
import json
import shlex
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pytest
import xgboost
from clients import records, serving
from common import Dataset
from databases import Agreement, DuckDb, postgres, postgres_programs
from support import RATIOS, ROOT, SPEC, XGBOOST, deep_book, examples, lenders_book, loan_book, skip_outside_ci
from warehouse import EXAMPLES, score, two_thresholds

NAME = 'it\'s "x"; -- \\ é'
LABELS = ["o'k'); DROP TABLE t; --", "back\\slash\\", "Émile", "two  words", "038", "NA"]
AWKWARD = f"""
target = "y"
strong = [["late_90", "late_30"]]
weak = [["now", "before"]]
groves = [["late_90", "age"], ["income", "kind"]]

[features]
late_90 = {{ shape = "increasing", special = [98] }}
late_30 = {{ shape = "increasing", special = [98] }}
now = "increasing"
before = "increasing"
income = {{ shape = "decreasing", cap = 90, missing = "smallest", special = {{ refused = "apart", "-7" = "largest" }} }}
rate = {{ shape = "decreasing", bins = [0, 0.7] }}
grade = {{ shape = "increasing", order = ["A", "B", "C"] }}
age = "free"
kind = {{ shape = "categorical", labels = "exact" }}
{json.dumps(NAME, ensure_ascii=False)} = {{ shape = "categorical", labels = "loose" }}
"""


def awkward_rows(rows, seed):
    (X, y), random = loan_book(rows, seed), np.random.default_rng(seed)
    X.loc[random.random(rows) < 0.03, ["late_90", "late_30"]] = 98
    codes = random.choice(["", "refused", "-7"], rows, p=[0.9, 0.05, 0.05])
    return X.drop(columns="purpose").assign(
        y=y,
        now=random.poisson(1, rows),
        before=random.poisson(1, rows),
        income=np.where(codes == "", X.income.map(str, na_action="ignore"), codes),
        rate=random.choice([-0.5, 0, 0.3, 0.7, 0.9], rows).astype(np.float32),
        grade=random.choice(["A", "B", "C"], rows),
        age=X.age + 1000 * (X.age > 70),
        kind=random.choice(["a", "A", "b"], rows),
        **{NAME: random.choice(LABELS, rows)},
    )


@pytest.fixture(scope="module", autouse=True)
def bench_command(command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MONOBOUND", command)
        yield


@pytest.fixture(scope="module")
def databases():
    with postgres(postgres_programs() or skip_outside_ci("PostgreSQL is not installed")) as server:
        yield [DuckDb(), server]


@pytest.fixture(scope="module")
def fit(run, tmp_path_factory):
    def fit(rows, spec, *options):
        folder = tmp_path_factory.mktemp("model")
        rows.to_parquet(folder / "rows.parquet")
        (folder / "spec.toml").write_text(spec)
        run("fit", folder / "rows.parquet", "--spec", folder / "spec.toml", "-o", folder / "model.json", *options)
        return folder / "model.json"

    return fit


@pytest.fixture(scope="module")
def awkward(fit):
    return fit(awkward_rows(8000, 0), AWKWARD, "--members", 24)


@pytest.fixture
def compare(databases, predict, tmp_path):
    """Each database's view and its agreement, which is never bolder nor further than 1e-5."""

    def compare(model, rows, *policy):
        rows.to_parquet(tmp_path / "rows.parquet")
        predicted = predict(model, tmp_path / "rows.parquet", *policy, "--budget", 1, "--on-error", "refer")
        views = [score(database, model, rows, *policy, table=NAME)[0] for database in databases]
        agreements = [Agreement.of(view, predicted) for view in views]
        assert all(agreement.error < 1e-5 and agreement.bolder == 0 for agreement in agreements), agreements
        return views, max(agreement.warier for agreement in agreements)

    return compare


@pytest.mark.parametrize("family", ["normal", "gamma"])
def test_trees_and_a_champion_agree_with_predict(fit, compare, run, tmp_path, family):
    (X, risk, _), new = deep_book(1500), deep_book(300, seed=1)[0].astype({"purpose": object})
    y = 1000 * risk * np.random.default_rng(0).gamma(8, 1 / 8, len(X))
    objective = "reg:gamma" if family == "gamma" else "reg:squarederror"
    booster = xgboost.XGBRegressor(**XGBOOST, objective=objective, monotone_constraints=(1, -1, 0))
    booster.fit(X.iloc[:, :3], y).save_model(tmp_path / "champion.json")
    features = '"late days" = "increasing", income = "decreasing", age = "free", purpose = "categorical"'
    spec = f'target = "y"\ntask = "regression"\nfamily = "{family}"\nfeatures = {{ {features} }}'
    new.loc[:5, "purpose"] = ["yacht", None] * 3
    X, new = (rows.assign(known=np.sin(rows.index) * (0.1 if family == "gamma" else 30)) for rows in (X, new))
    for keys, champion in [("", []), ("offset = 'known'\n", []), ("", ["--champion", tmp_path / "champion.json"])]:
        model = fit(X.assign(y=y), keys + spec, "--members", 20, *champion)
        assert "monotone trees" in run("inspect", model)
        assert compare(model, new, "--threshold", 200)[1] <= 1


@pytest.mark.parametrize("family", ["", "fractional", "normal", "poisson"])
def test_the_view_works_out_formulas_floors_and_offsets_from_the_raw_columns(fit, compare, family):
    (X, y), rows = lenders_book(2000), lenders_book(300, seed=1)[0]
    keys = f"special = [7]\ntask = 'regression'\nfamily = '{family}'" if family else ""
    more = "gap = { shape = 'free', formula = '-(1.5 * debt - `bureau`) / 3' }\n"
    model = fit(X.assign(default=y + X.bureau * (family == "normal")), keys + RATIOS + more, "--members", 20)
    rows.loc[:4, ["loan", "income", "debt", "bureau"]] = [
        [5000, 900, 80, 0],
        [50, -90, 90, 0],
        [50, 40, np.nan, 0],
        [50, 40, 5, np.nan],
        [50, 40, 5, 30],
    ]
    views, warier = compare(model, rows, "--threshold", 0.2)
    assert warier <= 0.01
    assert all(view["mean"].isna().sum() == 1 and view.confident.mean() > 0.5 for view in views)


def test_the_views_reasons_name_formulas_and_the_offset(fit, databases, predict, tmp_path):
    X, y = lenders_book(2000)
    model, options = fit(X.assign(default=y), RATIOS, "--members", 8), ["--reasons", 2, "--threshold", 0.2]
    X[:60].to_parquet(tmp_path / "rows.parquet")
    due = predict(model, tmp_path / "rows.parquet", *options).filter(like="reason_").astype(object).fillna("")
    assert {"bureau", "loan_to_income"} <= set(due.reason_1)
    for database in databases:
        view = score(database, model, X[:60], *options)[0]
        assert view[due.columns].astype(object).fillna("").to_numpy().tolist() == due.to_numpy().tolist()


def test_the_service_takes_the_columns_that_formulas_read(fit, predict, command, tmp_path):
    X, y = lenders_book(1000)
    model, rows = fit(X.assign(default=y), RATIOS, "--members", 16), X[:50]
    rows.to_parquet(tmp_path / "rows.parquet")
    with serving(command, model) as service:
        answers = service.ask("/predict", records(rows))[1]
        described = service.ask("/openapi.json")[1]["components"]["schemas"]["Row"]["required"]
    assert [answer["mean"] for answer in answers] == predict(model, tmp_path / "rows.parquet")["mean"].tolist()
    assert sorted(described) == sorted(rows)


def test_the_cells_that_the_fit_took_as_missing_are_missing_on_every_route(fit, compare, command):
    import monobound  # at the top, it would bring this file into scripts/test-lowest, which has no databases

    X, y = loan_book(1500)
    X.loc[::9, "purpose"] = None
    coded = X.fillna({"income": -999, "purpose": "Unknown"})
    spec = 'target = "y"\nfeatures = { income = "decreasing", purpose = "categorical" }'
    path = fit(coded.assign(y=y), spec, "--members", 20, "--missing", "-999,unknown")
    model, worded = monobound.load(path), coded.assign(income=X.income.astype(str).where(X.income.notna(), "UNKNOWN"))
    due = model.predict_proba(X[:200])[:, 1]
    with serving(command, path) as service:
        for rows in (coded[:200], worded[:200]):
            assert np.array_equal(model.predict_proba(rows)[:, 1], due)
            assert [answer["mean"] for answer in service.ask("/predict", records(rows))[1]] == pytest.approx(due)
            assert all(np.allclose(view["mean"], due, atol=1e-5) for view in compare(path, rows, "--threshold", 0.2)[0])


def test_yes_and_no_are_the_same_in_every_spelling_on_every_route(fit, compare, command, predict, tmp_path):
    import monobound

    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((1500, 2)) < 0.5, columns=["joint", "owner"])
    spec = 'target = "y"\nfeatures = { joint = "categorical", owner = "increasing" }'
    outcomes = random.random(1500) < 0.1 + 0.2 * X.joint + 0.3 * X.owner
    path = fit(X.assign(y=outcomes, joint=X.joint.map({False: "N", True: "Y"})), spec, "--members", 20)
    model, flags = monobound.load(path), pd.DataFrame({"joint": [False, True] * 3, "owner": [True, False] * 3})
    due = model.predict_proba(flags.assign(joint=["N", "Y"] * 3))[:, 1]
    worded = pd.DataFrame(
        {"joint": ["f", "t", "No", "YES", "0", "true"], "owner": ["t", "f", "Yes", "no", "TRUE", "0"]}
    )
    with serving(command, path) as service:
        for rows in (flags, flags.astype(int), worded):
            rows.to_csv(tmp_path / "rows.csv", index=False)
            assert list(predict(path, tmp_path / "rows.csv")["mean"]) == pytest.approx(due)
            assert np.array_equal(model.predict_proba(rows)[:, 1], due)
            assert [answer["mean"] for answer in service.ask("/predict", records(rows))[1]] == pytest.approx(due)
            assert all(np.allclose(view["mean"], due, atol=1e-5) for view in compare(path, rows, "--threshold", 0.2)[0])


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_view_gives_predicts_answers_for_every_example(name, data_folder, fit, compare):
    dataset = Dataset.load(data_folder, name)
    train, test = (
        rows.sample(min(len(rows), most), random_state=0)
        for rows, most in zip(dataset.split(), [1500, 200], strict=True)
    )
    model = fit(train, dataset.spec_path.read_text(), "--members", 20)
    views, warier = compare(model, test, *two_thresholds(model, test))
    assert warier <= 1 and all(view.confident.mean() > 0.5 for view in views)


@pytest.mark.parametrize(
    "policy",
    [
        "--threshold 0.1,0.25",
        "--threshold 0.15 --rule paper --epsilon 0.003",
        "--threshold 0.2 --level 0.99 --tolerance 0.8 --measure logit-variance",
    ],
)
def test_awkward_names_codes_bins_and_gaps_are_read_as_predict_reads_them(awkward, compare, policy):
    rows = awkward_rows(300, 1)
    for row, (column, cell) in enumerate(
        [
            (NAME, " 38.0 "),
            (NAME, "TWO WORDS"),
            (NAME, "new"),
            (NAME, None),
            ("kind", "B"),
            ("grade", "b"),
            ("age", 500),
            ("late_90", 40),
            ("income", "REFUSED"),
            ("income", "1e3"),
        ]
    ):
        rows.loc[row, column] = cell
    views, warier = compare(awkward, rows, *policy.split())
    assert warier == 0
    assert all(view.decision.nunique() >= 3 and not view.confident[[2, 3, 4, 6, 7]].any() for view in views)


@pytest.mark.parametrize("keys", ['family = "normal"', 'family = "poisson"'])
def test_a_regression_is_exported_under_either_link(fit, compare, keys):
    rows = awkward_rows(800, 0).assign(y=lambda rows: 100 * (rows.y + rows.now))
    model = fit(rows, f'task = "regression"\n{keys}\n{AWKWARD}', "--members", 8)
    views, warier = compare(model, rows[:200], "--threshold", "80,150")
    assert warier == 0 and all(view.decision.nunique() == 4 for view in views)


@pytest.mark.parametrize("name", ["format-1/model", "format-1/paper", "format-2/pairs", "format-2/log-link"])
def test_a_model_of_an_older_format_is_exported(compare, name):
    model = ROOT / f"crates/monobound-cli/tests/fixtures/{name}.json"
    assert compare(model, pd.read_csv(model.parent / "rows.csv"), "--threshold", 0.2)[1] == 0


def test_a_cell_that_cannot_be_read_is_referred_without_a_mean(awkward, compare):
    rows = awkward_rows(5, 2)
    rows.loc[0, "grade"], rows.loc[1, "income"], rows.loc[2, "income"] = "D", "plenty", "1e999"
    for view in compare(awkward, rows, "--threshold", 0.2)[0]:
        assert view["mean"].isna().tolist() == [True, True, True, False, False]


def test_a_row_right_on_an_edge_is_referred(awkward, compare, predict, tmp_path):
    rows = awkward_rows(20, 3)
    rows.to_parquet(tmp_path / "edge.parquet")
    for place, row in predict(awkward, tmp_path / "edge.parquet", "--budget", 1).query("confident")[:2].iterrows():
        lower, variance = np.nextafter(row.lower, 1), row.variance
        for policy in [["--threshold", lower, "--tolerance", 0], ["--threshold", 0.99, "--epsilon", variance]]:
            assert all(view.decision[place] == "refer" for view in compare(awkward, rows, *policy)[0])


def test_a_name_that_would_clash_or_be_cut_short_is_refused(command, awkward):
    for options, problem in [(["--table", "t", "--keep", "Mean"], "two columns"), (["--table", "t" * 60], "63 bytes")]:
        arguments = [command, "export", awkward, "--format", "sql", "--dialect", "postgres", *options]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert done.returncode == 2 and problem in done.stderr


@pytest.mark.parametrize(("adverse", "policy"), [("high", "--threshold 3,5"), ("low", "--threshold 4,6"), ("high", "")])
def test_the_view_gives_predicts_reasons(fit, databases, predict, tmp_path, adverse, policy):
    book = awkward_rows(1500, 0).eval(
        "y = 4 * y + now + before + rate + (grade == 'C') + (kind == 'a') + age % 1000 / 50"
    )
    spec = AWKWARD.replace("special = [98]", 'special = [98], code = "late"')
    model = fit(book, f'task = "regression"\nadverse = "{adverse}"\n{spec}', "--members", 8)
    rows, options = awkward_rows(60, 4), ["--reasons", 3, *policy.split()]
    rows.loc[0, "grade"] = "D"
    rows.to_parquet(tmp_path / "rows.parquet")
    due = predict(model, tmp_path / "rows.parquet", *options, "--budget", 1, "--on-error", "refer")
    due = due.filter(like="reason_").astype(object).fillna("")
    assert due.reason_3.nunique() > 3
    for database in databases:
        view = score(database, model, rows, *options)[0]
        assert view[due.columns].astype(object).fillna("").to_numpy().tolist() == due.to_numpy().tolist()


def test_collations_and_money_change_no_answer(awkward, databases, run):
    rows = awkward_rows(40, 5)
    changes = {
        "duckdb": "ALTER TABLE model ALTER kind TYPE TEXT COLLATE NOCASE",
        "postgres": "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
        "ALTER TABLE model ALTER kind TYPE TEXT COLLATE blind, ALTER age TYPE money USING age::numeric",
    }
    for database in databases:
        due = score(database, awkward, rows, "--threshold", 0.2, table="model")[0]
        database.execute(f"DROP VIEW model_scored; {changes[database.dialect]}")
        view = ["--format", "sql", "--dialect", database.dialect, "--table", "model", "--threshold", 0.2]
        # Each export replaces the last, whatever it keeps.
        for kept in ("kind,grade", "place", "place"):
            database.execute(run("export", awkward, *view, "--keep", kept))
        pd.testing.assert_frame_equal(database.query("SELECT * FROM model_scored ORDER BY place"), due)
        referred = database.query("SELECT place FROM model_scored WHERE decision = 'refer' ORDER BY place")
        assert list(referred.place) == list(due.place[due.decision == "refer"]) and due.confident.any()


def test_a_long_code_in_a_real_column_is_the_code(fit, compare):
    rows = pd.DataFrame(
        {"debt": [0, 1, 2, 99999999] * 100, "y": np.random.default_rng(0).random(400) + [0, 1, 2, 0] * 100}
    )
    spec = 'target = "y"\ntask = "regression"\nfeatures.debt = { shape = "increasing", cap = 2, special = [99999999] }'
    model = fit(rows, spec, "--members", 4)
    for debts, due in [
        (np.float32([2, 99999999]), [2.5, 0.5]),
        ([1e8, 99999999], [2.5, 0.5]),
        (["NA", "99999999"], [0.5]),
    ]:
        for view in compare(model, pd.DataFrame({"debt": debts}), "--threshold", 1)[0]:
            assert list(view["mean"][-len(due) :]) == pytest.approx(due, abs=0.2)


def test_a_wide_table_with_many_categories_is_scored(fit, compare):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(3, size=(4000, 120)) / 4).add_prefix("x")
    features = "\n".join(f'{name} = "increasing"' for name in rows)
    rows = rows.assign(shop=[f"shop {at % 2000}" for at in range(4000)], y=rows.x0 + random.normal(size=4000))
    spec = f'target = "y"\ntask = "regression"\ninteractions = "none"\n[features]\nshop = "categorical"\n{features}'
    views, warier = compare(fit(rows, spec, "--members", 4), rows[::200], "--threshold", 0.25)
    assert warier == 0 and all(view["mean"].nunique() > 2 for view in views)


def test_export_says_how_many_more_are_referred_and_refuses_twins_in_duckdb(fit, command):
    X, y = loan_book(300)
    model = fit(X.assign(Age=X.income, y=y), 'target = "y"\nfeatures = { age = "free", Age = "free" }', "--members", 2)
    for dialect, status, words in [("duckdb", 2, "only in letter case"), ("postgres", 0, "up to about 2.")]:
        arguments = [model, "--format", "sql", "--dialect", dialect, "--table", "t", "--threshold", "0.2"]
        done = subprocess.run([command, "export", *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == status and words in done.stderr, done.stderr


def test_the_manuals_query_runs(run, databases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo", "--out", ".")
    page = ROOT / "docs/deploy.md"
    [line] = [line for text in examples(page, "sh") for line in text.splitlines() if "--format sql" in line]
    for database in databases:
        database.load("applicants", pd.read_csv("applicants.csv")[:100])
        run(*shlex.split(line.replace("duckdb", database.dialect))[1:])
        database.execute((tmp_path / "score.sql").read_text())
        assert database.query(examples(page, "sql")[0].strip().rstrip(";")).iloc[:, 1].sum() == 100


def read_card(card, row):
    """A row's total, as a person with a spreadsheet would look it up: for a card of curves, bins and levels."""
    total = card.loc[0, ["effect", "points"]].astype(float)
    for _, lines in card[1:].groupby("term"):
        value, numbers = row[lines.feature.iloc[0]], lines[lines.label.isna()]
        named = lines[lines.label == ("(missing)" if pd.isna(value) else str(value))]
        inside = numbers[~(numbers["from"] > value) & ~(numbers["to"] <= value)] if named.empty else named
        if named.empty and (numbers["from"] == numbers["to"]).all():
            total += [np.interp(value, numbers["from"], numbers[name]) for name in total.index]
        else:
            [found] = inside[total.index].to_numpy()
            total += found
    return total


def test_a_scorecard_adds_up_to_predicts_log_odds_in_effects_and_in_points(run, fit, tmp_path):
    features = ["income", "rate", "grade", "age", "kind"]
    spec = 'target = "y"\n[features]\nincome = "decreasing"\n' + "\n".join(
        line for line in AWKWARD.splitlines() if line.split(" ")[0] in features[1:]
    )
    rows = awkward_rows(1000, 0).assign(income=loan_book(1000)[0].income, kind=lambda rows: "=" + rows.kind)
    rows = rows.astype({"rate": str}).astype({"rate": float})
    model = fit(rows, spec, "--members", 2)
    assert list(tomllib.loads(spec)["features"]) == features
    options = ["--format", "scorecard", "--base-score", 500, "--base-odds", 10, "--points-to-double", 40]
    assert ",'=a," in run("export", model, *options)
    run("export", model, *options, "-o", tmp_path / "card.parquet")
    card = pd.read_parquet(tmp_path / "card.parquet").astype({"feature": object, "label": object})
    assert ((card.lower <= card.effect) & (card.effect <= card.upper) & (card.points_lower <= card.points)).all()

    rows[:40].to_parquet(tmp_path / "rows.parquet")
    predicted = pd.read_csv(io.StringIO(run("predict", model, tmp_path / "rows.parquet", "--no-bounds")))
    log_odds = np.log(predicted["mean"] / (1 - predicted["mean"]))
    totals = rows[:40].apply(lambda row: read_card(card, row), axis=1)
    np.testing.assert_allclose(totals.effect, log_odds, atol=1e-5)
    np.testing.assert_allclose(totals.points, 500 + 40 * np.log2(np.exp(-log_odds) / 10), atol=0.05)


def effect_of(lines, row):
    """A term's effect, for a curve or a surface over numbers, their sums and labels."""

    def along(lines, suffixes):
        if not suffixes:
            return lines.effect.item()
        feature, start, label = (lines[name + suffixes[0]] for name in ("feature", "from", "label"))
        value = pd.eval(feature.iloc[0].replace("×", "*"), resolvers=[row.to_dict()])
        if (named := label == ("(missing)" if pd.isna(value) else value)).any():
            return along(lines[named], suffixes[1:])
        knots = np.unique(start.dropna())
        return np.interp(value, knots, [along(lines[start == knot], suffixes[1:]) for knot in knots])

    return along(lines, [suffix for suffix in ("", "_2") if lines["feature" + suffix].notna().all()])


@pytest.mark.parametrize(
    ("keys", "link"),
    [
        ('task = "classification"', lambda mean: np.log(mean / (1 - mean))),
        ('task = "regression"', lambda mean: mean),
        ('task = "regression"\nfamily = "poisson"', np.log),
    ],
)
def test_a_scorecard_with_a_list_and_surfaces_totals_predicts_mean(run, fit, predict, tmp_path, keys, link):
    X, y = loan_book(3000)
    pairs = 'interactions = [["late_30", "age"], ["income", "purpose"], ["income", "age"]]'
    model = fit(X.assign(default=y), f"{keys}\n{pairs}{SPEC}", "--members", 5)
    card = pd.read_csv(io.StringIO(run("export", model, "--format", "scorecard")))
    rows = X[:25].assign(income=X.income.mask(X.index == 0), age=X.age.mask(X.index == 1, 200))
    rows.to_parquet(tmp_path / "rows.parquet")
    terms = [lines for _, lines in card[1:].groupby("term")]
    totals = [card.effect[0] + sum(effect_of(lines, row) for lines in terms) for _, row in rows.iterrows()]
    assert card.feature_2.notna().any()
    np.testing.assert_allclose(totals, link(predict(model, tmp_path / "rows.parquet")["mean"]), atol=1e-5)


def test_a_scorecard_has_every_list_surface_and_code(run, awkward):
    card = pd.read_csv(io.StringIO(run("export", awkward, "--format", "scorecard")))
    names = {name.split(" (a missing")[0] for name in card.feature}
    assert {"late_90 + late_30", "2 × late_90 + late_30", "number 2 from the highest of now, before", NAME} <= names
    assert set(card.label[card.feature == "income"].dropna()) == {"(missing)", "-7", "refused"}
    assert set(card.label_2[(card.feature == "income") & (card.feature_2 == "kind")]) == {"a", "A", "b"}
    assert card[["from", "to"]].abs().max(axis=None) < 2000
