"""Accuracy and speed beside LightGBM, XGBoost, hessboost and EBM: two threads, one run.

We have all our defaults. Each booster has ten members, and EBM has four bags and its default pairs.

The peers get the spec's directions without its pairs, with special codes read as missing. They get a numpy array, and we
get the data frame.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hessboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import SIGNS, Dataset, binary, measure, parser, print_table, seconds, side_by_side, write, write_spec
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from monobound import MonotoneClassifier, MonotoneRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error

MEMBERS, THREADS, TREES = 10, 2, 100
LARGE = ["gmsc", "compas", "law", "heloc", "taiwan", "houses", "hmeq", "telco"]
SMALL = ["happiness", "mammography", "auto-mpg"]
SHAPES = [(10_000, 10), (100_000, 10), (1_000_000, 10), (10_000, 100), (100_000, 100)]
Predict = Callable[[], np.ndarray]


class Contest:
    """One dataset's split. Each entrant is a method that fits, and returns a call that scores the test rows."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.regression = dataset, dataset.is_regression
        self.train, self.test = dataset.split()
        self.y, self.labels = dataset.target(self.train), self.train[dataset.spec["target"]].to_numpy()
        keys = {
            name: {"shape": keys} if isinstance(keys, str) else keys for name, keys in dataset.spec["features"].items()
        }
        self.signs = [SIGNS.get(entry["shape"], 0) for entry in keys.values()]
        categorical = [name for name, entry in keys.items() if entry["shape"] == "categorical" or name == "charge_id"]
        self.categorical = [name in categorical for name in keys]

        def matrix(frame: pd.DataFrame) -> np.ndarray:
            def column(name: str) -> pd.Series:
                if name in categorical:
                    return frame[name].map(
                        {level: code for code, level in enumerate(self.train[name].dropna().unique())}
                    )
                if "order" in keys[name]:
                    return frame[name].map({grade: rank for rank, grade in enumerate(keys[name]["order"])})
                numbers = pd.to_numeric(frame[name], errors="coerce")
                return numbers.mask(numbers.isin(keys[name].get("special", dataset.spec.get("special", []))))

            return np.column_stack([column(name) for name in keys]).astype(np.float32)

        self.X, self.test_X = matrix(self.train), matrix(self.test)
        self.raw, self.test_raw = self.train[list(keys)], self.test[list(keys)]
        self.weights = np.random.default_rng(0).exponential(size=(MEMBERS, len(self.y)))

    def quality(self, predict: Predict) -> float:
        metric = root_mean_squared_error if self.regression else roc_auc_score
        return metric(self.dataset.target(self.test), predict())

    def monobound(self, threads: int = THREADS) -> Predict:
        """Scored with the variance, the confidence and the interval, which the peers are spared, and the least search."""
        model = self.fitted(threads)
        return lambda: model.predict_bounds(self.test_raw, budget=1)["mean"]

    def whole_job(self) -> Predict:
        """With both bounds of every row, and a decision."""
        model, threshold = self.fitted(THREADS), float(np.median(self.y)) if self.regression else 0.3
        return lambda: model.predict_bounds(self.test_raw, threshold=threshold)["mean"]

    def means(self) -> Predict:
        """The predictions alone, which is all that EBM gives."""
        model = self.fitted(THREADS)
        return lambda: model.predict(self.test_raw) if self.regression else model.predict_proba(self.test_raw)[:, 1]

    def fitted(self, threads: int) -> MonotoneClassifier | MonotoneRegressor:
        estimator = MonotoneRegressor if self.regression else MonotoneClassifier
        return estimator(spec=self.dataset.spec_path, n_jobs=threads).fit(self.raw, self.labels)

    def variants(self) -> dict[str, Callable[[], Predict]]:
        return {"default": self.monobound, "alone": lambda: self.monobound(1)}

    def boosters(self, library: Any) -> list[Any]:
        """XGBoost and hessboost share an interface."""
        objective = "reg:squarederror" if self.regression else "binary:logistic"
        settings = {"objective": objective, "max_depth": 4, "learning_rate": 0.1, "nthread": THREADS}
        settings["monotone_constraints"] = tuple(self.signs) if library is xgboost else self.signs
        types = ["c" if categorical else "q" for categorical in self.categorical]
        data = (
            library.DMatrix(self.X, self.y, weight=row, feature_types=types, enable_categorical=True)
            for row in self.weights
        )
        return [library.train(settings, matrix, TREES) for matrix in data]

    def hessboost(self) -> Predict:
        boosters = self.boosters(hessboost)
        return lambda: np.mean([booster.predict(self.test_X) for booster in boosters], axis=0)

    def xgboost(self) -> Predict:
        boosters = self.boosters(xgboost)
        return lambda: np.mean([booster.inplace_predict(self.test_X) for booster in boosters], axis=0)

    def lightgbm(self) -> Predict:
        settings = {"objective": "regression" if self.regression else "binary", "num_leaves": 8, "verbose": -1}
        settings |= {"learning_rate": 0.1, "monotone_constraints": self.signs, "num_threads": THREADS}
        categorical = np.flatnonzero(self.categorical).tolist()
        data = (lightgbm.Dataset(self.X, self.y, weight=row, categorical_feature=categorical) for row in self.weights)
        boosters = [lightgbm.train(settings, matrix, TREES) for matrix in data]
        return lambda: np.mean([booster.predict(self.test_X, num_threads=THREADS) for booster in boosters], axis=0)

    def ebm(self) -> Predict:
        types = ["nominal" if categorical else "continuous" for categorical in self.categorical]
        estimator = ExplainableBoostingRegressor if self.regression else ExplainableBoostingClassifier
        model = estimator(feature_types=types, monotone_constraints=self.signs, outer_bags=4, n_jobs=THREADS)
        model.fit(self.X, self.y)
        return lambda: model.predict(self.test_X) if self.regression else model.predict_proba(self.test_X)[:, 1]


def ours(times: dict[str, float], peer: str) -> list[str]:
    """Our milliseconds, with their ratio to the peer; and two threads' gain."""
    default = times["default"]
    return [f"{float(f'{1e3 * default:.3g}'):,g} ({times[peer] / default:.1f}×)", f"{times['alone'] / default:.2f}×"]


def fitting(contest: Contest) -> list[str]:
    """Against hessboost, which is the fastest peer at it."""
    times = side_by_side(contest.variants() | {"hessboost": contest.hessboost}, 3)
    return [contest.dataset.name, f"{1e3 * times['hessboost']:,.0f}", *ours(times, "hessboost")]


def generated(rows: int, features: int, folder: Path) -> Contest:
    """So many training rows of correlated continuous features. Half are increasing, and later ones matter less."""
    random, size = np.random.default_rng(0), rows * 10 // 7 + 2
    values = random.normal(size=(size, features)) + random.normal(0, 0.5, size=(size, 1))
    place = np.arange(features)
    effects = np.where(place % 2, np.sin(values + place), np.tanh(values)) / (1 + place / 5)
    frame = pd.DataFrame(values).add_prefix("x")
    shapes = {name: "free" if at % 2 else "increasing" for at, name in enumerate(frame)}
    frame["y"] = (effects.sum(axis=1) + random.logistic(size=size) > 2).astype(int)
    spec = write_spec({"target": "y", "features": shapes}, folder / "spec.toml")
    return Contest(Dataset(f"{rows:,} × {features}", frame, spec))


def scoring(contest: Contest) -> list[str]:
    """Against hessboost, the fastest peer that scores ten members, and EBM, which averages them beforehand."""
    fits = contest.variants() | {"hessboost": contest.hessboost, "EBM": contest.ebm, "whole": contest.whole_job}
    fits["means"] = contest.means
    times = side_by_side({name: fit() for name, fit in fits.items()}, 7)
    whole = f"{1e3 * times['whole']:.3g} ({times['hessboost'] / times['whole']:.2g}×)"
    means = [f"{1e3 * times['EBM']:.2f}", f"{1e3 * times['means']:.3g} ({times['EBM'] / times['means']:.1f}×)"]
    return [contest.dataset.name, f"{1e3 * times['hessboost']:.1f}", *ours(times, "hessboost"), whole, *means]


def memory(dataset: Dataset) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        data, model = write(dataset.frame, Path(folder, "data.csv")), Path(folder, "model.json")
        jobs = {
            "fit": [data, "--spec", dataset.spec_path, "-o", model],
            "predict": [model, data, "--threshold", 0.3, "--witness", "-o", Path(folder, "scored.csv")],
        }
        for job, arguments in jobs.items():
            best = min(measure(binary(), job, *arguments, "--threads", THREADS) for _ in range(3))
            yield [f"`{job}`", f"{best.seconds:.2f}", f"{best.megabytes:.0f}"]


def accuracy(contest: Contest, times: list[list[str]]) -> list[str]:
    """Also adds each entrant's one timed run to `times`."""
    entrants = [contest.monobound, contest.ebm, contest.lightgbm, contest.xgboost, contest.hessboost]
    fitted: list[Predict] = []
    spent = [seconds(lambda fit=fit: fitted.append(fit()), 1) for fit in entrants]
    if contest.dataset.name in LARGE:
        cells = [f"{fit:.2f} / {1e3 * seconds(predict):.1f}" for fit, predict in zip(spent, fitted, strict=True)]
        times.append([contest.dataset.name, *cells])
    name = f"{contest.dataset.name} ({'RMSE' if contest.regression else 'AUC'})"
    return [name, *(f"{contest.quality(predict):.4f}" for predict in fitted)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["speed", "shapes", "accuracy"])
    options.add_argument("--datasets", nargs="+", default=LARGE + SMALL)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    contests = [Contest(Dataset.load(arguments.data, name)) for name in arguments.datasets]
    header = ["Data", "hessboost, ms", "monobound, ms", "Two threads against one"]
    if arguments.only in (None, "shapes"):
        with tempfile.TemporaryDirectory() as folder:
            print_table("Fitting", header, (fitting(generated(*shape, Path(folder))) for shape in SHAPES))
    if arguments.only in (None, "speed"):
        large = [contest for contest in contests if contest.dataset.name in LARGE]
        print_table("Fitting", header, map(fitting, large))
        more = ["With bounds and a decision, ms", "EBM, ms", "Predictions alone, ms"]
        print_table("Scoring", header + more, map(scoring, large))
        print_table(
            "The command line on all of gmsc",
            ["Command", "Seconds", "Peak MB"],
            memory(Dataset.load(arguments.data, "gmsc")),
        )
    if arguments.only in (None, "accuracy"):
        header, times = ["Data", "monobound, default", "EBM", "LightGBM", "XGBoost", "hessboost"], []
        print_table("Accuracy", header, (accuracy(contest, times) for contest in contests))
        print_table("Every peer: seconds to fit / milliseconds to score", header, times)


if __name__ == "__main__":
    main()
