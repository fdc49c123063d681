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
        scored = pd.DataFrame(copy.predict_bounds(rows, witness=True, **options))
        # Reason codes have since lost the minor effects that may be noise, so only a decline's chief one is compared.
        codes = list(answers.filter(like="reason_"))
        assert_same_table(scored.drop(columns=codes), answers.drop(columns=codes))
        if codes:
            declined = answers.decision == "above"
            assert list(scored.reason_1[declined]) == list(answers.reason_1[declined])
    assert clone(model).get_params().keys() == model.get_params().keys()
