"""A long table of near-copies, which must not pass for ten times the evidence."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from support import ROOT

ROWS = 1_500_000


def test_the_fit_is_about_that_of_the_original(data_folder, run, predict, tmp_path):
    original = pd.read_csv(data_folder / "gmsc.csv")
    frame = original.sample(ROWS, replace=True, random_state=0)
    for name in ("RevolvingUtilizationOfUnsecuredLines", "DebtRatio"):
        frame[name] = (frame[name] * np.random.default_rng(0).uniform(0.999, 1, ROWS)).round(9)
    table, model = tmp_path / "long.parquet", tmp_path / "model.json"
    frame.to_parquet(table, index=False)

    run("fit", table, "--spec", ROOT / "examples/gmsc.toml", "-o", model)
    scored = predict(model, data_folder / "gmsc.csv", "--no-bounds")
    assert roc_auc_score(original.SeriousDlqin2yrs, scored["mean"]) > 0.865
    assert json.loads(model.read_text())["form_error"] < 0.3
