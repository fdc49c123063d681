"""The slow statistical suite: do the intervals and the bounds hold truths that are known?

It prints a table for each part, and exits 1 if any figure is outside its limit.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, fit, parser, predict, print_table, run, write_spec
from fitted import KINDS, Truths, inverse, link
from scipy.special import expit
from truth import Truth, shifted

DEVELOPED_ON = [
    "cells",
    "computers",
    "concrete",
    "crashes",
    "diamonds",
    "hotels",
    "insured",
    "jobs",
    "pensions",
    "pharmacy",
    "spam",
    "wages",
]
DEVELOPED_ON = [f"field/{name}" for name in DEVELOPED_ON] + ["heloc", "taiwan", "telco", "law", "compas"]
HELD_BACK = ["gmsc", "hmeq", "german", "houses", "auto-mpg", "mammography"]
FAMILIES = ["classification", "normal", "poisson", "gamma", "tweedie", "fractional"]
MOST_ROWS, TEST_ROWS = 45_000, 3000
# Every supported row is then confident, and so shows its own interval.
OWN_INTERVALS = ["--epsilon", 1e200, "--budget", 1]
WIDTH_IN_SD = 2 * 1.645

Cells = Iterator[list[str]]


def holds(scored: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
    """An empty side is open."""
    return ~np.asarray((scored["lower"] > truth) | (scored["upper"] < truth))


@dataclass
class Suite:
    data: Path
    scratch: Path
    seeds: range
    tables: list[str]
    failures: list[str] = field(default_factory=list)
    trials: list[dict[str, object]] = field(default_factory=list)

    def figure(self, name: str, value: float, least: float = 0, most: float = np.inf, style: str = ".0%") -> str:
        if not least <= value <= most:
            self.failures.append(f"{name}: {value:{style}}")
        return f"{value:{style}}"

    def fit(self, rows: pd.DataFrame, spec: dict, seed: int, name: str = "model") -> Path:
        spec_path = write_spec(spec, self.scratch / "spec.toml")
        return fit(rows, spec_path, self.scratch / f"{name}.json", "--seed", seed)

    def trial(self, truths: Truths, expected: np.ndarray, seed: int) -> dict[str, float]:
        """On a real table's rows, of which a third are for testing."""
        frame, spec = truths.dataset.frame, truths.dataset.spec
        spec = {key: value for key, value in spec.items() if key != "positive"} | {"target": "outcome"}
        rows = frame[list(spec["features"])].assign(outcome=truths.outcomes(expected, np.random.default_rng(seed)))
        is_test = np.arange(len(rows)) % 3 == 0
        model = self.fit(rows[~is_test], spec, seed)
        rows, expected = rows[is_test][:TEST_ROWS], expected[is_test][:TEST_ROWS]
        scored, own = predict(model, rows), predict(model, rows, *OWN_INTERVALS)
        sure, supported = scored["confident"].to_numpy(), own["confident"].to_numpy()
        covered, doubted = holds(scored, expected), supported & ~sure
        fifths = pd.qcut(scored["mean"].rank(method="first"), 5, labels=False)
        found = {
            "covered": covered[sure].mean(),
            **{f"fifth {fifth}": covered[sure & (fifths == fifth)].mean() for fifth in range(5)},
            "unsupported": 1 - supported.mean(),
            "doubted": doubted.sum(),
            "by bounds": covered[doubted].sum(),
            "by own": holds(own, expected)[doubted].sum(),
            "open": scored[["lower", "upper"]][doubted].isna().any(axis=1).sum(),
        }
        for measure in ["variance", "logit-variance"] * (truths.dataset.family == "classification"):
            flagged = supported & ~predict(model, rows, "--no-bounds", "--measure", measure)["confident"].to_numpy()
            found |= {measure: flagged.sum(), f"{measure} fails": (flagged & ~holds(own, expected)).sum()}
        return found

    def real_rows(self) -> Cells:
        for name in self.tables:
            truths = Truths(Dataset.load(self.data, name).without_lists(MOST_ROWS))
            for kind in KINDS:
                expected = truths.expected(kind)
                self.trials += [{"table": name, "kind": kind} | self.trial(truths, expected, it) for it in self.seeds]
            found = pd.DataFrame(self.trials).query("table == @name").groupby("kind").mean(numeric_only=True)
            yield [
                name.removeprefix("field/"),
                *(self.figure(f"{name}, {kind}", found["covered"][kind], 0.8) for kind in KINDS),
                f"{found.filter(like='fifth').loc['boosted'].min():.0%}",
                f"{found['unsupported'].mean():.1%}",
            ]
        means = pd.DataFrame(self.trials).groupby("kind")["covered"].mean()
        yield ["Mean", *(self.figure(f"{kind} on average", means[kind], 0.88, 0.98) for kind in KINDS), "", ""]

    def unsure_rows(self) -> Cells:
        """Supported rows on which the members disagree."""
        totals = pd.DataFrame(self.trials).groupby("kind").sum(numeric_only=True)
        for kind, total in totals.loc[KINDS].iterrows():
            by_bounds = self.figure(f"bounds, {kind}", total["by bounds"] / total["doubted"], 0.95)
            fails = [total.get(f"{it} fails", 0) / total.get(it, 1) for it in ("variance", "logit-variance")]
            shares = [total["by own"] / total["doubted"], total["open"] / total["doubted"], *fails]
            yield [kind, f"{total['doubted']:,.0f}", by_bounds, *(f"{share:.0%}" for share in shares)]

    def glm_trial(self, family: str, count: int, is_mixed: bool, seed: int) -> list[float]:
        """The coverage, and the width over that of the GLM's own interval."""
        random, size = np.random.default_rng([seed, count, FAMILIES.index(family)]), count + TEST_ROWS
        rows, slopes = pd.DataFrame(random.normal(size=(size, 5)), columns=[*"abcde"]), [0.6, 0.4, 0.25, 0.3, -0.2]
        shapes, design = ["increasing"] * 3 + ["free", "free"], rows.to_numpy()
        if is_mixed:
            rows = rows.assign(a=random.random(size), b=random.lognormal(0, 0.5, size), c=random.poisson(1.5, size))
            rows = rows.assign(d=random.integers(18, 80, size), e=random.choice([*"pqrs"], size))
            shapes[-1], slopes = "categorical", [1.2, 0.4, 0.2, -0.015, 0.3, -0.2, 0.1]
            design = pd.get_dummies(rows, drop_first=True).to_numpy(float)
        linked = (design - design.mean(axis=0)) @ slopes - 1
        mean = inverse(family, linked)
        outcomes, information = {
            "classification": lambda: (random.binomial(1, mean), mean * (1 - mean)),
            "normal": lambda: (random.normal(mean), np.ones(size)),
            "poisson": lambda: (random.poisson(mean), mean),
            "gamma": lambda: (random.gamma(1.5, mean / 1.5), np.full(size, 1.5)),
            "tweedie": lambda: (random.gamma(random.poisson(2 * mean**0.5), mean**0.5 / 2), mean**0.5),
            "fractional": lambda: (random.beta(4 * mean, 4 * (1 - mean)), 5 * mean * (1 - mean)),
        }[family]()
        spec = {"target": "y", "features": dict(zip(rows, shapes, strict=True))}
        spec |= {} if family == "classification" else {"task": "regression", "family": family}
        scored = predict(self.fit(rows.assign(y=outcomes)[:count], spec, seed), rows[count:], "--budget", 1)
        sure, design = scored["confident"].to_numpy(), np.column_stack([np.ones(size), design])
        covariance = np.linalg.inv(design[:count].T * information[:count] @ design[:count])
        own = WIDTH_IN_SD * np.sqrt(np.sum(design[count:] @ covariance * design[count:], axis=1))
        widths = link(family, scored["upper"][sure]) - link(family, scored["lower"][sure])
        return [holds(scored, mean[count:])[sure].mean(), widths.mean() / own[sure].mean()]

    def glms(self) -> Cells:
        # All the rows of one fit share its few coefficients' errors, so this takes more fits.
        seeds = range(4 * self.seeds.start, 4 * self.seeds.stop)
        for family in FAMILIES:
            cells = [family]
            for count in 5000, 50_000:
                found = [self.glm_trial(family, count, seed % 2 == 1, seed) for seed in seeds]
                (covered, width), name = np.mean(found, axis=0), f"{family} GLM of {count:,} rows"
                cells += [self.figure(name, covered, 0.88, 0.97), self.figure(name, width, most=1.6, style=".2f")]
            yield cells

    def step_trial(self, count: int, rounded: Callable[[np.ndarray], np.ndarray], seed: int) -> float:
        random = np.random.default_rng([seed, count])
        rows = pd.DataFrame({"amount": rounded(random.lognormal(9, 1, count + 20_000))})
        edge = np.quantile(rows["amount"], random.uniform(0.3, 0.95)).round(-3)
        risk = np.where(rows["amount"] >= edge, *expit(np.sort(random.normal(-1, 0.5, 2))[::-1] + [0.75, -0.75]))
        spec = {"target": "y", "features": {"amount": "increasing"}}
        model = self.fit(rows.assign(y=random.binomial(1, risk))[:count], spec, seed)
        is_near = np.asarray(abs(rows["amount"] - edge) <= max(1000, 0.05 * edge))[count:]
        return holds(predict(model, rows[count:][is_near]), risk[count:][is_near]).mean()

    def steps(self) -> Cells:
        roundings = {
            "Hundreds": lambda amounts: amounts.round(-2),
            "Thousands": lambda amounts: amounts.round(-3),
            "Mostly thousands": lambda amounts: np.where(amounts % 1 < 0.6, amounts.round(-3), amounts.round(-1)),
        }
        for name, rounded in roundings.items():
            seeds = range(8 * self.seeds.start, 8 * self.seeds.stop)
            found = {rows: np.mean([self.step_trial(rows, rounded, it) for it in seeds]) for rows in (20_000, 100_000)}
            yield [name, *(self.figure(f"a step in {name}, {rows:,} rows", found[rows], 0.8) for rows in found)]

    def strained_trial(self, dataset: Dataset, flaw: str | None, seed: int) -> pd.Series:
        """Counts of rows pushed toward the rarer outcome, and of their witnesses, under a truth that obeys the lists."""
        random, truth = np.random.default_rng([seed, 1]), Truth(dataset, seed, flaw=flaw)
        train, test = (rows[list(dataset.spec["features"])] for rows in dataset.split())
        rows = shifted(truth, test.sample(min(len(test), TEST_ROWS), random_state=seed).reset_index(drop=True), random)
        spec = {key: value for key, value in dataset.spec.items() if key != "positive"} | {"target": "outcome"}
        train = train.assign(outcome=truth.outcomes(train, random))
        model, fresh = self.fit(train, spec, 2 * seed), self.fit(train, spec, 2 * seed + 1, "fresh")
        scored = predict(model, rows, "--witness")
        unsure, covered = ~scored["confident"], holds(scored, truth(rows))

        def witnesses(side: str) -> pd.DataFrame:
            moved = {name.removeprefix(f"{side}:"): scored[name] for name in scored if name.startswith(f"{side}:")}
            return rows.assign(**moved)[unsure & scored[side].notna()]

        variances = predict(fresh, pd.concat([witnesses("lower"), witnesses("upper")]), "--no-bounds")["variance"]
        doubted = variances > 2 * json.loads(run("inspect", model, "--json"))["epsilon"]
        counts = {"rows": len(rows), "covered": covered.sum(), "unsure": unsure.sum(), "held": covered[unsure].sum()}
        return pd.Series(counts | {"witnesses": len(doubted), "doubted": doubted.sum()})

    def strained(self) -> Cells:
        datasets = [Dataset.load(self.data, name) for name in ("gmsc", "compas", "law", "heloc")]
        for flaw in None, "interaction", "direction":
            total = sum(self.strained_trial(dataset, flaw, seed) for dataset in datasets for seed in self.seeds)
            # Nothing is promised for a spec that is wrong.
            promised = flaw != "direction"
            yield [
                flaw or "none",
                f"{total['unsure'] / total['rows']:.0%}",
                self.figure(f"shifted rows, {flaw}", total["covered"] / total["rows"], 0.85 * promised),
                self.figure(f"shifted unsure rows, {flaw}", total["held"] / total["unsure"], 0.95 * promised),
                self.figure(f"witnesses, {flaw}", total["doubted"] / total["witnesses"], most=0.1, style=".1%"),
            ]


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--first-seed", type=int, default=200)
    options.add_argument("--datasets", nargs="+", default=DEVELOPED_ON + HELD_BACK)
    options.add_argument("--only", choices=["real", "glm", "steps", "shifted"])
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        suite = Suite(arguments.data, Path(folder), seeds, arguments.datasets)
        unsure = ["Truth", "Rows", "Their bounds hold", "Their own intervals would", "With an open side"]
        unsure += ["Own interval fails, if flagged by variance", "If by logit-variance"]
        strained = ["Flaw", "Unsure", "Covered", "Unsure rows covered", "Witnesses over 2ε for a fresh ensemble"]
        parts = [
            ("real", "Confident rows covered", ["Rows", *KINDS, "Worst fifth", "Unsupported"], suite.real_rows),
            ("real", "Rows on which the members disagree", unsure, suite.unsure_rows),
            ("glm", "Under a GLM", ["Family", "5,000: covered", "Width", "50,000: covered", "Width"], suite.glms),
            ("steps", "Beside a step in a skewed amount", ["Rounded to", "20,000 rows", "100,000"], suite.steps),
            ("shifted", "Shifted rows", strained, suite.strained),
        ]
        for name, title, header, rows in parts:
            if arguments.only in (None, name):
                print_table(title, header, rows())
    print("\nOutside the limits: " + "; ".join(suite.failures) if suite.failures else "\nEverything holds.")
    return bool(suite.failures)


if __name__ == "__main__":
    sys.exit(main())
