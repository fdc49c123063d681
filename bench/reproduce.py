"""Reruns the source paper's tables 2 to 10, and prints them beside its figures. docs/paper.md has the findings.

Exits 1 if Ipopt beats an exact bound, or if a pair loosens one.
"""

import sys
import tempfile
from pathlib import Path

import common
from paper import accuracy, bounds, published, races, traces
from paper.fits import MATCHED, RECIPES, Case, Cases, Fit

PARTS = ["accuracy", "bounds", "races"]
# Random 70/30 splits. The smaller the table, the more its AUC swings.
SPLITS = {"gmsc": 5, "compas": 20, "law": 10, "happiness": 100, "mammography": 20}


def load(folder: Path, name: str, quick: bool) -> common.Dataset:
    dataset = common.Dataset.load(folder, "gmsc-paper" if name == "gmsc" else name)
    columns = [*dataset.spec["features"], dataset.spec["target"]]
    dataset.frame = dataset.frame[columns].head(15_000 if quick else len(dataset.frame))
    return dataset


def fit_all(datasets: dict[str, common.Dataset], seeds: int, scratch: Path) -> Cases:
    cases: Cases = {name: {} for name in datasets}
    for name, dataset in datasets.items():
        for run, recipe in RECIPES.items():
            models = enumerate(scratch / f"{name}-{recipe}-{seed}.json" for seed in range(seeds))
            fits = [Fit(dataset, dataset.frame, recipe, seed, model) for seed, model in models]
            cases[name][run] = [Case(fit) for fit in fits]
            if recipe == "paper":
                cases[name][MATCHED] = [Case.matched(fit, name) for fit in fits]
    return cases


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, one split, and at most 15,000 rows")
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part; only `races` is timed")
    arguments = parser.parse_args()
    quick, parts, checks = arguments.quick, arguments.only or PARTS, []
    datasets = {name: load(arguments.data, name, quick) for name in published.DATASETS}

    with tempfile.TemporaryDirectory() as scratch:
        if "accuracy" in parts:
            accuracy.report(datasets, dict.fromkeys(SPLITS, 1) if quick else SPLITS, Path(scratch))
        if "bounds" in parts or "races" in parts:
            cases = fit_all(datasets, 1 if quick else 5, Path(scratch))
        if "bounds" in parts:
            bounds.report_unsure(cases)
            bounds.report_referred(cases)
            bounds.report_undecided(cases)
            bounds.report_other_epsilons(cases)
            bounds.report_pairs(cases)
            checks.append(bounds.check_pairs(cases))
            for run in RECIPES:
                traces.report(run, cases["gmsc"][run][0])
        if "races" in parts:
            checks.append(races.check_ipopt(cases, 10 if quick else 100))
            races.report_marches(cases, 20 if quick else 100)
    sys.exit(0 if all(checks) else 1)


if __name__ == "__main__":
    main()
