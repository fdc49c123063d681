"""`BoundedEnsemble` over XGBoost, on Give Me Some Credit."""

import itertools

import numpy as np
import pandas as pd
import pytest
from monobound import BoundedEnsemble
from oracle import assert_exact_bounds_are_the_best, assert_witnesses_hold
from sklearn.metrics import roc_auc_score
from support import ROOT
from xgboost import XGBClassifier


@pytest.fixture(scope="module")
def fitted(data_folder):
    frame = pd.read_csv(data_folder / "gmsc.csv")
    is_test = np.arange(len(frame)) % 10 < 3
    learner = XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1)
    return BoundedEnsemble(learner, spec=ROOT / "examples/gmsc.toml").fit(frame[~is_test]), frame[is_test]


def test_it_is_accurate(fitted):
    model, test = fitted
    assert roc_auc_score(test.SeriousDlqin2yrs, model.predict_proba(test)[:, 1]) >= 0.865


def test_risk_never_falls_when_a_delay_becomes_a_longer_one(fitted):
    model, test = fitted
    for longer, shorter in itertools.combinations(model.spec_["strong"][0], 2):
        rows = test[test[shorter].between(1, 90)]
        worse = rows.assign(**{longer: rows[longer] + 1, shorter: rows[shorter] - 1})
        assert len(rows) > 1000 and np.all(model.predict_proba(worse)[:, 1] >= model.predict_proba(rows)[:, 1])


def test_witnesses_are_valid_and_exact_bounds_match_brute_force(fitted):
    model, test = fitted
    unsure = test[~model.predict_bounds(test, bounds=False).confident].sample(100, random_state=0)
    scored = model.predict_bounds(unsure, witness=True)
    assert assert_witnesses_hold(model, unsure, scored) > 100
    assert assert_exact_bounds_are_the_best(model, unsure[:4], scored) >= 6
