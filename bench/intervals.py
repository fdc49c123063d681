"""Does the 90% interval hold the truth? Real feature rows, with outcomes drawn from two kinds of known truth.

A *boosted* truth is what monotone LightGBM finds in the table's real outcomes, so it has steps and interactions that
the model cannot fit. A *smooth* truth (see truth.py) is of the model's own form. Exits 1 if the interval misses a limit.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, fit, parser, predict, print_table, run
from scipy.special import logit
from truth import BoostedTruth, Truth, spec_for_outcomes

DATASETS = ["gmsc", "taiwan", "compas", "law", "heloc", "houses"]
TEST_ROWS = 3000
WIDTH_IN_SD = 2 * 1.645


def trial(dataset: Dataset, truth: Truth | BoostedTruth, seed: int) -> pd.Series:
    """The share of test rows covered, and the intervals' width over that of the members' own spread."""
    train, test = (rows[list(dataset.spec["features"])] for rows in dataset.split())
    test = test.sample(min(len(test), TEST_ROWS), random_state=seed).reset_index(drop=True)
    train = train.assign(outcome=truth.outcomes(train, np.random.default_rng([seed, 1])))
    with tempfile.TemporaryDirectory() as folder:
        spec = spec_for_outcomes(dataset, truth.regression, Path(folder))
        model = fit(train, spec, Path(folder, "model.json"), "--seed", seed)
        scored, form_error = predict(model, test), json.loads(run("inspect", model, "--json"))["form_error"]
    expected, sure = truth(test), scored[scored["confident"]]
    link, unit = (np.asarray, train["outcome"].std()) if truth.regression else (logit, 1.0)
    stated = np.asarray(link(sure["upper"]) - link(sure["lower"])) / WIDTH_IN_SD
    own = np.sqrt(np.maximum(stated**2 - (unit * form_error) ** 2, 0))
    missed = (scored["lower"] > expected) | (scored["upper"] < expected)
    return pd.Series({"covered": 1 - missed.mean(), "widening": stated.mean() / own.mean(), "form": unit * form_error})


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--first-seed", type=int, default=3000)
    options.add_argument("--datasets", nargs="+", default=DATASETS)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    seeds, missed = range(arguments.first_seed, arguments.first_seed + arguments.seeds), []

    def rows() -> Iterator[list[str]]:
        for name in arguments.datasets:
            dataset = Dataset.load(arguments.data, name)
            truth = BoostedTruth(dataset)
            boosted = sum(trial(dataset, truth, seed) for seed in seeds) / len(seeds)
            smooth = sum(trial(dataset, Truth(dataset, seed, truth.regression), seed) for seed in seeds) / len(seeds)
            if not (0.85 <= boosted.covered <= 0.97 and smooth.covered <= 0.97 and smooth.widening <= 1.3):
                missed.append(name)
            yield [
                name,
                f"{boosted.covered:.1%}",
                f"{boosted.form:.3f}",
                f"{smooth.covered:.1%}",
                f"{smooth.widening:.2f}×",
            ]

    header = ["Rows", "Boosted: covered", "Form error", "Smooth: covered", "Width over the members' own"]
    print_table("The 90% interval", header, rows())
    if missed:
        print("\nOutside the limits:", ", ".join(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
