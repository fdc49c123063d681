"""What the policy refers on real rows, how often it is wrong under known truths, and whether a budget holds."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, fit, parser, predict, print_table, run, write_spec
from scipy.special import expit, logit
from truth import Truth, shifted

REAL = [("german", 0.3), ("hmeq", 0.3), ("telco", 0.3), ("heloc", 0.3), ("heloc", 0.5), ("taiwan", 0.3)]
REAL += [("compas", 0.3), ("law", 0.3), ("gmsc", 0.05), ("gmsc", 0.3)]
CREDIT, DECLINED = ["gmsc", "taiwan", "heloc", "hmeq", "german"], [0.05, 0.15, 0.3]
SIMULATED = ["gmsc", "compas", "law", "heloc"]
PERCENTILES = [30, 50, 70, 90]
TOLERANCE = 0.25  # the default, in log odds
TEST_ROWS = 2000


def decided(model: Path, rows: pd.DataFrame, threshold: float, *options: object) -> pd.DataFrame:
    return predict(model, rows, "--threshold", threshold, "--decide-only", *options)


def referrals(folder: Path, scratch: Path) -> Iterator[list[object]]:
    for name, threshold in REAL:
        dataset = Dataset.load(folder, name)
        train, test = dataset.split()
        model, other = (fit(train, dataset.spec_path, scratch / f"{seed}.json", "--seed", seed) for seed in (0, 1))
        scored = decided(model, test, threshold)
        referred = scored["decision"] == "refer"
        shares = [
            referred,
            referred & (abs(logit(scored["mean"]) - logit(threshold)) > 1.5),
            scored["decision"] != decided(other, test, threshold)["decision"],
            decided(model, test, threshold, "--rule", "paper")["decision"] == "refer",
        ]
        yield [name, threshold, *(f"{share.mean():.1%}" for share in shares)]


def lenders(folder: Path, scratch: Path) -> Iterator[list[object]]:
    """At the cut-offs that decline these shares of the test rows by their means."""
    for name in CREDIT:
        dataset = Dataset.load(folder, name)
        train, test = dataset.split()
        model = fit(train, dataset.spec_path, scratch / "model.json")
        thresholds = predict(model, test, "--no-bounds")["mean"].quantile([1 - share for share in DECLINED])
        shares = ((decided(model, test, threshold)["decision"] == "refer").mean() for threshold in thresholds)
        yield [name, f"{len(train):,}", *(f"{share:.1%}" for share in shares)]


def judged(scored: pd.DataFrame, truth: np.ndarray, threshold: float, tolerance: float) -> dict[str, float]:
    """Regret is the distance from the threshold of each truth on the wrong side of it. A referred row has none."""
    mean, is_above = scored["mean"].to_numpy(), scored["mean"].to_numpy() >= threshold
    floor, ceiling = expit(logit(threshold) + np.array([-tolerance, tolerance]))
    referred = ~np.where(is_above, scored["lower"] >= floor, scored["upper"] < ceiling)
    regret = np.where(is_above != (truth >= threshold), abs(truth - threshold), 0)
    outside_band = np.argsort(abs(logit(mean) - logit(threshold)))[referred.sum() :]
    is_far = abs(logit(truth) - logit(threshold)) > TOLERANCE
    return {
        "referred": referred.mean(),
        "wrong": (~referred & (regret > 0) & is_far).mean(),
        "regret": regret[~referred].sum(),
        "band": regret[outside_band].sum(),
    }


def trials(dataset: Dataset, seeds: range, scratch: Path) -> Iterator[dict[str, object]]:
    """Bounds do not depend on the threshold, so each table is scored once and decided here at several."""
    keys = {key: value for key, value in dataset.spec.items() if key != "positive"}
    spec = write_spec(keys | {"target": "y"}, scratch / "spec.toml")
    train, test = (rows[list(dataset.spec["features"])] for rows in dataset.split())
    for seed in seeds:
        random, truth = np.random.default_rng([seed, 1]), Truth(dataset, seed)
        model = fit(train.assign(y=truth.outcomes(train, random)), spec, scratch / "model.json", "--seed", seed)
        rows = test.sample(min(len(test), TEST_ROWS), random_state=seed).reset_index(drop=True)
        thresholds = np.percentile(truth(rows), PERCENTILES)
        for population, sample in {"as is": rows, "shifted": shifted(truth, rows, random)}.items():
            for rule, tolerance in {"interval": TOLERANCE, "paper": 0}.items():
                scored, expected = predict(model, sample, "--rule", rule), truth(sample)
                for percentile, threshold in zip(PERCENTILES, thresholds, strict=True):
                    cell = {"population": population, "rule": rule, "percentile": percentile}
                    yield cell | judged(scored, expected, threshold, tolerance)


def known_truths(folder: Path, names: list[str], seeds: range, scratch: Path) -> Iterator[list[object]]:
    for name in names:
        found = pd.DataFrame(trials(Dataset.load(folder, name), seeds, scratch))
        for population, of_population in found.groupby("population"):
            cells = []
            for _, of_rule in of_population.groupby("rule"):
                worst = of_rule.groupby("percentile")["wrong"].mean().max()
                regret = of_rule["regret"].sum() / of_rule["band"].sum()
                cells += [f"{of_rule['referred'].mean():.1%}", f"{worst:.2%}", f"{regret:.2f}"]
            yield [name, population, *cells]


def budgets(folder: Path, scratch: Path) -> Iterator[list[object]]:
    """The policy is fitted to half of the test rows, and tried on the other half."""
    for name, thresholds in {"gmsc": ["0.05", "0.3"], "taiwan": ["0.3", "0.15,0.5"]}.items():
        dataset, budgeted = Dataset.load(folder, name), scratch / "budgeted.json"
        train, test = dataset.split()
        model = fit(train, dataset.spec_path, scratch / "model.json")
        for threshold in thresholds:
            options = ["--threshold", threshold, "--refer", "5%", "-o", budgeted, "--json"]
            policy = json.loads(run("policy", model, "-", *options, frame=test[::2]))["policy"]
            referred = predict(budgeted, test[1::2], "--decide-only")["decision"] == "refer"
            yield [name, threshold, policy["level"], policy["tolerance"], f"{referred.mean():.1%}"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=10)
    options.add_argument("--first-seed", type=int, default=3000)
    options.add_argument("--datasets", nargs="+", default=SIMULATED)
    options.add_argument("--only", choices=["referrals", "lenders", "truths", "budgets"])
    arguments = options.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    figures = ["referred", "wrong", "regret over a band's"]
    with tempfile.TemporaryDirectory() as folder:
        data, scratch = arguments.data, Path(folder)
        tables = {
            "referrals": (
                "Referred, of the test rows",
                ["Rows", "Threshold", "Referred", "Far from it", "Changed by another seed", "Paper's rule"],
                referrals(data, scratch),
            ),
            "lenders": (
                "Referred, at a lender's cut-off",
                ["Rows", "Training rows", *(f"Declining {share:.0%}" for share in DECLINED)],
                lenders(data, scratch),
            ),
            "truths": (
                "Under known truths",
                ["Rows", "Test rows", *(f"{rule}: {figure}" for rule in ("Interval", "Paper") for figure in figures)],
                known_truths(data, arguments.datasets, seeds, scratch),
            ),
            "budgets": (
                "A budget of 5%",
                ["Rows", "Threshold", "Level", "Tolerance", "Referred, of fresh rows"],
                budgets(data, scratch),
            ),
        }
        for name, table in tables.items():
            if arguments.only in (None, name):
                print_table(*table)


if __name__ == "__main__":
    main()
