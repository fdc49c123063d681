"""Guarding `positive` against scikit-learn, which may replace the labels by 0 and 1 before `fit` sees them.

`cross_val_predict`, `VotingClassifier` and `StackingClassifier` do so. With labels 1 and 2, `positive=1` would then
name the other class and reverse every constraint. The first labels are gone, so only the data can tell.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound import _core, _spec
from monobound._job import Job
from monobound._spec import Declaration
from monobound._tables import Table, label
from monobound.errors import SpecError

# Standard errors by which the declared directions must favour the other label.
EVIDENCE = 2.0


def may_have_happened(y: Any, classes: NDArray[Any]) -> bool:
    """Whether `y` is what a `LabelEncoder` gives."""
    return type(y) is np.ndarray and y.dtype == np.intp and classes.tolist() == [0, 1]


def check(declared: Declaration, table: Table, classes: NDArray[Any], job: Job) -> None:
    positive = declared["positive"]
    advice = (
        "cross_val_predict, VotingClassifier and StackingClassifier recode the labels as 0 and 1: give them "
        f"y == {positive!r} as the target, and leave `positive` unset"
    )
    if _core.event(list(map(label, classes)), label(positive)) is None:
        raise SpecError(f"`positive` is {positive!r}, but the labels are 0 and 1. {advice}")
    if _agreement(_core.Sample(_spec.to_json(declared), table, None, job)) < -EVIDENCE:
        raise SpecError(
            f"`positive` is {positive!r}, but the declared directions are those of the other label. {advice}. "
            "If the labels were not recoded and you mean these directions, pass y as floats"
        )


def _agreement(sample: _core.Sample) -> float:
    """The rank correlations of the event with the columns that must raise it, pooled as one z score."""
    rising = [column["rises"] for column in sample.reference.inputs()]
    scores, target = [], sample.target()
    for column in sample.matrix(1).T[rising]:
        known = ~np.isnan(column)
        _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        if len(counts) > 1 and np.ptp(target[known]) > 0:
            ranks = (counts.cumsum() - counts / 2)[codes]
            scores.append(np.corrcoef(ranks, target[known])[0, 1] * np.sqrt(known.sum()))
    return float(np.sum(scores) / np.sqrt(max(len(scores), 1)))
