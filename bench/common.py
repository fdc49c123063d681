"""What the benchmarks share: the datasets, their specs, the command line, timing and tables."""

import argparse
import functools
import io
import json
import os
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

ROOT = Path(__file__).resolve().parent.parent
SIGNS = {"increasing": 1, "decreasing": -1}


@dataclass
class Dataset:
    """A public dataset, prepared as its spec in `examples/` asks."""

    name: str
    frame: pd.DataFrame
    spec_path: Path

    @classmethod
    def load(cls, folder: Path, name: str) -> "Dataset":
        """`name` is a spec's; variants such as `gmsc-paper` read the file of the part before the hyphen."""
        file = folder / f"{name}.csv"
        if name == "motor" or name.startswith("field/"):
            frame = pd.read_parquet(file.with_suffix(".parquet"))
        else:
            frame = pd.read_csv(file if file.exists() else folder / f"{name.split('-')[0]}.csv", na_values=["?", " "])
        if name.startswith("gmsc-paper"):
            frame = frame.dropna()
            frame = frame[frame["NumberOfTimes90DaysLate"] < 20]
        if name.startswith("houses"):
            frame["log_price"] = np.log(frame["price"])
        if name == "mammography-grades":
            frame["Density"] = frame["Density"].map({1: "high", 2: "iso", 3: "low", 4: "fat"})
        return cls(name, frame.reset_index(drop=True), ROOT / "examples" / f"{name}.toml")

    @functools.cached_property
    def spec(self) -> dict[str, Any]:
        return tomllib.loads(self.spec_path.read_text())

    @property
    def is_regression(self) -> bool:
        return self.spec.get("task") == "regression"

    @property
    def family(self) -> str:
        return self.spec.get("family", "normal") if self.is_regression else "classification"

    def without_lists(self, most_rows: int) -> "Dataset":
        """Its spec keeps only the directions, and its rows are shuffled."""
        frame = self.frame.sample(min(most_rows, len(self.frame)), random_state=0).reset_index(drop=True)
        plain = Dataset(self.name, frame, self.spec_path)
        plain.spec = {key: value for key, value in self.spec.items() if key not in ("strong", "weak")}
        return plain

    def target(self, frame: pd.DataFrame) -> np.ndarray:
        """The outcomes as numbers: 1 for the positive label."""
        column = frame[self.spec["target"]]
        if not self.is_regression:
            column = column == column.dtype.type(self.spec.get("positive", 1))
        return column.to_numpy(dtype=float)

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Training and test rows: row i, from 0, is a test row when i % 10 < 3."""
        is_test = np.arange(len(self.frame)) % 10 < 3
        return self.frame[~is_test].reset_index(drop=True), self.frame[is_test].reset_index(drop=True)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that takes the folder of datasets."""
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("data", type=Path, help="the folder of datasets (see docs/datasets.md)")
    return result


def binary() -> str:
    """The release build of the command, which scripts/bench names."""
    return os.environ.get("MONOBOUND") or sys.exit("run this through scripts/bench, which builds what it needs")


def run(*arguments: object, frame: pd.DataFrame | None = None) -> str:
    """Runs the command, with `frame` as CSV on standard input, and returns its standard output."""
    text = None if frame is None else frame.to_csv(index=False)
    done = subprocess.run([binary(), *map(str, arguments)], input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def write_spec(spec: dict[str, Any], path: Path) -> Path:
    def inline(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {inline(item)}" for key, item in value.items()) + "}"
        return json.dumps(value)

    path.write_text("".join(f"{key} = {inline(value)}\n" for key, value in spec.items()))
    return path


def fit(frame: pd.DataFrame, spec: Path, model: Path, *options: object) -> Path:
    run("fit", "-", "--spec", spec, "-o", model, *options, frame=frame)
    return model


def predict(model: Path, frame: pd.DataFrame, *options: object) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(run("predict", model, "-", *options, frame=frame)), float_precision="round_trip")


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time over some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def side_by_side(works: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The least time of each, taken in turns so that all meet the same load."""
    rounds = [{name: seconds(work, 1) for name, work in works.items()} for _ in range(repeats)]
    return {name: min(times[name] for times in rounds) for name in works}


@dataclass(order=True)
class Measured:
    seconds: float
    megabytes: float
    output: str


def measure(*command: object) -> Measured:
    """Runs a program. A child of this process would inherit its peak memory, hence GNU time."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *map(str, command)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Measured(time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout)


def write(frame: pd.DataFrame, path: Path) -> Path:
    """As Parquet or CSV, many times faster than pandas does."""
    writer = pyarrow.parquet.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv
    writer(pyarrow.Table.from_pandas(frame, preserve_index=False), path)
    return path


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row at a time."""
    print(f"\n### {title}\n")
    for lines in ([header, ["---"] * len(header)], rows):
        for cells in lines:
            print("|", " | ".join(map(str, cells)), "|", flush=True)
