"""Held-out deviance without constraints, beside R's mgcv with REML: is the amount of smoothing chosen as well?

Every number is a free feature, and row i is held out in fold i % 3. mgcv fits an additive model, so the column without
pairs is the like-for-like one.

It needs `Rscript` on the PATH, with mgcv: `micromamba create -n r -c conda-forge r-base r-mgcv`, or Debian's
`r-cran-mgcv`. The tables are Parquet files in the data's `field` folder, with events as 0 and 1. They come from R's
packages: DAAG's spam7, wooldridge's k401ksubs, Ecdat's HI, modeldata's concrete, Ecdat's Computers and VietNamI, AER's
CPS1988 and ggplot2's diamonds, in the order of `TABLES`.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from common import fit, parser, predict, print_table
from sklearn.metrics import log_loss, mean_gamma_deviance, mean_poisson_deviance, mean_squared_error

FOLDS = 3
DEVIANCES = {
    "classification": lambda y, mean: 2 * log_loss(y, mean),
    "normal": mean_squared_error,
    "poisson": mean_poisson_deviance,
    "gamma": mean_gamma_deviance,
}
# Counts are quasi-Poisson, since our dispersion too comes from the data. A smooth has mgcv's default of ten basis
# functions, or one for each distinct value; a feature with two values is a line.
MGCV = """
paths <- commandArgs(trailingOnly = TRUE)
train <- read.csv(paths[1], stringsAsFactors = TRUE)
test <- read.csv(paths[2], stringsAsFactors = TRUE)
family <- switch(paths[3], classification = binomial(), normal = gaussian(), poisson = quasipoisson(),
                 gamma = Gamma("log"))
term <- function(name) {
  distinct <- length(unique(train[[name]]))
  if (is.factor(train[[name]]) || distinct < 3) name else sprintf("s(%s, k = %d)", name, min(distinct, 10))
}
formula <- reformulate(sapply(setdiff(names(train), "y"), term), "y")
model <- if (nrow(train) > 10000) mgcv::bam(formula, family, train, method = "fREML") else
  mgcv::gam(formula, family, train, method = "REML")
cat(format(predict(model, test, type = "response"), digits = 15))
"""


@dataclass
class Table:
    target: str
    family: str
    # Columns of numbers that are categories. Text is one anyway.
    labels: tuple[str, ...] = ()

    def read(self, path: Path) -> pd.DataFrame:
        """With the target as `y`, and with names and labels that R reads as they are."""
        frame = pd.read_parquet(path)
        y, numeric = frame.pop(self.target), set(frame.select_dtypes("number")) - set(self.labels)
        columns = (frame[name] if name in numeric else "L" + frame[name].astype(str) for name in frame)
        return pd.DataFrame({f"x{place}": column for place, column in enumerate(columns)}).assign(y=y)


TABLES = {
    "spam": Table("yesno", "classification"),
    "pensions": Table("e401k", "classification", ("marr", "male", "pira")),
    "insured": Table("whi", "classification"),
    "concrete": Table("compressive_strength", "normal"),
    "computers": Table("price", "normal"),
    "pharmacy": Table("pharvis", "poisson", ("married", "injury", "insurance", "commune")),
    "wages": Table("wage", "gamma"),
    "diamonds": Table("price", "gamma"),
}
# Takes the training rows, the held-out rows and the family, and predicts the held-out rows.
Learner = Callable[[pd.DataFrame, pd.DataFrame, str], np.ndarray]


def mgcv(folder: Path) -> Learner:
    def learner(train: pd.DataFrame, test: pd.DataFrame, family: str) -> np.ndarray:
        (folder / "fit.R").write_text(MGCV)
        train.to_csv(folder / "train.csv", index=False)
        test.to_csv(folder / "test.csv", index=False)
        command = ["Rscript", "fit.R", "train.csv", "test.csv", family]
        return np.array(subprocess.check_output(command, cwd=folder, text=True).split(), float)

    return learner


def ours(folder: Path, interactions: str) -> Learner:
    def learner(train: pd.DataFrame, test: pd.DataFrame, family: str) -> np.ndarray:
        keys = ['target = "y"', f'interactions = "{interactions}"']
        if family != "classification":
            keys += ['task = "regression"', f'family = "{family}"']
        numeric = train.select_dtypes("number")
        features = [f'{name} = "{"free" if name in numeric else "categorical"}"' for name in train if name != "y"]
        (folder / "spec.toml").write_text("\n".join([*keys, "[features]", *features]))
        return predict(fit(train, folder / "spec.toml", folder / "model.json"), test, "--no-bounds")["mean"].to_numpy()

    return learner


def held_out_deviance(learner: Learner, frame: pd.DataFrame, family: str) -> float:
    folds, means = np.arange(len(frame)) % FOLDS, np.empty(len(frame))
    for fold in range(FOLDS):
        means[folds == fold] = learner(frame[folds != fold], frame[folds == fold], family)
    return float(DEVIANCES[family](frame["y"], means))


def cells(name: str, data: Path, folder: Path, cache: Path) -> list[object]:
    family, frame = TABLES[name].family, TABLES[name].read(data / "field" / f"{name}.parquet")
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if name not in known:
        known[name] = held_out_deviance(mgcv(folder), frame, family)
        cache.write_text(json.dumps(known, indent=2))
    losses = (held_out_deviance(ours(folder, interactions), frame, family) for interactions in ("none", "auto"))
    beside_mgcv = (f"{loss:.5g} ({loss / known[name] - 1:+.2%})" for loss in losses)
    return [name, family, f"{len(frame):,}", f"{known[name]:.5g}", *beside_mgcv]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--datasets", nargs="+", choices=TABLES, default=list(TABLES))
    options.add_argument("--cache", type=Path, help="a JSON file that keeps mgcv's losses from one run to the next")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cache = arguments.cache or folder / "mgcv.json"
        rows = (cells(name, arguments.data, folder, cache) for name in arguments.datasets)
        print_table("Held-out mean deviance", ["Data", "Family", "Rows", "mgcv", "No pairs", "Default"], rows)


if __name__ == "__main__":
    main()
