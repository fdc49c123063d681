"""For those who review a model: explanations, metrics, verification, the report and its plots."""

import copy
import json
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias, Unpack

from monobound import _core, _spec, _tables, _target
from monobound._base import Bounded
from monobound._options import Measure, Options, Settings, Threshold, checked, word
from monobound._outcomes import Outcomes, joined, taken_names
from monobound._results import Findings, Plot, Report, Verification
from monobound._spec import FilePath, Name, unused
from monobound._tables import Column, Frame

PlotKind: TypeAlias = Literal[
    "curve",
    "variance",
    "pair",
    "importance",
    "variance-importance",
    "flow",
    "thresholds",
    "epsilons",
    "calibration",
    "stability",
    "case",
    "shapley",
    "variance-shapley",
]
Baseline: TypeAlias = Mapping[Any, object] | None


class Reviewable(Bounded):
    """The command line's `policy`, `explain`, `evaluate`, `verify` and `report`."""

    strategy_: Findings

    def with_policy(
        self,
        X: Any,
        y: Any = None,
        *,
        threshold: Threshold = None,
        refer: float | None = None,
        approve: float | None = None,
        promise: float | None = None,
        confidence: float | None = None,
        recalibrate: bool = False,
        sample_weight: Any = None,
        exposure: Any = None,
        count: Any = None,
        group: Any = None,
        **settings: Unpack[Settings],
    ) -> Self:
        """Copy the fitted model with another policy, which its methods, its file and Spark then start from.

        Parameters
        ----------
        X : table or array
            Recent rows.
        y : array-like, optional
            Their outcomes, which `promise` and `recalibrate` need.
        threshold : float or (float, float)
            Where the decision changes, unless the policy has that already. With `approve` or `promise`, a second
            threshold on the adverse side.
        refer : float, optional
            Find the tolerance that refers this share of the rows, such as 0.05.
        approve : float, optional
            Find the favourable threshold that approves this share of the rows, such as 0.7.
        promise : float, optional
            Find the loosest favourable threshold at which the outcomes show that at most this share of the approved go
            bad, such as 0.02. The rows must be new to the model.
        confidence : float, optional
            That of the promise; by default 0.9.
        recalibrate : bool, default=False
            First shift the model's level, on the scale of the link, to the outcomes.
        sample_weight, exposure, count, group : array-like, optional
            As for `fit`. By default the spec's columns, where `X` holds them.
        **settings
            The options of the policy and of the search, as for `predict_bounds`. The search's are not kept.

        Returns
        -------
        estimator
            Its `strategy_` has the keys of `monobound policy --json`, and prints as the strategy table.

        Raises
        ------
        ValueError
            When no policy meets `refer`, `approve` or `promise`.
        """
        frame = self._frame(X)
        (subject, table), declared = self._subject(frame), dict(self.spec_)
        table = joined(table, Outcomes(y, sample_weight, exposure, count, group).for_review(declared, frame))
        aims = {"refer": refer, "approve": approve, "promise": promise, "confidence": confidence}
        options = self._options(
            settings, spec=_spec.to_json(declared), threshold=threshold, recalibrate=recalibrate, **aims
        )
        found, tuned = self._ask("Scoring", _core.strategy, subject, table, options)
        strategy = Findings(*found)
        if strategy["failure"]:
            asked = " with ".join(f"{name}={aim}" for name, aim in aims.items() if aim is not None)
            raise ValueError(f"{asked} cannot be reached\n\n{strategy}")
        other = copy.copy(self)
        other._keep_policy(json.dumps(strategy["policy"]), tuned)
        other.strategy_ = strategy
        return other

    def explain(
        self,
        X: Any,
        row: int = 0,
        *,
        threshold: Threshold = None,
        trace: bool = False,
        baseline: Baseline = None,
        seed: int = 0,
        **settings: Unpack[Settings],
    ) -> Findings:
        """Explain one row: its doubt, its witnesses, its decision and its reason codes.

        Parameters
        ----------
        X : table or array
            The rows, among which those like each witness are counted.
        row : int, default=0
            The row's position, from 0. The result numbers it from 1, as the command line does.
        threshold : float or (float, float), optional
            Also explain the decision at this threshold.
        trace : bool, default=False
            Add the points that the march visits on each side.
        baseline : dict, optional
            Values that replace those of the Shapley baseline: each feature's median, or its commonest category.
        seed : int, default=0
            Fixes the samples behind Shapley values that are not exact.
        **settings
            The options of the policy and of the search, as for `predict_bounds`.

        Returns
        -------
        Findings
            A dict with the keys of `monobound explain --json`, which prints as sentences.
        """
        frame = self._frame(X)
        shapley = self._shapley(baseline, seed)
        options = self._options(settings, row=_position(row, frame), threshold=threshold, trace=trace, **shapley)
        return Findings(*self._ask("Explaining", _core.explain, *self._subject(frame), options))

    def importance(
        self, X: Any, *, measure: Measure | None = None, baseline: Baseline = None, seed: int = 0
    ) -> Findings:
        """Rank the features by their mean absolute Shapley values, for the prediction and for the variance.

        Parameters
        ----------
        X : table or array
            The rows. A large table is sampled.
        measure : {"variance", "logit-variance"}, optional
            Which variance is shared out; by default the policy's.
        baseline, seed
            As for `explain`.

        Returns
        -------
        Findings
            A dict with the keys of `monobound explain --importance --json`, which prints as a table.
        """
        subject = self._subject(self._frame(X))
        options = checked({"measure": measure}, self._shapley(baseline, seed))
        return Findings(*self._ask("Explaining", _core.importance, *subject, options))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        exposure: Any = None,
        count: Any = None,
        threshold: Threshold = None,
        by: Any = None,
        reference: Any = None,
        against: Bounded | None = None,
        against_column: Any = None,
        sampled: bool = False,
        **settings: Unpack[Settings],
    ) -> Findings:
        """Judge the model on a table: its ranking, calibration, intervals, groups and drift.

        Parameters
        ----------
        X : table or array
            The rows.
        y : array-like, optional
            The outcomes, unless `X` holds the target column. Without them, it gives all that needs none.
        sample_weight, exposure, count : array-like, optional
            As for `fit`. By default the spec's columns, where `X` holds them.
        threshold : float or (float, float), optional
            Where the decision changes, if not where the policy has it.
        by : str or array-like, optional
            A column of `X`, or one value for each row, by which to repeat every figure.
        reference : table or array, optional
            The rows to measure drift from; by default the model's own summary of its training data.
        against : fitted estimator, optional
            Another model of the same target, to compare with on these rows.
        against_column : str or array-like, optional
            A column of `X`, or one number for each row, with the scores to compare with: predictions, or points.
        sampled : bool, default=False
            The rows were sampled by outcome as the training rows were, and are weighted back to the `base_rate`.
        **settings
            The options of the policy and of the search, as for `predict_bounds`.

        Returns
        -------
        Findings
            A dict with the keys of `monobound evaluate --json`, such as `warnings` and `unjudged`. It prints as text.
        """
        frame = self._frame(X)
        (subject, table), declared = self._subject(frame), dict(self.spec_)
        columns = Outcomes(y, sample_weight, exposure, count).for_review(declared, frame)
        extras, names = self._extras(frame, by, against_column)
        options = self._options(settings, spec=_spec.to_json(declared), threshold=threshold, sampled=sampled, **names)
        table, comparands = joined(table, extras | columns), self._comparands(X, reference, against)
        return Findings(*self._ask("Scoring", _core.evaluate, subject, table, comparands, options))

    def verify(
        self,
        X: Any,
        scored: Any,
        *,
        threshold: Threshold = None,
        **settings: Unpack[Settings],
    ) -> Verification:
        """Check scored rows by plain scoring alone: each mean, witness and decision.

        Parameters
        ----------
        X : table or array
            The rows.
        scored : table
            What `predict_bounds(X, witness=True)` gave.
        threshold, **settings
            What it was given, if anything.

        Returns
        -------
        Verification
            A dict with the keys of `monobound verify --json`. It is true when every row passed.
        """
        frame, claims = self._frame(X), _tables.read(scored)
        claimed = claims.table({name: name in ("confident", "lower_exact", "upper_exact") for name in claims.names})
        options = self._options(settings, threshold=threshold)
        return Verification(*self._ask("Verifying", _core.verify, *self._subject(frame), claimed, options))

    def report(
        self,
        X: Any,
        y: Any = None,
        path: FilePath | None = None,
        *,
        threshold: Threshold = None,
        by: Any = None,
        reference: Any = None,
        against: Bounded | None = None,
        against_column: Any = None,
        sampled: bool = False,
        pair: Sequence[Name] | None = None,
        baseline: Baseline = None,
        seed: int = 0,
        **settings: Unpack[Settings],
    ) -> Report:
        """Report on the model and a table, as one HTML page that needs no network.

        Parameters
        ----------
        X : table or array
            The rows.
        y : array-like, optional
            The outcomes. Without them the figures on outcomes are left out.
        path : path, optional
            Where to write the page.
        threshold : float or (float, float), optional
            Report on decisions at this threshold.
        by, reference, against, against_column, sampled
            As for `evaluate`.
        pair : two features, optional
            Those of the heat map.
        baseline, seed
            As for `explain`.
        **settings
            The options of the policy and of the search, as for `predict_bounds`.

        Returns
        -------
        Report
            A notebook displays it.
        """
        names = None if pair is None else self._names("pair", pair)
        if names is not None and len(names) != 2:
            raise ValueError(f"pair must be two features; got {pair!r}")
        frame = self._frame(X)
        options = self._options(
            settings, threshold=threshold, features=names, sampled=sampled, **self._shapley(baseline, seed)
        )
        report = Report(self._draw(frame, y, self._comparands(X, reference, against), options, by, against_column))
        if path is not None:
            report.save(path)
        return report

    def plot(
        self,
        kind: PlotKind,
        X: Any,
        y: Any = None,
        *,
        feature: Name | Sequence[Name] = (),
        row: int | None = None,
        threshold: Threshold = None,
        reference: Any = None,
        sampled: bool = False,
        baseline: Baseline = None,
        seed: int = 0,
        **settings: Unpack[Settings],
    ) -> Plot:
        """Draw one of the report's plots.

        Parameters
        ----------
        kind : str
            "curve", "variance" or (with `y`) "observed", with a `feature`; "pair", with two; "case", "shapley" or "variance-shapley", with a
            `row`; "calibration", with `y`; or "stability", "importance", "variance-importance", "flow", "thresholds"
            or "epsilons".
        X, y, threshold, reference, sampled, baseline, seed, **settings
            As for `report`.
        feature : name or two names, optional
            What to plot against.
        row : int, optional
            The row's position, from 0.

        Returns
        -------
        Plot
            SVG, which a notebook displays.
        """
        frame = self._frame(X)
        options = self._options(
            settings,
            kind=word("kind", kind),
            features=self._names("feature", feature),
            row=None if row is None else _position(row, frame),
            threshold=threshold,
            sampled=sampled,
            **self._shapley(baseline, seed),
        )
        return Plot(self._draw(frame, y, self._comparands(X, reference, None), options))

    def _draw(
        self, frame: Frame, y: Any, comparands: tuple[Any, Any], options: Options, by: Any = None, scores: Any = None
    ) -> str:
        """The whole page, or the one picture whose `kind` the options give."""
        (subject, table), (extras, names) = self._subject(frame), self._extras(frame, by, scores)
        table = joined(table, extras | Outcomes(y).for_review(dict(self.spec_), frame))
        text: str = self._ask("Reporting", _core.draw, subject, table, comparands, options | names)
        return text

    def _comparands(self, X: Any, reference: Any, against: Bounded | None) -> tuple[Any, Any]:
        """The reference's table, and the other model with its own features of X."""
        if not isinstance(against, Bounded | None):
            raise TypeError(f"against must be a fitted monobound estimator; got a {type(against).__name__}")
        if reference is not None:
            frame = self._frame(reference)
            reference = joined(self._subject(frame)[1], Outcomes().for_review(dict(self.spec_), frame))
        return reference, None if against is None else against._subject(against._frame(X))

    def _extras(self, frame: Frame, by: Any, scores: Any) -> tuple[dict[str, Column], Options]:
        """The column to group by and the scores to compare with, and the options that name them."""
        columns: dict[str, Column] = {}
        names: Options = {}
        for argument, given, unnamed in (("by", by, "group"), ("against_column", scores, "score")):
            if _spec.is_name(given):
                [name] = self._names(argument, given)
                columns[name] = frame.column(name, argument == "by")
            elif given is not None:
                own = getattr(given, "name", None)
                name = unused(own if isinstance(own, str) and own else unnamed, [*taken_names(self.spec_), *columns])
                columns[name] = (_target.labels if argument == "by" else _target.weights)(argument, given, len(frame))
            else:
                continue
            names[argument] = name
        return columns, names

    def _names(self, argument: str, features: Any) -> list[str]:
        """One feature or several, each by name or by position."""
        listed = [features] if _spec.is_name(features) else features
        if not (isinstance(listed, Collection) and all(map(_spec.is_name, listed))):
            raise TypeError(f"{argument} must name features, by name or by position; got {features!r}")
        return [_spec.column_name(feature, list(self._is_text)) for feature in listed]

    def _shapley(self, baseline: Baseline, seed: int) -> Options:
        return {"baseline": self._values("baseline", baseline), "seed": seed}

    def _values(self, argument: str, given: Baseline) -> list[tuple[str, str]]:
        """Features' names, each with a value as text."""
        if not isinstance(given, Mapping | None):
            raise TypeError(f"{argument} must be a dict from features to values; got a {type(given).__name__}")
        values = ["" if value is None else _tables.label(value) for value in (given or {}).values()]
        return list(zip(self._names(argument, list(given or {})), values, strict=True))


def _position(row: int, frame: Frame) -> int:
    if not isinstance(row, int | Integral):
        raise TypeError(f"row must be one row's position, as a whole number; got {row!r}")
    if not -len(frame) <= row < len(frame):
        raise IndexError(f"there is no row at position {row}: X has {len(frame)} rows")
    return row % len(frame)
