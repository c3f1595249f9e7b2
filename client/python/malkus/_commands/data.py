"""Sends a user's data as a file, so that the server reads every form by the same rules."""

import csv
import datetime
import io
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from malkus._commands.request import fill
from malkus._commands.results import Array
from malkus._models.source import name_of, read_file
from malkus.errors import RequestError
from malkus.v1.identification_pb2 import Dataset

LAYOUT = ("sample_time", "by", "sheet")  # The keywords that say how to read each dataset.
# The usual headings by which the server knows a column of time. A capital T is a temperature.
TIME = r"t|(?i:time(stamp)?|datetime|elapsed|sec(onds|s)?|(t|time|elapsed)_(ms|s|sec|min|h))"
CALENDAR = r"(?i:date|(year|day|hour|minute)s?)"


def datasets(data: Any, options: Mapping[str, Any], noun: str = "data") -> list[Dataset]:
    several = isinstance(data, list | tuple)
    layout = {key: options[key] for key in LAYOUT if key in options}
    found = []
    for number, each in enumerate(data if several else [data]):
        file = file_of(each, f"{noun}[{number}]" if several else noun, options)
        found.append(fill(Dataset(name=file["name"], file=file["content"]), layout))
    return found


def signal(path: str, data: Any) -> dict[str, Any]:
    """Return the fields of an InputSignal."""
    column = ""
    if isinstance(data, str) and ":" in data and not os.path.exists(data):
        data, _, column = data.rpartition(":")
    elif isinstance(data, list) and all(isinstance(x, tuple) and len(x) == 2 for x in data):
        data = {"t": [x[0] for x in data], "value": [x[1] for x in data]}
    elif isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[0]) == 1:
        data = {"t": data[0], "value": data[1]}
    elif isinstance(data, tuple | list | np.ndarray) and np.asarray(data).dtype.names is None:
        data = {"value": data}  # Its times come from `sample_time`.
    elif is_pandas(data, "Series"):
        # An index that only counts is the time unless `sample_time` is given.
        data = {"index" if counts_rows(data.index) else "t": data.index, "value": data}
    return {"path": path, "file": file_of(data, f"the data of {path}", {}), "column": column}


def file_of(data: Any, name: str, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the fields of a File. Data that have times come with the command's options."""
    if isinstance(data, str | os.PathLike):
        return {"name": name_of(data), "content": read_file(data)}
    columns = []
    for heading, values in columns_of(data, name, options):
        try:
            columns.append((str(heading), array_of(values)))
        except ValueError:
            raise RequestError(f"{name}: {heading} is not a column of real numbers") from None
    columns = [each for heading, values in columns for each in spread(heading, values, name)]
    if len({len(values) for _, values in columns}) != 1:
        lengths = ", ".join(f"{heading} has {len(values)}" for heading, values in columns)
        raise RequestError(
            f"{name}: the columns need one length, but {lengths or 'there are none'}"
        )
    headings = [heading for heading, _ in columns]
    numeric = all(values.dtype == float for _, values in columns)
    if numeric and len(set(headings)) == len(headings) and all(map(is_plain, headings)):
        rows = np.rec.fromarrays([x for _, x in columns], [(each, "<f8") for each in headings])
        binary = io.BytesIO()
        np.lib.format.write_array(binary, rows, version=(3, 0))  # type: ignore[no-untyped-call]
        return {"name": name, "content": binary.getvalue()}
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [headings, *zip(*(cells(values) for _, values in columns))]
    )
    return {"name": name, "content": text.getvalue().encode()}


def is_plain(heading: str) -> bool:
    """Tell whether the header of a .npy file holds this without an escape."""
    return heading != "" and repr(heading) == f"'{heading}'"


def is_pandas(data: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def columns_of(data: Any, name: str, options: Mapping[str, Any] | None) -> list[tuple[Any, Any]]:
    if is_pandas(data, "Series"):
        data = data.to_frame("x" if data.name is None else data.name)
    if is_pandas(data, "DataFrame"):
        return index_of(data, name, options) + list(data.items())
    if callable(getattr(data, "keys", None)):
        return [(heading, data[heading]) for heading in data.keys()]  # noqa: SIM118
    if getattr(getattr(data, "dtype", None), "names", None):
        return [(heading, data[heading]) for heading in data.dtype.names]
    raise RequestError(
        f"{name} must have named columns: give a DataFrame, a dict of arrays, a run or a file's "
        f"path, not {type(data).__name__}"
    )


def index_of(frame: Any, name: str, options: Mapping[str, Any] | None) -> list[tuple[Any, Any]]:
    """Return the levels of the index that are data."""
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    if len(levels) == 1 and levels[0].name is None and options is not None:
        return [("t", levels[0])] if index_is_time(frame, name, options) else []
    return [(x.name, x) for x in levels if x.name is not None and x.name not in frame.columns]


def index_is_time(frame: Any, name: str, options: Mapping[str, Any]) -> bool:
    """Tell whether an index with no name is the time, or only labels the rows."""

    def has(names: str) -> bool:
        return any(re.fullmatch(rf"({names}) ?([(\[].*)?", str(x)) for x in frame.columns)

    index = frame.index
    if has(TIME) or options.get("time", "t") != "t":
        return False
    if index.inferred_type != "integer":
        return index.inferred_type.startswith(
            ("float", "date", "time", "period", "mixed-integer-f")
        )
    if counts_rows(index) or not rises(index) or options.keys() & {"sample_time", "by"}:
        return False
    if has(CALENDAR) or any(kind.kind in "mM" for kind in frame.dtypes):
        return False
    # The integers may be times, or the numbers of the rows that a filter has left.
    if frame.shape[1] > 1 and (rising := [k for k, v in frame.items() if rises(v)]):
        raise RequestError(
            f"{name}: the time could be the index or the column {rising[0]}; "
            'name the index with rename_axis("t"), or drop it with reset_index(drop=True)'
        )
    return True


def counts_rows(index: Any) -> bool:
    return index.name is None and index.dtype.kind == "i" and (index == np.arange(len(index))).all()


def rises(values: Any) -> bool:
    return values.is_monotonic_increasing and values.nunique() > 1


def array_of(values: Any) -> Array:
    """Return numbers as floats, with NaN where one is missing, and durations as seconds."""
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = values.array.to_timestamp()
    if hasattr(values, "isna") and (
        values.dtype == object or not isinstance(values.dtype, np.dtype)
    ):
        values = np.where(values.isna(), np.array(None), np.asarray(values, dtype=object))
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, np.array(None), values.data)
    array = np.asarray(values)
    if array.dtype.kind == "O" and any(isinstance(x, datetime.timedelta) for x in array.flat):
        array = array.astype("m8[ns]")
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if array.dtype.kind == "O" and all(x is None or isinstance(x, int | float) for x in array.flat):
        return array.astype(float)
    return array


def spread(heading: str, values: Array, name: str) -> list[tuple[str, Array]]:
    """Return a column for each element of an array."""
    if values.ndim == 0 or values.dtype.kind == "c":
        raise RequestError(f"{name}: {heading} is not a column of real numbers")
    if values.shape[1:] in ((), (1,)):
        return [(heading, values.reshape(-1))]
    names = (f"{heading}[{','.join(map(str, each))}]" for each in np.ndindex(values.shape[1:]))
    return list(zip(names, values.reshape(len(values), -1).T))


def cells(values: Array) -> list[Any]:
    listed = values.astype(str).tolist() if values.dtype.kind == "M" else values.tolist()
    return ["" if x is None or x != x or x == "NaT" else x for x in listed]
