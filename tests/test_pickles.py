"""Estimators that release 0.1.0 pickled still load, and answer as they did."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import ROOT, assert_same_table

NAMES = ["classifier", "regressor", "clones", "clones-of-an-array", "fitted", "own-uncertainty"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", NAMES)
def test_an_old_pickle_answers_as_it_did(name):
    stored = gzip.decompress((ROOT / f"tests/fixtures/0.1.0/{name}.pickle.gz").read_bytes())
    model, rows, options, answers = pickle.loads(stored)
    rows, answers = rows if isinstance(rows, np.ndarray) else pd.DataFrame(rows), pd.DataFrame(answers)
    assert answers.confident.any() and answers[~answers.confident].lower.notna().any()
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_same_table(pd.DataFrame(copy.predict_bounds(rows, witness=True, **options)), answers)
    assert clone(model).get_params().keys() == model.get_params().keys()
