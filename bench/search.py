"""The search's time and tightness: against the paper's fast march, against a large budget, and on long lists.

Times are CPU time on one thread, for both sides of a test row that the default model is unsure of.
"""

import resource
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from monobound import MonotoneClassifier

SIDES = {"lower": 1, "upper": -1}
MILLION = 1_000_000
TIE = 1e-6  # bounds this close differ only by rounding


class Unsure:
    """A model, and the first test rows that it is unsure of."""

    def __init__(self, spec: Any, train: pd.DataFrame, test: pd.DataFrame, rows: int | None) -> None:
        self.model = MonotoneClassifier(spec=spec).fit(train).set_params(n_jobs=1)
        self.rows = test[~self.model.predict_bounds(test, bounds=False)["confident"]].iloc[:rows]

    @classmethod
    def of(cls, folder: Path, name: str, rows: int | None = None) -> "Unsure":
        dataset = common.Dataset.load(folder, name)
        return cls(dataset.spec_path, *dataset.split(), rows)

    def timed(self, repeats: int, **options: Any) -> tuple[pd.DataFrame, float]:
        times = []
        for _ in range(repeats):
            start = time.process_time()
            scored = self.model.predict_bounds(self.rows, **options)
            times.append(time.process_time() - start)
        return scored, min(times)

    def search(self, repeats: int = 1, **options: Any) -> tuple[pd.DataFrame, float]:
        """The results, and the least seconds for a row beyond those of a call without bounds."""
        scored, seconds = self.timed(repeats, **options)
        return scored, (seconds - self.timed(5, bounds=False)[1]) / len(self.rows)

    def tightness(self, budget: int) -> list[str]:
        """The cells under `TIGHTNESS`: the default budget against this one."""
        (scored, seconds), (thorough, _) = self.search(5), self.search(budget=budget)
        gaps = pd.concat([shortfall(scored, thorough, side) for side in SIDES])
        found = gaps[np.isfinite(gaps)]
        proven = (result[["lower_exact", "upper_exact"]].mean(axis=None) for result in (scored, thorough))
        return [
            f"{len(self.rows)}",
            f"{1e3 * seconds:.2f}",
            f"{len(found) / len(gaps):.1%}",
            f"{found.mean():.4f}",
            f"{(scored['upper'] - scored['lower']).median():.2f}",
            " / ".join(f"{share:.0%}" for share in proven),
        ]


TIGHTNESS = ["Rows", "ms a row", "Found", "Shortfall", "Median width", "Proven: default / large budget"]


def shortfall(scored: pd.DataFrame, reference: pd.DataFrame, side: str) -> pd.Series:
    """How much looser each bound is than the reference's, where that has one; infinite where this has none."""
    return (SIDES[side] * (reference[side] - scored[side])).fillna(np.inf)[reference[side].notna()]


def generated(features: int, rows: int) -> pd.DataFrame:
    """Skewed amounts, with a risk that rises in their weighted total."""
    random = np.random.default_rng(features)
    frame = pd.DataFrame(random.exponential(size=(rows, features)).round(3)).add_prefix("x")
    total = frame @ np.linspace(1, 0.3, features)
    return frame.assign(y=1.2 * (total - total.mean()) / total.std() + random.logistic(size=rows) > 1)


def spec_of(frame: pd.DataFrame, path: Path, joined_by: str | None = None) -> Path:
    names = list(frame.columns.drop("y"))
    lines = ['target = "y"', f"{joined_by} = [{names}]" if joined_by else "", "[features]"]
    path.write_text("\n".join(lines + [f'{name} = "increasing"' for name in names]))
    return path


def narrow(folder: Path) -> Iterator[list[str]]:
    for name in ("law", "gmsc"):
        unsure = Unsure.of(folder, name, 200)
        (pruned, ours), (marched, theirs) = unsure.search(5), unsure.search(search="fast-march", budget=100 * MILLION)
        same = np.isclose(pruned[list(SIDES)], marched[list(SIDES)], rtol=0, atol=TIE, equal_nan=True).mean()
        proven = pruned[["lower_exact", "upper_exact"]].mean(axis=None)
        times = [f"{1e6 * theirs:,.0f}", f"{1e6 * ours:.0f}", f"{theirs / ours:.1f}×"]
        yield [name, f"{len(pruned)}", f"{proven:.1%}", f"{same:.1%}", *times]


def wide(folder: Path, rows: int) -> Iterator[list[str]]:
    for name in ("heloc", "taiwan"):
        yield [name, *Unsure.of(folder, name, rows).tightness(10 * MILLION)]


def joined(scratch: Path) -> Iterator[list[str]]:
    cases = [("A strong list of 12", "strong", 12), ("A weak list of 12", "weak", 12), ("A grove of 8", "groves", 8)]
    for name, key, features in cases:
        frame = generated(features, 10_000)
        unsure = Unsure(spec_of(frame, scratch / "spec.toml", key), frame[:7000], frame[7000:], 15)
        yield [name, *unsure.tightness(MILLION // 5)]


def command(scratch: Path) -> Iterator[list[str]]:
    def seconds(*options: object) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        common.run("predict", model, data, "-o", scratch / "out.csv", *options)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    frame = generated(25, 130_000)
    model = common.fit(frame[:30_000], spec_of(frame, scratch / "spec.toml"), scratch / "model.json")
    data = common.write(frame[30_000:], scratch / "in.csv")
    plain, whole = (min(seconds(*options) for _ in range(3)) for options in (["--no-bounds"], ["--threshold=0.3"]))
    yield [f"{plain:.2f}", f"{whole:.2f}", f"{whole / plain:.1f}×"]


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--rows", type=int, default=50, help="unsure rows of each wide table")
    options.add_argument("--only", choices=["narrow", "wide", "joined", "command"], action="append")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        tables = {
            "narrow": (
                "Narrow tables",
                ["Data", "Rows", "Proven", "Same bound", "fast-march, µs a row", "pruned, µs a row", "Ratio"],
                narrow(arguments.data),
            ),
            "wide": (
                "Wide tables, against 100 times the budget",
                ["Data", *TIGHTNESS],
                wide(arguments.data, arguments.rows),
            ),
            "joined": ("Long lists and groves, against twice the budget", ["Spec", *TIGHTNESS], joined(Path(scratch))),
            "command": (
                "The command on 100,000 rows of 25 monotone features, CPU seconds",
                ["`--no-bounds`", "Bounds and a decision", "Ratio"],
                command(Path(scratch)),
            ),
        }
        for name, table in tables.items():
            if name in (arguments.only or tables):
                common.print_table(*table)


if __name__ == "__main__":
    main()
