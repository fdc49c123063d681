"""What partial knowledge buys, and how often the warning on a contradicted direction is right."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import common
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

THRESHOLD = 0.3
Effect = Callable[[np.ndarray], np.ndarray]

# What x adds to the log odds. It is declared increasing in each.
TRUE: dict[str, Effect] = {"none": lambda x: 0 * x, "a step of 3": lambda x: 3 * (x > 0.3)}
FALSE: dict[str, Effect] = {
    "slope -0.2": lambda x: -0.2 * x,
    "slope -0.5": lambda x: -0.5 * x,
    "slope 0.5, but -0.5 in the lowest third": lambda x: 0.5 * abs(x + 0.43),
}
SPEC = 'target = "y"\nfeatures = { x = "increasing", z = "free", late = "increasing", noise = "decreasing" }'


def scored(folder: Path, name: str, model: Path, *options: object) -> tuple[np.ndarray, pd.DataFrame]:
    """The outcomes of the test rows, and their predictions."""
    dataset = common.Dataset.load(folder, name)
    train, test = dataset.split()
    return dataset.target(test), common.predict(common.fit(train, dataset.spec_path, model), test, *options)


def referrals(folder: Path, model: Path) -> Iterator[list[object]]:
    for name in [base + variant for base in ("compas", "gmsc", "heloc") for variant in ("", "-within")]:
        target, rows = scored(folder, name, model, "--threshold", THRESHOLD, "--decide-only")
        unsure, referred = (~rows["confident"]).sum(), (rows["decision"] == "refer").sum()
        yield [f"`{name}`", len(rows), unsure, referred, f"{roc_auc_score(target, rows['mean']):.4f}"]


def houses(folder: Path, model: Path) -> Iterator[list[object]]:
    for name in ("houses", "houses-grove"):
        target, rows = scored(folder, name, model, "--no-bounds")
        yield [f"`{name}`", f"{root_mean_squared_error(target, rows['mean']):.4f}"]


def warns(effect: Effect, rows: int, seed: int, model: Path) -> bool:
    """x is correlated with z, whose effect is strong and curved, so x's own trend is no guide."""
    random = np.random.default_rng(seed)
    x, other, noise = random.normal(size=(3, rows))
    z, late = 0.6 * x + 0.8 * other, random.poisson(0.3 * np.exp(0.5 * other))
    log_odds = effect(x) - effect(x).mean() + (-1) ** seed * z + 0.3 * z**2 + np.log1p(late) - 1.5
    y = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    table = pd.DataFrame({"x": x, "z": z, "late": late, "noise": noise, "y": y}).round(3)
    spec = model.with_suffix(".toml")
    spec.write_text(SPEC)
    command = [common.binary(), "fit", "-", "--spec", str(spec), "-o", str(model), "--members", "16"]
    done = subprocess.run(command, input=table.to_csv(index=False), capture_output=True, text=True, check=True)
    return "the data contradict" in done.stderr


def warnings(model: Path, tables: int) -> Iterator[list[object]]:
    for name, effect in (TRUE | FALSE).items():
        counts = [sum(warns(effect, rows, seed, model) for seed in range(tables)) for rows in (1_000, 10_000, 50_000)]
        yield [name, "true" if name in TRUE else "false", *counts]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tables", type=int, default=20, help="simulated tables for each count of warnings")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.json"
        header = ["Spec", "Test rows", "Unsure", "Referred", "AUC"]
        common.print_table(f"Referrals at a threshold of {THRESHOLD}", header, referrals(arguments.data, model))
        common.print_table("House prices", ["Spec", "RMSE of the log price"], houses(arguments.data, model))
        header = ["Effect of x on the log odds", '"Increasing" is', "1,000 rows", "10,000 rows", "50,000 rows"]
        common.print_table(f"Tables with a warning, of {arguments.tables}", header, warnings(model, arguments.tables))


if __name__ == "__main__":
    main()
