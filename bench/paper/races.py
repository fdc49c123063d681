"""The search against Ipopt, and the fast march against the march, each on the same rows."""

from collections.abc import Iterator

import common
import pandas as pd

from paper import published
from paper.bounds import ROUNDING, UNDECIDED, undecided
from paper.fits import MATCHED, Case, Cases, lab, with_unsure_rows
from paper.ipopt import Baseline


def race(case: Case, rows: pd.DataFrame) -> pd.DataFrame:
    """Ipopt's results, with the default search's on the same problem: the lower side, and no pairs."""
    ours = case.predict(rows, "--pairs=none")["lower"]
    seconds = lab("time", rows, case.fit.model, case.epsilon, "pruned", "none")
    return Baseline(case.fit).solve(case, rows).assign(ours=ours, our_seconds=seconds / len(rows))


def check_ipopt(cases: Cases, rows: int) -> bool:
    """Whether no rounded point of Ipopt's, in the search domain, is tighter than the search's bound."""
    shares, verdicts, holds = [], [], True
    for name, runs in cases.items():
        shares.append([name, "published", "", *published.IPOPT[name]])
        races = []
        for run in ["paper recipe", MATCHED]:
            seeds = [race(case, case.sample(rows)) for case in with_unsure_rows(runs[run])]
            shares.append(["", run, *undecided(seeds, "iterations")])
            races += seeds
        found = pd.concat(races)
        gain = found["ours"].fillna(-1) - found["lower"].fillna(-1)
        beaten = gain < -ROUNDING
        holds &= not (beaten & found["in_domain"]).any()
        counts = [found["converged"], found["lower"].notna(), found["ours"].notna(), gain > ROUNDING]
        counts += [beaten & found["in_domain"], beaten & ~found["in_domain"]]
        theirs, ours = found["seconds"].mean(), found["our_seconds"].mean()
        times = [f"{1e3 * theirs:.1f}", f"{1e6 * ours:.1f}", f"{theirs / ours:,.0f}"]
        verdicts.append([name, len(found), *(count.sum() for count in counts), *times])

    title = f"Undecided by Ipopt, % of up to {rows} unsure rows a seed (table 2)"
    common.print_table(title, ["Data", "Model", *UNDECIDED], shares)
    header = ["Data", "Rows", "Ipopt converged", "Its rounded point is confident", "The search has a bound"]
    header += ["Search tighter", "Ipopt tighter, in the domain", "Ipopt tighter, off the grid"]
    header += ["Ipopt, ms a row", "Search, µs a row", "Ratio"]
    common.print_table("The search against Ipopt", header, verdicts)
    return holds


def report_marches(cases: Cases, rows: int) -> None:
    methods = ["march", "fast-march", "pruned"]

    def timed() -> Iterator[list[object]]:
        for run, seeds in cases["law"].items():
            samples = [(case, case.sample(rows)) for case in with_unsure_rows(seeds)]
            if count := sum(len(some) for _, some in samples):
                seconds = [
                    sum(lab("time", some, case.fit.model, case.epsilon, method, "declared") for case, some in samples)
                    for method in methods
                ]
                yield [run, count, *(f"{1e6 * each / count:.1f}" for each in seconds), f"{seconds[0] / seconds[1]:.1f}"]

    header = ["Model", "Rows", *(f"`{method}`" for method in methods), "`march` / `fast-march`"]
    common.print_table("The marches on law, µs for one lower bound", header, timed())
