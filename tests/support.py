"""A loan book with a known, monotone risk."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parent.parent

DECLARED = {
    "features": {"late_90": "increasing", "late_30": "increasing", "income": "decreasing"},
    "strong": [["late_90", "late_30"]],
}

ACTIONS = DECLARED | {
    "features": {
        "late_90": "increasing",
        "late_30": {"shape": "increasing", "action": True},
        "income": {"shape": "decreasing", "action": {"step": 1, "limit": 120}},
    }
}

SPEC = """
target = "default"
strong = [["late_90", "late_30"]]

[features]
late_90 = "increasing"
late_30 = "increasing"
income = "decreasing"
age = "free"
purpose = "categorical"
"""

RATIOS = """
target = "default"
offset = "bureau"

[features]
loan = { shape = "increasing", cap = 1000 }
income = { shape = "decreasing", floor = -50 }
loan_to_income = { shape = "increasing", formula = "loan / income" }
debt_ratio = { shape = "increasing", formula = "debt / (debt + income)", floor = 0.05 }
"""

LIGHTGBM = {"n_estimators": 30, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 20, "max_depth": 3, "n_jobs": 1}

# Of scikit-learn's checks.
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a weight is relative importance, not a count of copies",
}


def loan_book(rows, seed=0):
    random = np.random.default_rng(seed)
    stress = random.normal(size=rows)
    X = pd.DataFrame(
        {
            "late_90": random.poisson(0.15 * np.exp(0.8 * stress)),
            "late_30": random.poisson(0.4 * np.exp(0.8 * stress)),
            "income": np.where(random.random(rows) < 0.05, np.nan, np.round(random.lognormal(3.7, 0.5, rows), 1)),
            "age": random.integers(20, 80, rows),
            "purpose": random.choice(["car", "home", "study"], rows),
        }
    )
    late = 0.9 * np.log1p(X.late_90) + 1.1 * np.log1p(X.late_90 + X.late_30)
    log_odds = -2.6 + late - 0.8 * np.log(X.income.fillna(35) / 40) + 0.5 * (X.purpose == "study")
    return X, (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int).rename("default")


def deep_book(rows, seed=0):
    """Rows whose risk is high only when four things hold at once; that risk; and outcomes."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "late days": random.integers(0, 30, rows).astype(float),
            "income": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3.7, 0.5, rows)),
            "age": random.integers(20, 80, rows),
            "purpose": pd.Categorical(random.choice(["car", "home", "study", "trip", "van"], rows)),
        }
    )
    is_risky = (X["late days"] > 8) & ~(X.income > 55) & ((X.age > 50) == X.purpose.isin(["car", "study"]))
    risk = 0.08 + 0.7 * is_risky
    return X, risk, (random.random(rows) < risk).astype(int)


def lenders_book(rows, seed=0):
    """The columns of `RATIOS`. A few incomes are missing, zero or negative."""
    random = np.random.default_rng(seed)
    income = np.round(random.lognormal(3.7, 0.5, rows))
    X = pd.DataFrame({"loan": np.ceil(income * random.lognormal(0.8, 0.6, rows)), "income": income})
    X = X.assign(
        debt=np.ceil(income * random.lognormal(-1.5, 0.8, rows)), bureau=np.round(random.normal(0, 0.5, rows), 2)
    )
    log_odds = -3.5 + X.bureau + np.log(X.loan / income) + 3 * X.debt / (X.debt + income) - 0.4 * np.log(income / 40)
    X["income"] *= random.choice([1, np.nan, 0, -0.1], rows, p=[0.94, 0.02, 0.02, 0.02])
    return X, (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int).rename("default")


def lateness(rows, _predictions):
    """An uncertainty of a user's own. Stored pickles refer to it by this name."""
    return rows["late_90"].to_numpy()


def skip_outside_ci(reason):
    """For a test that needs a program which a developer may lack, but CI has."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def assert_same_table(found, expected):
    """The same columns and exactly the same cells, whichever way each spells an empty one."""

    def cells(frame):
        return {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame.columns}

    assert list(found.columns) == list(expected.columns)
    assert cells(found) == cells(expected)


def examples(page, language):
    """A page's blocks of code whose language matches this pattern."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for tag, text in found if re.fullmatch(language, tag)]
