"""How often a promise on gmsc is broken, and how much it approves, beside a plain threshold and MAPIE.

The test rows stand for the population, so each threshold's true rate is known. Every draw takes its outcomes from them
with replacement. The bad model is fitted to outcomes of which nine in ten were shuffled and half the events erased, and
without the three columns of late payments, so it both ranks poorly and predicts too low.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import Dataset, parser, print_table
from mapie.risk_control import BinaryClassificationController
from monobound import MonotoneClassifier
from scipy.special import logit

RATE, CONFIDENCE = 0.02, 0.9


@dataclass
class Book:
    """A model, and the rows that stand for the population."""

    model: MonotoneClassifier
    X: pd.DataFrame
    y: np.ndarray

    def __post_init__(self) -> None:
        scored = self.model.predict_bounds(self.X)
        self.means, self.uppers = scored["mean"].to_numpy(), scored["upper"].to_numpy()

    def ours(self, drawn: np.ndarray, rate: float) -> np.ndarray:
        """Which rows of the population are approved, after a test on the drawn ones."""
        rows, counts = np.unique(drawn, return_counts=True)
        try:
            tested = self.model.with_policy(
                self.X.iloc[rows], self.y[rows], count=counts, promise=rate, confidence=CONFIDENCE
            )
        except ValueError as refusal:
            if "No threshold can keep" not in str(refusal):
                raise
            return self.means < 0
        threshold, tolerance = tested.policy_["threshold"], tested.policy_["tolerance"]
        return (self.means < threshold) & (logit(self.uppers) < logit(threshold) + tolerance)

    def plain(self, drawn: np.ndarray, rate: float) -> np.ndarray:
        ranked = drawn[np.argsort(self.means[drawn])]
        within = np.cumsum(self.y[ranked]) <= rate * np.arange(1, len(ranked) + 1)
        return self.means <= self.means[ranked][within].max(initial=-1)

    def mapie(self, drawn: np.ndarray, rate: float) -> np.ndarray:
        """Its defaults: the precision of an approval, at 100 thresholds, under Holm's correction."""
        controller = BinaryClassificationController(lambda p: np.c_[p, 1 - p], "precision", 1 - rate, CONFIDENCE)
        with warnings.catch_warnings(action="ignore"):
            threshold = controller.calibrate(self.means[drawn], 1 - self.y[drawn]).best_predict_param
        return 1 - self.means >= (np.inf if threshold is None else threshold)

    def trial(self, method: Callable[[np.ndarray, float], np.ndarray], rate: float, size: int, draws: int) -> str:
        random = np.random.default_rng(0)
        approved = [method(random.integers(len(self.y), size=size), rate) for _ in range(draws)]
        broken = np.mean([self.y[rows].sum() > rate * rows.sum() for rows in approved])
        return f"{np.mean(approved):.1%}; {broken:.1%}"

    def lines(self, name: str, rate: float, sizes: list[int], draws: int) -> Iterator[list[str]]:
        best = self.plain(np.arange(len(self.y)), rate).mean()
        for size in sizes:
            trials = (self.trial(method, rate, size, draws) for method in (self.ours, self.mapie, self.plain))
            yield [name, f"{rate:.0%}", f"{size:,}", f"{best:.1%}", *trials]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=200)
    options = arguments.parse_args()
    gmsc = Dataset.load(options.data, "gmsc")
    (train, test), random = gmsc.split(), np.random.default_rng(0)
    y, outcomes = gmsc.target(train).astype(int), gmsc.target(test).astype(int)
    features = list(gmsc.spec["features"])
    good = Book(MonotoneClassifier(spec=gmsc.spec_path).fit(train[features], y), test[features], outcomes)

    few = [name for name in features if "Days" not in name]
    spoiled = np.where(random.random(len(y)) < 0.9, random.permutation(y), y) * random.integers(2, size=len(y))
    model = MonotoneClassifier(features={name: gmsc.spec["features"][name] for name in few}, interactions="none")
    bad = Book(model.fit(train[few], spoiled), test[few], outcomes)

    cases = [(good, "Fitted", RATE, [1000, 5000, 30_000]), (bad, "Bad", RATE, [5000]), (bad, "Bad", 2 * RATE, [5000])]
    print_table(
        f"The mean share approved; and the share of {options.draws} draws that break the promise",
        ["Model", "Promise", "Outcomes", "Best possible", "monobound", "MAPIE", "Plain threshold"],
        (line for book, *case in cases for line in book.lines(*case, options.draws)),
    )


if __name__ == "__main__":
    main()
