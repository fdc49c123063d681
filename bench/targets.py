"""The families and the resampler: known truths, statsmodels' GLM, and motor claims beside LightGBM and hessboost."""

import json
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hessboost
import lightgbm
import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import SIGNS, Dataset, fit, parser, predict, print_table, run, write
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance

Random = np.random.Generator
FEATURES = {"a": "increasing", "b": "decreasing", "c": "free"}
MEMBERS, THREADS, TREES = 10, 2, 100


@dataclass
class Case:
    """Training rows, and the GLM that is right for those of them that are independent."""

    rows: pd.DataFrame
    family: sm.families.Family
    keys: dict[str, object] = field(default_factory=dict)
    independent: pd.DataFrame | None = None
    # What sampling by outcome has added to the log odds.
    shift: float = 0.0


def features(random: Random, count: int) -> pd.DataFrame:
    rows = pd.DataFrame(random.normal(size=(count, 3)), columns=list(FEATURES))
    return rows.assign(eta=-1.5 + 0.5 * rows.a - 0.3 * rows.b + 0.2 * rows.c)


def regression(rows: pd.DataFrame, law: sm.families.Family, **keys: object) -> Case:
    return Case(rows, law, {"task": "regression", **keys})


def normal(random: Random) -> Case:
    rows = features(random, 10_000)
    return regression(rows.assign(y=random.normal(rows.eta)), sm.families.Gaussian())


def poisson(random: Random, dispersion: float = 1) -> Case:
    rows = features(random, 10_000).assign(e=random.uniform(0.02, 2, 10_000))
    mean = rows.e * np.exp(rows.eta)
    if dispersion > 1:
        mean = random.gamma(mean / (dispersion - 1), dispersion - 1)
    return regression(rows.assign(y=random.poisson(mean)), sm.families.Poisson(), family="poisson", exposure="e")


def overdispersed(random: Random) -> Case:
    return poisson(random, 5)


def gamma(random: Random) -> Case:
    rows = features(random, 10_000)
    rows["y"] = random.gamma(0.7, np.exp(rows.eta) / 0.7)
    return regression(rows, sm.families.Gamma(sm.families.links.Log()), family="gamma")


def tweedie(random: Random) -> Case:
    rows = features(random, 10_000).assign(e=random.uniform(0.02, 2, 10_000))
    root = np.exp(rows.eta / 2)
    rows["y"] = random.gamma(random.poisson(rows.e * root), root)
    return regression(rows, sm.families.Tweedie(var_power=1.5), family="tweedie", exposure="e")


def labelled(random: Random, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(y=random.binomial(1, expit(rows.eta)))


def copies(random: Random) -> Case:
    rows = labelled(random, features(random, 3000))
    return Case(rows.loc[rows.index.repeat(6)], sm.families.Binomial(), independent=rows)


def groups(random: Random) -> Case:
    rows = labelled(random, features(random, 3000)).assign(customer=range(3000))
    months = rows.loc[rows.index.repeat(6)]
    months = months.assign(c=months.c + random.normal(0, 0.03, len(months)))
    return Case(months, sm.families.Binomial(), {"group": "customer"}, rows)


def counts(random: Random) -> Case:
    rows = features(random, 50_000).round()
    rows = labelled(random, rows.assign(eta=-1.5 + 0.5 * rows.a - 0.3 * rows.b + 0.2 * rows.c))
    return Case(rows.value_counts().reset_index(), sm.families.Binomial(), {"count": "count"}, rows)


def one_in_five(random: Random) -> Case:
    rows = labelled(random, features(random, 30_000))
    kept = rows[(rows.y == 1) | (random.random(len(rows)) < 0.2)]
    return Case(kept, sm.families.Binomial(), {"base_rate": rows.y.mean()}, shift=np.log(5))


CASES = [normal, poisson, overdispersed, gamma, tweedie, copies, groups, counts, one_in_five]


def compare(case: Case, test: pd.DataFrame, folder: Path, seed: int) -> list[float]:
    """How often intervals hold the truth and the GLM; and the median distance from it and width against it."""
    keys = {"target": "y", **case.keys, **{f"features.{name}": shape for name, shape in FEATURES.items()}}
    (spec := folder / "spec.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    ours = predict(fit(case.rows, spec, folder / "model.json", "--seed", seed), test, "--budget", 1)
    link, sure = case.family.link, ours.confident.to_numpy()

    rows = case.rows if case.independent is None else case.independent
    exposure = rows.get("e", np.ones(len(rows)))
    glm = sm.GLM(rows.y / exposure, sm.add_constant(rows[list(FEATURES)]), case.family, var_weights=exposure)
    theirs = glm.fit(scale="X2").get_prediction(sm.add_constant(test[list(FEATURES)]), which="linear")
    estimate = pd.Series(theirs.predicted - case.shift)
    distance = np.abs(link(ours["mean"]) - estimate) / theirs.se
    width = (link(ours.upper[sure]) - link(ours.lower[sure])) / (2 * 1.645 * theirs.se[sure])
    held = [pd.Series(link.inverse(eta)).between(ours.lower, ours.upper)[sure].mean() for eta in (test.eta, estimate)]
    return [*held, np.median(distance), np.median(width)]


def truths(seeds: range, names: list[str] | None) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for make in (make for make in CASES if not names or make.__name__ in names):
            results = []
            for seed in seeds:
                random = np.random.default_rng(seed)
                results.append(compare(make(random), features(random, 1000), Path(folder), seed))
            covered, agreed, distance, width = np.mean(results, axis=0)
            yield [
                make.__name__.replace("_", " "),
                f"{covered:.0%}",
                f"{agreed:.0%}",
                f"{distance:.2f}",
                f"{width:.2f}×",
            ]


def timed(work: Callable[[], Any]) -> tuple[Any, list[str]]:
    """What the work returns, and its wall and CPU seconds."""

    def clocks() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])

    start = clocks()
    return work(), [f"{spent:.2f}" for spent in clocks() - start]


def motor(dataset: Dataset) -> Iterator[list[str]]:
    train, test = dataset.split()
    shapes = {name: keys if isinstance(keys, str) else keys["shape"] for name, keys in dataset.spec["features"].items()}
    labels = [name for name, shape in shapes.items() if shape == "categorical"]
    signs = [SIGNS.get(shape, 0) for shape in shapes.values()]

    def matrix(rows: pd.DataFrame) -> np.ndarray:
        codes = {name: pd.Categorical(rows[name], sorted(train[name].unique())).codes for name in labels}
        return rows[list(shapes)].assign(**codes).to_numpy(np.float32)

    def deviance(rates: np.ndarray) -> str:
        return f"{100 * mean_poisson_deviance(test.ClaimNb, rates * test.Exposure):.2f}"

    with tempfile.TemporaryDirectory() as folder:
        data, model = write(train, Path(folder, "train.parquet")), Path(folder, "model.json")
        _, spent = timed(lambda: run("fit", data, "--spec", dataset.spec_path, "-o", model, "--threads", THREADS))
        yield ["monobound's command", deviance(predict(model, test, "--no-bounds")["mean"]), *spent]

    X, test_X, rates = matrix(train), matrix(test), (train.ClaimNb / train.Exposure).to_numpy()
    weights = train.Exposure.to_numpy() * np.random.default_rng(0).exponential(size=(MEMBERS, len(train)))
    shared = {"learning_rate": 0.1, "monotone_constraints": signs}

    def by_lightgbm(weight: np.ndarray) -> Any:
        settings = shared | {"objective": "poisson", "num_leaves": 8, "verbose": -1, "num_threads": THREADS}
        categorical = [list(shapes).index(name) for name in labels]
        return lightgbm.train(
            settings, lightgbm.Dataset(X, rates, weight=weight, categorical_feature=categorical), TREES
        )

    def by_hessboost(weight: np.ndarray) -> Any:
        settings = shared | {"objective": "count:poisson", "max_depth": 4, "nthread": THREADS}
        types = ["c" if name in labels else "q" for name in shapes]
        data = hessboost.DMatrix(X, rates, weight=weight, feature_types=types, enable_categorical=True)
        return hessboost.train(settings, data, TREES)

    for name, learner in {"LightGBM": by_lightgbm, "hessboost": by_hessboost}.items():
        members, spent = timed(lambda learner=learner: [learner(weight) for weight in weights])
        yield [
            f"{name}, ten members",
            deviance(np.mean([member.predict(test_X) for member in members], axis=0)),
            *spent,
        ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["truths", "motor"])
    options.add_argument("--cases", nargs="+")
    options.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FROM", "TO"))
    arguments = options.parse_args()
    if arguments.only != "motor":
        header = ["Table", "Truth in the interval", "GLM in it", "Distance in the GLM's errors", "Width against its"]
        print_table("Straight-line truths", header, truths(range(*arguments.seeds), arguments.cases))
    if arguments.only != "truths":
        header = ["Model", "Deviance × 100", "Seconds to fit", "CPU seconds"]
        print_table("Motor claims", header, motor(Dataset.load(arguments.data, "motor")))


if __name__ == "__main__":
    main()
