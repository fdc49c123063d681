"""Table 7's AUC, and how far the saved tables are from the smooth networks."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from paper import published
from paper.fits import Fit, spread

STAGES = ["before the penalties", "after them", "as saved", "default recipe", "non-negative linear"]


def report(datasets: dict[str, common.Dataset], splits: dict[str, int], scratch: Path) -> None:
    areas, fidelity = [], []
    for name, dataset in datasets.items():
        found, moves, members = defaultdict(list), [], []
        for seed in range(splits[name]):
            train = dataset.frame.sample(frac=0.7, random_state=seed)
            test = dataset.frame.drop(train.index)
            paper = Fit(dataset, train, "paper", seed, scratch / "split-paper.json")
            default = Fit(dataset, train, "bootstrap", seed, scratch / "split-default.json")
            means = [(1 / (1 + np.exp(-sums))).mean(axis=0) for sums in paper.log_odds(test).values()]
            means += [common.predict(fit.model, test, "--no-bounds")["mean"].to_numpy() for fit in (paper, default)]
            if name == "happiness":
                means.append(linear(dataset, train, test))
            for stage, mean in zip(STAGES, means, strict=False):
                found[stage].append(100 * roc_auc_score(dataset.target(test), mean))
            moves.append(abs(means[2] - means[1]))
            members += paper.history["members"]
        areas.append([name, splits[name], published.AUC[name], *(spread(found[stage]) for stage in STAGES)])
        fidelity.append([name, *training(pd.DataFrame(members)), *summary(np.concatenate(moves))])

    header = [
        "Data",
        "Splits",
        "Published",
        f"Paper recipe, {STAGES[0]}",
        *STAGES[1:3],
        *map(str.capitalize, STAGES[3:]),
    ]
    common.print_table("Test AUC, % (table 7)", header, areas)
    header = ["Data", "Pre-training epochs", "Penalty epochs", "Members whose penalties reached zero"]
    header += ["Largest mend, log odds", "Saved against smooth: mean gap", "99.9th percentile", "largest"]
    common.print_table("From networks to tables", header, fidelity)


def linear(dataset: common.Dataset, train: pd.DataFrame, test: pd.DataFrame) -> Any:
    names = list(dataset.spec["features"])
    return LinearRegression(positive=True).fit(train[names], dataset.target(train)).predict(test[names])


def training(members: pd.DataFrame) -> list[str]:
    epochs = members["penalty_epochs"].dropna()
    satisfied = f"{len(epochs)} of {len(members)}"
    return [spread(members["pretraining_epochs"], 0), spread(epochs, 0), satisfied, f"{members['mended'].max():.0e}"]


def summary(gaps: np.ndarray) -> list[str]:
    return [f"{gap:.0e}" for gap in (gaps.mean(), np.quantile(gaps, 0.999), gaps.max())]
