"""Trees beside LightGBM's: the cost of the trial, the speed of scoring, and what the proof finds."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import SIGNS, Dataset, parser, print_table
from monobound import MonotoneClassifier, NotMonotoneError, _core

QUIET = {"objective": "binary", "verbose": -1, "num_threads": 1}


def cpu_seconds(works: dict[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """The least processor time of each, taken in turns."""

    def once(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    rounds = [{name: once(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: min(times[name] for times in rounds) for name in works}


def numbers(dataset: Dataset) -> tuple[pd.DataFrame, np.ndarray, dict[str, str]]:
    """The features as plain numbers with codes as missing values, the outcomes, and the directions."""
    declared = {
        name: keys if isinstance(keys, str) else keys["shape"] for name, keys in dataset.spec["features"].items()
    }
    X = dataset.frame[list(declared)].select_dtypes("number").astype(float)
    shapes = {name: declared[name] if declared[name] in SIGNS else "free" for name in X}
    return X.mask(X.isin(dataset.spec.get("special", []))), dataset.target(dataset.frame), shapes


def boost(X: pd.DataFrame, y: np.ndarray, shapes: dict[str, str], trees: int, **settings: Any) -> lightgbm.Booster:
    signs = [SIGNS.get(shape, 0) for shape in shapes.values()]
    return lightgbm.train(QUIET | {"monotone_constraints": signs} | settings, lightgbm.Dataset(X, y), trees)


def adopt(champion: Any, X: pd.DataFrame, y: np.ndarray, shapes: dict[str, str]) -> MonotoneClassifier:
    return MonotoneClassifier(shapes, champion=champion, interactions="none", members=2, n_jobs=1).fit(X[:500], y[:500])


def trial(folder: Path) -> None:
    def line(name: str) -> list[str]:
        X, y, shapes = numbers(Dataset.load(folder, name))
        models = {trees: MonotoneClassifier(shapes, trees=trees, n_jobs=1) for trees in ("none", "auto")}  # type: ignore[arg-type]
        times = cpu_seconds({trees: lambda it=it: it.fit(X, y) for trees, it in models.items()})  # type: ignore[misc]
        kept = models["auto"].inspect().get("trees", {"own": 0})["own"]
        return [name, kept, f"{times['none']:.2f}", f"{times['auto'] / times['none']:.2f}"]

    names = ["gmsc", "heloc", "taiwan", "compas", "german", "hmeq"]
    print_table("The trial", ["Table", "Trees kept", "Fit without, s", "Times as long with"], map(line, names))


def scoring(folder: Path) -> None:
    X, y, shapes = numbers(Dataset.load(folder, "taiwan"))
    booster, matrix = boost(X, y, shapes, 300, max_depth=4, num_leaves=16), X.to_numpy()
    other, ours = (
        xgboost.train({"max_depth": 4, "nthread": 1}, xgboost.DMatrix(matrix, y), 300),
        adopt(booster, X, y, shapes),
    )
    works: dict[str, Callable[[], object]] = {
        "monobound": lambda: ours.predict_proba(X),
        "LightGBM": lambda: booster.predict(matrix, num_threads=1),
        "XGBoost": lambda: other.inplace_predict(matrix),
    }
    times = cpu_seconds(works, 5)
    lines = ([name, f"{1e9 * seconds / 300 / len(X):.2f}"] for name, seconds in times.items())
    print_table("Scoring 300 trees of depth 4", ["", "Nanoseconds for a tree and a row"], lines)


def proof(folder: Path) -> None:
    X, y, shapes = numbers(Dataset.load(folder, "heloc"))

    def verdict(method: str, seed: int) -> str:
        sampling = {"seed": seed, "bagging_freq": 1, "bagging_fraction": 0.7, "feature_fraction": 0.7}
        booster = boost(X[:3000], y[:3000], shapes, 30, monotone_constraints_method=method, **sampling)
        try:
            adopt(booster, X, y, shapes)
        except NotMonotoneError as error:
            first, second = booster.predict(error.rows)
            assert first > second
            return "shown"
        except ValueError as error:
            assert "cannot be proven" in str(error)
            return "neither"
        return "accepted"

    def line(method: str) -> list[object]:
        verdicts = [verdict(method, seed) for seed in range(25)]
        return [method, *map(verdicts.count, ("accepted", "shown", "neither"))]

    header = ["Constraints", "Accepted", "Shown to break", "Proven neither way"]
    print_table("25 LightGBM fits with missing values", header, map(line, ("basic", "intermediate", "advanced")))

    large = boost(X, y, shapes, 1000, learning_rate=0.02)
    text, saved = large.model_to_string(), adopt(large, X, y, shapes)._model.text()
    works: dict[str, Callable[[], object]] = {
        "LightGBM reads its file": lambda: lightgbm.Booster(model_str=text),
        "Ours is read and certified": lambda: _core.Model(saved),
        "A fit reads and proves LightGBM's": lambda: adopt(large, X, y, shapes),
    }
    print_table("1,000 trees", ["", "Seconds"], ([name, f"{it:.3f}"] for name, it in cpu_seconds(works).items()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = parser(__doc__).parse_args().data
    for part in trial, scoring, proof:
        part(data)
