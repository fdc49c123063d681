"""Fitted models, their unsure rows, and how figures over seeds are written."""

import functools
import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd

from paper import published

RECIPES = {"paper recipe": "paper", "default recipe": "bootstrap"}
MATCHED = "paper recipe, matched ε"


def lab_binary() -> Path:
    """The `paper_lab` example, beside the command."""
    return Path(common.binary()).parent / "examples" / "paper_lab"


def lab(command: str, rows: pd.DataFrame, *arguments: object) -> Any:
    line = [str(lab_binary()), command, "-", *map(str, arguments)]
    text = rows.to_csv(index=False)
    return json.loads(subprocess.run(line, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout)


class Fit:
    """A model in a scratch folder. Under the paper recipe its smooth networks are kept too."""

    def __init__(self, dataset: common.Dataset, rows: pd.DataFrame, recipe: str, seed: int, model: Path) -> None:
        self.dataset, self.rows, self.seed, self.model = dataset, rows, seed, model
        if recipe == "paper":
            self.history = lab("fit", rows, dataset.spec_path, model, seed)
            model.with_suffix(".history").write_text(json.dumps(self.history))
        else:
            common.fit(rows, dataset.spec_path, model, "--recipe", recipe, "--seed", seed)

    @functools.cached_property
    def scored(self) -> pd.DataFrame:
        return common.predict(self.model, self.rows, "--no-bounds")

    @functools.cached_property
    def features(self) -> dict[str, Any]:
        return dict(json.loads(common.run("inspect", self.model, "--json"))["features"])

    def log_odds(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """The smooth networks' sums, member by row, at the stages `pretrained` and `penalised`."""
        stages = lab("sums", rows, self.model, self.model.with_suffix(".history"))
        return {stage: np.array(sums) for stage, sums in stages.items()}


@dataclass
class Case:
    """A fit at one ε. As in the paper, it is judged on its own training rows, which are all supported."""

    fit: Fit
    epsilon: float = published.EPSILON
    searches: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def matched(cls, fit: Fit, name: str) -> "Case":
        """At the ε that leaves the same share of rows unsure as the paper reports."""
        return cls(fit, float(fit.scored["variance"].quantile(1 - published.UNSURE[published.EPSILON][name] / 100)))

    @functools.cached_property
    def unsure(self) -> pd.DataFrame:
        return self.fit.rows[self.fit.scored["variance"].to_numpy() >= self.epsilon].reset_index(drop=True)

    def sample(self, rows: int) -> pd.DataFrame:
        """At most this many of the unsure rows."""
        return self.unsure.sample(min(rows, len(self.unsure)), random_state=self.fit.seed)

    def predict(self, rows: pd.DataFrame, *options: object) -> pd.DataFrame:
        return common.predict(self.fit.model, rows, "--rule=paper", "--epsilon", self.epsilon, *options)

    def march_rows(self, rows: pd.DataFrame, pairs: str = "declared") -> pd.DataFrame:
        """The fast march's exact bounds."""
        if rows.empty:
            return pd.DataFrame()
        found = self.predict(rows, "--search=fast-march", "--stats", "--budget=10000000", "--pairs", pairs)
        assert found["lower_exact"].all() and found["upper_exact"].all(), "the budget cut a march short"
        return found

    def march(self, pairs: str = "declared") -> pd.DataFrame:
        """Those of every unsure row."""
        if pairs not in self.searches:
            self.searches[pairs] = self.march_rows(self.unsure, pairs)
        return self.searches[pairs]


# For each dataset and each way of running it, a case for each seed.
Cases = dict[str, dict[str, list[Case]]]


def with_unsure_rows(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if len(case.unsure)]


def spread(values: Iterable[float], digits: int = 1) -> str:
    """The mean and the standard deviation."""
    values = list(values)
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if values else "–"
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"
