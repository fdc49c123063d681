"""Known truths over a dataset's real rows. They obey the spec's directions, and share no code with the product."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import SIGNS, Dataset

Curve = Callable[[np.ndarray], np.ndarray]
SPREAD = 1.3  # of the true log odds over the rows; the public datasets' fits have 0.9 to 1.6


@dataclass
class Column:
    """One numeric feature, with its tails drawn in so that the truth stays bounded and smooth."""

    name: str
    sign: int
    special: list[float]
    cap: float
    centre: float = 0.0
    width: float = 1.0

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """Capped, and NaN for a special code."""
        raw = frame[self.name].to_numpy(dtype=float)
        return np.where(np.isin(raw, self.special), np.nan, np.minimum(raw, self.cap))

    def scaled(self, frame: pd.DataFrame) -> np.ndarray:
        """Signed so that the truth rises with it."""
        squeezed = np.arcsinh((np.nan_to_num(self.values(frame), nan=self.centre) - self.centre) / self.width)
        return (self.sign or 1) * 4 * np.tanh(squeezed / 4)


def rising(random: np.random.Generator) -> Curve:
    """A line plus a step, in random shares."""
    share, middle, steepness = random.uniform(0, 1), random.normal(0, 0.7), random.uniform(0.7, 2.5)
    return lambda x: share * x + (1 - share) * np.tanh(steepness * (x - middle))


def wavy(random: np.random.Generator) -> Curve:
    slope, phase, frequency = random.normal(0, 0.5), random.uniform(0, 2 * np.pi), random.uniform(0.5, 2)
    return lambda x: slope * x + np.sin(frequency * x + phase)


class Truth:
    """A sum of one function for each feature, or for each strong list.

    `flaw` breaks what the model assumes: "interaction" adds the product of two features, and "direction" reverses the
    strongest monotone feature that is in no list.
    """

    def __init__(self, dataset: Dataset, seed: int, flaw: str | None = None) -> None:
        random, spec, frame = np.random.default_rng(seed), dataset.spec, dataset.frame
        self.columns = read_columns(dataset)
        self.parts: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {}
        for names in spec.get("strong", []):
            self.add_strong(random, [self.columns[name] for name in names])
        for names in spec.get("weak", []):
            self.add_weak(random, [self.columns[name] for name in names])
        listed = {name for names in spec.get("strong", []) + spec.get("weak", []) for name in names}
        alone = [column for column in self.columns.values() if column.name not in listed]
        for column in alone:
            self.add_curve(column.name, column, (rising if column.sign else wavy)(random), random.exponential())
        for name in spec["features"]:
            self.add_levels(random, name, frame)

        strength = {column.name: self.parts[column.name](frame).std() for column in alone if column.sign}
        strongest = sorted(strength, key=lambda name: -strength[name])
        if flaw == "direction":
            right = self.parts[strongest[0]]
            self.parts[strongest[0]] = lambda rows: -right(rows)
        if flaw == "interaction":
            first, second = (self.columns[name] for name in strongest[:2])
            product = lambda rows: np.exp((first.scaled(rows) + second.scaled(rows)) / 2)
            size = 0.7 * self.total(frame).std() / product(frame).std()
            self.parts["interaction"] = lambda rows: size * product(rows)

        total = self.total(frame)
        self.scale, self.offset = SPREAD / total.std(), -SPREAD * total.mean() / total.std()
        rate = dataset.target(frame).mean()
        for _ in range(50):
            self.offset += 4 * (rate - self.link(total).mean())

    def add_curve(self, name: str, column: Column, curve: Curve, size: float) -> None:
        self.parts[name] = lambda rows: size * curve(column.scaled(rows))

    def add_strong(self, random: np.random.Generator, columns: list[Column]) -> None:
        """Diminishing returns in one weighted total: not a sum of curves of the features or of their prefix sums."""
        weights, size = np.sort(random.uniform(0.3, 3, len(columns)))[::-1], 0.5 + random.exponential()

        def part(rows: pd.DataFrame) -> np.ndarray:
            amounts = np.column_stack([np.nan_to_num(column.values(rows)) for column in columns])
            return columns[0].sign * size * np.log1p(amounts @ weights)

        self.parts[columns[0].name] = part

    def add_weak(self, random: np.random.Generator, columns: list[Column]) -> None:
        """Each feature has the curves of all that it outranks, and one more."""
        for count in range(1, len(columns) + 1):
            curve, size = rising(random), random.exponential()
            for column in columns[:count]:
                shared = Column(
                    column.name, column.sign, column.special, column.cap, columns[0].centre, columns[0].width
                )
                self.add_curve(f"{column.name} {count}", shared, curve, size)

    def add_levels(self, random: np.random.Generator, name: str, frame: pd.DataFrame) -> None:
        column = self.columns.get(name)

        def levels(rows: pd.DataFrame) -> pd.Series:
            raw = rows[name].fillna(np.inf)
            return raw if column is None else raw.where(np.isnan(column.values(rows)))

        effects = {level: random.normal(0, 0.7) for level in levels(frame).dropna().unique()}
        self.parts[f"{name} levels"] = lambda rows: levels(rows).map(effects).fillna(0).to_numpy(dtype=float)

    def total(self, frame: pd.DataFrame) -> np.ndarray:
        return np.sum([part(frame) for part in self.parts.values()], axis=0)

    def link(self, total: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-self.offset - self.scale * total))

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        return self.link(self.total(frame))

    def outcomes(self, frame: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
        return random.binomial(1, self(frame))


def read_columns(dataset: Dataset) -> dict[str, Column]:
    columns = {}
    for name, entry in dataset.spec["features"].items():
        keys = {"shape": entry} if isinstance(entry, str) else entry
        if keys["shape"] != "categorical":
            special = keys.get("special", dataset.spec.get("special", []))
            column = Column(name, SIGNS.get(keys["shape"], 0), special, keys.get("cap", np.inf))
            low, column.centre, high = np.nanquantile(column.values(dataset.frame), [0.25, 0.5, 0.75])
            column.width = (high - low) or 1.0
            columns[name] = column
    return columns


def shifted(truth: Truth, frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Rows pushed toward the rarer outcome: each monotone value, half of the time, becomes the most extreme of its own
    and five others'."""
    toward = -1 if truth(frame).mean() > 0.6 else 1
    result = frame.copy()
    for column in (column for column in truth.columns.values() if column.sign):
        own, sign = column.values(frame), toward * column.sign
        others = sign * (sign * random.choice(own[~np.isnan(own)], (5, len(own)))).max(axis=0)
        moves = (sign * others > sign * own) & (random.random(len(own)) < 0.5)
        result[column.name] = np.where(moves, others, frame[column.name])
    return result
