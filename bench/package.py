"""The Python package on gmsc with ten members: scoring against hessboost, and bounds over XGBoost."""

from collections.abc import Iterator

import hessboost
import numpy as np
from common import Dataset, parser, print_table, side_by_side
from monobound import BoundedEnsemble, MonotoneClassifier
from peers import MEMBERS, Contest
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

TREES = {"max_depth": 4, "learning_rate": 0.1}


def scoring(data: Dataset) -> Iterator[list[str]]:
    train, test = data.split()
    names = list(data.spec["features"])
    boosters = Contest(data).boosters(hessboost)
    model = MonotoneClassifier(spec=data.spec_path, members=MEMBERS).fit(train[names].to_numpy(), data.target(train))
    frame = test[names]

    # hessboost is given its fastest calls and its own float32, and is not charged for a variance.
    def boosted() -> object:
        matrix = np.ascontiguousarray(frame, dtype=np.float32)
        return [booster.predict(matrix) for booster in boosters]

    calls = {
        "predict_proba": model.predict_proba,
        "predict_bounds(bounds=False)": lambda X: model.predict_bounds(X, bounds=False),
    }
    times = side_by_side({"hessboost": boosted} | {name: lambda f=call: f(frame) for name, call in calls.items()}, 15)
    for name in calls:
        rates = [f"{len(frame) / times[who] / 1e3:,.0f} thousand rows/s" for who in (name, "hessboost")]
        yield [f"{len(frame):,} rows from pandas", f"`{name}`", *rates, f"{times['hessboost'] / times[name]:.1f}"]

    # Different rows, so that no branch is learned.
    rows = frame[model.predict_bounds(frame, bounds=False).confident].to_numpy()[:1000, None]
    singles = np.ascontiguousarray(rows[:, 0], dtype=np.float32)
    calls = {"predict_proba": model.predict_proba, "predict_bounds": model.predict_bounds}
    works = {name: lambda f=call: [f(row) for row in rows] for name, call in calls.items()}
    works["hessboost"] = lambda: [[booster.predict_row(row) for booster in boosters] for row in singles]
    times = side_by_side(works, 15)
    for name in calls:
        each = [f"{1e6 * times[who] / len(rows):.1f} µs" for who in (name, "hessboost")]
        yield ["one confident row from numpy", f"`{name}`", *each, f"{times['hessboost'] / times[name]:.1f}"]


def bounding(data: Dataset, rows: int) -> Iterator[list[str]]:
    train, test = data.split()
    model = BoundedEnsemble(XGBClassifier(n_estimators=100, **TREES), spec=data.spec_path, members=MEMBERS).fit(train)
    yield ["test AUC", f"{roc_auc_score(data.target(test), model.predict_proba(test)[:, 1]):.4f}"]

    # Every point that a march scores, as the members are given it. Batching does not change which they are.
    test, calls, first = test[:rows], [], model.estimators_[0]
    first.predict_proba = lambda matrix: (calls.append(matrix), type(first).predict_proba(first, matrix))[1]
    marched = model.predict_bounds(test, search="fast-march", stats=True)
    points = np.concatenate(calls)
    witnesses = marched[~marched.confident][["lower", "upper"]].count().sum()  # each is scored again for its interval
    assert len(points) == len(test) + marched.lower_evaluations.sum() + marched.upper_evaluations.sum() + witnesses
    calls.clear()
    scored = model.predict_bounds(test)
    del first.predict_proba

    unsure = scored[~scored.confident]
    yield ["rows, and those in doubt", f"{len(test):,} and {len(unsure):,}"]
    yield ["of their bounds, exact", f"{np.mean([unsure.lower_exact, unsure.upper_exact]):.1%}"]
    yield ["points that a march scores", f"{len(points):,}"]
    yield ["points that the default search scores, and its calls", f"{sum(map(len, calls)):,} in {len(calls):,}"]
    works = {
        "one call": lambda: [member.predict_proba(points) for member in model.estimators_],
        "bounds": lambda: model.predict_bounds(test),
    }
    times = side_by_side(works, 3)
    yield ["scoring the march's points in one call to each member", f"{times['one call']:.2f} s"]
    yield ["`predict_bounds`", f"{times['bounds']:.2f} s ({times['bounds'] / times['one call']:.2f} times as long)"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=2000, help="test rows to bound over XGBoost [default: 2000]")
    arguments.add_argument("--only", choices=["scoring", "bounding"], help="print one table")
    options = arguments.parse_args()
    data = Dataset.load(options.data, "gmsc")
    if options.only != "bounding":
        print_table("Scoring", ["Input", "Call", "monobound", "hessboost", "Times as fast"], scoring(data))
    if options.only != "scoring":
        print_table("Bounds over XGBoost", ["Figure", "Value"], bounding(data, options.rows))


if __name__ == "__main__":
    main()
