"""What monobound raises and warns of. Each error is a `ValueError`, as is an option out of range."""

from typing import Any


class SpecError(ValueError):
    """The declared features and constraints are malformed, or contradict each other."""


class DataError(ValueError):
    """The data does not fit the spec or the model.

    Attributes
    ----------
    row : int or None
        The position of the offending row, from 0.
    column : str or None
        The offending column.
    """

    def __init__(self, problem: str, row: int | None = None, column: str | None = None) -> None:
        super().__init__(problem, row, column)
        self.row = row
        self.column = column

    def __str__(self) -> str:
        place = [] if self.row is None else [f"row at position {self.row}"]
        place += [] if self.column is None else [f"column {self.column!r}"]
        return f"{', '.join(place)}: {self.args[0]}" if place else str(self.args[0])


class ModelFileError(ValueError):
    """A model file is damaged, edited or from a newer release."""


class NotMonotoneError(ValueError):
    """An outside model or a champion breaks the declared order.

    Attributes
    ----------
    rows : table
        Two rows, in the kind of table that `fit` was given. The spec puts the first no higher than the second.
        Where only the proof finds fault with a clone, they are an array of its `inputs_`.
    predictions : tuple of float
        The predictions for them, of which the first is the higher.
    member : int or None
        The position of the member that made them; None for the members' mean, or a champion.
    """

    def __init__(self, message: str, rows: Any, predictions: tuple[float, float], member: int | None) -> None:
        super().__init__(message)
        self.rows = rows
        self.predictions = predictions
        self.member = member

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (str(self), self.rows, self.predictions, self.member)


class EpsilonWarning(UserWarning):
    """Epsilon is too coarse for the threshold, or too fine for the training data. The message names one that suits."""


class DataWarning(UserWarning):
    """The training data has a wild target, copied rows or too few groups, or its target would suit another family."""


class DirectionWarning(UserWarning):
    """The training data goes against a declared direction. The model obeys the declaration all the same."""
