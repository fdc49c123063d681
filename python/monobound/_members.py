"""Calling an outside model: Rust's points as the user's own kind of table, and the model's answers as arrays."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from monobound import _core, _fitted, _tables
from monobound._spec import Declaration, has_text_codes, long_codes, text_columns
from monobound._tables import Coded, Column, Frame, Table

Function: TypeAlias = Callable[[Any], Any]
Uncertainty: TypeAlias = Callable[[Any, NDArray[np.float64]], Any]


class Vocabulary:
    """A column's own values, under the labels by which Rust knows them.

    monobound may read "Car" and "car" as one category, but a model that was fitted elsewhere does not. For such a
    model, each value gets a label that Rust `keeps_apart` from the others.
    """

    keeps_apart = True
    # Once the categories are settled, a new spelling of yes or no stands for the known one.
    is_settled = False

    def __init__(self, keeps_apart: bool) -> None:
        self.keeps_apart = keeps_apart
        self.labels: dict[Any, str] = {}
        self.values: dict[str, Any] = {}

    def label(self, value: Any) -> str:
        if value not in self.labels:
            label = _tables.label(value)
            while self.keeps_apart and (_core.is_missing(label) or self._is_taken(label)):
                label = repr(label)
            self.labels[value], self.values[label] = label, value
            self.values.setdefault(_core.label_key(label), value)
        return self.labels[value]

    def _is_taken(self, label: str) -> bool:
        """Whether Rust might read a label as one that another value has."""
        if _core.label_key(label) in self.values:
            return True
        if self.is_settled or (answer := _core.yes_or_no(label)) is None:
            return False
        answers = set(map(_core.yes_or_no, self.labels.values()))
        # Beside any other label, the column is no yes/no one and each spelling stands for itself.
        return answer in answers and None not in answers

    def __copy__(self) -> "Vocabulary":
        other = Vocabulary(self.keeps_apart)
        other.labels, other.values, other.is_settled = self.labels.copy(), self.values.copy(), True
        return other


class Translator:
    """Takes tables to Rust, and its points back to tables like the reference data."""

    # The features with codes that are text, whose other values are numbers. A pickle of 0.1.0 has none.
    mixed: Collection[str] = ()
    codes: Mapping[str, Sequence[float]] = {}
    # The columns of Rust's points. In a pickle of 0.1.0 they are those that are read.
    features: Sequence[str] = ()

    def __init__(self, declared: Declaration, frame: Frame, is_fitted_elsewhere: bool) -> None:
        features = declared["features"]
        self.is_text, self.features = text_columns(declared), list(features)
        self.codes = long_codes(declared)
        self.blank = frame.blank([name for name in frame.names if name in features])
        self.categories = {
            name: Vocabulary(is_fitted_elsewhere and keys.get("labels") != "loose")
            for name, keys in features.items()
            if keys.get("shape") == "categorical"
        }
        worded = [name for name in features if "order" in features[name] or has_text_codes(declared, name)]
        found = {name: frame.coded(name)[1] for name in worded}
        self.grades = {name: _by_label(values) for name, values in found.items()}
        self.mixed = [
            name
            for name in worded
            if "order" not in features[name] and not all(isinstance(it, str) for it in found[name])
        ]

    def fork(self) -> Self:
        """A copy that may learn new categories."""
        other = copy.copy(self)
        other.categories = {name: copy.copy(vocabulary) for name, vocabulary in self.categories.items()}
        return other

    def table(self, frame: Frame) -> Table:
        def column(name: str, is_text: bool) -> Column:
            if name not in self.categories:
                return frame.column(name, is_text)
            codes, values = frame.coded(name)
            return _tables.labelled((codes, [self.categories[name].label(value) for value in values]))

        columns = [column(name, is_text) for name, is_text in self.is_text.items()]
        return frame.restore_codes((list(self.is_text), columns), self.codes)

    def rows(self, columns: Sequence[Column]) -> Any:
        def value(name: str, label: str) -> Any:
            known = self.categories[name].values if name in self.categories else self.grades[name]
            if (key := label if label in known else _core.label_key(label)) in known:
                return known[key]
            return _number_or_text(label) if name in self.mixed else label

        def values(name: str, coded: Coded) -> Coded:
            return coded[0], [value(name, label) for label in coded[1]]

        named = zip(self.features or self.is_text, columns, strict=True)
        return self.blank.filled({name: values(name, it) if isinstance(it, tuple) else it for name, it in named})


def _by_label(values: Sequence[Any]) -> dict[str, Any]:
    """Values by their exact labels, and else by what identifies those."""
    exact = {_tables.label(value): value for value in values}
    return {_core.label_key(label): value for label, value in exact.items()} | exact


def _number_or_text(label: str) -> float | str:
    try:
        return float(label)
    except ValueError:
        return label


@dataclass
class Members:
    """What Rust calls for predictions."""

    predict: Function
    uncertainty: Uncertainty | None
    translator: Translator
    # Set for members that were trained on the order's embedding.
    most_categories: int | None
    # What they leave out beside the offset, on the scale of the link.
    intercept: float = 0.0

    @property
    def needs_columns(self) -> bool:
        return self.most_categories is None or self.uncertainty is not None

    def answer(self, matrix: Any, columns: Sequence[Column]) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        rows = self.translator.rows(columns) if columns else None
        given: Any = rows if matrix is None else matrix
        predictions = np.asarray(self.predict(given), dtype=np.float64)
        if predictions.ndim not in (1, 2) or len(predictions) != len(given):
            raise ValueError(
                f"the members' predictions must have shape (rows, members); got {predictions.shape} "
                f"for {len(given)} rows"
            )
        predictions = predictions.reshape(len(given), -1)
        own = None if self.uncertainty is None else _tables.floats(self.uncertainty(rows, predictions)).ravel()
        return predictions.ravel(order="F"), own


@dataclass
class Fitted:
    """Fitted estimators as one function."""

    members: Sequence[Any]
    # The column of `predict_proba`; None for `predict`.
    event: int | None
    # For each member, the positions of its own columns; None when it takes them as they come.
    columns: Sequence[list[int] | None] = ()
    # Whether they were fitted from an offset, which is now to be zero.
    has_starts: bool = False

    def __call__(self, rows: Any) -> NDArray[np.float64]:
        def predict(member: Any, columns: list[int] | None) -> NDArray[Any]:
            own = rows if columns is None else _fitted.select(rows, columns)
            return _fitted.predict(member, own, self.event, self.has_starts)

        return np.array([predict(*pair) for pair in zip_longest(self.members, self.columns)], dtype=np.float64).T
