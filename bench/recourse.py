"""Plans and offers: how many are proven, how many survive a refit, and their speed beside optbinning and DiCE.

A plan survives when its row is still on the favourable side under a fit to resampled training rows.
"""

import contextlib
import io
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import Dataset, parser, print_table, seconds, side_by_side
from monobound import MonotoneClassifier

# The features that can change, and the threshold.
BOOKS = {
    "heloc": (
        [
            "ExternalRiskEstimate",
            "AverageMInFile",
            "PercentTradesNeverDelq",
            "MSinceMostRecentInqexcl7days",
            "NumInqLast6M",
            "NetFractionRevolvingBurden",
        ],
        0.5,
    ),
    "hmeq": (["DEBTINC", "DELINQ", "DEROG", "NINQ", "CLAGE", "YOJ"], 0.2),
    "gmsc": (["MonthlyIncome", "NumberOfTimes90DaysLate", "NumberOfTime30-59DaysPastDueNotWorse"], 0.1),
}
REFITS = 5


def fit(dataset: Dataset, rows: pd.DataFrame) -> MonotoneClassifier:
    """On one thread, with an action for each of the book's features."""
    text = dataset.spec_path.read_text()
    for name in BOOKS[dataset.name][0]:
        keys = dataset.spec["features"][name]
        old = f'{name} = "{keys}"' if isinstance(keys, str) else f"{name} = {{"
        text = text.replace(old, f"{name} = {{ action = true, " + (f'shape = "{keys}" }}' if '"' in old else ""))
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "spec.toml")).write_text(text)
        return MonotoneClassifier(spec=spec, n_jobs=1).fit(rows, None)


def changed(rows: pd.DataFrame, plans: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[plans.index].assign(**{name[3:]: plans[name] for name in plans if name.startswith("to:")})


def figures(dataset: Dataset, most: int) -> list[object]:
    (train, test), (features, threshold) = dataset.split(), BOOKS[dataset.name]
    model, start = fit(dataset, train), time.process_time()
    plans = model.recourse(test[:most], threshold=threshold).query("status != 'approved'")
    each, found = (time.process_time() - start) / len(plans), plans.query("status == 'found'")
    refits = (fit(dataset, train.sample(frac=1, replace=True, random_state=seed)) for seed in range(REFITS))
    survived = np.mean(
        [refit.predict_proba(changed(test, found))[:, 0 if refit._event == 0 else 1] < threshold for refit in refits]
    )
    works = {
        "offer": lambda: model.offer(test, features[0], threshold=threshold),
        "score": lambda: model.predict_bounds(test, bounds=False),
    }
    times = side_by_side(works, 5)
    shares = [(plans["status"] == "found").mean(), plans["exact"].mean(), survived]
    ratio = times["offer"] / times["score"]
    return [
        dataset.name,
        threshold,
        len(plans),
        *(f"{share:.1%}" for share in shares),
        f"{1e3 * each:.2g}",
        f"{ratio:.1f}×",
    ]


def peers(dataset: Dataset, count: int) -> list[list[object]]:
    """Each tool has its own model of the same rows. The time of a row is the wall time of one call.

    When the tools take turns, each finds the processor's caches filled by another. That is most of a call that is short.
    """
    import dice_ml
    from optbinning import BinningProcess, Scorecard
    from optbinning.scorecard import Counterfactual
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    (train, test), (features, threshold) = dataset.split(), BOOKS[dataset.name]
    names, y = list(dataset.spec["features"]), dataset.target(train).astype(int)
    model, X = fit(dataset, train), train[names]
    scorecard = Scorecard(BinningProcess(names, special_codes=dataset.spec["special"]), LogisticRegression()).fit(X, y)
    counterfactual = Counterfactual(scorecard).fit(X)
    trees = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=names, outcome_name="y")
    dice = dice_ml.Dice(data, dice_ml.Model(model=trees, backend="sklearn"), method="random")

    def by_optbinning(row: pd.DataFrame) -> None:
        limits = {"hard_constraints": ["max_outcome"], "actionable_features": features, "max_changes": len(features)}
        counterfactual.generate(row, threshold, "probability", 1, **limits)

    def by_dice(row: pd.DataFrame) -> None:
        # It raises when it finds nothing.
        with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(Exception):
            dice.generate_counterfactuals(row, 1, desired_class=0, features_to_vary=features, random_seed=0)

    tools = {
        "monobound": lambda row: model.recourse(row, threshold=threshold),
        "optbinning": by_optbinning,
        "DiCE, random": by_dice,
    }
    risks = [scorecard.predict_proba(test[names])[:, 1], trees.predict_proba(test[names])[:, 1]]
    is_declined = model.predict_bounds(test, threshold=threshold)["decision"] == "above"
    rows = test[names][is_declined & (np.min(risks, axis=0) > threshold)][:count]
    each = [
        {name: lambda at=at, tool=tool: tool(rows[at : at + 1]) for name, tool in tools.items()}
        for at in range(len(rows))
    ]
    in_turns = pd.DataFrame([side_by_side(works, 2) for works in each]).median()
    in_a_run = pd.Series({name: np.median([seconds(works[name], 1) for works in each]) for name in tools})

    def cells(medians: pd.Series, name: str) -> list[str]:
        return [f"{1e3 * medians[name]:.3g}", f"{medians[name] / medians['monobound']:.0f}×"]

    return [[name, *cells(in_turns, name), *cells(in_a_run, name)] for name in tools]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=3000, help="the most test rows to find plans for")
    options.add_argument("--peer-rows", type=int, default=40)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    header = [
        "Data",
        "Threshold",
        "Not approved",
        "With a plan",
        "Proven",
        "Survive a refit",
        "ms a row",
        "Offer over scoring",
    ]
    print_table("Plans", header, (figures(Dataset.load(arguments.data, name), arguments.rows) for name in BOOKS))
    if arguments.peer_rows:
        rows = peers(Dataset.load(arguments.data, "heloc"), arguments.peer_rows)
        header = ["Tool", "ms, tools in turns", "Over ours", "ms, row after row", "Over ours"]
        print_table("The median declined row of heloc", header, rows)


if __name__ == "__main__":
    main()
