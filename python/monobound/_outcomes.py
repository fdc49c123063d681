"""The columns that stand beside the features: the target, and those that say how much each row counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monobound import _tables, _target
from monobound._spec import Declaration, text_columns, unused
from monobound._tables import Column, Frame, Table
from monobound.errors import DataError

# Each spec key that names such a column, with the argument that can give its values instead.
ARGUMENTS = {"weight": "sample_weight", "exposure": "exposure", "count": "count", "group": "group"}


@dataclass
class Outcomes:
    """What a method was given beside X. What is None is read from X, where the spec names a column for it."""

    y: Any = None
    sample_weight: Any = None
    exposure: Any = None
    count: Any = None
    group: Any = None

    def has_target(self, declared: Declaration, frame: Frame) -> bool:
        return self.y is not None or declared["target"] in frame.names

    def columns(self, declared: Declaration, frame: Frame) -> dict[str, Column]:
        """The columns by name. `declared` gains a name for each that has none."""
        target = _target.column(self._y(declared, frame), declared["task"] == "classification")
        return {declared["target"]: target} | self._factors(declared, frame)

    def _factors(self, declared: Declaration, frame: Frame) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for key, argument in ARGUMENTS.items():
            if (values := getattr(self, argument)) is not None:
                if key not in declared or declared[key] in {*declared["features"], *text_columns(declared)}:
                    declared[key] = unused(argument, taken_names(declared))
                read = _target.labels if key == "group" else _target.weights
                columns[declared[key]] = read(argument, values, len(frame))
            elif declared.get(key) in frame.names:
                columns[declared[key]] = frame.column(declared[key], key == "group")
        return columns

    def for_review(self, declared: Declaration, frame: Frame) -> dict[str, Column]:
        """The same for new rows, which may lack outcomes, and the weights that training was given."""
        if not self.has_target(declared, frame):
            return self._factors(declared, frame)
        columns = self.columns(declared, frame)
        return ({declared["weight"]: np.ones(len(frame))} if "weight" in declared else {}) | columns

    def classes(self, declared: Declaration, frame: Frame, columns: dict[str, Column]) -> NDArray[Any] | None:
        """The labels of the rows that count at all, sorted."""
        if declared["task"] != "classification":
            return None
        y = self._y(declared, frame)
        factors = [
            it for key in ("weight", "count") if isinstance(it := columns.get(declared.get(key, "")), np.ndarray)
        ]
        return _target.classes(y[np.all(factors, axis=0)] if factors else y, declared["target"])

    def _y(self, declared: Declaration, frame: Frame) -> NDArray[Any]:
        y = _target.vector(frame.values(declared["target"]) if self.y is None else self.y)
        if len(y) != len(frame):
            raise DataError(f"X and y have inconsistent numbers of samples: {len(frame)} and {len(y)}")
        return y


def taken_names(declared: Declaration) -> list[str]:
    return [
        *declared["features"],
        *text_columns(declared),
        *(declared[key] for key in ("target", *ARGUMENTS) if key in declared),
    ]


def joined(features: Table, outcomes: dict[str, Column]) -> Table:
    names, data = features
    columns: list[Column] = data if isinstance(data, list) else [_tables.floats(column) for column in data.T]
    others = {name: column for name, column in outcomes.items() if name not in names}
    return [*names, *others], [*columns, *others.values()]
