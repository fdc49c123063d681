"""The pruned search against the paper's fast march, on the same model and the same unsure test rows, on one thread."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, parser, print_table
from monobound import MonotoneClassifier

SIDES = {"lower": 1, "upper": -1}
MILLION = 1_000_000
DEFAULT_BUDGET = 100_000
TIE = 1e-6  # bounds this close differ only by rounding


class Unsure:
    """A model of a dataset's training rows, and the first test rows that it is unsure of."""

    def __init__(self, folder: Path, name: str, rows: int | None = None, members: int | None = None) -> None:
        dataset = Dataset.load(folder, name)
        train, test = dataset.split()
        self.model = MonotoneClassifier(spec=dataset.spec_path, members=members).fit(train).set_params(n_jobs=1)
        self.rows = test[~self.model.predict_bounds(test, bounds=False)["confident"]].iloc[:rows]

    def search(self, repeats: int = 1, **options: object) -> tuple[pd.DataFrame, float]:
        """The results, and the least seconds for a row."""
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            scored = self.model.predict_bounds(self.rows, **options)
            times.append((time.perf_counter() - start) / len(self.rows))
        return scored, min(times)


def shortfall(scored: pd.DataFrame, reference: pd.DataFrame, side: str) -> pd.Series:
    """How much looser each bound is than the reference's, where that has one; infinite where this has none."""
    return (SIDES[side] * (reference[side] - scored[side])).fillna(np.inf)[reference[side].notna()]


def proofs(folder: Path, rows: int) -> Iterator[list[str]]:
    unsure = Unsure(folder, "heloc", rows, members=10)
    (pruned, ours), (marched, theirs) = (
        unsure.search(search=name, budget=MILLION) for name in ("pruned", "fast-march")
    )
    for name, scored, spent in (("fast-march", marched, theirs), ("pruned", pruned, ours)):
        shares = [f"{scored[side].notna().mean():.0%} / {scored[f'{side}_exact'].mean():.0%}" for side in SIDES]
        worse = sum((shortfall(scored, marched, side) > TIE).sum() for side in SIDES)
        yield [name, *shares, f"{worse}" if name == "pruned" else "", f"{1e3 * spent:,.1f}"]


def defaults(folder: Path, rows: int) -> Iterator[list[str]]:
    for name in ("heloc", "taiwan"):
        unsure = Unsure(folder, name, rows)
        scored, ours = unsure.search(3, threshold=0.3)
        quick, deciding = unsure.search(3, threshold=0.3, decide_only=True)
        _, marching = unsure.search(search="fast-march", budget=MILLION)
        thorough, _ = unsure.search(budget=100 * DEFAULT_BUDGET)
        gaps = pd.concat([shortfall(scored, thorough, side) for side in SIDES])
        yield [
            name,
            f"{np.isfinite(gaps).mean():.1%}",
            f"{gaps[np.isfinite(gaps)].mean():.4f}",
            f"{scored[['lower_exact', 'upper_exact']].mean(axis=None):.0%}",
            f"{1e3 * ours:.2f}",
            f"{marching / ours:,.0f}×",
            f"{ours / deciding:.1f}×",
            " / ".join(str((result["decision"] == "refer").sum()) for result in (scored, quick)),
        ]


def narrow(folder: Path) -> Iterator[list[str]]:
    for name in ("law", "gmsc"):
        unsure = Unsure(folder, name)
        (pruned, ours), (marched, theirs) = (
            unsure.search(5),
            unsure.search(3, search="fast-march", budget=100 * MILLION),
        )
        same = np.isclose(pruned[list(SIDES)], marched[list(SIDES)], rtol=0, atol=TIE, equal_nan=True).mean()
        yield [
            name,
            f"{len(pruned)}",
            f"{same:.1%}",
            f"{1e6 * theirs:,.0f}",
            f"{1e6 * ours:.0f}",
            f"{theirs / ours:.1f}×",
        ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=50, help="unsure rows of each wide table")
    options.add_argument("--only", choices=["narrow", "proofs", "defaults"])
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    tables = {
        "narrow": (
            "Narrow tables, every unsure test row",
            ["Data", "Rows", "Same bound", "fast-march, µs a row", "pruned, µs a row", "Ratio"],
            narrow(arguments.data),
        ),
        "proofs": (
            "heloc, ten members, a million evaluations",
            ["Search", "Lower: found / proven", "Upper: found / proven", "Worse than fast-march", "ms a row"],
            proofs(arguments.data, arguments.rows),
        ),
        "defaults": (
            "Wide tables, all defaults",
            ["Data", "Found", "Shortfall", "Proven", "ms a row", "Against fast-march", "Decide-only", "Referred"],
            defaults(arguments.data, arguments.rows),
        ),
    }
    for name, table in tables.items():
        if arguments.only in (None, name):
            print_table(*table)


if __name__ == "__main__":
    main()
