"""What every estimator shares: reading tables against a spec, and asking Rust for predictions and bounds."""

import json
import sys
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar, Literal, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, d2_tweedie_score, mean_poisson_deviance
from sklearn.utils import Tags, check_random_state

from monobound import _core, _recoding, _spec, _tables, _target
from monobound._job import Job
from monobound._learners import TWEEDIE_POWER
from monobound._options import Options, Settings, Threshold, checked, count
from monobound._outcomes import Outcomes, joined
from monobound._spec import Adverse, Declaration, Family, FilePath, unused
from monobound._tables import Frame, Table
from monobound.errors import DataError, EpsilonWarning, SpecError

Seed: TypeAlias = int | np.random.RandomState | None


class Bounded(BaseEstimator):
    """An estimator whose mean obeys a spec, so that its unsure rows can be bounded."""

    # scikit-learn's metadata routing passes these on unasked, as a fit or a score without them would be wrong.
    __metadata_request__fit: ClassVar = {"exposure": True, "count": True, "group": True}
    __metadata_request__score: ClassVar = {"exposure": True, "count": True}

    # An estimator that an earlier release pickled lacks these.
    family: Family | None = None
    power: float | None = None
    exposure: str | None = None
    offset: str | None = None
    count: str | None = None
    group: str | None = None
    base_rate: float | None = None
    adverse: Adverse | None = None
    _long_codes: dict[str, list[float]] | None = None

    spec: FilePath | None
    random_state: Seed
    n_jobs: int | None
    verbose: bool | None

    def predict_bounds(
        self,
        X: Any,
        *,
        threshold: Threshold = None,
        witness: bool = False,
        bounds: bool = True,
        decide_only: bool = False,
        stats: bool = False,
        reasons: int = 0,
        on_error: Literal["stop", "refer"] = "stop",
        **settings: Unpack[Settings],
    ) -> Any:
        """Give each row an interval, by witnesses where it is in doubt, and a decision.

        The threshold, rule, level, tolerance, epsilon and measure are by default those of `policy_`.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array of shape (n_rows, n_features)
            Columns are matched by name, and others are ignored.
        threshold : float or (float, float), optional
            Adds `decision`: "below", "above" or "refer", and with two thresholds also "between".
        witness : bool, default=False
            Adds `lower:NAME` and `upper:NAME`: each witness's value of each monotone feature.
        bounds : bool, default=True
            With False, only `mean`, `variance`, `confident` and `reason` are worked out.
        decide_only : bool, default=False
            Stop each search once the decision is settled. Bounds stay valid but need not be the tightest.
        stats : bool, default=False
            Adds each side's iterations and evaluations.
        reasons : int, default=0
            Adds `reason_1` and so on: the codes of the features that move a row furthest to the `adverse` side of
            those that only just pass.
        on_error : {"stop", "refer"}, default="stop"
            With "refer", a row with a cell that cannot be read is referred, with the cause as its `reason`.
        rule : {"interval", "paper"}, optional
            Under "paper", epsilon is fixed, a confident row's bounds are its mean, and there is no tolerance.
        level : float, optional
            The probability that a confident row's interval holds its expected outcome: 0.9 after `fit`.
        tolerance : float, optional
            How far a bound may fall short of a threshold and still decide its row, on the scale of the link: after
            `fit`, 0.25 in log odds.
        epsilon : float, optional
            A row is confident when its uncertainty is below this. `fit` chooses it from the training rows.
        measure : {"variance", "logit-variance"}, optional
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
            settings,
            threshold=threshold,
            witness=witness,
            bounds=bounds,
            decide_only=decide_only,
            stats=stats,
            reasons=reasons,
            on_error=on_error,
            summary=bool(self.verbose),
        )
        columns, notes = self._ask("Scoring", _core.predict, *self._subject(frame), options)
        for note in notes:
            if self.verbose:
                print(note, file=sys.stderr)
            elif getattr(self, "uncertainty", None) is None:
                warnings.warn(note, EpsilonWarning, stacklevel=2)
        return frame.results(columns)

    @property
    def policy_(self) -> dict[str, Any]:
        """The rule, measure, epsilon, level, tolerance and threshold that every method starts from."""
        self._check_fitted()
        policy: dict[str, Any] = json.loads(self._core_model().policy())
        return {key: value for key, value in policy.items() if key != "fitted"}

    def _core_model(self) -> _core.Model | _core.Reference:
        """What Rust keeps of the fit, with the policy."""
        raise NotImplementedError

    def _keep_policy(self, policy: str, tuned: Any) -> None:
        """Takes a policy, as JSON. For a native model, `tuned` is the model that has it."""
        raise NotImplementedError

    def _options(self, settings: Mapping[str, Any], /, **others: Any) -> Options:
        return checked(settings, others)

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

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, count: Any = None) -> float:
        """Give the accuracy, or for regression D²: the share of the family's deviance that is explained.

        For the normal family that is R². With an exposure it is that of y for each unit, weighted by exposure.

        Parameters
        ----------
        X, y, sample_weight, exposure, count
            As for `fit`.

        Returns
        -------
        float
        """
        frame = self._frame(X)

        def factor(key: str, given: Any) -> NDArray[np.float64]:
            if given is None and key in self.spec_:
                if self.spec_[key] not in frame.names:
                    raise DataError(
                        f"the model was fitted with {key}, so score needs it too. In cross-validation, call "
                        f"sklearn.set_config(enable_metadata_routing=True), or name its column of X with {key}="
                    )
                given = frame.values(self.spec_[key])
            return np.ones(len(frame)) if given is None else _target.weights(key, given, len(frame))

        units = factor("exposure", exposure)
        weights = units * factor("count", count) * factor("sample_weight", sample_weight)
        if hasattr(self, "classes_"):
            return float(accuracy_score(y, self._labels(X), sample_weight=weights))
        kept = weights > 0
        rates = _tables.floats(_target.vector(y))[kept] / units[kept]
        return _explained_deviance(self.spec_, rates, self._means(X)[kept], weights[kept])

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
                f"X has no column names, and may be in another order than the model's, {frame.names}; pass a data frame"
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
            names = list(_spec.text_columns(declared))
            if len(frame.names) != len(names):
                raise DataError(f"X has no column names, so it must hold the spec's {names}")
            frame.names = names
        return _spec.with_orders(declared, frame)

    def _training_table(
        self, declared: Declaration, frame: Frame, features: Table, given: Outcomes
    ) -> tuple[Table, NDArray[Any] | None]:
        """The features beside their outcomes, and the classes. It settles which of them is the event."""
        if given.y is None and declared["target"] not in frame.names:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        outcomes = given.columns(declared, frame)
        table, classes = joined(features, outcomes), given.classes(declared, frame, outcomes)
        if classes is not None:
            if "positive" in declared and _recoding.may_have_happened(given.y, classes):
                _recoding.check(declared, table, classes, Job("Fitting", self.n_jobs, False))
            _target.settle_event(declared, classes)
        return table, classes

    def _adopt(self, declared: Declaration, frame: Frame | None, classes: NDArray[Any] | None) -> None:
        """Sets the fitted attributes, once nothing can fail."""
        self.spec_ = declared
        self._is_text, self._long_codes = _spec.text_columns(declared), _spec.long_codes(declared)
        names = list(self._is_text)
        self.n_features_in_ = len(names)
        # A model file keeps the order of the features, but not where an offset or a formula's columns stood among them.
        known = declared["features"] if frame is None else frame.names
        self._takes_arrays = [name for name in known if name in self._is_text] == names
        for stale in ("feature_names_in_", "classes_", "strategy_"):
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


def _explained_deviance(declared: Declaration, y: NDArray[Any], means: NDArray[Any], weights: NDArray[Any]) -> float:
    if (family := declared.get("family", "normal")) == "fractional":
        # The binomial deviance is the Poisson one of the shares and of what they leave.
        def deviance(shares: NDArray[Any]) -> float:
            pairs = ((y, shares), (1 - y, 1 - shares))
            return float(sum(mean_poisson_deviance(*pair, sample_weight=weights) for pair in pairs))

        return 1 - deviance(means) / deviance(np.full_like(y, np.average(y, weights=weights)))
    power = {"normal": 0, "poisson": 1, "gamma": 2}.get(family, declared.get("power", TWEEDIE_POWER))
    return float(d2_tweedie_score(y, means, sample_weight=weights, power=power))


def store_arguments(estimator: BaseEstimator, arguments: Mapping[str, Any]) -> None:
    """Sets a constructor's arguments as attributes, unchanged, as scikit-learn requires."""
    vars(estimator).update({name: value for name, value in arguments.items() if value is not estimator})


def training_frame(X: Any, estimator: BaseEstimator) -> Frame:
    frame = _tables.read(X, estimator)
    if len(frame) < 2:
        raise DataError(f"X has {len(frame)} sample(s), and fitting takes at least 2")
    return frame
