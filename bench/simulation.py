"""Are the unsure rows' bounds and witnesses sound? Real feature rows, with outcomes drawn from a known truth (see truth.py).

Exits 1 if the default settings miss one of the stated limits.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, fit, parser, predict, print_table, run
from truth import Truth, shifted, spec_for_outcomes

DATASETS = ["gmsc", "compas", "law", "heloc"]
SIDES = ["lower", "upper"]
TEST_ROWS = {"gmsc": 20_000, "heloc": 1_000}  # each unsure row of heloc takes a millisecond


@dataclass
class Trial:
    """One truth, one draw of outcomes, and two ensembles that differ only in their seed."""

    truth: Truth
    model: Path
    fresh: Path
    epsilon: float
    populations: dict[str, pd.DataFrame]

    @classmethod
    def draw(
        cls, dataset: Dataset, seed: int, folder: Path, regression: bool, flaw: str | None, members: int
    ) -> "Trial":
        random, truth = np.random.default_rng([seed, 1]), Truth(dataset, seed, regression, flaw)
        train, test = (rows[list(dataset.spec["features"])] for rows in dataset.split())
        test = test.sample(min(len(test), TEST_ROWS.get(dataset.name, 6_000)), random_state=seed).reset_index(drop=True)
        train = train.assign(outcome=truth.outcomes(train, random))
        spec = spec_for_outcomes(dataset, regression, folder)
        model, fresh = (
            fit(train, spec, folder / f"{index}.json", "--seed", 2 * seed + index, "--members", members)
            for index in (0, 1)
        )
        epsilon = json.loads(run("inspect", model, "--json"))["epsilon"]
        return cls(truth, model, fresh, epsilon, {"as is": test, "shifted": shifted(truth, test, random)})

    def honesty(self, rows: pd.DataFrame) -> pd.Series:
        """Counts of rows and witnesses, to be summed over trials."""
        scored, truth = predict(self.model, rows, "--witness"), self.truth(rows)
        unsure, missed = ~scored["confident"], (truth < scored["lower"]) | (truth > scored["upper"])
        witnesses = pd.concat([witness_rows(rows, scored, side) for side in SIDES])
        doubted = predict(self.fresh, witnesses, "--no-bounds")["variance"] > 2 * self.epsilon if len(witnesses) else []
        counts = {
            "rows": len(rows),
            "covered": (~missed).sum(),
            "unsure": unsure.sum(),
            "bounded": (unsure & scored[SIDES].notna().any(axis=1)).sum(),
            "outside": (unsure & missed).sum(),
            "witnesses": len(witnesses),
            "doubted": np.sum(doubted),
        }
        return pd.Series(counts)


def witness_rows(rows: pd.DataFrame, scored: pd.DataFrame, side: str) -> pd.DataFrame:
    moved = {name.removeprefix(f"{side}:"): scored[name] for name in scored if name.startswith(f"{side}:")}
    return rows.assign(**moved)[~scored["confident"] & scored[side].notna()]


HONESTY = ["Unsure", "Covered", "Bounded unsure rows", "Truth outside their bounds", "Fresh ensemble over 2ε"]


def honesty_cells(counts: pd.Series) -> tuple[list[str], bool]:
    """The cells under HONESTY, and whether they are within the limits."""
    covered, outside = counts["covered"] / counts["rows"], counts["outside"] / max(counts["bounded"], 1)
    doubted = counts["doubted"] / max(counts["witnesses"], 1)
    cells = [
        f"{counts['unsure'] / counts['rows']:.1%}",
        f"{covered:.1%}",
        f"{counts['bounded']:,.0f}",
        f"{outside:.2%}",
    ]
    return [*cells, f"{doubted:.1%}"], 0.85 <= covered <= 0.97 and outside <= 0.1 and doubted <= 0.1


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=4)
    options.add_argument("--first-seed", type=int, default=2000)
    options.add_argument("--members", type=int, default=96)
    options.add_argument("--only", choices=["honesty", "flaws"])
    options.add_argument("--datasets", nargs="+", default=DATASETS)
    arguments = options.parse_args()
    datasets = [Dataset.load(arguments.data, name) for name in arguments.datasets]
    missed = []

    def trials(dataset: Dataset, regression: bool = False, flaw: str | None = None):
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                yield Trial.draw(dataset, seed, Path(folder), regression, flaw, arguments.members)

    def honesty_rows():
        for dataset in datasets:
            for task in ("classification", "regression"):
                counts = sum(
                    pd.DataFrame({name: trial.honesty(rows) for name, rows in trial.populations.items()})
                    for trial in trials(dataset, task == "regression")
                )
                for population in counts:
                    cells, holds = honesty_cells(counts[population])
                    missed.extend([] if holds else [f"{dataset.name}, {task}, {population}"])
                    yield [dataset.name, task, population, *cells]

    def flaw_rows():
        for flaw in ("interaction", "direction"):
            for dataset in datasets:
                counts = sum(trial.honesty(trial.populations["as is"]) for trial in trials(dataset, flaw=flaw))
                yield [flaw, dataset.name, *honesty_cells(counts)[0]]

    tables = {
        "honesty": ("When the spec is right", ["Rows", "Task", "Test rows", *HONESTY], honesty_rows),
        "flaws": ("When the spec is wrong", ["Flaw", "Rows", *HONESTY], flaw_rows),
    }
    for name, (title, header, rows) in tables.items():
        if arguments.only in (None, name):
            print_table(title, header, rows())
    if missed:
        print("\nOutside the limits:", "; ".join(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
