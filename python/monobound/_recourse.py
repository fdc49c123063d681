"""What it would take to be approved: plans and offers."""

from typing import Any, Unpack

import numpy as np

from monobound import _core, _spec
from monobound._base import Bounded
from monobound._options import Settings, Threshold, count
from monobound._spec import Name


class Advising(Bounded):
    """The command line's `recourse` and `offer`."""

    def recourse(self, X: Any, *, threshold: Threshold = None, plans: int = 1, **settings: Unpack[Settings]) -> Any:
        """Find the cheapest change after which each row is confident, and its whole interval clears the threshold.

        Only features with an `action` change. A plan describes the model's decision, and not what would cause a
        better outcome.

        Parameters
        ----------
        X : table or array
            The rows.
        threshold : float or (float, float), optional
            By default the policy's. Of two, a plan clears the favourable one.
        plans : int, default=1
            The most plans for a row. Each further one leaves alone a feature of every earlier one.
        **settings
            Those of `predict_bounds`. The `budget` is for one plan.

        Returns
        -------
        table
            The columns of `monobound recourse`, with a line for each row and plan. `row` counts from 1, and pandas
            repeats each row's index.
        """
        frame, options = self._frame(X), self._options(settings, threshold=threshold)
        columns = self._ask("Planning", _core.recourse, *self._subject(frame), options, count("plans", plans))
        rows = dict(columns)["row"]
        return frame.results(columns, None if len(rows) == len(frame) else np.asarray(rows, np.intp) - 1)

    def offer(self, X: Any, feature: Name, *, threshold: Threshold = None, **settings: Unpack[Settings]) -> Any:
        """Find the least favourable value of one feature at which each row would be approved as confident.

        Parameters
        ----------
        X : table or array
            The rows.
        feature : str or int
            An increasing or decreasing feature, such as the amount of a loan.
        threshold, **settings
            Those of `predict_bounds`.

        Returns
        -------
        table
            `offer`, and `mean`, `lower` and `upper` at it, with one row for each of `X`. They are empty where there is
            no offer, and `reason` then says why.
        """
        frame, options = self._frame(X), self._options(settings, threshold=threshold)
        name = _spec.column_name(feature, list(self.spec_["features"]))
        return frame.results(self._ask("Offering", _core.offer, *self._subject(frame), options, name))
