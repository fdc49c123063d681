"""DuckDB and a private PostgreSQL behind one interface, and how a view's answers compare with `predict`'s."""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class DuckDb:
    dialect = "duckdb"

    def __init__(self) -> None:
        self.connection = duckdb.connect(config={"threads": 1})

    def execute(self, script: str) -> None:
        self.connection.execute(script)

    def load(self, table: str, frame: pd.DataFrame) -> None:
        self.connection.register("loaded", pa.Table.from_pandas(frame, preserve_index=False))
        self.execute(f"CREATE OR REPLACE TABLE {quoted(table)} AS SELECT * FROM loaded")

    def query(self, query: str) -> pd.DataFrame:
        return self.connection.execute(query).df()


@dataclass
class Postgres:
    folder: Path
    dialect = "postgres"

    def execute(self, script: str) -> str:
        command = ["psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", "-h", self.folder, "-p", "5432", "postgres", "postgres"]
        done = subprocess.run(command, input=script, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            raise RuntimeError(done.stderr[:2000])
        return done.stdout

    def load(self, table: str, frame: pd.DataFrame) -> None:
        types = ["REAL" if dtype == np.float32 else TYPES.get(dtype.kind, "TEXT") for dtype in frame.dtypes]
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(frame.columns, types, strict=True))
        self.execute(
            f"DROP TABLE IF EXISTS {quoted(table)} CASCADE; CREATE TABLE {quoted(table)} ({columns});\n"
            f"COPY {quoted(table)} FROM STDIN (FORMAT csv, HEADER);\n{frame.to_csv(index=False)}\\.\n"
            f"ANALYZE {quoted(table)};"
        )

    def query(self, query: str) -> pd.DataFrame:
        text = self.execute(f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)")
        return pd.read_csv(io.StringIO(text), true_values=["t"], false_values=["f"])


def postgres_programs() -> Path | None:
    """The folder of the server's programs. Debian keeps them off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).parent if found else None


@contextlib.contextmanager
def postgres(programs: Path) -> Iterator[Postgres]:
    """A new server, which listens only on a socket in its own folder."""
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = f"-k {folder} -p 5432 -c listen_addresses= -c fsync=off -c max_parallel_workers_per_gather=0"
        run("pg_ctl", "start", "--log", f"{folder}/log", "-o", settings)
        try:
            yield Postgres(Path(folder))
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@dataclass
class Agreement:
    # The largest difference of a mean or of an end of an interval, relative to the greatest of 1, the row's
    # prediction and the average one.
    error: float
    # Rows that the view is confident of, or decides, where `predict` is not or does otherwise.
    bolder: int
    # Rows that `predict` is confident of, and that the view doubts or refers where `predict` does not.
    warier: int

    @classmethod
    def of(cls, view: pd.DataFrame, predicted: pd.DataFrame) -> "Agreement":
        ends = ["lower", "upper"]
        assert len(view) == len(predicted) and view.loc[~view.confident, ends].isna().all(axis=None)
        assert (view.decision[~view.confident] == "refer").all()
        both = view.confident & predicted.confident
        size = predicted["mean"].abs().clip(max(1, predicted["mean"].abs().mean()))
        gaps = [(view[name] - predicted[name]).abs() / size for name in ["mean", *ends]]
        readable = view["mean"].notna() | predicted["mean"].notna()
        differs, refers = view.decision != predicted.decision, view.decision == "refer"
        return cls(
            float(np.max(np.concatenate([gaps[0][readable], gaps[1][both], gaps[2][both]]))),
            int((view.confident & ~predicted.confident | differs & ~refers).sum()),
            int((predicted.confident & (~view.confident | differs & refers)).sum()),
        )
