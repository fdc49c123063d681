"""The order and the best bounds by brute force, from plain scoring alone."""

import itertools

import numpy as np
import pandas as pd


def is_ordered(model, points, row, side):
    """Which points lie on that side of the row, for a spec whose lists are chains."""
    spec = model.spec_
    signs = {name: 1 if spec["features"][name]["shape"] == "increasing" else -1 for name in model.grids_}
    moving = [name for name in signs if is_movable(model, name, row[name])]

    def heights(table, names):
        return np.array([(1 if side == "lower" else -1) * signs[name] * table[name] for name in names], float).T

    ordered = np.ones(len(points), bool)
    listed = {name for kind in ("strong", "weak") for names in spec.get(kind, []) for name in names}
    for name in spec["features"]:
        if name not in moving:
            ordered &= (points[name].isna() if pd.isna(row[name]) else points[name] == row[name]).to_numpy(bool)
        elif name not in listed:
            ordered &= heights(points, [name])[:, 0] <= heights(row, [name])
    for kind in ("strong", "weak"):
        for names in spec.get(kind, []):
            for prefix in itertools.accumulate([name] for name in names if name in moving):
                theirs, own = heights(points, prefix), heights(row, prefix)
                if kind == "strong":
                    ordered &= theirs.sum(axis=1) <= own.sum() + 1e-9
                else:
                    ordered &= (np.sort(theirs, axis=1) <= np.sort(own)).all(axis=1)
    return ordered


def is_movable(model, name, value):
    return not pd.isna(value) and value not in model.spec_["features"][name].get("special", [])


def best_mean(model, row, side, **options):
    """The tightest confident mean over the row's whole search domain; NaN when there is none."""
    choices = {}
    for name in model.spec_["features"]:
        choices[name] = [row[name]]
        if name in model.grids_ and is_movable(model, name, row[name]):
            partners = next((names for names in model.spec_.get("weak", []) if name in names), [name])
            own = [row[other] for other in partners if is_movable(model, other, row[other])]
            choices[name] = sorted({*model.grids_[name], *own})
    points = pd.DataFrame(itertools.product(*choices.values()), columns=list(choices))
    scored = model.predict_bounds(points[is_ordered(model, points, row, side)], bounds=False, **options)
    means = scored["mean"][scored.confident]
    return means.max() if side == "lower" else means.min()


def witnesses_of(model, X, scored, side):
    return X.assign(**{name: scored.loc[X.index, f"{side}:{name}"] for name in model.grids_})


def assert_witnesses_hold(model, X, scored, **options):
    """Returns how many there are."""
    found = 0
    for side in ("lower", "upper"):
        rows = scored.index[~scored.confident & scored[side].notna()]
        witnesses = witnesses_of(model, X.loc[rows], scored, side)
        again = model.predict_bounds(witnesses, **options)
        assert again.confident.all() and again[side].equals(scored.loc[rows, side])
        assert all(is_ordered(model, witnesses.loc[[row]], X.loc[row], side)[0] for row in rows)
        found += len(rows)
    return found


def assert_exact_bounds_are_the_best(model, X, scored, **options):
    """Returns how many there are."""

    def witness_mean(row, side):
        witness = witnesses_of(model, X.loc[[row]], scored, side)
        return (
            np.nan
            if np.isnan(scored.loc[row, side])
            else model.predict_bounds(witness, bounds=False, **options)["mean"][row]
        )

    exact = [(row, side) for side in ("lower", "upper") for row in X.index if scored.loc[row, f"{side}_exact"]]
    found = [witness_mean(row, side) for row, side in exact]
    np.testing.assert_array_equal(found, [best_mean(model, X.loc[row], side, **options) for row, side in exact])
    return len(exact)
