"""Known truths that are fitted to a table's real outcomes, by learners of several kinds, within the spec's directions."""

from dataclasses import dataclass
from functools import cached_property

import lightgbm
import numpy as np
import pandas as pd
from boosting import Boosting
from common import Dataset
from scipy.optimize import minimize
from scipy.special import expit, logit

KINDS = ["GLM", "smooth", "neural", "boosted", "forest"]
FITTED_ROWS = 6000
HIDDEN_UNITS = 24
DECAYS = [16, 4, 1]


def link(family: str, mean: np.ndarray) -> np.ndarray:
    return {"classification": logit, "fractional": logit, "normal": np.asarray}.get(family, np.log)(mean)


def inverse(family: str, linked: np.ndarray) -> np.ndarray:
    return {"classification": expit, "fractional": expit, "normal": np.asarray}.get(family, np.exp)(linked)


def loss_and_gradient(family: str, linked: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    mean = inverse(family, linked if family == "normal" else linked.clip(-30, 30))
    match family:
        case "classification":
            return np.sum(np.logaddexp(0, linked) - y * linked), mean - y
        case "poisson":
            return np.sum(mean - y * linked), mean - y
        case "gamma":
            return np.sum(y / mean + linked), 1 - y / mean
    return np.sum((mean - y) ** 2) / 2, mean - y


@dataclass
class Truths:
    """For a dataset whose spec has no lists, which these learners could not obey."""

    dataset: Dataset

    @cached_property
    def boosting(self) -> Boosting:
        return Boosting(self.dataset).fit(self.dataset.frame, leaves=[4, 12, 48], seeds=1)

    def expected(self, kind: str) -> np.ndarray:
        """Each row's expected outcome."""
        frame = self.dataset.frame
        if kind == "boosted":
            return self.boosting.predict(frame)
        if kind == "forest":
            settings = {"boosting": "rf", "num_leaves": 100, "bagging_fraction": 0.6, "bagging_freq": 1}
            settings |= {"feature_fraction_bynode": 0.5, "extra_trees": True, "objective": "regression"}
            inputs = self.boosting.inputs(frame)
            data = lightgbm.Dataset(inputs, self.dataset.target(frame))
            means = lightgbm.train(self.boosting.settings | settings, data, 100).predict(inputs)
            return means.clip(1e-4, 1 - 1e-4) if self.dataset.family == "classification" else means
        return self.network(*self.design(kind), hidden=HIDDEN_UNITS if kind == "neural" else 0)

    def design(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """Columns to learn from, and the least weight of each."""
        columns, inputs = [], self.boosting.inputs(self.dataset.frame)
        for (_, column), sign in zip(inputs.items(), self.boosting.settings["monotone_constraints"], strict=True):
            if column.dtype == "category":
                columns += [(level, -np.inf) for level in pd.get_dummies(column).to_numpy(float).T]
                continue
            values = (sign or 1) * column.astype(float).fillna(column.median()).to_numpy()
            low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
            tamed = np.arcsinh((values - middle) / ((high - low) / 2.5 or values.std() or 1))
            knots = np.linspace(*np.quantile(tamed, [0.02, 0.98]), 5)
            bases = {
                "GLM": [(values - middle) / (values.std() or 1)],
                "smooth": [np.tanh(1.5 * (tamed - knot)) for knot in knots],
                "neural": [tamed / (tamed.std() or 1)],
            }
            columns += [(column.isna().to_numpy(float), -np.inf), *((it, 0 if sign else -np.inf) for it in bases[kind])]
        return np.column_stack([column for column, _ in columns]), np.array([least for _, least in columns])

    def network(self, inputs: np.ndarray, least: np.ndarray, hidden: int) -> np.ndarray:
        """One hidden layer of tanh units, or none. Rows that it has not seen choose its weight decay."""
        family, y = self.dataset.family, self.dataset.target(self.dataset.frame)
        origin, unit = {"normal": (y.mean(), y.std()), "classification": (0, 1)}.get(family, (0, y.mean()))
        y, count = (y - origin) / unit, min(len(y) * 3 // 4, FITTED_ROWS)
        inputs = np.column_stack([inputs, np.ones(len(inputs))])
        least = np.append(least, -np.inf)

        def forward(weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            last = np.tanh(rows @ weights[1 + hidden :].reshape(-1, hidden)) if hidden else rows
            return weights[0] + last @ weights[1 : 1 + last.shape[1]], last

        def objective(weights: np.ndarray, decay: float) -> tuple[float, np.ndarray]:
            linked, last = forward(weights, inputs[:count])
            loss, slopes = loss_and_gradient(family, linked, y[:count])
            inner = inputs[:count].T @ (np.outer(slopes, weights[1 : 1 + hidden]) * (1 - last**2)) if hidden else []
            gradient = np.concatenate([[slopes.sum()], slopes @ last, np.ravel(inner)])
            decayed = np.append(0, weights[1:])
            return (loss + decay * decayed @ decayed / 2) / count, (gradient + decay * decayed) / count

        least = np.concatenate([[-np.inf], np.zeros(hidden), np.repeat(least, hidden or 1)])
        start = np.maximum(least, np.random.default_rng(0).normal(0, 0.3 if hidden else 0, len(least)))
        settings = {"jac": True, "method": "L-BFGS-B", "bounds": [(it, None) for it in least]}
        fits = [minimize(objective, start, (decay,), options={"maxiter": 200}, **settings).x for decay in DECAYS]
        best = min(fits, key=lambda it: loss_and_gradient(family, forward(it, inputs[count:])[0], y[count:])[0])
        linked = forward(best, inputs)[0]
        return origin + unit * inverse(family, linked if family == "normal" else linked.clip(-12, 12))

    def outcomes(self, expected: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """With the real outcomes' noise. A normal one keeps the size of its own row's residual."""
        real, fitted = self.dataset.target(self.dataset.frame), self.boosting.predict(self.dataset.frame)
        match self.dataset.family:
            case "classification":
                return random.binomial(1, expected)
            case "poisson":
                return random.poisson(expected)
            case "gamma":
                shape = 1 / np.mean((real / fitted - 1) ** 2)
                return expected * random.gamma(shape, 1 / shape, len(expected))
        return expected + random.choice([-1, 1], len(expected)) * (real - fitted)
