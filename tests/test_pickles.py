"""Estimators that earlier releases pickled still load, and answer as they did."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import ROOT, assert_same_table

PICKLES = sorted((ROOT / "tests/fixtures").glob("*/*.pickle.gz"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_old_pickle_answers_as_it_did(path):
    model, rows, options, answers = pickle.loads(gzip.decompress(path.read_bytes()))
    rows, answers = rows if isinstance(rows, np.ndarray) else pd.DataFrame(rows), pd.DataFrame(answers)
    assert answers.confident.any() and answers[~answers.confident].lower.notna().any()
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_same_table(pd.DataFrame(copy.predict_bounds(rows, witness=True, **options)), answers)
    assert clone(model).get_params().keys() == model.get_params().keys()
