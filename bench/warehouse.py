"""The exported view against `predict`, on DuckDB and PostgreSQL, for every example spec. Each has one thread."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from common import ROOT, Dataset, fit, parser, predict, print_table, run
from databases import Agreement, DuckDb, Postgres, postgres, postgres_programs, quoted

EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.toml"))


def score(
    database: DuckDb | Postgres, model: Path, rows: pd.DataFrame, *policy: object, table: str = "rows"
) -> tuple[pd.DataFrame, float]:
    """The view's rows in the table's order, and the seconds that the query took."""
    database.load(table, rows.assign(place=range(len(rows))))
    view = ["--format", "sql", "--dialect", database.dialect, "--table", table, "--keep", "place"]
    database.execute(run("export", model, *view, *policy))
    start = time.perf_counter()
    scored = database.query(f"SELECT * FROM {quoted(table + '_scored')} ORDER BY place")
    return scored, time.perf_counter() - start


def two_thresholds(model: Path, rows: pd.DataFrame) -> list[str]:
    """Options that put rows in every band."""
    low, high = predict(model, rows, "--no-bounds")["mean"].quantile([0.4, 0.8])
    return [f"--threshold={low:.6g},{high:.6g}"]


def measure(data: Path, name: str, most: int, databases: list[DuckDb | Postgres], model: Path) -> Iterator[object]:
    dataset = Dataset.load(data, name)
    train, test = dataset.split()
    fit(train, dataset.spec_path, model)
    test = test[:most]
    policy = two_thresholds(model, test)
    # An unsure row's bounds are not compared, so its search may as well be short.
    predicted = predict(model, test, *policy, "--budget", 1)
    yield from (name, len(test))
    for database in databases:
        scored, seconds = score(database, model, test, *policy)
        agreement = Agreement.of(scored, predicted)
        yield from (f"{agreement.error:.1e}", agreement.bolder, agreement.warier, f"{len(test) / seconds:,.0f}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=10_000, help="the most test rows of each table")
    options.add_argument("--specs", nargs="+", default=EXAMPLES, choices=EXAMPLES)
    arguments = options.parse_args()
    programs = postgres_programs() or options.error("install PostgreSQL")
    figures = ["largest difference", "bolder", "warier", "rows/s"]
    header = ["Spec", "Rows", *(f"{name}: {figure}" for name in ["DuckDB", "PostgreSQL"] for figure in figures)]
    with tempfile.TemporaryDirectory() as folder, postgres(programs) as server:
        databases, model = [DuckDb(), server], Path(folder, "model.json")
        rows = (list(measure(arguments.data, name, arguments.rows, databases, model)) for name in arguments.specs)
        print_table("SQL against predict", header, rows)


if __name__ == "__main__":
    main()
