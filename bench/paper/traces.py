"""Tables 4 and 5: a march that finds a lower bound by way of a pair, and one that shows there is none."""

import json

import common

from paper.bounds import ROUNDING
from paper.fits import Case

# The shortest march of at least this many steps is shown.
STEPS = 6


def report(run: str, case: Case) -> None:
    found = case.march()
    gains_by_pairs = found["lower"] > case.march("none")["lower"] + ROUNDING
    for outcome, table, wanted in [("succeeds", 4, gains_by_pairs), ("fails", 5, found["lower"].isna())]:
        title = f"A march that {outcome}: gmsc, {run} (table {table})"
        lengths = found["lower_iterations"][wanted & (found["lower_iterations"] >= STEPS)]
        if lengths.empty:
            print(f"\n### {title}\n\nThere is none of {STEPS} steps or more.")
            continue
        row = case.unsure.loc[[lengths.idxmin()]]
        options = ["--rule=paper", "--row=1", "--trace", "--json"]
        explained = json.loads(common.run("explain", case.fit.model, "-", *options, frame=row))
        edges = [0, *case.fit.features["MonthlyIncome"]["edges"]]
        firsts: dict[tuple[float, ...], list[object]] = {}
        for index, step in enumerate(explained["lower"]["trace"]["steps"]):
            *late, income, dependents = step["values"]
            point = (*late, max(edge for edge in edges if edge <= income), dependents)
            cells = [index, *(f"{value:,.0f}" for value in point), f"{step['mean']:.4f}", f"{step['uncertainty']:.5f}"]
            firsts.setdefault(point, cells)
        header = ["Step", "90+ days", "60-89", "30-59", "Income from", "Dependents", "Mean", "Variance"]
        common.print_table(title, header, firsts.values())
