"""What every kind of table can do, and the columns that Rust takes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from monobound.errors import DataError

# Each row's position among some values, with -1 for a missing one; and those values.
Coded: TypeAlias = tuple[NDArray[Any], list[Any]]
Column: TypeAlias = NDArray[Any] | Coded
# Names, with a matrix or a list of columns.
Table: TypeAlias = tuple[Sequence[str], NDArray[np.float64] | list[Column]]


class Frame(ABC):
    """A user's table. A subclass knows one kind."""

    names: list[str]
    is_named = True

    @abstractmethod
    def __len__(self) -> int: ...

    def values(self, name: str) -> NDArray[Any]:
        return np.asarray(self.series(name))

    @abstractmethod
    def series(self, name: str) -> Any: ...

    @abstractmethod
    def numbers(self, name: str) -> NDArray[np.float64] | None:
        """A column as numbers, unless its type says that it holds something else."""

    @abstractmethod
    def coded(self, name: str) -> Coded: ...

    @abstractmethod
    def is_time(self, name: str) -> bool: ...

    @abstractmethod
    def results(self, columns: Sequence[tuple[str, Column]]) -> Any:
        """A table of this kind, with one row for each of these."""

    @abstractmethod
    def blank(self, names: list[str]) -> "Frame":
        """These columns without their rows."""

    @abstractmethod
    def filled(self, columns: Mapping[str, Column]) -> Any:
        """A table like this one that holds these values: labels in their own type, and numbers as floats."""

    def position(self, name: str) -> int:
        if name not in self.names:
            raise DataError("is not in the data; add it, or correct its name", None, name)
        if self.names.count(name) > 1:
            raise DataError("appears twice; rename or drop one of the two", None, name)
        return self.names.index(name)

    def table(self, is_text: Mapping[str, bool]) -> Table:
        """These columns, each as labels or as quantities."""
        return list(is_text), [self.column(name, text) for name, text in is_text.items()]

    def column(self, name: str, is_text: bool) -> Column:
        numbers = None if is_text else self.numbers(name)
        return labelled(self.coded(name)) if numbers is None else numbers


def labelled(coded: Coded) -> Coded:
    return coded[0].astype(np.uint32), [label(value) for value in coded[1]]


def label(value: object) -> str:
    """A value as Rust would read it from a file, or spell it if it came as a number."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = str(value)
    return np.format_float_positional(value, trim="-") if isinstance(value, float) and "e" in text else text


def floats(values: Any) -> NDArray[np.float64]:
    array = np.asarray(values, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


@lru_cache
def unnamed(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]
