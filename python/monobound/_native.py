"""The estimators over monobound's own model."""

import copy
import json
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from monobound import _boosters, _core, _options, _spec, _target
from monobound._base import Seed, store_arguments, training_frame
from monobound._docstrings import fill_docstring
from monobound._options import Settings, Threshold
from monobound._outcomes import Outcomes
from monobound._results import Findings
from monobound._review import Baseline, Reviewable
from monobound._spec import Adverse, Family, Features, FilePath, Interactions, Lists
from monobound._tables import Array, Frame, Table
from monobound.errors import DataWarning, DirectionWarning, NotMonotoneError

Recipe: TypeAlias = Literal["bootstrap", "paper"]
Trees: TypeAlias = Literal["auto", "none"]


class Monotone(Reviewable):
    """A model and its members, each certified to obey the spec for every input."""

    _task: ClassVar[str]
    interactions: Interactions | None = None
    trees: Trees | None = None
    champion: Any = None
    members: int | None
    recipe: Recipe

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        count: Any = None,
        group: Any = None,
    ) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array of shape (n_rows, n_features)
            The features. Missing values are allowed.
        y : array-like of shape (n_rows,), optional
            The target. With a spec file it may be a column of `X` instead.
        sample_weight : array-like of shape (n_rows,), optional
            Relative importance, not counts. Rows of weight zero are dropped first.
        exposure, count, group : array-like of shape (n_rows,), optional
            The values of these columns, when X does not hold them.

        Returns
        -------
        self
        """
        frame = training_frame(X, self)
        declared = self._declare(frame, y, self._task)
        features = frame.restore_codes(frame.table(_spec.text_columns(declared)), _spec.long_codes(declared))
        table, classes = self._training_table(
            declared, frame, features, Outcomes(y, sample_weight, exposure, count, group)
        )
        members = None if self.members is None else _options.count("members", self.members)
        fit = partial(_core.Model.fit, members=members, seed=self._seed(), recipe=_options.word("recipe", self.recipe))
        champion = None if self.champion is None else _boosters.champion(self.champion, declared, classes)
        try:
            model, findings = self._ask("Fitting", partial(fit, champion=champion), _spec.to_json(declared), table)
        except NotMonotoneError as error:
            error.rows = _boosters.translator(declared, frame).rows(error.rows)
            raise
        for text, is_of_direction in findings:
            warnings.warn(text, DirectionWarning if is_of_direction else DataWarning, stacklevel=2)
        return self._hold(model, frame, classes)

    def save(self, path: FilePath) -> None:
        """Write the command line's model file, whole or not at all.

        Parameters
        ----------
        path : path
            Where to write. `monobound.load` reads it back.
        """
        self._check_fitted()
        _core.write(path, self._model.text())

    def inspect(self) -> Findings:
        """Say what the model is: its spec, training ranges, grids and fingerprint.

        Returns
        -------
        Findings
            A dict with the keys of `monobound inspect --json`, which prints as `monobound inspect` does.
        """
        self._check_fitted()
        return Findings(*self._model.overview())

    def export_sql(
        self,
        table: str,
        *,
        dialect: Literal["duckdb", "postgres"],
        keep: Sequence[str] | None = None,
        reasons: int = 0,
        threshold: Threshold = None,
        **settings: Unpack[Settings],
    ) -> str:
        """Write a script that makes the view `TABLE_scored`, as `monobound export --format sql` does.

        Parameters
        ----------
        table : str
            The table of rows.
        dialect : {"duckdb", "postgres"}
            The database.
        keep : list of str, optional
            Columns to copy to the view, such as an identifier.
        reasons, threshold, **settings
            As for `predict_bounds`. SQL cannot search, so it refers every unsure row.

        Returns
        -------
        str
        """
        self._check_fitted()
        kept = [
            _options.word("keep", name) for name in ([keep] if isinstance(keep, str) else () if keep is None else keep)
        ]
        table, name = _options.word("table", table), _options.word("dialect", dialect)
        options, reasons = self._options(settings, threshold=threshold), _options.count("reasons", reasons)
        return _core.sql(self._model, options, dialect=name, table=table, keep=kept, reasons=reasons)

    def scorecard(
        self,
        *,
        base: Baseline = None,
        base_score: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        **settings: Unpack[Settings],
    ) -> NDArray[np.void]:
        """List every curve, level and surface with its interval and points, as `monobound export` does.

        Parameters
        ----------
        base : dict, optional
            Features' base levels. By default each has its median, or under a log link its level with the most exposure.
        base_score, base_odds, points_to_double : float, optional
            By default 600 points at odds of 50 to 1 against the event, and 20 more for twice those odds.
        **settings
            As for `predict_bounds`, such as the intervals' `level`.

        Returns
        -------
        structured array
            `pandas.DataFrame` makes a table of it.
        """
        self._check_fitted()
        given = {"base_score": base_score, "base_odds": base_odds, "points_to_double": points_to_double}
        points = {name: _options.number(name, value) for name, value in given.items() if value is not None}
        columns = _core.scorecard(self._model, self._options(settings), self._values("base", base), **points)
        table: NDArray[np.void] = Array(np.empty((0, 0))).results(columns)
        return table

    def _hold(self, model: _core.Model, frame: Frame | None = None, classes: NDArray[Any] | None = None) -> Self:
        self._model = model
        labels = model.labels()
        if labels and classes is None:
            classes = _target.parse_labels(labels)
        self._adopt(json.loads(model.spec()), frame, classes)
        return self

    def _core_model(self) -> _core.Model:
        return self._model

    def _keep_policy(self, policy: str, tuned: _core.Model) -> None:
        self._model = tuned

    def _subject(self, frame: Frame) -> tuple[Any, Table]:
        codes = _spec.long_codes(self.spec_) if self._long_codes is None else self._long_codes
        return self._model, frame.restore_codes(frame.table(self._is_text), codes)

    def __sklearn_clone__(self) -> Self:
        # Cloning a fitted champion would unfit it.
        twin: Self = super(Monotone, copy.copy(self).set_params(champion=None)).__sklearn_clone__()
        twin.champion = self.champion
        return twin


class MonotoneClassifier(ClassifierMixin, Monotone):
    """A classifier of two labels that obeys declared monotonicity, and bounds the rows that it is unsure of.

    Parameters
    ----------
    {shared}
    {own}
    {classifier}

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    {fitted}

    Examples
    --------
    >>> model = MonotoneClassifier(
    ...     features={"late_90": "increasing", "late_30": "increasing", "income": "decreasing"},
    ...     strong=[["late_90", "late_30"]],
    ... ).fit(X, y)
    >>> model.predict_bounds(X, threshold=0.3, witness=True)
    """

    _task = "classification"

    def __init__(
        self,
        features: Features | None = None,
        *,
        strong: Lists | None = None,
        weak: Lists | None = None,
        interactions: Interactions | None = None,
        trees: Trees | None = None,
        groves: Lists | None = None,
        special: Sequence[float | str] | None = None,
        positive: object = None,
        base_rate: float | None = None,
        offset: str | None = None,
        adverse: Adverse | None = None,
        group: str | None = None,
        count: str | None = None,
        spec: FilePath | None = None,
        champion: Any = None,
        members: int | None = None,
        recipe: Recipe = "bootstrap",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the probabilities, with a row for each of `X` and a column for each of `classes_`."""
        return self._probabilities(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likelier label for each row of `X`, confident or not. `predict_bounds` accounts for doubt."""
        return self._labels(X)

    # In place of the mixin's.
    score = Monotone.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class MonotoneRegressor(RegressorMixin, Monotone):
    """A regressor that obeys declared monotonicity, and bounds the rows that it is unsure of.

    Parameters
    ----------
    {shared}
    {own}
    {regressor}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> model = MonotoneRegressor(features={"area": "increasing", "age": "decreasing"}).fit(X, y)
    >>> model.predict_bounds(X)
    """

    _task = "regression"

    def __init__(
        self,
        features: Features | None = None,
        *,
        strong: Lists | None = None,
        weak: Lists | None = None,
        interactions: Interactions | None = None,
        trees: Trees | None = None,
        groves: Lists | None = None,
        special: Sequence[float | str] | None = None,
        family: Family | None = None,
        power: float | None = None,
        exposure: str | None = None,
        offset: str | None = None,
        adverse: Adverse | None = None,
        group: str | None = None,
        count: str | None = None,
        spec: FilePath | None = None,
        champion: Any = None,
        members: int | None = None,
        recipe: Recipe = "bootstrap",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Give the prediction for each row of `X`, and for one unit of any exposure."""
        return self._means(X)

    # In place of the mixin's.
    score = Monotone.score


fill_docstring(MonotoneClassifier)
fill_docstring(MonotoneRegressor)


def load(path: FilePath) -> MonotoneClassifier | MonotoneRegressor:
    """Open a model file from `save` or from `monobound fit`, and certify it again.

    Parameters
    ----------
    path : path
        The model file. It is JSON, and opening it runs no code.

    Returns
    -------
    MonotoneClassifier or MonotoneRegressor
        Fitted, with the file's spec as its arguments.
    """
    model = _core.Model.load(path)
    declared, facts = json.loads(model.spec()), json.loads(model.overview()[0])
    kind = MonotoneClassifier if declared["task"] == "classification" else MonotoneRegressor
    arguments = {key: declared[key] for key in _spec.ARGUMENTS if key in declared}
    return kind(**arguments, members=facts["members"], recipe=facts["recipe"], random_state=facts["seed"])._hold(model)
