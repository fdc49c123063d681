"""The estimators over monobound's own model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from monobound import _core, _spec, _target
from monobound._base import Bounded, Seed, count, joined, training_frame
from monobound._job import Job
from monobound._results import Findings
from monobound._spec import Features, FilePath, Lists
from monobound._tables import Frame, Table
from monobound.errors import ModelFileError

SHARED = """features : dict, optional
        Each column's shape: "increasing", "decreasing", "free" or "categorical"; or a dict of `shape` and any of
        `special`, `cap`, `bins`, `grid`, `order`, `within` and `why`, as in a spec file. An array's columns go by
        position. Other columns are free, or categorical when they do not hold numbers.
    strong : list of lists, optional
        Features, most important first. Moving an amount to a later one never raises the prediction.
    weak : list of lists, optional
        Features, most important first. The larger of two values counts for more in the earlier one.
    special : list of float, optional
        Codes that are not quantities, for every numeric feature.
    spec : path, optional
        A spec file, in place of the arguments that declare. Columns that it does not list are ignored.
    random_state : int, RandomState or None, default=0
        The same data, spec and seed give the same model.
    n_jobs : int, optional
        Threads; by default one for each core. Results never depend on it.
    verbose : bool, optional
        By default, long work shows a progress bar in a terminal or a notebook. True also prints the command line's
        summaries, and False shows nothing."""

OWN = """groves : list of lists, optional
        Features that may interact.
    members : int, optional
        The size of the ensemble: by default 64, or 10 for the paper's recipe.
    recipe : {"bootstrap", "paper"}, default="bootstrap"
        How the members are trained."""

FITTED = """spec_ : dict
        The spec in force, with the keys of a spec file.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, when the training table had names."""


def fill_docstring(estimator: type) -> None:
    for mark, text in {"{shared}": SHARED, "{own}": OWN, "{fitted}": FITTED}.items():
        estimator.__doc__ = estimator.__doc__ and estimator.__doc__.replace(mark, text)


class Monotone(Bounded):
    """An ensemble of additive models, each certified to obey the spec for every input."""

    _task: ClassVar[str]

    def __init__(
        self,
        features: Features | None = None,
        *,
        strong: Lists | None = None,
        weak: Lists | None = None,
        groves: Lists | None = None,
        special: Sequence[float] | None = None,
        spec: FilePath | None = None,
        members: int | None = None,
        recipe: Literal["bootstrap", "paper"] = "bootstrap",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.features = features
        self.strong = strong
        self.weak = weak
        self.groves = groves
        self.special = special
        self.spec = spec
        self.members = members
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array of shape (n_rows, n_features)
            The features. Missing values are allowed.
        y : array-like of shape (n_rows,), optional
            The target. With a spec file it may be a column of `X` instead.
        sample_weight : array-like of shape (n_rows,), optional
            Relative importance, not counts. Rows of weight zero are dropped first.

        Returns
        -------
        self
        """
        frame = training_frame(X, self)
        declared = self._declare(frame, y, self._task)
        outcomes, classes = self._outcomes(declared, frame, y, sample_weight)
        if classes is not None:
            _target.name_event(declared, classes)
        table = joined(frame.table(_spec.text_columns(declared)), outcomes)
        members = count("members", self.members)
        with Job("Fitting", self.n_jobs, self.verbose) as job:
            model = _core.Model.fit(_spec.to_json(declared), table, members, self._seed(), self.recipe, job)
        return self._hold(model, frame, classes)

    def save(self, path: FilePath) -> None:
        """Write the command line's model file, whole or not at all.

        Parameters
        ----------
        path : path
            Where to write. `monobound.load` reads it back.
        """
        self._check_fitted()
        self._model.save(path)

    def inspect(self) -> Findings:
        """Say what the model is: its spec, training ranges, grids and fingerprint.

        Returns
        -------
        Findings
            A dict with the keys of `monobound inspect --json`, which prints as `monobound inspect` does.
        """
        self._check_fitted()
        return Findings(*self._model.overview())

    def _hold(self, model: _core.Model, frame: Frame | None = None, classes: NDArray[Any] | None = None) -> Self:
        self._model = model
        labels = model.labels()
        if labels and classes is None:
            classes = _target.parse_labels(labels)
        self._adopt(json.loads(model.spec()), frame, classes, labels[1] if labels else "")
        return self

    def _subject(self, frame: Frame) -> tuple[Any, Table]:
        return self._model, frame.table(self._is_text)


class MonotoneClassifier(ClassifierMixin, Monotone):
    """A classifier of two labels that obeys declared monotonicity, and bounds the rows that it is unsure of.

    Parameters
    ----------
    {shared}
    {own}
    positive : label, optional
        The label whose probability "increasing" and "decreasing" speak of, and `predict_bounds` gives. It is needed
        unless the labels are 0 and 1, -1 and 1, False and True, or no and yes.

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
        groves: Lists | None = None,
        special: Sequence[float] | None = None,
        positive: object = None,
        spec: FilePath | None = None,
        members: int | None = None,
        recipe: Literal["bootstrap", "paper"] = "bootstrap",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            features,
            strong=strong,
            weak=weak,
            groves=groves,
            special=special,
            spec=spec,
            members=members,
            recipe=recipe,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.positive = positive

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the members' mean probability of each label.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Columns are in the order of `classes_`.
        """
        return self._probabilities(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likelier label, confident or not. `predict_bounds` gives decisions that account for doubt.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._labels(X)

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

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> model = MonotoneRegressor(features={"area": "increasing", "age": "decreasing"}).fit(X, y)
    >>> model.predict_bounds(X)
    """

    _task = "regression"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Give the members' mean prediction.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._means(X)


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
    try:
        model = _core.Model(Path(path).read_text(encoding="utf-8", errors="replace"))
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None
    declared, facts = json.loads(model.spec()), json.loads(model.overview()[0])
    kind = MonotoneClassifier if declared["task"] == "classification" else MonotoneRegressor
    arguments = {key: declared[key] for key in _spec.ARGUMENTS if key in declared}
    return kind(**arguments, members=facts["members"], recipe=facts["recipe"], random_state=facts["seed"])._hold(model)
