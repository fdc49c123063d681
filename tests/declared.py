"""The order that a spec declares, worked out with none of the product's code."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIGNS = {"increasing": 1, "decreasing": -1}
# Times this, either side is a lower one.
SIDES = {"lower": 1, "upper": -1}


@dataclass
class Feature:
    name: str
    keys: dict

    @property
    def sign(self):
        return SIGNS[self.keys["shape"]]

    def numbers(self, rows):
        """A grade's number is its position."""
        column = rows[self.name]
        if "order" in self.keys:
            column = column.map({grade: position for position, grade in enumerate(self.keys["order"])})
        return column.to_numpy(float)

    def limited(self, rows):
        return np.clip(self.numbers(rows), self.keys.get("floor", -np.inf), self.keys.get("cap", np.inf))

    def heights(self, rows):
        """Numbers that the prediction never falls with; NaN for a value that cannot move."""
        numbers, (low, high) = self.limited(rows), self.keys.get("within", (-np.inf, np.inf))
        moves = (low <= numbers) & (numbers <= high) & ~np.isin(self.numbers(rows), self.keys["special"])
        return np.where(moves, self.sign * numbers, np.nan)


@dataclass
class Group:
    """Features that lists join, with each (more important, less important) pair of their positions."""

    features: list[Feature]
    pairs: list[tuple[int, int]]
    is_strong: bool

    def heights(self, rows):
        return np.column_stack([feature.heights(rows) for feature in self.features])

    def reaches(self, row, points):
        """Which of these points' heights the moves down lead to, from a row's."""
        moving = np.flatnonzero(~np.isnan(row)).tolist()
        pairs = [pair for pair in self.pairs if set(pair) <= set(moving)]
        if not self.is_strong:
            corners = arrangements(tuple(np.nan_to_num(row)), pairs)
            return np.any([(points <= corner)[:, moving].all(axis=1) for corner in corners], axis=0)
        # No move raises the sum over a set that holds all that outrank its members, and nothing else limits them.
        reached = np.ones(len(points), bool)
        for size in range(1, len(moving) + 1):
            for members in map(list, itertools.combinations(moving, size)):
                if all(more in members for more, less in pairs if less in members):
                    room = 1e-9 * (1 + np.abs(row[members]).sum())
                    reached &= points[:, members].sum(axis=1) <= row[members].sum() + room
        return reached

    def each_reaches(self, rows, points, side="lower"):
        starts, ends = (SIDES[side] * self.heights(table) for table in (rows, points))
        return np.array([self.reaches(start, end[None])[0] for start, end in zip(starts, ends, strict=True)], bool)


def arrangements(start, pairs):
    """All that come of swapping a larger value into a less important feature, any number of times."""
    found = [start]
    for values in found:
        for more, less in pairs:
            swapped = list(values)
            swapped[more], swapped[less] = values[less], values[more]
            if values[more] > values[less] and tuple(swapped) not in found:
                found.append(tuple(swapped))
    return found


class Order:
    """The monotone features in their groups, and the formulas that follow them."""

    def __init__(self, spec):
        self.spec, features = spec, {}
        for name, entry in spec["features"].items():
            keys = {"shape": entry} if isinstance(entry, str) else entry
            codes = [] if keys.keys() & {"order", "formula"} else keys.get("special", spec.get("special", []))
            if "missing" in keys or isinstance(codes, dict):
                raise NotImplementedError(f"the audit cannot place the missing values or the codes of {name}")
            features[name] = Feature(name, keys | {"special": codes})
        self.features = features
        monotone = [feature for feature in features.values() if feature.keys["shape"] in SIGNS]
        self.formulas = [feature for feature in monotone if "formula" in feature.keys]
        self.moving = [feature for feature in monotone if "formula" not in feature.keys]
        self.groups = self._groups()
        for formula in self.formulas:
            if not set(self.inputs(formula)) & {feature.name for feature in self.moving}:
                raise NotImplementedError(f"{formula.name} has no monotone input; audit it as a column of the data")
        read = [self.inputs(it) if "formula" in it.keys else [it.name] for it in features.values()]
        self.columns = list(dict.fromkeys(itertools.chain(*read, [spec["offset"]] if "offset" in spec else [])))

    def _groups(self):
        strong = self.spec.get("strong", [])
        ranked = {pair for names in strong + self.spec.get("weak", []) for pair in itertools.pairwise(names)}
        for middle in self.features:
            ranked |= {(a, c) for a, b in ranked if b == middle for d, c in ranked if d == middle}
        joined = {feature.name: frozenset([feature.name]) for feature in self.moving}
        for more, less in ranked:
            both = joined[more] | joined[less]
            joined |= dict.fromkeys(both, both)
        return [
            Group(
                [self.features[name] for name in names],
                sorted((names.index(more), names.index(less)) for more, less in ranked if more in names),
                any(names[0] in chain for chain in strong),
            )
            for names in sorted(map(sorted, set(joined.values())))
        ]

    @staticmethod
    def inputs(formula):
        return [name.strip("`") for name in re.findall(r"`[^`]+`|(?<![\w.])[^\W\d]\w*", formula.keys["formula"])]

    def quantities(self, formula, rows):
        """A formula's inputs, in which a code is a missing value."""

        def read(name):
            codes = self.features[name].keys["special"] if name in self.features else self.spec.get("special", [])
            return rows[name].astype(float).mask(rows[name].isin(codes))

        return pd.DataFrame({name: read(name) for name in self.inputs(formula)})

    def worked_out(self, formula, rows):
        results = self.quantities(formula, rows).eval(formula.keys["formula"], engine="python")
        return results.where(np.isfinite(results)).to_frame(formula.name)

    def are_positive(self, rows):
        """Which rows give no formula a number that is zero or less."""
        each = [~(self.quantities(formula, rows) <= 0).any(axis=1) for formula in self.formulas]
        return np.all([np.ones(len(rows), bool), *each], axis=0)

    def formulas_follow(self, rows, points, side="lower"):
        """Whether, along the line from each row to its point, every formula goes to that side or stays missing."""
        follows = np.ones(len(rows), bool)
        for formula in self.formulas:
            start, end = (self.quantities(formula, table).reset_index(drop=True) for table in (rows, points))
            line = [start + share * (end - start) for share in np.linspace(0, 1, 8, endpoint=False)] + [end]
            heights = SIDES[side] * np.array([formula.heights(self.worked_out(formula, stop)) for stop in line])
            falls = np.diff(heights, axis=0) <= 1e-12 * np.abs(heights[1:])
            follows &= falls.all(axis=0) | np.isnan(heights).all(axis=0)
        return follows
