"""The paper's baseline (section 6.3 and appendix D.2): Ipopt on the smooth networks, with no pairs.

It maximises the mean over the box between the training minimum and the row, subject to the variance being at most ε.
"""

import bisect
import time
from dataclasses import dataclass
from typing import Any

import casadi
import numpy as np
import pandas as pd

from paper.fits import Case, Fit

OPTIONS: dict[str, Any] = {"ipopt.max_iter": 1000, "ipopt.print_level": 0, "ipopt.sb": "yes", "print_time": False}
# The paper makes every feature whole before it searches. Grade point averages come in tenths.
UNITS = {"ugpa": 0.1}
# An interior-point method stops just short of a bound. Without this slack, rounding down would cost it a whole unit.
SLACK = 1e-3


@dataclass
class Variable:
    """One monotone feature, as Ipopt sees it.

    A feature of a strong list is its own variable. Any other is replaced by its network's input, which rises with it
    and has none of the kinks of the scaling.
    """

    name: str
    about: dict[str, Any]  # from `inspect`
    keys: dict[str, Any]  # from the spec
    input: dict[str, Any] | None = None

    @property
    def sign(self) -> int:
        return 1 if self.about["shape"] == "increasing" else -1

    def height(self, value: float) -> float:
        """NaN for a value that cannot move."""
        is_code = value in self.keys.get("special", [])
        return np.nan if is_code else self.sign * float(np.minimum(value, self.keys.get("cap", np.inf)))

    def of_value(self, value: float) -> float:
        height = self.height(value)
        if self.input is None or np.isnan(height):
            return float(np.nan_to_num(height))
        knots, scaled = self.input["axis"]["knots"], self.input["scaled"]
        if self.input["axis"]["binned"]:
            return float(scaled[bisect.bisect(knots, height, lo=1) - 1])
        return float(np.interp(height, knots, scaled))

    def least(self, own: float) -> float:
        return self.of_value(own if np.isnan(self.height(own)) else self.about["range"][self.sign < 0])

    def rounded(self, variable: float, own: float) -> float:
        """The value at or below the variable: down for an increasing feature, and up for a decreasing one."""
        if variable >= self.of_value(own) - SLACK:
            return own
        if self.input and self.input["axis"]["binned"]:
            below = [value for value in self.about["grid"] if self.of_value(value) <= variable + SLACK]
            return float(max(below, key=self.height))
        height = np.interp(variable, self.input["scaled"], self.input["axis"]["knots"]) if self.input else variable
        unit = UNITS.get(self.name, 1)
        return round(float(self.sign * unit * np.floor(height / unit + SLACK)), 6)

    def is_searched(self, value: float, own: float) -> bool:
        return value in self.about["grid"] or value == own or np.isnan(own)


class Baseline:
    """The problem for one fit. The networks that read no monotone feature enter as a constant for each member."""

    def __init__(self, fit: Fit) -> None:
        self.variables = {
            position: Variable(name, fit.features[name], keys if isinstance(keys, dict) else {})
            for position, (name, keys) in enumerate(fit.dataset.spec["features"].items())
            if "grid" in fit.features[name]
        }
        point = casadi.SX.sym("point", len(self.variables))
        symbols = dict(zip(self.variables, casadi.vertsplit(point), strict=True))
        members = [member["penalised"]["neurons"] for member in fit.history["members"]]
        sums = casadi.SX.zeros(len(members))
        for index, network in enumerate(fit.history["networks"]):
            inputs = [self.read(each, symbols) for each in network["inputs"]]
            if any(each is None for each in inputs):
                continue
            for member, layers in enumerate(members):
                for neuron in layers[index]:
                    weighted = casadi.dot(casadi.DM(neuron["weights"]), casadi.vertcat(*inputs))
                    sums[member] += neuron["output"] * sigmoid(neuron["bias"] + weighted)

        rest, epsilon = casadi.SX.sym("rest", len(members)), casadi.SX.sym("epsilon")
        predictions = sigmoid(sums + rest)
        mean = casadi.sum1(predictions) / len(members)
        variance = casadi.sumsqr(predictions - mean) / (len(members) - 1)
        self.sums = casadi.Function("sums", [point], [sums])
        self.mean = casadi.Function("mean", [point, rest], [mean])
        problem = {"x": point, "p": casadi.vertcat(rest, epsilon), "f": -mean, "g": variance / epsilon}
        self.solver = casadi.nlpsol("baseline", "ipopt", problem, OPTIONS)

    def read(self, each: dict[str, Any], symbols: dict[int, casadi.SX]) -> Any:
        """A network's input in terms of the variables; `None` when it cannot move."""
        [(kind, read)] = each["axis"]["coordinate"].items()
        features, knots = [read] if kind == "feature" else read["features"], each["axis"]["knots"]
        if features[0] not in symbols or len(knots) < 2:
            return None
        if kind != "sum":
            self.variables[features[0]].input = each
            return symbols[features[0]]
        slope, offset = np.polyfit(knots, each["scaled"], 1)
        assert np.allclose(slope * np.array(knots) + offset, each["scaled"], atol=1e-4), "a sum is scaled by rank"
        return float(offset) + float(slope) * sum(symbols[feature] for feature in features)

    def solve(self, case: Case, rows: pd.DataFrame) -> pd.DataFrame:
        """For each row: how the solver did, and its rounded point's mean if that point is confident."""
        variables, records, points = list(self.variables.values()), [], []
        for (_, row), log_odds in zip(rows.iterrows(), case.fit.log_odds(rows)["penalised"].T, strict=True):
            own = [each.of_value(row[each.name]) for each in variables]
            least = [each.least(row[each.name]) for each in variables]
            rest = casadi.DM(log_odds) - self.sums(own)
            low, high, parameters = casadi.DM(least), casadi.DM(own), casadi.vertcat(rest, case.epsilon)
            start = time.perf_counter()
            solution = self.solver(x0=high, lbx=low, ubx=high, ubg=1, p=parameters)["x"]
            seconds, stats = time.perf_counter() - start, self.solver.stats()
            found = np.clip(solution.full().ravel(), least, own)
            point = {each.name: each.rounded(at, row[each.name]) for each, at in zip(variables, found, strict=True)}
            points.append({**row, **point})
            records.append(
                {
                    "seconds": seconds,
                    "iterations": stats["iter_count"],
                    "converged": stats["success"],
                    "in_domain": all(each.is_searched(point[each.name], row[each.name]) for each in variables),
                    "smooth_mean": float(self.mean([each.of_value(point[each.name]) for each in variables], rest)),
                }
            )
        solved, scored = pd.DataFrame(records), case.predict(pd.DataFrame(points), "--no-bounds")
        assert np.allclose(solved["smooth_mean"], scored["mean"], atol=0.02), "Ipopt was given another function"
        return solved.assign(lower=scored["mean"].where(scored["confident"]))


def sigmoid(z: casadi.SX) -> casadi.SX:
    return (1 + casadi.tanh(z / 2)) / 2
