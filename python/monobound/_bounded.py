"""Bounds for the models that people already have."""

import dataclasses
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from monobound import _boosters, _checks, _core, _fitted, _learners, _options, _spec, _target
from monobound._base import Seed, store_arguments, training_frame
from monobound._docstrings import fill_docstring
from monobound._job import Job
from monobound._members import Fitted, Members, Translator, Uncertainty
from monobound._options import Options, Rule
from monobound._outcomes import Outcomes
from monobound._review import Reviewable
from monobound._spec import Adverse, Declaration, Family, Features, FilePath, Lists
from monobound._tables import Frame, Table
from monobound.errors import DataError, NotMonotoneError, SpecError

Task: TypeAlias = Literal["classification", "regression"]


class BoundedEnsemble(Reviewable):
    """Bounds for another library's model: one that it trains under your constraints, or one already fitted.

    Either way `fit` probes every member for the declared monotonicity, and refuses one that breaks it. The
    directions of LightGBM and XGBoost members are also proven, from their trees.

    Parameters
    ----------
    estimator : estimator, list of fitted estimators, or callable
        A LightGBM, XGBoost, histogram gradient boosting or EBM estimator is a template: clones of it are trained on
        reweighted rows and on the order's embedding, with their constraints set. A list of fitted estimators is used
        as it is. So is a function from a table to predictions of shape (n_rows, n_members). These two get the
        features in the kind of table that `fit` was given, with numbers as floats.
    {shared}
    {classifier}
    {regressor}
    task : {"classification", "regression"}, optional
        By default the estimator's own, or the spec file's. For a function it is otherwise "classification",
        unless it has a `family`.
    members : int, default=10
        The number of clones to train.
    uncertainty : callable, optional
        Your own measure, in place of the members' variance: from a table and its predictions, of shape
        (n_rows, n_members), to one number for each row. One member is then enough, and `epsilon` has no default.
    rule : {"interval", "paper"}, optional
        The policy's rule. Intervals hold only if the members vary as fits to other samples would. So it is "interval"
        for clones, and "paper" for other members or with your own `uncertainty`.

    Attributes
    ----------
    estimators_ : list
        The members; empty for a function.
    inputs_ : list of str
        What each column holds that the members see.
    grids_ : dict
        The values that the search may move each monotone feature to. A missing value is None.
    classes_ : ndarray of shape (2,)
        For classification, the labels, sorted.
    {fitted}

    Examples
    --------
    >>> ensemble = BoundedEnsemble(
    ...     LGBMClassifier(),
    ...     features={"late_90": "increasing", "late_30": "increasing"},
    ...     strong=[["late_90", "late_30"]],
    ... ).fit(X, y)
    >>> ensemble.predict_bounds(X, threshold=0.3)
    """

    rule: Rule | None = None
    estimator: Any
    task: Task | None
    members: int
    uncertainty: Uncertainty | None

    def __init__(
        self,
        estimator: Any,
        features: Features | None = None,
        *,
        strong: Lists | None = None,
        weak: Lists | None = None,
        special: Sequence[float | str] | None = None,
        positive: object = None,
        base_rate: float | None = None,
        family: Family | None = None,
        power: float | None = None,
        exposure: str | None = None,
        offset: str | None = None,
        adverse: Adverse | None = None,
        group: str | None = None,
        count: str | None = None,
        spec: FilePath | None = None,
        task: Task | None = None,
        members: int = 10,
        uncertainty: Uncertainty | None = None,
        rule: Rule | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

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
        """Learn the grids and training ranges, train the members unless they are fitted, and probe them.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array of shape (n_rows, n_features)
            The training data. For fitted members, that or a sample of it: a row that it does not cover is never
            confident.
        y : array-like of shape (n_rows,), optional
            The target. Fitted members need none, but with it their total is checked.
        sample_weight : array-like of shape (n_rows,), optional
            Relative importance. Rows of weight zero are dropped first.
        exposure, count, group : array-like of shape (n_rows,), optional
            The values of these columns, when X does not hold them.

        Returns
        -------
        self

        Raises
        ------
        NotMonotoneError
            When a member breaks the declared order. It holds the pair of rows.
        DataError
            When fitted members answer otherwise for rebuilt rows than for X, or their total is far from that of y.
        """
        self._check_arguments()
        frame = training_frame(X, self)
        declared = self._declare(frame, y, self._task())
        columns = [] if self._trains() else _fitted.match_columns(self._estimators(), declared, frame)
        translator = Translator(declared, frame, is_fitted_elsewhere=not self._trains())
        translator.blank.keeps_types = not (self._trains() or callable(self.estimator))
        outcomes = Outcomes(y, sample_weight, exposure, count, group)
        table = features = translator.table(frame)
        classes = self._given_classes(declared)
        has_target = self._trains() or sample_weight is not None or outcomes.has_target(declared, frame)
        if has_target:
            table, classes = self._training_table(declared, frame, table, outcomes)
            self._check_labels(classes)
        elif classes is not None:
            _target.settle_event(declared, classes)

        with Job("Fitting", self.n_jobs, self.verbose) as job, _showing_rows(translator):
            given = None if self._trains() else self._given(declared, translator, columns)
            sample = _core.Sample(_spec.to_json(declared), table, None if has_target else given, job)
            members = given or self._train(sample, declared, classes, translator, job)
            sample.probe(members, job)
            if given:
                means = _core.means((sample.reference, given), features, job)
                own = means
                if "offset" in declared:
                    zeroed = dict(zip(*features, strict=True)) | {declared["offset"]: np.zeros(len(frame))}
                    own = _core.means((sample.reference, given), (list(zeroed), list(zeroed.values())), job)
                _checks.answers_alike(given.predict, X, frame, declared, own)
                if has_target:
                    _checks.balanced(means, sample.target(), dict(zip(*table, strict=True)), declared)
            reference = self._with_first_policy(sample, members, job)

        with Job("Proving", self.n_jobs, False) as job:
            _boosters.prove(members, declared, frame, sample, job)

        self._reference, self._members = reference, members
        self._adopt(json.loads(self._reference.spec()), frame, classes)
        self.estimators_ = list(members.predict.members) if isinstance(members.predict, Fitted) else []
        self.inputs_ = translator.blank.names if given else [it["name"] for it in self._reference.inputs()]
        self.grids_ = {
            name: grid
            for (name, keys), grid in zip(
                self.spec_["features"].items(), json.loads(self._reference.grids()), strict=True
            )
            if _spec.is_monotone(keys) and (grid or "formula" not in keys)
        }
        return self

    @available_if(lambda self: self._classifies())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the members' mean probabilities, with a row for each of `X` and a column for each of `classes_`."""
        return self._probabilities(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likelier label for each row of `X`, or for regression the members' mean."""
        return self._labels(X) if hasattr(self, "classes_") else self._means(X)

    def _check_arguments(self) -> None:
        members = self._estimators()
        is_usable = callable(self.estimator) or (members and all(hasattr(member, "predict") for member in members))
        if not (is_usable or self._trains()) or any(isinstance(member, type) for member in members):
            raise TypeError(
                "estimator must be an estimator such as LGBMClassifier(), a list of fitted ones, or a function; "
                f"got {self.estimator!r}"
            )
        if not (self.uncertainty is None or callable(self.uncertainty)):
            raise TypeError(f"uncertainty must be a function of rows and their predictions; got {self.uncertainty!r}")

    def _trains(self) -> bool:
        return hasattr(self.estimator, "get_params") and not isinstance(self.estimator, type)

    def _estimators(self) -> list[Any]:
        return list(self.estimator) if isinstance(self.estimator, list | tuple | np.ndarray) else [self.estimator]

    def _classifies(self) -> bool:
        # Once fitted it must not need its spec file, which stays behind when a pickle travels.
        return (self.spec_["task"] if self.__sklearn_is_fitted__() else self._task()) == "classification"

    def _task(self) -> str:
        if self.task not in (None, "classification", "regression"):
            raise ValueError(f'task must be "classification" or "regression"; got {self.task!r}')
        for estimator in self._estimators()[:1]:
            if own := _fitted.task(estimator):
                # A booster's objective only suggests a task: a logistic one may be fitted to shares.
                if self.task not in (None, own) and hasattr(estimator, "get_params"):
                    raise ValueError(f"task is {self.task!r}, but a {type(estimator).__name__} is for {own}")
                return self.task or own
        if self.task or self.spec is None:
            return self.task or ("regression" if self.family else "classification")
        return str(_spec.from_file(self.spec, {})["task"])

    def _check_labels(self, classes: NDArray[Any] | None) -> None:
        own = None if classes is None or self._trains() else _fitted.classes(self._estimators())
        if classes is not None and own is not None and own.tolist() != classes.tolist():
            raise DataError(
                f"y holds {classes.tolist()}, but the members' labels, of which `positive` is one, are {own.tolist()}"
            )

    def _given_classes(self, declared: Declaration) -> NDArray[Any] | None:
        """The labels of fitted members. A function's are 0 and 1, unless the spec names the event."""
        if declared["task"] != "classification" or self._trains():
            return None
        if (own := _fitted.classes(self._estimators())) is not None:
            return own
        positive = declared.get("positive", 1)
        plain = {"0": [0, 1], "1": [0, 1], "false": [False, True], "true": [False, True]}
        return np.array(plain.get(_core.label_key(str(positive)), sorted([f"not {positive}", str(positive)])))

    def _given(self, declared: Declaration, translator: Translator, columns: list[list[int] | None]) -> Members:
        if binned := [name for name, keys in declared["features"].items() if "bins" in keys]:
            raise SpecError(f"feature {binned[0]!r}: a fitted model does its own binning; replace `bins` with `grid`")
        if absent := [name for name in declared["features"] if name not in translator.blank.names]:
            raise DataError("is a formula's, but fitted members take the columns of X; give `fit` one", None, absent[0])
        if callable(self.estimator):
            return Members(self.estimator, self.uncertainty, translator, None)
        members, classes = self._estimators(), self._given_classes(declared)
        event = None if classes is None else _target.event(declared, classes)
        parameters = members[0].get_params() if hasattr(members[0], "get_params") else getattr(members[0], "params", {})
        if key := _learners.rebalancing(parameters):
            warnings.warn(
                f"the members were fitted with {key}, so their means and bounds are scores and not probabilities",
                stacklevel=3,
            )
        return Members(Fitted(members, event, columns, "offset" in declared), self.uncertainty, translator, None)

    def _train(
        self,
        sample: _core.Sample,
        declared: Declaration,
        classes: NDArray[Any] | None,
        translator: Translator,
        job: Job,
    ) -> Members:
        least = 1 if self.uncertainty else 2
        if _options.count("members", self.members) < least:
            raise ValueError(f"members must be at least {least}; got {self.members}")
        labels = None if classes is None else classes[:: 1 if _target.event(declared, classes) else -1].tolist()
        learner = _learners.constrain(self.estimator, sample.reference.inputs(), labels)
        _learners.follow_family(learner.template, declared)
        members = []
        job.show(0.0)
        for member in learner.fit(sample, self.members, self._seed()):
            members.append(member)
            job.show(len(members) / self.members)
        event = 1 if declared["task"] == "classification" else None
        fitted = Fitted(members, event, has_starts=sample.starts() is not None)
        return Members(fitted, self.uncertainty, translator, learner.most_categories, sample.intercept())

    def _with_first_policy(self, sample: _core.Sample, members: Members, job: Job) -> _core.Reference:
        is_bootstrapped = self._trains() and self.uncertainty is None
        rule = _options.word("rule", self.rule or ("interval" if is_bootstrapped else "paper"))
        if self.uncertainty and rule == "paper":
            # There may be only one member, and so no spread to learn from.
            return sample.reference
        return sample.with_policy(dataclasses.replace(members, uncertainty=None), rule, job)

    def _core_model(self) -> _core.Reference:
        return self._reference

    def _keep_policy(self, policy: str, tuned: None) -> None:
        self._reference = self._reference.with_policy(policy)

    def _subject(self, frame: Frame) -> tuple[Any, Table]:
        members = dataclasses.replace(self._members, translator=self._members.translator.fork())
        return (self._reference, members), members.translator.table(frame)

    def _options(self, settings: Mapping[str, Any], /, **others: Any) -> Options:
        options = super()._options(settings, **others)
        is_kept = hasattr(self, "strategy_") and options["rule"] in (None, self.strategy_["policy"]["rule"])
        has_epsilon = options["epsilon"] is not None or is_kept
        if self._members.uncertainty and (not has_epsilon or options["measure"] not in (None, "variance")):
            raise ValueError("with an uncertainty of your own, give an epsilon on its scale, and no measure")
        return options

    def _ask(self, *arguments: Any) -> Any:
        with _showing_rows(self._members.translator):
            return super()._ask(*arguments)

    def __sklearn_clone__(self) -> Self:
        # Cloning fitted members would unfit them.
        parameters = self.get_params(deep=False)
        kept = {} if self._trains() else {"estimator": parameters.pop("estimator")}
        return type(self)(**kept, **clone(parameters, safe=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._trains()
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


fill_docstring(BoundedEnsemble)


@contextmanager
def _showing_rows(translator: Translator) -> Iterator[None]:
    try:
        yield
    except NotMonotoneError as error:
        error.rows = translator.rows(error.rows)
        raise
