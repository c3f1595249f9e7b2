"""Columns of one length, by name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, KeysView, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from malkus._commands.extras import need
from malkus._commands.request import path_of
from malkus._commands.results import Array, aligned

if TYPE_CHECKING:
    import pandas

SHOWN_ROWS = 10
SHOWN_COLUMNS = 12


def elements(columns: Iterable[str], path: str) -> list[str]:
    return [name for name in columns if re.fullmatch(re.escape(path) + r"\[[\d,]+\]", name)]


def gather(columns: Mapping[str, Any], key: Any) -> Any:
    """Return a column, or an array's elements side by side."""
    path = key if isinstance(key, str) else path_of(key)
    if path in columns:
        return columns[path]
    names = elements(columns, path)
    if not names:
        known = ", ".join(list(columns)[:20]) + ", …" * (len(columns) > 20)
        raise KeyError(f"there is no column {path}; there are {known}, and `record` chooses them")
    values = np.stack([columns[name] for name in names], axis=-1)
    indices = [tuple(map(int, name[len(path) + 1 : -1].split(","))) for name in names]
    shape = tuple(i + 1 for i in indices[-1])
    if indices != list(np.ndindex(shape)):
        raise KeyError(f"only some elements of {path} were recorded, such as {names[0]}")
    return values.reshape(values.shape[:-1] + shape)


class Table:
    """NumPy arrays by name. As with a DataFrame, its length is the number of rows.

    An array's elements are the columns "m[0]", "m[1]", and so on, and `table["m"]` has them all.

    >>> run = malkus.load("waterwheel").simulate(t_end=1, record=["buckets.m"])
    >>> run["buckets.m[3]"].shape, run["buckets.m"].shape
    ((11,), (11, 20))
    """

    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays = arrays

    @property
    def columns(self) -> list[str]:
        return list(self._arrays)

    def keys(self) -> KeysView[str]:
        return self._arrays.keys()

    def __getitem__(self, name: Any) -> Array:
        return gather(self._arrays, name)

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values()), ()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.column_stack(list(self._arrays.values())), dtype)

    def to_pandas(self) -> pandas.DataFrame:
        """Return a copy as a DataFrame with the same columns.

        >>> malkus.load("lorenz").simulate(t_end=1).to_pandas().set_index("t").shape
        (101, 3)
        """
        return need("pandas", "to_pandas()").DataFrame(self._arrays)

    def _preview(self) -> list[list[Any]]:
        """Return the header, and the first and last rows."""
        names, half, count = self.columns[:SHOWN_COLUMNS], SHOWN_ROWS // 2, len(self)
        rows = range(count) if count <= SHOWN_ROWS else [*range(half), *range(-half, 0)]
        cells: list[list[Any]] = [names, *([self._arrays[x][row] for x in names] for row in rows)]
        if count > SHOWN_ROWS:
            cells.insert(1 + half, ["…"] * len(names))
        return [row + ["…"] * (len(self._arrays) > len(names)) for row in cells]

    def __repr__(self) -> str:
        return f"{aligned(self._preview())}\n{len(self)} rows of {len(self._arrays)} columns"
