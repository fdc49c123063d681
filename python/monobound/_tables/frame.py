"""What every kind of table can do, and the columns that Rust takes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from monobound import _core
from monobound.errors import DataError

# Each row's position among some values, with -1 for a missing one; and those values.
Coded: TypeAlias = tuple[NDArray[Any], list[Any]]
Column: TypeAlias = NDArray[Any] | Coded
# Names, with a matrix or a list of columns.
Table: TypeAlias = tuple[Sequence[str], NDArray[np.float64] | list[Column]]

TIMES = "holds dates, times or durations"
NARROW = (np.float32, np.float16)


class Frame(ABC):
    """A user's table. A subclass knows one kind."""

    names: list[str]
    is_named = True
    # Whether `filled` gives numbers in their column's own type, where a fitted model could tell that from floats.
    keeps_types = False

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

    def categories(self, name: str) -> list[Any] | None:
        """The categories, lowest first, of a column whose type puts them in order."""
        return None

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
        if numbers is None and not is_text and self.is_time(name):
            raise DataError(f"{TIMES}; turn them into numbers, such as days", None, name)
        return self.labelled(name) if numbers is None else numbers

    def restore_codes(self, table: Table, codes: Mapping[str, Sequence[float]]) -> Table:
        """Puts back the codes that have more digits than their column: a single's 99999999 is 1e8."""
        names, data = table
        for name, own in codes.items():
            if (kind := self.values(name).dtype.type) in NARROW:
                data = list(data) if isinstance(data, list) else [floats(column) for column in data.T]
                at = list(names).index(name)
                data[at] = _core.restore_codes(name, data[at], np.dtype(kind).itemsize, own)
        return names, data

    def labelled(self, name: str) -> Coded:
        return labelled(self.coded(name))

    def survey(self) -> Table:
        """Every column: as numbers where its type allows, and otherwise as labels."""
        return self.table({name: self.is_time(name) for name in self.names})

    def order(self, name: str) -> list[str] | None:
        """An ordered category's labels, lowest first. Rising numbers need no `order`, and keep their distances."""
        labels = [label(category) for category in self.categories(name) or []]
        with suppress(ValueError):
            if sorted(labels, key=float) == labels:
                return None
        return labels


def labelled(coded: Coded) -> Coded:
    return coded[0].astype(np.uint32), [label(value) for value in coded[1]]


def label(value: object) -> str:
    """A value as Rust would read it from a file, or spell it if it came as a number."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = str(value)
    return np.format_float_positional(value, trim="-") if isinstance(value, float) and "e" in text else text


def floats(values: Any) -> NDArray[np.float64]:
    """Numbers as contiguous doubles. A narrow float is the decimal that was typed: 0.7, and not 0.699999988."""
    array = np.asarray(values)
    if array.dtype.type in NARROW:
        flat = np.require(array.ravel(), array.dtype.type, ["C", "A"])
        return _core.widen(flat if flat.itemsize == 4 else flat.view(np.uint16)).reshape(array.shape)
    if array.dtype.kind in "mM":
        raise DataError("dates and durations are not numbers; turn them into numbers, such as days")
    array = np.asarray(array, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def plain(values: Any) -> Any:
    """numpy's values as Python's, with narrow floats as the decimals that were typed."""
    array = np.asarray(values)
    return (floats(array) if array.dtype.type in NARROW else array).tolist()


@lru_cache
def unnamed(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]
