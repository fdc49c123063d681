"""Monotone LightGBM on a dataset's spec, tuned by cross-validation: the strongest peer, and a source of hard truths."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from common import SIGNS, Dataset

LEAVES = [4, 8, 24]
RATE = 0.05


class Boosting:
    """It gets the spec's directions, and running sums for a strong list. Special codes are read as missing."""

    def __init__(self, dataset: Dataset, threads: int = 1) -> None:
        self.dataset = dataset
        features = dataset.spec["features"]
        self.keys = {name: {"shape": keys} if isinstance(keys, str) else keys for name, keys in features.items()}
        self.settings: dict[str, Any] = {
            "objective": {"classification": "binary", "normal": "regression"}.get(dataset.family, dataset.family),
            "monotone_constraints": [SIGNS.get(keys["shape"], 0) for keys in self.keys.values()],
            "learning_rate": RATE,
            "num_threads": threads,
            "verbose": -1,
        }
        self.boosters: list[lightgbm.Booster] = []

    def inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        def column(name: str, keys: dict[str, Any]) -> Any:
            if keys["shape"] == "categorical":
                return pd.Categorical(rows[name], self.dataset.frame[name].dropna().unique())
            if "order" in keys:
                return rows[name].map({grade: rank for rank, grade in enumerate(keys["order"])})
            numbers = pd.to_numeric(rows[name], errors="coerce")
            special = keys.get("special", self.dataset.spec.get("special", []))
            return numbers.mask(numbers.isin(special)).clip(upper=keys.get("cap"))

        inputs = pd.DataFrame({name: column(name, keys) for name, keys in self.keys.items()})
        for names in self.dataset.spec.get("strong", []):
            inputs[names] = inputs[names].cumsum(axis=1)
        return inputs.set_axis([f"x{position}" for position in range(len(self.keys))], axis=1)

    def fit(self, rows: pd.DataFrame, leaves: list[int] = LEAVES, seeds: int = 3) -> "Boosting":
        """Three-fold cross-validation chooses among the `leaves`, and the number of trees."""
        data = lightgbm.Dataset(self.inputs(rows), self.dataset.target(rows), free_raw_data=False)

        def tuned(count: int) -> tuple[float, int, int]:
            settings, stop = self.settings | {"num_leaves": count}, lightgbm.early_stopping(30, verbose=False)
            losses = next(iter(lightgbm.cv(settings, data, 1500, nfold=3, stratified=False, callbacks=[stop]).values()))
            return min(losses), count, len(losses)

        _, count, trees = min(map(tuned, leaves))
        sampling = {"bagging_fraction": 0.8, "bagging_freq": 1, "feature_fraction": 0.8} if seeds > 1 else {}
        settings = self.settings | sampling | {"num_leaves": count}
        self.boosters = [lightgbm.train(settings | {"seed": seed}, data, trees) for seed in range(seeds)]
        return self

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return np.mean([booster.predict(self.inputs(rows)) for booster in self.boosters], axis=0)
