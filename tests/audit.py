"""Checks a fitted model's promises from outside, through the command line alone.

    python tests/audit.py MONOBOUND MODEL SPEC DATA.csv [options for predict]

It stops at the first promise that is broken, and otherwise says how much it checked. It needs pandas 3.1, which
reads every digit of a number.
"""

import io
import itertools
import json
import math
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from declared import SIDES, Order

# Rows that are drawn from the data; those of them whose exact bounds are searched again, on each side; and the most
# points of such a search, past which a sample stands for them.
ROWS, SEARCHED_ROWS, MOST_POINTS, SAMPLED_POINTS = 3_000, 25, 300_000, 30_000
# Brute force goes on to no further row once it has tried this many values on a side.
MOST_CELLS = 3_000_000


def check(promise, holds):
    broken = np.count_nonzero(~np.asarray(holds, bool))
    assert not broken, f"broken in {broken} cases: {promise}"


class Audit:
    def __init__(self, command, model, spec, data, *options):
        self.command, self.model, self.options = str(command), str(model), options
        self.order = Order(tomllib.loads(Path(spec).read_text()))
        self.facts = json.loads(self.ask("inspect", self.model, "--json"))
        rows = pd.read_csv(data, na_values=["?"])[self.order.columns]
        self.rows = rows.sample(min(ROWS, len(rows)), random_state=0).reset_index(drop=True)
        means = self.predict(self.rows, "--no-bounds")["mean"]
        check("the model is not constant", means.nunique() > 1)
        self.rounding, self.threshold = 2e-6 * max(1, means.abs().max()), float(means.quantile(0.8))
        self.scored = self.predict(self.rows, "--witness", f"--threshold={self.threshold!r}")

    def run(self):
        """Returns how many of each thing it checked."""
        self.check_repeatable()
        self.check_confidence()
        self.check_decisions()
        self.check_offset()
        means = {side: self.check_witnesses(side) for side in SIDES}
        return {
            "unsure": int((~self.scored.confident).sum()),
            "moves": self.check_moves(),
            "witnesses": sum(map(len, means.values())),
            "exhaustive": sum(self.check_exact(side, means[side]) for side in SIDES),
        }

    def ask(self, *arguments, given=None):
        done = subprocess.run([self.command, *arguments], input=given, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def predict(self, rows, *more, by_default=False):
        options = (*(() if by_default else self.options), *more)
        scored = pd.read_csv(
            io.StringIO(self.ask("predict", self.model, "-", *options, given=rows.to_csv(index=False))),
            low_memory=False,
        )
        check("each row gets one line, with a mean", len(scored) == len(rows) and np.isfinite(scored["mean"]).all())
        return scored.set_index(rows.index)

    def has_option(self, *names):
        return any(option.startswith(names) for option in self.options)

    def link(self, means):
        family = self.facts["family"]
        with np.errstate(divide="ignore"):
            if family in ("bernoulli", "fractional"):
                return np.log(means / (1 - means))
            return means if family == "normal" else np.log(means)

    def check_repeatable(self):
        answer = ["mean", "variance", "lower", "upper"]
        reversed_ = self.predict(self.rows.iloc[::-1, ::-1], "--threads=1").sort_index()
        check(
            "the order of rows and columns and the threads change nothing",
            reversed_[answer].equals(self.scored[answer]),
        )

    def check_confidence(self):
        sure = self.scored[self.scored.confident]
        check("a confident row's interval holds its mean", sure["mean"].between(sure.lower, sure.upper))
        plain = self.predict(self.rows, "--no-bounds", by_default=True)
        if self.facts["policy"]["measure"] == "variance":
            check(
                "a confident row's variance is under epsilon", plain.variance[plain.confident] < self.facts["epsilon"]
            )
        for feature in self.order.moving:
            if not feature.keys.keys() & {"cap", "bins", "grid", "order"}:
                common = (pd.Series(feature.heights(self.rows)).value_counts() >= 10).sum()
                check(f"the grid of {feature.name} is not coarse", len(self.grid(feature)) >= min(common, 32))
                far = self.predict(self.rows[:20].assign(**{feature.name: 1e15}), "--no-bounds", by_default=True)
                check(f"a row far past the range of {feature.name} is unsure", ~far.confident)

    def check_decisions(self):
        """A row is decided when its mean is on that side, and its bound falls short by no more than the tolerance."""
        scored = self.scored
        for decision, side in (("above", "lower"), ("below", "upper")):
            is_there = (scored["mean"] >= self.threshold) == (decision == "above")
            gaps = (SIDES[side] * (self.link(self.threshold) - self.link(scored[side].astype(float)))).fillna(np.inf)
            taken, left = gaps[scored.decision == decision], gaps[is_there & (scored.decision != decision)]
            check(f"a row decided {decision} has its mean there", is_there[taken.index])
            check("a bound that clears the threshold decides its row", left >= 0)
            check("all rows have one tolerance", left >= max(taken, default=-np.inf))
            if not self.has_option("--rule", "--tolerance"):
                check("a decided row is within the tolerance", taken <= self.facts["tolerance"] * (1 + 1e-6))
                check("a row within the tolerance is decided", left >= self.facts["tolerance"] * (1 - 1e-6))

    def check_offset(self):
        if name := self.order.spec.get("offset"):
            steps = np.random.default_rng(0).normal(0, self.rows[name].std(), len(self.rows))
            moved = self.predict(self.rows.assign(**{name: self.rows[name] + steps}), "--no-bounds")
            rises = self.link(moved["mean"]) - self.link(self.scored["mean"])
            check("the offset is added on the scale of the link", abs(rises - steps) <= 1e-5 * max(1, steps.std()))

    def check_witnesses(self, side):
        """Returns the means of the witnesses, by their rows."""
        scored = self.scored[~self.scored.confident & self.scored[side].notna()]
        if scored.empty:
            return pd.Series(dtype=float)
        rows = self.rows.loc[scored.index]
        witnesses = rows.assign(**{it.name: scored[f"{side}:{it.name}"] for it in self.order.moving})
        for feature in self.order.moving:
            is_kept = np.isclose(feature.numbers(rows), feature.numbers(witnesses), 0, 0, equal_nan=True)
            check(f"a {feature.name} that cannot move is kept", is_kept[np.isnan(feature.heights(rows))])
        for group in self.order.groups:
            check(f"a {side} witness is ordered in {group.features[0].name}", group.each_reaches(rows, witnesses, side))
        for formula in self.order.formulas:
            due, given = formula.limited(self.order.worked_out(formula, witnesses)), scored[f"{side}:{formula.name}"]
            check(f"a {side} witness satisfies {formula.name}", np.isclose(given, due, 1e-12, 0, equal_nan=True))
        check(
            f"formulas keep their directions up to a {side} witness", self.order.formulas_follow(rows, witnesses, side)
        )
        again = self.predict(witnesses)
        check(f"a {side} witness is confident", again.confident)
        check(f"a {side} bound is its witness's own", abs(again[side] - scored[side]) <= self.rounding)
        return again["mean"]

    def check_moves(self):
        """Makes each declared move down, by amounts that leave the grid and the training range. Returns their number."""

        def answers(rows):
            scored = self.predict(rows, *(() if self.has_option("--budget") else ["--budget=1"]))
            return scored[["lower", "upper"]].where(scored.confident, axis=0).assign(mean=scored["mean"])

        before, random, count = answers(self.rows), np.random.default_rng(0), 0
        for group in self.order.groups:
            for touched in [*((at,) for at in range(len(group.features))), *group.pairs]:
                moved = self.moved(group, [group.features[at] for at in touched], random)
                can_move = ~np.isnan(group.heights(self.rows) + group.heights(moved))[:, touched].any(axis=1)
                # A ratio of positive numbers must need no test of its direction.
                is_plain = self.order.are_positive(self.rows) & self.order.are_positive(moved)
                follows = is_plain | self.order.formulas_follow(self.rows, moved)
                moved = moved[can_move & follows & group.each_reaches(self.rows, moved)]
                if len(moved):
                    rises = answers(moved) > before.loc[moved.index] + self.rounding
                    check(f"no move down in {group.features[touched[0]].name} raises a mean or an interval", ~rises)
                    count += len(moved)
        return count

    def moved(self, group, features, random):
        rows, first, last = self.rows, features[0], features[-1]
        sizes = random.choice([0.02, 1, 10], len(rows)) * (1 + np.nanstd(first.heights(rows)))
        steps = first.sign * random.exponential(sizes)
        if first is not last and not group.is_strong:
            return rows.assign(**{first.name: rows[last.name], last.name: rows[first.name]})
        if grades := first.keys.get("order"):
            positions = np.clip(first.numbers(rows) - first.sign * np.ceil(abs(steps) / 4), 0, len(grades) - 1)
            return rows.assign(**{first.name: pd.Series(positions).map(dict(enumerate(grades)))})
        return rows.assign(**{last.name: last.numbers(rows) + steps} | {first.name: first.numbers(rows) - steps})

    def check_exact(self, side, witness_means):
        """Returns the number of rows whose whole domain was tried."""
        is_exact = ~self.scored.confident & self.scored[f"{side}_exact"] & self.order.are_positive(self.rows)
        count = cells = 0
        for row in self.rows.index[is_exact][:SEARCHED_ROWS]:
            if cells > MOST_CELLS:
                break
            points, is_whole = self.domain(self.rows.loc[[row]], side)
            tried = self.predict(points, "--no-bounds")
            gains = SIDES[side] * (tried["mean"][tried.confident] - witness_means.get(row, np.nan))
            check(f"no confident point is tighter than an exact {side} witness", gains <= self.rounding)
            count, cells = count + is_whole, cells + points.size
        return count

    def grid(self, feature):
        return self.facts["features"][feature.name]["grid"]

    def domain(self, row, side):
        """The points that a search may try, or a sample of them that favours the tightest; and whether they are all."""
        parts = []
        for group in self.order.groups:
            own = SIDES[side] * group.heights(row)[0]
            moving = [it for it, height in zip(group.features, own, strict=True) if not np.isnan(height)]
            swaps = [] if group.is_strong else [row[feature.name].item() for feature in moving]
            values = {it.name: [row[it.name].item()] for it in group.features}
            values |= {it.name: list(dict.fromkeys(values[it.name] + swaps + self.grid(it))) for it in moving}
            points = pd.DataFrame(itertools.product(*values.values()), columns=list(values))
            heights = SIDES[side] * group.heights(points)
            tightest_first = np.argsort(-np.nansum(heights, axis=1), kind="stable")
            parts.append(points.iloc[tightest_first[group.reaches(own, heights)[tightest_first]]])
        sizes = [len(part) for part in parts]
        if is_whole := math.prod(sizes) <= MOST_POINTS:
            choices = np.indices(sizes).reshape(len(sizes), -1)
        else:
            choices = (np.c_[sizes] * np.random.default_rng(0).random((len(sizes), SAMPLED_POINTS)) ** 3).astype(int)
        rows = row.iloc[[0] * choices.shape[1]].reset_index(drop=True)
        chosen = [part.iloc[choice].reset_index(drop=True) for part, choice in zip(parts, choices, strict=True)]
        points = rows.assign(**pd.concat(chosen, axis=1))
        return points[self.order.are_positive(points) & self.order.formulas_follow(rows, points, side)], is_whole


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    print("holds:", ", ".join(f"{count} {what}" for what, count in Audit(*sys.argv[1:]).run().items()))
