"""Threads, signals, forks and progress."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from monobound import BoundedEnsemble, EpsilonWarning, MonotoneClassifier
from sklearn.base import clone
from support import assert_same_table

WIDE = pd.DataFrame(np.random.default_rng(0).integers(0, 30, (2000, 25))).add_prefix("f")
RISING = dict.fromkeys(WIDE, "increasing")
OUTCOMES = WIDE.sum(axis=1) + np.random.default_rng(1).normal(0, 40, len(WIDE)) > 360
# No point is confident, so each march would visit a billion of them.
ENDLESS = {"search": "fast-march", "epsilon": 1e-30, "budget": 10**9}


@pytest.fixture(scope="module")
def wide():
    return MonotoneClassifier(RISING, members=4).fit(WIDE, OUTCOMES)


def interrupt(work, within=20):
    """Sends Ctrl-C from a Python thread, which can run only if the work has released the GIL."""
    sent = []
    timer = threading.Timer(0.3, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT)))
    # A shell ignores the signal in its background jobs, and Python then installs no handler.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < within


@pytest.mark.parametrize("rows", [1, 100])
def test_ctrl_c_interrupts_a_search(wide, rows):
    expected = wide.predict_proba(WIDE)
    interrupt(lambda: wide.predict_bounds(WIDE[:rows], **ENDLESS))
    assert np.array_equal(wide.predict_proba(WIDE), expected)


def test_ctrl_c_stops_a_search_through_a_grove_within_a_second():
    X = WIDE.iloc[:300, :8]
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 20, len(X)) > 116
    model = MonotoneClassifier(dict.fromkeys(X, "increasing"), groves=[list(X)], members=4).fit(X, y)
    interrupt(lambda: model.predict_bounds(X, epsilon=1e-30, budget=10**7), within=1)


def test_ctrl_c_interrupts_a_fit_and_leaves_the_estimator_as_it_was(wide):
    model = clone(wide).fit(WIDE, OUTCOMES).set_params(members=1024, n_jobs=1)
    rows = np.resize(WIDE.index, 400_000)
    X, y = WIDE.loc[rows].astype(float), OUTCOMES[rows]
    interrupt(lambda: model.fit(X, y))
    assert model.inspect() == wide.inspect()


def test_ctrl_c_interrupts_an_outside_model():
    pause = 0

    def members(rows):
        time.sleep(pause)
        return np.outer(rows.sum(axis=1), [0.9, 1.1])

    model = BoundedEnsemble(members, {"f0": "increasing"}, task="regression").fit(WIDE)
    pause = 600
    interrupt(lambda: model.predict_bounds(WIDE))


def test_ctrl_c_stops_the_command(wide, tmp_path):
    wide.save(tmp_path / "model.json")
    command = [sys.executable, "-m", "monobound", "predict", tmp_path / "model.json", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(WIDE.to_csv(index=False).encode())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit_and_score(model, book, applicants):
    def answers():
        return [clone(model).fit(*book).predict_bounds(rows) for rows in (applicants, applicants[:1])]

    expected = answers()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(int(not all(map(pd.DataFrame.equals, answers(), expected))))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_threads_change_nothing(model, book, applicants):
    expected = model.predict_bounds(applicants, witness=True)
    with ThreadPoolExecutor(4) as pool:
        fitted = pool.map(lambda n_jobs: clone(model).set_params(n_jobs=n_jobs).fit(*book), [1, 3, -1, -2])
        for scored in pool.map(lambda other: other.predict_bounds(applicants, witness=True), fitted):
            assert_same_table(scored, expected)


@pytest.mark.parametrize("verbose", [True, None, False])
def test_progress_is_shown_when_asked_for_and_never_into_a_log(verbose, capsys):
    def members(rows):
        time.sleep(0.06)
        return np.outer(rows.f0, [0.9, 1.1])

    BoundedEnsemble(members, task="regression", verbose=verbose).fit(WIDE).predict_bounds(WIDE)
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("Fitting", "Scoring", "%|", "2000 rows")) if verbose else not shown


def test_long_work_shows_progress_in_a_terminal(wide, capsys, monkeypatch):
    monkeypatch.setattr("monobound._job.PATIENCE", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    interrupt(lambda: wide.predict_bounds(WIDE, **ENDLESS))
    assert "Scoring" in capsys.readouterr().err


def test_an_epsilon_that_does_not_suit_the_threshold_is_warned_of(model, applicants):
    with pytest.warns(EpsilonWarning, match="too coarse"):
        model.predict_bounds(applicants, threshold=0.02, rule="paper")
