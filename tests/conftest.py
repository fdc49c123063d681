"""What the tests share: a generated loan book, the command, and the public datasets."""

import io
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from monobound import MonotoneClassifier
from support import DECLARED, ROOT, loan_book


@pytest.fixture(scope="session")
def data_folder():
    """The public datasets. Tests that take it skip when MONOBOUND_DATA is unset."""
    if not (folder := os.environ.get("MONOBOUND_DATA")):
        pytest.skip("MONOBOUND_DATA does not name a folder of the public datasets")
    return Path(folder)


@pytest.fixture(scope="session")
def command():
    """The path of the `monobound` binary: MONOBOUND, or else the one that scripts/test builds."""
    return os.environ.get("MONOBOUND") or str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/monobound")


@pytest.fixture(scope="session")
def run(command):
    """Runs the command, which must succeed, and returns its standard output."""

    def run(*arguments):
        done = subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def predict(run):
    """`monobound predict`, as a data frame. Before 3.1, pandas' own reader can miss a number's last digit."""
    return lambda *arguments: pd.read_csv(io.BytesIO(run("predict", *arguments).encode()), engine="pyarrow")


@pytest.fixture(scope="session")
def book():
    return loan_book(4000)


@pytest.fixture(scope="session")
def applicants():
    """New rows, many of them in doubt, and a few that training does not cover."""
    X, _ = loan_book(300, seed=1)
    X.loc[0, "late_90"] = 40
    X.loc[1, "purpose"] = "yacht"
    X.loc[2, "purpose"] = None
    return X


@pytest.fixture(scope="session")
def model(book):
    return MonotoneClassifier(**DECLARED, members=16).fit(*book)


@pytest.fixture(scope="module")
def files(request, model, tmp_path_factory):
    """The model, and the test module's own rows `X` and outcomes `y`, as the command takes them."""
    folder = tmp_path_factory.mktemp("files")
    model.save(folder / "model.json")
    request.module.X.assign(default=request.module.y).to_csv(folder / "new.csv", index=False)
    return folder / "model.json", folder / "new.csv"
