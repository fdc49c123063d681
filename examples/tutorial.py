# %% [markdown]
# # Deciding the loans that a model is unsure of
#
# Run this with `python examples/tutorial.py`, or cell by cell in an editor or Jupytext. It needs pandas, and writes
# `model.json` and `report.html` to the current folder.
#
# We simulate a loan book. Late payments are rare, so the riskiest applicants are those the data says least about.

# %%
import numpy as np
import pandas as pd
from monobound import BoundedEnsemble, MonotoneClassifier, NotMonotoneError, load
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

random, rows = np.random.default_rng(0), 20_000
stress = random.normal(size=rows)
loans = pd.DataFrame(
    {
        "late_90": random.poisson(0.08 * np.exp(stress)),
        "late_30": random.poisson(0.3 * np.exp(stress)),
        "income": random.lognormal(10.7, 0.5, rows).round(-2),
        "purpose": random.choice(["car", "home", "study"], rows),
    }
)
lateness = 0.8 * np.log1p(loans.late_90) + 1.1 * np.log1p(loans.late_90 + loans.late_30)
risk = 1 / (1 + np.exp(2.8 - lateness + 0.7 * np.log(loans.income / 45_000)))
default = (random.random(rows) < risk).rename("default")
X_train, X_test, y_train, y_test = train_test_split(loans, default, random_state=0)

# %% [markdown]
# ## Say what you know
#
# A late payment never lowers risk, and income never raises it. The strong list adds that a 90-day delay counts at
# least as much as a 30-day one. `purpose` is not mentioned, so it is categorical by its type.

# %%
known = {
    "features": {"late_90": "increasing", "late_30": "increasing", "income": "decreasing"},
    "strong": [["late_90", "late_30"]],
}
model = MonotoneClassifier(**known).fit(X_train, y_train)
print(model.inspect())

# %% [markdown]
# ## Score, and bound the rows in doubt
#
# A confident row has a 90% interval. Where the members disagree, `lower` is that of a *witness*: a row that the model is
# sure of, and that what you declared proves to be no riskier. If even that is over the threshold, so is the applicant.

# %%
scored = model.predict_bounds(X_test, threshold=0.3, witness=True)
print(pd.crosstab(scored.confident, scored.decision))
decided = scored[~scored.confident & (scored.decision == "above")]
print(X_test.join(decided[["mean", "lower", "lower:late_90", "lower:late_30"]], how="right").head())

# %% [markdown]
# ## Explain a case, and check them all
#
# `verify` uses plain scoring alone, so it does not have to trust the search.

# %%
print(model.explain(X_test, row=X_test.index.get_loc(decided.index[0]), threshold=0.3))
assert model.verify(X_test, scored, threshold=0.3)
print(model.evaluate(X_test, y_test, threshold=0.3))

# %% [markdown]
# ## Two cut-offs, and a budget for referrals
#
# The copy keeps its policy, so later calls need no threshold. The reasons are those for a notice to the applicant.

# %%
lender = model.with_policy(X_train, threshold=(0.1, 0.3), refer=0.02)
print(lender.strategy_)
print(lender.predict_bounds(X_test, reasons=2).query("decision == 'above'")[["mean", "reason_1", "reason_2"]].head())

# %% [markdown]
# ## Plot, report and save
#
# A notebook displays the plot and the report. The model file is the one that the command line reads.

# %%
model.plot("curve", X_test, feature="late_90")

# %%
model.report(X_test, y_test, "report.html", threshold=0.3, reference=X_train)

# %%
model.save("model.json")
assert load("model.json").predict_bounds(X_test, threshold=0.3, witness=True).equals(scored)

# %% [markdown]
# ## Keep your gradient boosting
#
# `BoundedEnsemble` trains reweighted clones of your learner and sets their constraints, the strong pair included.
# LightGBM, XGBoost and EBM work in the same way.

# %%
learner = HistGradientBoostingClassifier(max_iter=40, max_depth=3)
boosted = BoundedEnsemble(learner, **known).fit(X_train, y_train)
print(boosted.predict_bounds(X_test, threshold=0.3).decision.value_counts())

# %% [markdown]
# It also wraps members that are already fitted, but first tests them. These were fitted without constraints, so it
# refuses them, and shows two rows that they put in the wrong order.

# %%
numbers = X_train.drop(columns="purpose")
fitted = [HistGradientBoostingClassifier(max_iter=40).fit(numbers[part::3], y_train[part::3]) for part in range(3)]
try:
    BoundedEnsemble(fitted, **known).fit(numbers)
except NotMonotoneError as error:
    print(error)
