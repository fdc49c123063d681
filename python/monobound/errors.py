"""What monobound raises. Each is a `ValueError`, as is an option out of range."""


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
