"""What the search decides: tables 2, 3, 6, 8, 9 and 10, and the share of rows referred."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import common
import numpy as np
import pandas as pd

from paper import published
from paper.fits import MATCHED, RECIPES, Case, Cases, spread, with_unsure_rows

UNDECIDED = ["Rows", *(f"τ = {threshold:g}" for threshold in published.THRESHOLDS), "Iterations"]
# Means are in single precision, and the march takes near ties in any order.
ROUNDING = 1e-6
# A small ε leaves over ten thousand rows unsure, and makes each march long.
SAMPLE = 300


def undecided(searches: Iterable[pd.DataFrame], iterations: str = "lower_iterations") -> list[str]:
    """The cells under `UNDECIDED`. A seed with no rows has no shares."""
    searches = list(searches)
    filled = [found for found in searches if len(found)]
    shares = [spread(100 * (~(found["lower"] >= at)).mean() for found in filled) for at in published.THRESHOLDS]
    return [spread(map(len, searches), 0), *shares, spread((found[iterations].mean() for found in filled), 0)]


def report_unsure(cases: Cases) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for epsilon, shares in published.UNSURE.items():
            yield [f"{epsilon:g}", "published", *shares.values()]
            for run in RECIPES:
                variances = ([case.fit.scored["variance"] for case in runs[run]] for runs in cases.values())
                yield ["", run, *(spread((100 * (each >= epsilon).mean() for each in seeds), 2) for seeds in variances)]
        yield [
            "matched ε",
            "paper recipe",
            *(f"{np.mean([c.epsilon for c in r[MATCHED]]):.1e}" for r in cases.values()),
        ]

    common.print_table("Unsure rows, % of all (tables 7 and 9)", ["ε", "Model", *cases], rows())


def report_undecided(cases: Cases) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for name, runs in cases.items():
            yield [name, "published", "", *published.MARCH[name]]
            yield from (["", run, *undecided(case.march() for case in seeds)] for run, seeds in runs.items())

    common.print_table("Undecided by the fast march, % of unsure rows (table 2)", ["Data", "Model", *UNDECIDED], rows())


def report_other_epsilons(cases: Cases) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for (name, epsilon), figures in published.OTHER_EPSILONS.items():
            yield [f"{name}, ε = {epsilon:g}", "published", "", *figures]
            for run in RECIPES:
                seeds = [Case(case.fit, epsilon) for case in cases[name][run]]
                yield ["", run, *undecided(case.march_rows(case.sample(SAMPLE)) for case in seeds)]

    title = f"Undecided at other ε, % of up to {SAMPLE} unsure rows a seed (table 10)"
    common.print_table(title, ["Data", "Model", *UNDECIDED], rows())


def enlarged(case: Case) -> np.ndarray:
    """Which unsure rows have points below them, within the training range, that only the pairs reach."""
    spec, rows = case.fit.dataset.spec, case.unsure
    found = np.zeros(len(rows), dtype=bool)
    for kind in ["strong", "weak"]:
        for more, less in (pair for chain in spec.get(kind, []) for pair in itertools.combinations(chain, 2)):
            least, most = case.fit.features[more]["range"][0], case.fit.features[less]["range"][1]
            can_give = rows[more] > (least if kind == "strong" else rows[less])
            found |= (can_give & (rows[less] < most)).to_numpy()
    return found


def kinds_of_pairs(case: Case) -> dict[str, str]:
    """The paper's words, and the matching values of `--pairs`."""
    if "strong" in case.fit.dataset.spec:
        return {"individual": "none", "weak": "weak", "strong": "declared"}
    return {"individual": "none", "weak": "declared"}


def report_pairs(cases: Cases) -> None:
    def rows(name: str) -> Iterator[Sequence[object]]:
        yield from (["published", kind, "", *figures] for kind, figures in published.PAIRS[name].items())
        for run, seeds in cases[name].items():
            for kind, pairs in kinds_of_pairs(seeds[0]).items():
                yield [run, kind, *undecided(case.march(pairs)[enlarged(case)] for case in seeds)]

    for name, table in zip(published.PAIRS, [3, 6, 8], strict=True):
        title = f"Pairs on {name}: undecided, % of the unsure rows whose lower set they enlarge (table {table})"
        common.print_table(title, ["Model", "Monotonicity", *UNDECIDED], rows(name))


def check_pairs(cases: Cases) -> bool:
    """Whether each further kind of pair leaves every bound at least as tight, on both sides."""
    rows = []
    for name in published.PAIRS:
        seeds = with_unsure_rows(itertools.chain(*cases[name].values()))
        for (_, before), (kind, after) in itertools.pairwise(kinds_of_pairs(seeds[0]).items()):
            gains = np.concatenate([tightness(case.march(after)) - tightness(case.march(before)) for case in seeds])
            rows.append([name, kind, len(gains), (gains > ROUNDING).sum(), (gains < -ROUNDING).sum()])
    common.print_table("Adding pairs", ["Data", "Pairs added", "Bounds compared", "Tighter", "Looser"], rows)
    return not any(looser for *_, looser in rows)


def tightness(found: pd.DataFrame) -> np.ndarray:
    """Both bounds of each row, signed so that greater is tighter. No bound is looser than any probability."""
    return np.concatenate([found["lower"].fillna(-1), -found["upper"].fillna(2)]).astype(float)


def report_referred(cases: Cases) -> None:
    thresholds = sorted(published.THRESHOLDS)[1:]

    def referred(case: Case, threshold: float, both: bool) -> float:
        if case.unsure.empty:
            return 0.0
        decided = (case.march()["lower"] >= threshold) | both & (case.march()["upper"] < threshold)
        return 100 * int((~decided).sum()) / len(case.fit.rows)

    def rows() -> Iterator[Sequence[object]]:
        for name, runs in cases.items():
            shares = dict(zip(published.THRESHOLDS, published.MARCH[name], strict=False))
            unsure = published.UNSURE[published.EPSILON][name]
            yield [name, "published", "lower", *(f"{unsure * shares[at] / 100:.2f}" for at in thresholds)]
            for (run, seeds), both in itertools.product(runs.items(), [False, True]):
                cells = (spread((referred(case, at, both) for case in seeds), 2) for at in thresholds)
                yield ["", run, "both" if both else "lower", *cells]

    header = ["Data", "Model", "Bounds", *(f"τ = {threshold:g}" for threshold in thresholds)]
    common.print_table("Referred to a person, % of all rows", header, rows())
