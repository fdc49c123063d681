"""What every estimator shares: reading tables against a spec, and asking Rust for predictions and bounds."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from monobound import _core, _recoding, _spec, _tables, _target
from monobound._job import Job
from monobound._options import Options, Search, checked, count
from monobound._spec import Declaration, FilePath
from monobound._tables import Column, Frame, Table
from monobound.errors import DataError, EpsilonWarning, SpecError

Seed: TypeAlias = int | np.random.RandomState | None


class Bounded(BaseEstimator):
    """An estimator whose mean obeys a spec, so that its unsure rows can be bounded."""

    spec: FilePath | None
    random_state: Seed
    n_jobs: int | None
    verbose: bool | None

    def predict_bounds(
        self,
        X: Any,
        *,
        threshold: float | None = None,
        witness: bool = False,
        bounds: bool = True,
        decide_only: bool = False,
        stats: bool = False,
        **search: Unpack[Search],
    ) -> Any:
        """Score each row, flag those in doubt, and bound each of them by a witness.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array of shape (n_rows, n_features)
            Columns are matched by name, and others are ignored.
        threshold : float, optional
            Adds `decision`: "above" when `lower` is at least this, "below" when `upper` is less, otherwise "refer".
        witness : bool, default=False
            Adds `lower:NAME` and `upper:NAME`: each witness's value of each monotone feature.
        bounds : bool, default=True
            With False, only `mean`, `variance`, `confident` and `reason` are worked out.
        decide_only : bool, default=False
            Stop each search once the decision is settled. Bounds stay valid but need not be the tightest.
        stats : bool, default=False
            Adds each side's iterations and evaluations.
        epsilon : float, optional
            A row is confident when its uncertainty is below this. The default is 0.001; 0.04 for "logit-variance";
            and 0.004 times the target's variance for regression.
        measure : {"variance", "logit-variance"}, default="variance"
            What is compared with `epsilon`: the variance of the members' predictions, or of their log odds.
        search : {"pruned", "fast-march", "march"}, default="pruned"
            How to search for witnesses. Given the budget, all find the same bound.
        pairs : {"declared", "weak", "none"}, default="declared"
            Which kinds of pairwise monotonicity the search may use.
        budget : int, optional
            Evaluations for one side of one row: by default 100,000, or 10,000 for a `BoundedEnsemble`.

        Returns
        -------
        table
            The columns of `monobound predict`, one row for each of `X`, in the same kind of table. pandas keeps its
            index, and an array gives a structured array. An empty cell is NaN or None, and null in polars and pyarrow.
        """
        frame = self._frame(X)
        options = self._options(
            search,
            threshold=threshold,
            witness=witness,
            bounds=bounds,
            decide_only=decide_only,
            stats=stats,
            summary=bool(self.verbose),
        )
        columns, notes = self._ask("Scoring", _core.predict, *self._subject(frame), options)
        for note in notes:
            if self.verbose:
                print(note, file=sys.stderr)
            elif getattr(self, "uncertainty", None) is None:
                warnings.warn(note, EpsilonWarning, stacklevel=2)
        return frame.results(columns)

    def _options(self, search: Mapping[str, Any], /, **others: Any) -> Options:
        return checked(search, others)

    def _ask(self, activity: str, call: Callable[..., Any], *arguments: Any) -> Any:
        with Job(activity, self.n_jobs, self.verbose) as job:
            return call(*arguments, job)

    def _subject(self, frame: Frame) -> tuple[Any, Table]:
        """The ensemble that Rust should ask, and the table's features."""
        raise NotImplementedError

    def _means(self, X: Any) -> NDArray[np.float64]:
        means: NDArray[np.float64] = self._ask("Scoring", _core.means, *self._subject(self._frame(X)))
        return means

    def _probabilities(self, X: Any) -> NDArray[np.float64]:
        means = self._means(X)
        both = np.empty((len(means), 2))
        both[:, self._event] = means
        both[:, 1 - self._event] = 1.0 - means
        return both

    def _labels(self, X: Any) -> NDArray[Any]:
        likelier = self._probabilities(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[likelier]
        return labels

    def _frame(self, X: Any) -> Frame:
        """A table to score, whose names are the model's."""
        self._check_fitted()
        frame = _tables.read(X, self)
        names = list(self._is_text)
        # A spec file names the features even when the training data did not.
        if frame.is_named and (names != _tables.unnamed(len(names)) or set(names) <= set(frame.names)):
            return frame
        if len(frame.names) != self.n_features_in_:
            raise DataError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input"
            )
        frame.names = names
        if not self._takes_arrays:
            raise DataError(
                "X has no column names, and the spec lists the features in another order than the training table; "
                f"pass a data frame, or fit on the columns {frame.names}"
            )
        if frame.is_named:
            warnings.warn("X has feature names, but the model has none; its columns go by position", stacklevel=3)
        elif hasattr(self, "feature_names_in_"):
            warnings.warn("X does not have valid feature names; it is read as feature_names_in_", stacklevel=3)
        return frame

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first")

    def _declare(self, frame: Frame, y: Any, task: str) -> Declaration:
        arguments = {key: getattr(self, key, None) for key in _spec.ARGUMENTS}
        if self.spec is None:
            name = getattr(y, "name", None)
            if name in frame.names and np.array_equal(frame.values(name), y):
                raise DataError("is y itself; drop the target from X", None, name)
            target = unused(name if isinstance(name, str) and name else "target", frame.names)
            return _spec.with_orders(_spec.from_arguments(arguments, frame, task, target), frame)
        declared = _spec.from_file(self.spec, arguments)
        if declared["task"] != task:
            raise SpecError(f"{self.spec} declares {declared['task']}, but this estimator is for {task}")
        if not frame.is_named:
            if len(frame.names) != len(declared["features"]):
                raise DataError(f"X has no column names, so it must hold the spec's {list(declared['features'])}")
            frame.names = list(declared["features"])
        return _spec.with_orders(declared, frame)

    def _outcomes(
        self, declared: Declaration, frame: Frame, y: Any, sample_weight: Any
    ) -> tuple[dict[str, Column], NDArray[Any] | None]:
        """The target and weight columns, and the classes. It completes `declared` with what they show."""
        target, weight = declared["target"], declared.get("weight")
        if y is None and target not in frame.names:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y = _target.vector(frame.values(target) if y is None else y)
        if len(y) != len(frame):
            raise DataError(f"X and y have inconsistent numbers of samples: {len(frame)} and {len(y)}")
        is_text = declared["task"] == "classification"
        columns, weights = {target: _target.column(y, is_text)}, None
        if sample_weight is not None:
            if weight is None or weight in declared["features"]:
                weight = declared["weight"] = unused("sample_weight", [*declared["features"], target])
            columns[weight] = weights = _target.weights(sample_weight, len(frame))
        elif weight is not None:
            columns[weight], weights = frame.column(weight, False), frame.numbers(weight)
        return columns, _target.classes(y, target, weights) if is_text else None

    def _training_table(
        self, declared: Declaration, frame: Frame, features: Table, y: Any, sample_weight: Any
    ) -> tuple[Table, NDArray[Any] | None]:
        """The features beside their outcomes, and the classes. It settles which of them is the event."""
        outcomes, classes = self._outcomes(declared, frame, y, sample_weight)
        table = joined(features, outcomes)
        if classes is not None:
            if "positive" in declared and _recoding.may_have_happened(y, classes):
                _recoding.check(declared, table, classes, Job("Fitting", self.n_jobs, False))
            _target.settle_event(declared, classes)
        return table, classes

    def _adopt(self, declared: Declaration, frame: Frame | None, classes: NDArray[Any] | None) -> None:
        """Sets the fitted attributes, once nothing can fail."""
        self.spec_ = declared
        self._is_text = _spec.text_columns(declared)
        names = list(self._is_text)
        self.n_features_in_ = len(names)
        self._takes_arrays = frame is None or [name for name in frame.names if name in self._is_text] == names
        for stale in ("feature_names_in_", "classes_"):
            self.__dict__.pop(stale, None)
        if names != _tables.unnamed(len(names)) and (frame is None or frame.is_named):
            self.feature_names_in_ = np.array(names, dtype=object)
        if classes is not None:
            self.classes_ = classes
            self._event = _target.event(declared, classes)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return count("random_state", self.random_state)
        if not isinstance(self.random_state, np.random.RandomState | None):
            raise TypeError(f"random_state must be a whole number, a RandomState or None; got {self.random_state!r}")
        return int(check_random_state(self.random_state).randint(2**31))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "spec_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def unused(name: str, taken: Sequence[str | None]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


def training_frame(X: Any, estimator: BaseEstimator) -> Frame:
    frame = _tables.read(X, estimator)
    if len(frame) < 2:
        raise DataError(f"X has {len(frame)} sample(s), and fitting takes at least 2")
    return frame


def joined(features: Table, outcomes: dict[str, Column]) -> Table:
    names, data = features
    columns: list[Column] = data if isinstance(data, list) else [_tables.floats(column) for column in data.T]
    others = {name: column for name, column in outcomes.items() if name not in names}
    return [*names, *others], [*columns, *others.values()]
