"""Fills a request from keywords. The field's type says which Python values it takes."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from malkus._models.formulas import formula, function_name, is_sympy, plain
from malkus._models.source import Source
from malkus._transport.connection import Connection
from malkus._transport.statuses import RENAMED
from malkus.errors import Error, RequestError
from malkus.v1.model_pb2 import InputSignal

Message = TypeVar("Message")
Fields = dict[str, Any]
# A keyword's field is looked for in the request, then in these parts of it, and then in theirs.
GROUPS = ("options", "run", "overrides", "library", "columns")
OF_THE_CALL = ("timeout", "progress")
OF_AN_INPUT = ("interpolate", "sample_time", "sheet")


def is_repeated(field: Any) -> bool:
    # Protobuf 7 has dropped `label`, and Debian's has nothing else.
    if hasattr(field, "is_repeated"):
        return field.is_repeated
    return field.label == field.LABEL_REPEATED


def request_for(
    request: Message, connection: Connection, source: Source, options: Mapping[str, Any]
) -> Message:
    """Fill in the model too. `options` must not hold what the command deals with by itself."""
    message: Any = request
    message.MergeFrom(type(message)(model=source.message(connection)))
    fill(request, source.defaults)  # Of two values for one path, the later counts.
    return fill(request, options)


def fill(request: Message, options: Mapping[str, Any]) -> Message:
    own = cast(Any, request).DESCRIPTOR.fields_by_name
    layout = {k: v for k, v in options.items() if k in OF_AN_INPUT and k not in own}
    if layout and "input" not in options and layout != {"interpolate": "linear"}:
        raise RequestError(f"`{next(iter(layout))}` has no effect without `input`")
    for keyword, value in options.items():
        if keyword in OF_THE_CALL or keyword in layout:
            continue
        try:
            if keyword == "input":
                value = signals(value, {k: v for k, v in options.items() if k in OF_AN_INPUT})
            elif keyword in ("vary", "vary_init"):
                value = [variation(*item, keyword == "vary_init") for item in entries(value)]
            elif keyword == "terms" and isinstance(value, str):
                value = items(value, ";")
            put(request, "vary" if keyword == "vary_init" else RENAMED.get(keyword, keyword), value)
        except (TypeError, ValueError, OverflowError) as error:
            if isinstance(error, Error):
                raise
            raise RequestError(f"{keyword}: {error}") from None
    return request


def put(request: Any, name: str, value: Any) -> None:
    """Set the nearest field of that name, or whose path ends so."""
    *groups, last = _path_to(request.DESCRIPTOR, name)
    holder = functools.reduce(getattr, groups, request)
    field = holder.DESCRIPTOR.fields_by_name[last]
    holder.MergeFrom(type(holder)(**{last: _convert(field, value)}))


@functools.cache
def _path_to(request: Any, name: str) -> list[str]:
    pending: list[tuple[list[str], Any]] = [([], request)]
    for path, message in pending:
        for field in message.fields:
            if f".{'.'.join(path)}.{field.name}".endswith(f".{name}"):
                return [*path, field.name]
        fields = message.fields_by_name
        pending += [([*path, x], fields[x].message_type) for x in GROUPS if x in fields]
    raise LookupError(f"{request.name} has no field {name}")


def _convert(field: Any, value: Any) -> Any:
    if field.message_type is not None:
        return READERS.get(field.message_type.name, lambda ready: ready)(value)
    if not is_repeated(field):
        return _scalar(field, value)
    if field.type == field.TYPE_DOUBLE:
        value = plain(value)
        numbers = value if isinstance(value, list) else items(str(value))
        if not numbers:
            raise ValueError("the list is empty")  # The server would take it for none.
        return [float(each) for each in numbers]
    return [_scalar(field, f"{a}={b}" if b else a) for a, b in pairs(value, split=False)]


def _scalar(field: Any, value: Any) -> Any:
    if field.enum_type is not None:
        words = {word_of(each): each.number for each in field.enum_type.values if each.number}
        if value not in words:
            raise ValueError(f"{value!r} is not one of {', '.join(words)}")
        return words[value]
    if field.type == field.TYPE_STRING:
        return formula(value)
    if field.type == field.TYPE_BYTES:
        return value
    if field.type == field.TYPE_BOOL:
        return bool(value)
    if field.type == field.TYPE_DOUBLE:
        return float(value)
    if isinstance(value, str) or value != int(value) or value < 0:
        raise ValueError(f"{value!r} is not a whole number of 0 or more")
    return int(value)


def word_of(value: Any) -> str:
    """Return "hold" for INTERPOLATION_HOLD. Each enum starts with PREFIX_UNSPECIFIED."""
    return value.name[value.type.values[0].name.rindex("_") + 1 :].lower()


def path_of(key: Any) -> str:
    return function_name(key) or formula(key)


def items(value: Any, separator: str = ",") -> list[Any]:
    """Return a list's items. Text is split where the separator is outside all brackets."""
    if not isinstance(value, str):
        return [value] if is_sympy(value) and not hasattr(value, "tolist") else list(value)
    parts, depth = [""], 0
    for character in value:
        depth += (character in "([") - (character in ")]")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def pairs(value: Any, split: bool = True) -> list[tuple[str, str]]:
    """Read a dict, or a list of NAME and NAME=VALUE. A value that is missing is empty."""
    if isinstance(value, Mapping):
        return [(path_of(k), "" if v is None else formula(v)) for k, v in value.items()]
    parts = ([*items(path_of(x), "="), ""] if split else [path_of(x)] for x in items(value))
    return [(name, "=".join(rest).rstrip("=")) for name, *rest in parts]


def entries(value: Any) -> list[tuple[Any, Any]]:
    if not hasattr(value, "items"):
        raise TypeError(f"it takes a dict, such as {{'k': …}}, not {value!r}")
    return list(value.items())


def definitions(values: Any) -> Iterator[Fields]:
    for key, value in entries(values):
        name, value = path_of(key), plain(value)
        if isinstance(value, int | float):
            yield {"name": name, "number": float(value)}
        elif isinstance(value, list) and all(isinstance(each, int | float) for each in value):
            yield {"name": name, "array": {"values": value}}
        elif value is None:
            raise TypeError(f"{name} has no value")
        else:
            yield {"name": name, "expression": formula(value)}


def signals(data: Any, layout: Mapping[str, Any]) -> list[InputSignal]:
    from malkus._commands.data import signal

    return [fill(InputSignal(**signal(path_of(k), v)), layout) for k, v in entries(data)]


def variation(key: Any, spec: Any, init: bool) -> Fields:
    fields = {"path": path_of(key), "init": init}
    spec = plain(spec)
    match spec.replace(" ", "").split(":") if isinstance(spec, str) else [spec]:
        case ["uniform" | "loguniform" as form, low, high]:
            ends = {"low": float(low), "high": float(high), "logarithmic": form != "uniform"}
            return fields | {"uniform": ends}
        case ["normal" | "lognormal" as form, mean, deviation]:
            moments = {"mean": float(mean), "standard_deviation": float(deviation)}
            return fields | {"normal": moments | {"logarithmic": form != "normal"}}
        case [*form, first, last, count] if form in ([], ["log"]) and float(count) % 1 == 0:
            ends = {"first": float(first), "last": float(last), "logarithmic": bool(form)}
            return fields | {"range": ends | {"count": int(float(count))}}
        case [values]:
            listed = spec if isinstance(spec, list) else items(str(values).strip("[]"))
            return fields | {"values": {"values": [float(each) for each in listed]}}
    raise ValueError(
        f"{spec!r} is not a list of values, FROM:TO:COUNT, log:FROM:TO:COUNT, uniform:LOW:HIGH, "
        "loguniform:LOW:HIGH, normal:MEAN:STD or lognormal:MU:SIGMA"
    )


def matrix(value: Any) -> Fields:
    rows = plain(value)
    if isinstance(rows, str):
        rows = [items(row) for row in rows.split(";")]
    rows = rows if isinstance(rows, list) else [rows]
    rows = rows if rows and isinstance(rows[0], list) else [rows]
    return {"rows": [{"values": [float(each) for each in row]} for row in rows]}


def interval(ends: Any, low: str, high: str) -> Fields:
    """Return the two fields. An end that is None, empty or infinite is left open."""
    ends = re.split("[:,]", ends) if isinstance(ends, str) else plain(ends)
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError(f"{ends!r} is not a pair (low, high)")
    sides = zip((low, high), ends, (-math.inf, math.inf))
    return {k: float(v) for k, v, far in sides if v not in (None, "") and float(v) != far}


def clamps(value: Any) -> list[Fields]:
    value = plain(value)
    several = isinstance(value, list) and all(isinstance(each, list) for each in value)
    return [interval(each, "low", "high") for each in (value if several else [value])]


def excluded_terms(value: Any) -> list[Fields]:
    if isinstance(value, Mapping):
        value = [f"{path_of(k)}:{path_of(x)}" for k, v in value.items() for x in items(v, ";")]
    parts = (formula(each).rpartition(":") for each in items(value, ";"))
    return [{"state": state.strip(), "term": term.strip()} for state, _, term in parts]


def fixed_terms(value: Any) -> Iterator[Fields]:
    if not isinstance(value, Mapping):
        value = dict(each.rpartition("=")[::2] for each in items(value, ";"))
    for key, known in value.items():
        state, _, term = path_of(key).partition(":")
        if bool(term) == isinstance(known, Mapping):
            raise ValueError('it takes {state: {term: coefficient}}, or "STATE:TERM=NUMBER"')
        for name, coefficient in [(term.strip(), known)] if term else known.items():
            yield {"state": state.strip(), "term": formula(name), "coefficient": float(coefficient)}


# For each type of message, what gives its fields, or a list of such, from the user's value.
READERS: dict[str, Callable[[Any], Any]] = {
    "Definition": lambda value: list(definitions(value)),
    "Matrix": matrix,
    "InputBounds": clamps,
    "ExcludedTerm": excluded_terms,
    "FixedTerm": lambda value: list(fixed_terms(value)),
    "Observed": lambda value: [{"column": a, "expression": b} for a, b in pairs(value)],
    "Estimated": lambda value: [
        {"path": a, "guess": float(b) if b else None} for a, b in pairs(value)
    ],
}
