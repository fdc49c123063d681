"""Missing values with a place, codes that are text, and `labels`, for our own model and for other libraries'."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from monobound import BoundedEnsemble, MonotoneRegressor
from support import LIGHTGBM

MODELS = {
    "own": lambda features: MonotoneRegressor(features, members=8),
    "outside": lambda features: BoundedEnsemble(LGBMRegressor(**LIGHTGBM, learning_rate=0.3), features, members=3),
}
ROWS = 1200
MONTHS = np.random.default_rng(0).integers(0, 12, ROWS)
IS_NEVER = np.arange(ROWS) % 4 == 0
NOISE = np.random.default_rng(1).normal(0, 0.5, ROWS)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("never", "key"),
    [
        (np.nan, lambda place: {"missing": place}),
        (-7, lambda place: {"special": {np.int64(-7): place}}),
        ("never", lambda place: {"special": {"never": place}}),
    ],
    ids=["missing", "number", "text"],
)
def test_a_value_beyond_an_end_obeys_the_direction_even_against_the_data(name, never, key):
    X = pd.DataFrame(
        {"months": [never if is_never else months for months, is_never in zip(MONTHS, IS_NEVER, strict=True)]}
    )
    y, rows = np.where(IS_NEVER, 0, -MONTHS) + NOISE, pd.DataFrame({"months": [11, never]})
    apart, largest = (
        MODELS[name]({"months": {"shape": "decreasing"} | key(place)}).fit(X, y) for place in ("apart", "largest")
    )
    assert np.diff(apart.predict(rows)) > 5 and np.diff(largest.predict(rows)) <= 0
    assert name == "own" or largest.grids_["months"][-2:] == [11, None if pd.isna(never) else never]

    # Only "never" lies beyond a value that is larger than any in training.
    far = pd.DataFrame({"months": [500]})
    scored = largest.predict_bounds(far, witness=True, epsilon=10)
    assert scored.lower[0] == largest.predict_bounds(rows, epsilon=10).lower[1]
    assert largest.verify(far, scored, epsilon=10)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        ([1, 2.5, 4, "none"], pd.DataFrame),
        (["1", "2.5", "4", "none"], pd.DataFrame),
        (["1", "2.5", "4", "none"], pl.DataFrame),
    ],
)
def test_a_function_gets_text_codes_and_their_neighbours_in_the_columns_own_types(column, kind):
    def function(rows):
        cells = rows["balance"].to_list()
        assert all(isinstance(cell, str) == isinstance(column[0], str) for cell in cells if cell != "none")
        return np.outer([9 if cell == "none" else float(cell) for cell in cells], [0.9, 1.1])

    features = {"balance": {"shape": "increasing", "special": {"none": "largest"}}}
    model = BoundedEnsemble(function, features, task="regression").fit(kind({"balance": column}))
    assert model.predict(kind({"balance": ["none", "3.5", "1"]})) == pytest.approx([9, 3.5, 1])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("labels", "effect", "are_apart"), [(None, 0, False), (None, 5, True), ("exact", 0, True), ("loose", 5, False)]
)
def test_two_spellings_are_one_category_unless_their_outcomes_or_the_spec_differ(name, labels, effect, are_apart):
    X = pd.DataFrame({"site": np.resize(["ab", "AB", "cd"], ROWS)})
    features = {"site": {"shape": "categorical"} | ({"labels": labels} if labels else {})}
    model = MODELS[name](features).fit(X, effect * (X.site == "AB") + 3 * (X.site == "cd") + NOISE)
    first, second = model.predict(X[:2])
    assert (first != second) == are_apart and second - first == pytest.approx(effect * are_apart, abs=0.3)


def test_fitted_members_see_one_spelling_only_when_labels_are_loose():
    X = pd.DataFrame({"site": ["ab", "ab", "AB"]})
    for labels, expected in (("exact", [1, 1, 2]), ("loose", [1, 1, 1])):
        features = {"site": {"shape": "categorical", "labels": labels}}
        model = BoundedEnsemble(lambda rows: np.outer(1 + (rows.site == "AB"), [1, 1]), features, task="regression")
        assert model.fit(X).predict(X).tolist() == expected
