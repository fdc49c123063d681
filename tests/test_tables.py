"""Every kind of table gives the command line's answer, in its own kind."""

import datetime
from decimal import Decimal

import monobound
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from monobound import DataError, MonotoneClassifier
from monobound._tables import floats
from sklearn.base import clone
from support import DECLARED, SPEC, assert_same_table

OPTIONS = {"threshold": 0.3, "witness": True, "stats": True}
PURPOSES = ["study", "home", "car"]


def decimals(X):
    return X.assign(income=[None if np.isnan(income) else Decimal(str(income)) for income in X.income])


def typed(X, name, kind):
    table = pa.Table.from_pandas(X)
    return table.set_column(table.column_names.index(name), name, table[name].cast(kind))


KINDS = {
    "pandas objects": lambda X: X.astype(object),
    "pandas nullable": lambda X: X.convert_dtypes(),
    "pandas arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda X: X.astype({"purpose": "category", "late_30": "category"} if len(X) < 999 else {}),
    "pandas unused categories": lambda X: X.astype({"purpose": pd.CategoricalDtype(["yacht", "x", *PURPOSES])}),
    "pandas bytes": lambda X: X.assign(purpose=X.purpose.str.encode("utf-8")),
    "pandas decimals": decimals,
    "pandas strided": lambda X: X.loc[X.index.repeat(2)].iloc[::2],
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast({"purpose": pl.Categorical}),
    "polars long integers": lambda X: pl.from_pandas(X).cast({"age": pl.Int128}),
    "polars decimals": lambda X: pl.from_pandas(decimals(X)),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow chunks": lambda X: pa.concat_tables(
        pa.Table.from_pandas(part.astype({"purpose": "category"})) for part in (X[:100], X[100:])
    ),
    "pyarrow decimals": lambda X: pa.Table.from_pandas(decimals(X)),
    "pyarrow string views": lambda X: typed(X, "purpose", pa.string_view()),
    "pyarrow batch": pa.RecordBatch.from_pandas,
    "numpy records": lambda X: np.asarray(X.to_records(index=False)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_model_and_gets_its_own_kind_back(model, book, applicants, kind):
    fitted = clone(model).fit(KINDS[kind](book[0]), book[1])
    assert fitted.inspect()["fingerprint"] == model.inspect()["fingerprint"]
    table, expected = KINDS[kind](applicants), model.predict_bounds(applicants, **OPTIONS)
    # A few rows are read and written in another way than many.
    lacks_income = applicants.income.isna().argmax()
    for rows in (slice(None), slice(4), slice(lacks_income, lacks_income + 1)):
        found = fitted.predict_bounds(table[rows], **OPTIONS)
        assert type(found) is type(table)
        assert_same_table(found.to_pandas() if hasattr(found, "to_pandas") else pd.DataFrame(found), expected[rows])


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_column_of_nothing_but_none_is_missing(model, applicants, kind, rows):
    empty = kind(applicants[:rows].assign(income=None, purpose=None))
    expected = model.predict_proba(applicants.assign(income=np.nan, purpose=np.nan))[:rows]
    assert np.array_equal(model.predict_proba(empty), expected)


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("cell", ["1_000", "12 months"])
@pytest.mark.parametrize("kind", ["pandas objects", "numpy records"])
def test_what_is_not_a_number_is_not_read_as_one(model, applicants, kind, cell, rows):
    with pytest.raises(DataError, match="'age'.*not a number"):
        model.predict(KINDS[kind](applicants[:rows].assign(age=cell)))


DAYS = pd.date_range("2020-01-01", periods=4000)


@pytest.mark.parametrize(
    "dated",
    [
        lambda X: X.assign(opened=DAYS.date),
        lambda X: X.assign(opened=DAYS.to_period("M")),
        lambda X: X.assign(opened=datetime.time(9)),
        lambda X: X.assign(opened=DAYS).to_numpy(),
        lambda X: pl.from_pandas(X.assign(opened=DAYS)),
    ],
)
def test_dates_are_refused_whatever_holds_them(book, dated):
    with pytest.raises(DataError, match="dates"):
        MonotoneClassifier().fit(dated(book[0]), book[1])


@pytest.mark.parametrize("kind", ["pandas objects", "polars", "numpy records"])
def test_a_column_of_text_is_categorical_even_if_it_spells_numbers(book, kind):
    model = MonotoneClassifier(members=2).fit(KINDS[kind](book[0].assign(zone="01234")), book[1])
    assert model.spec_["features"]["zone"]["shape"] == "categorical"


def test_a_category_that_is_a_tiny_number_is_the_same_in_a_table_and_a_matrix(book):
    X = pd.DataFrame({0: np.where(book[1], 1e-5, 0.1)})
    model = MonotoneClassifier({0: "categorical"}, members=2).fit(X, book[1])
    assert model.predict(np.array([[1e-5], [0.1]])).tolist() == [1, 0]


def test_a_masked_cell_is_missing(model, book):
    X, y = book
    records = np.ma.array(np.asarray(X.fillna(-999).to_records(index=False)))
    records["income"][X.income.isna()] = np.ma.masked
    assert np.array_equal(model.predict_proba(records), model.predict_proba(X))
    with pytest.raises(DataError, match="position 3.*target is missing"):
        clone(model).fit(X, np.ma.masked_where(y.index == 3, y))


@pytest.mark.parametrize("kind", [lambda X: pl.from_pandas(X).lazy(), lambda X: X.to_dict("list")])
def test_named_columns_that_are_not_a_table_in_memory_are_refused(model, applicants, kind):
    with pytest.raises(TypeError, match="cannot read a (LazyFrame|dict)"):
        model.predict(kind(applicants))


@pytest.mark.parametrize("kind", ["pandas nullable", "polars", "pyarrow", "numpy records"])
def test_no_rows_give_no_rows(model, applicants, kind):
    assert len(model.predict_bounds(KINDS[kind](applicants)[:0], **OPTIONS)) == 0


@pytest.mark.parametrize("column", [list, np.array, pl.Series, pa.array, lambda labels: pa.chunked_array([labels])])
def test_the_target_and_the_weights_may_be_any_column(model, book, column):
    X, y = book
    fitted = clone(model).fit(X, column(y.map({0: "no", 1: "yes"}).tolist()), column([2] * len(y)))
    assert np.array_equal(fitted.predict_proba(X), model.predict_proba(X))


def test_an_empty_bound_is_null_in_polars(model, applicants):
    found = model.predict_bounds(pl.from_pandas(applicants))
    assert found["lower"][1] is None and not found["lower"].is_nan().any()


@pytest.mark.parametrize(
    "layout",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(object),
        lambda X: X.astype(str),
        lambda X: X.astype(np.longdouble),
        lambda X: pd.DataFrame(X).convert_dtypes().to_numpy(object),
        lambda X: np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999),
    ],
)
def test_an_array_goes_by_position(book, layout):
    X, y = book[0].drop(columns="purpose"), book[1]
    named = MonotoneClassifier(**DECLARED, members=4).fit(X, y)
    unnamed = MonotoneClassifier({2: "decreasing", 0: "increasing", 1: "increasing"}, strong=[[0, 1]], members=4)
    found = unnamed.fit(layout(X.to_numpy()), y).predict_bounds(layout(X.to_numpy()[:200]))
    assert_same_table(pd.DataFrame(found), named.predict_bounds(X[:200]))
    assert MonotoneClassifier(members=2).fit(layout(X.to_numpy()), y).spec_["features"]["x2"]["shape"] == "free"
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(named.predict_proba(layout(X.to_numpy())), named.predict_proba(X))


def test_columns_go_by_name_and_the_index_is_kept(model, applicants):
    shuffled = applicants.assign(note="hello").iloc[::-1, ::-1].rename(index="applicant {}".format)
    found = model.predict_bounds(shuffled, **OPTIONS)
    assert found.index.equals(shuffled.index)
    assert_same_table(found[::-1], model.predict_bounds(applicants, **OPTIONS))
    with pytest.raises(DataError, match="'age': is not in the data"):
        model.predict(applicants.drop(columns="age"))
    with pytest.raises(DataError, match="'age': appears twice"):
        model.predict(pd.concat([applicants, applicants.age], axis=1))


def test_a_spec_files_names_count_even_when_it_was_fitted_on_an_array(book, tmp_path):
    X = book[0].drop(columns="purpose")
    (tmp_path / "spec.toml").write_text(SPEC.replace('purpose = "categorical"', ""))
    model = MonotoneClassifier(spec=tmp_path / "spec.toml", members=2).fit(X.to_numpy(), book[1])
    assert np.array_equal(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X.to_numpy()))
    with pytest.raises(DataError, match="'age': is not in the data"):
        model.predict(X.iloc[:, ::-1].rename(columns={"age": "years"}))


def test_names_that_a_model_cannot_use_are_warned_of(book):
    X = book[0].drop(columns="purpose")
    model = MonotoneClassifier(members=2).fit(X.to_numpy(), book[1])
    with pytest.warns(UserWarning, match="go by position"):
        assert np.array_equal(model.predict_proba(X), model.predict_proba(X.to_numpy()))


def test_numbered_columns_go_by_their_numbers(book):
    X = pd.DataFrame(book[0].drop(columns="purpose").to_numpy())
    model = MonotoneClassifier({2: "decreasing"}, members=2).fit(X, book[1])
    assert np.array_equal(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))


def test_long_identifiers_stay_apart():
    X = pd.DataFrame({"branch": np.resize([2**60, 2**60 + 1], 400)})
    model = MonotoneClassifier({"branch": "categorical"}, members=2).fit(X, np.resize([0, 1], 400))
    assert model.predict(X[:2]).tolist() == [0, 1]


def test_python_and_the_command_line_write_the_same_model_file(model, book, run, tmp_path):
    book[0].assign(default=book[1]).to_csv(tmp_path / "book.csv", index=False)
    (tmp_path / "spec.toml").write_text(SPEC)
    run("fit", tmp_path / "book.csv", "--spec", tmp_path / "spec.toml", "-o", tmp_path / "cli.json", "--members", 16)
    model.save(tmp_path / "python.json")
    assert (tmp_path / "python.json").read_bytes() == (tmp_path / "cli.json").read_bytes()
    assert repr(model.inspect()) == run("inspect", tmp_path / "cli.json").rstrip("\n")


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        (OPTIONS, "--threshold 0.3 --witness --stats"),
        ({"bounds": False, "epsilon": 1e-4}, "--no-bounds --epsilon 1e-4"),
        ({"threshold": 0.2, "decide_only": True}, "--threshold 0.2 --decide-only"),
        ({"measure": "logit-variance", "pairs": "weak"}, "--measure logit-variance --pairs weak"),
        ({"search": "march", "budget": 5, "stats": True}, "--search march --budget 5 --stats"),
    ],
)
def test_python_and_the_command_line_give_the_same_results(model, applicants, predict, tmp_path, options, flags):
    model.save(tmp_path / "model.json")
    applicants.to_csv(tmp_path / "new.csv", index=False)
    expected = predict(tmp_path / "model.json", tmp_path / "new.csv", *flags.split())
    assert 0 < expected.confident.sum() < len(expected)
    assert_same_table(monobound.load(tmp_path / "model.json").predict_bounds(applicants, **options), expected)


NARROW = {
    "pandas": lambda X: X.astype("float32"),
    "pandas halves": lambda X: X.astype("float16"),
    "pandas nullable": lambda X: X.astype("Float32"),
    "pandas arrow": lambda X: X.astype("float32[pyarrow]"),
    "pandas categories": lambda X: X.astype("float32").astype({"kind": "category"}),
    "polars": lambda X: pl.from_pandas(X.astype("float32")),
    "pyarrow": lambda X: pa.Table.from_pandas(X.astype("float32")),
    "pyarrow halves": lambda X: pa.Table.from_pandas(X.astype("float16")),
    "numpy records": lambda X: np.asarray(X.astype("float32").to_records(index=False)),
    "matrix": lambda X: X.to_numpy("float32"),
    "matrix of halves": lambda X: X.to_numpy("float16"),
    "rows": lambda X: list(X.to_numpy("float32")),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("kind", NARROW)
def test_a_narrow_float_is_the_decimal_that_was_typed(kind):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"use": random.choice([0.6, 0.7, 99.9], 600), "kind": random.choice([0.1, 0.9], 600)})
    y = random.random(600) < 0.1 + 0.4 * (X.use == 0.7) + 0.4 * (X.kind == 0.9)
    features = {"use": {"shape": "increasing", "bins": [0.7], "special": [99.9]}, "kind": "categorical"}
    model = MonotoneClassifier(features, members=2).fit(X, y)
    for rows in (1, 6, 600):
        assert np.array_equal(model.predict_proba(NARROW[kind](X[:rows])), model.predict_proba(X[:rows]))


def test_narrow_floats_are_widened_as_numpy_prints_them():
    bits = np.random.default_rng(0).integers(2**32, size=50_000, dtype=np.uint32)
    powers = np.exp2(np.arange(-149, 128, dtype=np.float32))
    assert np.array_equal(floats(powers).astype(np.float32), powers)
    for narrow in (bits.view(np.float32), np.arange(2**16, dtype=np.uint16).view(np.float16)):
        # At a power of two, numpy may save a digit with a decimal that is not the nearest.
        narrow = narrow[np.isfinite(narrow)]
        narrow = narrow[abs(np.frexp(narrow)[0]) != 0.5]
        assert np.array_equal(floats(narrow), [float(np.format_float_scientific(number)) for number in narrow])


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("kind", ["pandas objects", "pandas arrow", "polars", "pyarrow", "numpy records"])
def test_a_duration_or_a_date_is_not_read_as_its_count_of_ticks(model, applicants, kind, rows):
    for cell in (pd.Timedelta(days=1), pd.Timestamp("2020-01-01")):
        with pytest.raises(DataError, match="'age': holds dates, times or durations"):
            model.predict(KINDS[kind](applicants[:rows].assign(age=cell)))


@pytest.mark.parametrize("kind", ["pandas objects", "polars", "pyarrow", "numpy records"])
def test_the_text_na_is_a_category_in_a_table_and_missing_among_numbers(model, applicants, kind):
    X = KINDS[kind](pd.DataFrame({"region": np.resize(np.array(["NA", None], object), 400)}))
    assert MonotoneClassifier(members=2).fit(X, np.resize([0, 1], 400)).predict(X[:2]).tolist() == [0, 1]
    spelled = model.predict_proba(KINDS[kind](applicants.assign(income="NA")))
    assert np.array_equal(spelled, model.predict_proba(applicants.assign(income=np.nan)))


GRADES = ["low", "middling", "high", "unheard of"]


@pytest.mark.parametrize(
    "ordered",
    [
        lambda grades: pd.DataFrame({"grade": pd.Categorical(grades, GRADES, ordered=True)}),
        lambda grades: pl.DataFrame({"grade": pl.Series(grades, dtype=pl.Enum(GRADES))}),
        lambda grades: pa.table({"grade": pd.Categorical(grades, GRADES, ordered=True)}),
    ],
)
def test_an_ordered_category_is_its_own_order(ordered):
    X = ordered(["high", "low", "middling"] * 100)
    model = MonotoneClassifier({"grade": "increasing"}, members=2).fit(X, np.resize([1, 0, 0], 300))
    assert model.spec_["features"]["grade"]["order"] == GRADES
    assert model.predict(X[:3]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("kind", ["polars", "pyarrow"])
def test_no_rows_have_the_types_of_some(model, applicants, kind):
    table = KINDS[kind](applicants)
    assert model.predict_bounds(table[:0], **OPTIONS).schema == model.predict_bounds(table, **OPTIONS).schema


@pytest.mark.parametrize("kind", [pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_the_results_types_do_not_depend_on_the_rows(model, applicants, kind):
    confident = kind(applicants[model.predict_bounds(applicants).confident])
    expected = model.predict_bounds(kind(applicants), witness=True, stats=True).schema
    for rows in (0, 1, 50):
        assert model.predict_bounds(confident[:rows], witness=True, stats=True).schema == expected
