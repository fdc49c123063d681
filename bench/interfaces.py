"""Every job through Rust, the command line and Python, on generated tables. Needs Linux and GNU time.

It starts from 100,000 rows and 25 features, and varies one axis at a time. Each cell is the seconds of one run with
the default settings, and the peak megabytes of its process. Rust and Python start with the table in memory; the
command line's time includes reading it, and writing the results.
"""

import argparse
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import binary, measure, print_table, run, write

JOBS = ["fit", "score", "bound", "decide", "explain", "evaluate", "verify", "report"]
LIBRARIES = ["Rust", "Python"]
ROWS, FEATURES, THRESHOLD = 100_000, 25, 0.3
CASES = [
    *((rows, FEATURES, "classification") for rows in (1, 1_000, ROWS, 1_000_000)),
    *((ROWS, features, "classification") for features in (5, 100)),
    (ROWS, FEATURES, "regression"),
]
# Features take these roles in turn, so that two in five are monotone.
ROLES = ["count", "amount", "ratio", "category", "score"]
SHAPES = {"count": "increasing", "amount": "decreasing", "ratio": "free", "category": "categorical", "score": "free"}


def generate(rows: int, features: int, task: str, seed: int) -> tuple[pd.DataFrame, str]:
    """A table with correlated columns, missing values and a category of 300 levels; and its spec."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0)
    shared, total, columns = random.normal(size=rows), np.zeros(rows), {}
    for index in range(features):
        role, latent = ROLES[index % len(ROLES)], 0.5 * shared + random.normal(size=rows)
        if role == "count":
            values = random.poisson(np.exp(0.7 * latent - 1.5))
            effect = np.log1p(values)
        elif role == "amount":
            values = np.where(random.random(rows) < 0.03, np.nan, np.exp(8 + latent).round(2))
            effect = np.where(np.isnan(values), 0.2, -np.tanh(latent))
        elif role == "category":
            levels = 300 if index < len(ROLES) else 6
            codes = (levels * random.random(rows) ** 2).astype(int)
            values, effect = (
                np.array([f"level {level}" for level in range(levels)])[codes],
                effects.normal(0, 0.3, levels)[codes],
            )
        else:
            values, effect = latent.round(5 if role == "ratio" else 1), np.sin(latent + index)
        columns[f"{role}_{index}"] = values
        total += effect / (1 + index / 5)
    noise = random.normal(size=rows) if task == "regression" else random.logistic(size=rows)
    outcome = total - 2.5 + noise
    counts = [name for name in columns if name.startswith("count")][:3]
    lines = ['target = "y"', f'task = "{task}"', f"strong = {[counts] if len(counts) > 1 else []}", "[features]"]
    lines += [f'{name} = "{SHAPES[name.split("_")[0]]}"' for name in columns]
    columns["y"] = outcome if task == "regression" else (outcome > 0).astype(int)
    return pd.DataFrame(columns), "\n".join(lines)


def prepare(folder: Path, rows: int, features: int, task: str) -> None:
    """The model always comes from 100,000 other rows, so that only the size of the job changes."""
    train, spec = generate(ROWS, features, task, seed=1)
    (folder / "spec.toml").write_text(spec)
    run("fit", write(train, folder / "train.csv"), "--spec", folder / "spec.toml", "-o", folder / "model.json")
    data, _ = generate(rows, features, task, seed=2)
    write(data, folder / "data.csv")
    write(data, folder / "data.parquet")


def arguments_of(job: str, folder: Path) -> list[object]:
    inputs, threshold = [folder / "model.json", folder / "data.csv"], ["--threshold", THRESHOLD]
    return {
        "fit": ["fit", inputs[1], "--spec", folder / "spec.toml", "-o", folder / "out.json"],
        "score": ["predict", *inputs, "--no-bounds", "-o", folder / "out.csv"],
        "bound": ["predict", *inputs, *threshold, "--witness", "-o", folder / "scored.csv"],
        "decide": ["predict", *inputs, *threshold, "--witness", "--decide-only", "-o", folder / "out.csv"],
        "explain": ["explain", *inputs, *threshold, "--row", 1],
        "evaluate": ["evaluate", *inputs, *threshold],
        "verify": ["verify", *inputs, folder / "scored.csv", *threshold],
        "report": ["report", *inputs, *threshold, "-o", folder / "out.html"],
    }[job]


def time_python(job: str, folder: Path) -> float:
    import monobound  # only the child process pays for scikit-learn

    warnings.simplefilter("ignore")
    model, data = monobound.load(folder / "model.json"), pd.read_parquet(folder / "data.parquet")
    scored = pd.read_csv(folder / "scored.csv") if job == "verify" else None
    work = {
        "fit": lambda: type(model)(spec=folder / "spec.toml").fit(data),
        "score": lambda: model.predict_bounds(data, bounds=False),
        "bound": lambda: model.predict_bounds(data, threshold=THRESHOLD, witness=True),
        "decide": lambda: model.predict_bounds(data, threshold=THRESHOLD, witness=True, decide_only=True),
        "explain": lambda: model.explain(data, 0, threshold=THRESHOLD),
        "evaluate": lambda: model.evaluate(data, threshold=THRESHOLD),
        "verify": lambda: model.verify(data, scored, threshold=THRESHOLD),
        "report": lambda: model.report(data, path=folder / "out.html", threshold=THRESHOLD),
    }[job]
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_case(rows: int, features: int, task: str, interfaces: list[str]) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, rows, features, task)
        # The command line goes first, as it writes the file that the others verify.
        commands = {
            "command": lambda job: [binary(), *arguments_of(job, folder)],
            "Rust": lambda job: [Path(binary()).parent / "examples" / "time_job", job, folder],
            "Python": lambda job: [sys.executable, __file__, "--python-job", job, folder],
        }
        for interface in interfaces:
            cells = []
            for job in JOBS:
                if job == "fit" and rows == 1:
                    cells.append("")
                    continue
                done = measure(*commands[interface](job))
                spent = done.seconds if interface == "command" else float(done.output)
                cells.append(
                    f"{np.format_float_positional(spent, 2, fractional=False, trim='-')} / {done.megabytes:.0f}"
                )
            yield [f"{rows:,} × {features}" + (", regression" if task == "regression" else ""), interface, *cells]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="which cases, from 0")
    options.add_argument("--through", nargs="*", choices=LIBRARIES, default=LIBRARIES, help="besides the command")
    options.add_argument("--python-job", nargs=2, help=argparse.SUPPRESS)
    arguments = options.parse_args()
    if arguments.python_job:
        return print(time_python(arguments.python_job[0], Path(arguments.python_job[1])))
    interfaces = ["command", *arguments.through]
    rows = (row for case in arguments.cases for row in time_case(*CASES[case], interfaces))
    print_table("Seconds / peak MB", ["Table", "Through", *JOBS], rows)


if __name__ == "__main__":
    main()
