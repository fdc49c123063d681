"""Random small tables of every family, made to be awkward: each must fit, balance and stay in scale.

On its training rows a model must predict the total of the outcomes to within 1%, leaving out the rows that `fit` names
as wild. No mean or bound may pass 30 times the highest outcome, or for a normal target lie 30 ranges from the outcomes.
Exits 1 when a table fails. To look into one: `--only INDEX --keep FOLDER`.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from common import SIGNS, binary, print_table
from scipy.special import expit, logit

Random = np.random.Generator
FAMILIES = ["classification", "normal", "poisson", "gamma", "tweedie"]
FAULTS = REFUSED, UNBALANCED, OUT_OF_SCALE = "Refused", "Unbalanced", "Out of scale"
MOST_IMBALANCE, MOST_REACH = 0.01, 30
# A normal total is near zero when it is under this share of the total absolute outcome.
NEAR_ZERO = 0.1


@dataclass
class Table:
    columns: dict[str, np.ndarray]
    spec: dict[str, Any]

    def factor(self, key: str) -> np.ndarray:
        """Each row's weight, count or exposure, which is 1 where the spec names none."""
        return self.columns.get(key, np.ones(len(self.columns["y"])))

    def save(self, folder: Path) -> None:
        columns = {name: pyarrow.array(values, from_pandas=True) for name, values in self.columns.items()}
        pyarrow.csv.write_csv(pyarrow.table(columns), folder / "table.csv")
        keys = [f"{key} = {json.dumps(value)}" for key, value in self.spec.items() if key != "features"]
        features = [f'{name} = "{shape}"' for name, shape in self.spec["features"].items()]
        (folder / "spec.toml").write_text("\n".join([*keys, "", "[features]", *features, ""]))


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def numbers(random: Random, rows: int) -> np.ndarray:
    draws = [
        lambda: random.normal(size=rows),
        lambda: random.uniform(18, 90, rows).round(),
        lambda: random.lognormal(8, random.uniform(0.5, 3), rows),
        lambda: random.standard_cauchy(rows),
        lambda: random.poisson(log_uniform(random, 0.05, 5), rows).astype(float),
        lambda: random.pareto(1.2, rows) * (random.random(rows) < 0.15),
    ]
    return random.choice(draws)()


def rising_effect(random: Random, values: np.ndarray) -> np.ndarray:
    """A line in the ranks, a logarithm, or a step that may set a few rows far apart."""
    ranks = np.searchsorted(np.sort(values), values) / len(values)
    return standardised([ranks, np.arcsinh(values), 1.0 * (ranks > random.uniform(0.3, 0.98))][random.integers(3)])


def feature(random: Random, shape: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A column, and its effect with a spread of about 1."""
    if shape == "categorical":
        # Zipf's law leaves many levels with a row or two.
        shares = 1 / np.arange(1, round(log_uniform(random, 2, 60)) + 1) ** random.uniform(0, 2)
        levels = random.choice(len(shares), rows, p=shares / shares.sum())
        values, effect = np.char.add("L", levels.astype(str)).astype(object), random.normal(size=len(shares))[levels]
    else:
        values = numbers(random, rows)
        effect = rising_effect(random, values)
        effect = SIGNS[shape] * effect if shape in SIGNS else np.sin(random.uniform(-3, 3) * effect)
    if random.random() < 0.2:
        is_missing = random.random(rows) < log_uniform(random, 0.002, 0.5)
        values, effect = np.where(is_missing, np.nan, values), np.where(is_missing, random.normal(), effect)
    return values, effect


def outcomes(random: Random, spec: dict[str, Any], signal: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    rows = len(signal)
    # Unexplained differences between rows give overdispersion, and at their widest a heavy tail.
    frailty = random.lognormal(0, random.choice([0, 0.5, 1, 2]), rows)
    relative = exposure * np.exp(signal) * frailty
    match spec.get("family"):
        case None:
            return (random.random(rows) < expit(logit(log_uniform(random, 0.003, 0.7)) + signal)).astype(int)
        case "normal":
            noise = random.standard_t(random.choice([1.5, 3, 30]), rows) * log_uniform(random, 0.03, 3)
            return (random.choice([0, 5, 1000]) + signal + noise) * log_uniform(random, 1e-3, 1e6)
        case "poisson":
            # Half of the tables have the small counts of claims.
            return random.poisson(relative * log_uniform(random, 1e-3, random.choice([3, 3e6])))
        case "gamma":
            shape = log_uniform(random, 0.3, 30)
            return relative * random.gamma(shape, 1 / shape, rows) * log_uniform(random, 1e-3, 1e6)
    claims, shape = random.poisson(relative * log_uniform(random, 0.01, 5)), (2 - spec["power"]) / (spec["power"] - 1)
    return random.gamma(claims * shape) * log_uniform(random, 1e-2, 1e5)


def draw(random: Random, family: str) -> Table:
    rows = round(log_uniform(random, 20, 4000))
    shapes = random.choice([*SIGNS, "free", "categorical"], random.integers(1, 8)).tolist()
    features = {f"x{place}": shape for place, shape in enumerate(shapes)}
    spec: dict[str, Any] = {"target": "y", "features": features}
    if family != "classification":
        spec |= {"task": "regression", "family": family}
    if family == "tweedie":
        spec["power"] = random.choice([1.2, 1.5, 1.8]).item()

    columns, effects = {}, {}
    for name, shape in features.items():
        columns[name], effect = feature(random, shape, rows)
        effects[name] = effect * random.choice([0, 0.2, 0.5, 1])
    signal = sum(effects.values())
    if len(features) > 1 and random.random() < 0.2:
        signal = signal + np.logaddexp(0, effects["x0"]) * np.logaddexp(0, effects["x1"]) / 2
        if random.random() < 0.5:
            spec["interactions"] = [["x0", "x1"]]
    if random.random() < 0.15:
        spec[random.choice(["strong", "weak"])] = [["severe", "mild"]]
        for name, slope in ("severe", 0.6), ("mild", 0.25):
            features[name], columns[name] = "increasing", random.negative_binomial(0.5, 0.5, rows)
            signal = signal + slope * np.log1p(columns[name])

    if family in ("poisson", "gamma", "tweedie") and random.random() < 0.4:
        columns["exposure"] = random.lognormal(-0.5, random.choice([0.3, 1, 2]), rows)
    if random.random() < 0.2:
        columns["weight"] = random.lognormal(0, random.choice([0.3, 1.5]), rows)
    if random.random() < 0.15:
        columns["count"] = np.ceil(random.lognormal(random.uniform(0, 5), 1.5, rows)).astype(int)
    if random.random() < 0.15:
        columns["group"] = random.permutation(rows) % max(5, rows // random.integers(2, 30))
        signal = signal + random.normal(0, 0.7, rows)[columns["group"]]
    spec |= {key: key for key in ("exposure", "weight", "count", "group") if key in columns}

    # The extremes of several skewed effects would otherwise multiply to a rate that no book has.
    columns["y"] = outcomes(random, spec, signal.clip(-8, 8), columns.get("exposure", np.ones(rows)))
    # A target that never varies is rightly refused.
    return Table(columns, spec) if np.ptp(columns["y"]) > 0 else draw(random, family)


def wild_rows(table: Table, messages: str) -> list[int]:
    """The rows that `fit` names. Where it adds "as wild in N more", those are the next farthest from the median."""
    warning = next((line for line in messages.splitlines() if "far from all its other values" in line), "")
    named = [int(row) - 1 for row in re.findall(r"in row (\d+)", warning)]
    more = sum(map(int, re.findall(r"as wild in (\d+) more", warning)))
    y, exposure = table.columns["y"], table.factor("exposure")
    farthest = np.argsort(-abs(y - np.median(y / exposure) * exposure))
    return named + farthest[~np.isin(farthest, named)][:more].tolist()


def imbalance(table: Table, means: np.ndarray, wild: list[int]) -> float:
    """The predicted total's error, as a share of the actual total."""
    cases = table.factor("weight") * table.factor("count")
    cases[wild] = 0
    actual, absolute = cases @ table.columns["y"], cases @ abs(table.columns["y"])
    scale = absolute if abs(actual) < NEAR_ZERO * absolute else abs(actual)
    return (cases @ (means * table.factor("exposure")) - actual) / scale


def reach(table: Table, predictions: np.ndarray) -> float:
    """The farthest prediction, in highest outcomes; for a normal target, in ranges from the outcomes' middle."""
    rates = table.columns["y"] / table.factor("exposure")
    if table.spec.get("family") == "normal":
        return abs(predictions - (rates.min() + rates.max()) / 2).max() / np.ptp(rates)
    return predictions.max() / rates.max()


def faults(table: Table, folder: Path) -> dict[str, str]:
    """What is wrong with the table's model, by kind."""
    table.save(folder)
    data, spec, model, output = (folder / name for name in ("table.csv", "spec.toml", "model.json", "scored.parquet"))
    messages = ""
    for arguments in ["fit", data, "--spec", spec, "-o", model], ["predict", model, data, "-o", output]:
        done = subprocess.run([binary(), *arguments, "--threads", "1"], capture_output=True, text=True, check=False)
        if done.returncode:
            return {REFUSED: f"{arguments[0]}: {' '.join(done.stderr.split())}"}
        messages += done.stderr
    scored = pyarrow.parquet.ParquetFile(output).read(["mean", "lower", "upper"])
    means, bounds = scored["mean"].to_numpy(), [scored[side].drop_null().to_numpy() for side in ("lower", "upper")]
    error, farthest = (
        imbalance(table, means, wild_rows(table, messages)),
        reach(table, np.concatenate([means, *bounds])),
    )
    found = {}
    # Written so that NaN fails.
    if not abs(error) <= MOST_IMBALANCE:
        found[UNBALANCED] = f"the total is off by {100 * error:+.3g}%"
    if not farthest <= MOST_REACH:
        found[OUT_OF_SCALE] = f"a prediction reaches {farthest:.3g} times the outcomes"
    return found


def family_of(index: int) -> str:
    return FAMILIES[index % len(FAMILIES)]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--tables", type=int, default=1000)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--only", type=int, metavar="INDEX", help="judge this table alone")
    options.add_argument("--keep", type=Path, metavar="FOLDER", help="leave its table, spec, model and scores here")
    arguments = options.parse_args()
    if arguments.keep:
        if arguments.only is None:
            options.error("--keep needs --only")
        arguments.keep.mkdir(parents=True, exist_ok=True)

    def judge(index: int) -> tuple[int, int, dict[str, str]]:
        table = draw(np.random.default_rng([arguments.seed, index]), family_of(index))
        with tempfile.TemporaryDirectory() as scratch:
            return index, len(table.columns["y"]), faults(table, arguments.keep or Path(scratch))

    indices, tally = range(arguments.tables) if arguments.only is None else [arguments.only], Counter()
    with ThreadPoolExecutor(2) as workers:
        for index, rows, found in workers.map(judge, indices):
            tally.update((family_of(index), column) for column in ["Tables", *found])
            if found:
                print(f"{index} ({family_of(index)}, {rows} rows):", "; ".join(found.values()), flush=True)
    header = ["Tables", *FAULTS]
    print_table(
        "Sweep", ["Family", *header], ([name, *(tally[name, column] for column in header)] for name in FAMILIES)
    )
    sys.exit(any(column in FAULTS for _, column in tally))


if __name__ == "__main__":
    main()
