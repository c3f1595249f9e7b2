"""Makes results of the server's messages. A field takes the message's field of the same name."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from malkus._commands.request import is_repeated, word_of
from malkus._transport.statuses import problem_of, with_keywords

Result = TypeVar("Result")
Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"


@dataclasses.dataclass(frozen=True)
class ControllerStatistics:
    """What a predictive controller did. All but the seconds and iterations count ticks."""

    ticks: int
    iterations: int
    unconverged: int  # It used its best plan. The next two are among these.
    inaccurate: int
    undefined: int
    infeasible: int  # The plan broke a condition of `keep`.
    seconds: float
    longest_seconds: float


@dataclasses.dataclass(frozen=True)
class Statistics:
    """What a run took, as `--stats` prints it. For many runs, the sums."""

    solver: str
    steps: int
    switches: int
    events: int
    rows: int
    stopped: bool  # An event ended the run early.
    cache_hit: bool
    compile_seconds: float
    solve_seconds: float
    controllers: dict[str, ControllerStatistics]  # By their paths.


def doubts_of(statistics: Statistics | None) -> list[str]:
    """Return the warnings about a run's predictive controllers."""
    return [
        f"{path} {what} at {count} of {each.ticks} ticks{rest}"
        for path, each in (statistics.controllers.items() if statistics else ())
        for count, what, rest in (
            (each.unconverged, "did not converge", ", and used its best plan"),
            (each.inaccurate, "predicted inaccurately", "; raise its `steps`"),
            (each.undefined, "met a prediction or a cost that is not finite", ""),
            (each.infeasible, "found no plan that holds `keep`", ""),
        )
        if count
    ]


def read(kind: type[Result], message: Any, **given: Any) -> Result:
    names = (field.name for field in dataclasses.fields(kind))
    return kind(**{name: value_of(message, name) for name in names if name not in given}, **given)


def value_of(message: Any, name: str) -> Any:
    """Return a field as plain Python: an enum as a word, numbers as an array, and None if unset."""
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    mentions = getattr(message, "mentions", ())
    kind = field.message_type.name if field.message_type else None
    if is_repeated(field):
        if field.type == field.TYPE_DOUBLE:
            return np.array(value[:], dtype=float)
        if field.type == field.TYPE_STRING:
            return [with_keywords(text, mentions, name, i) for i, text in enumerate(value)]
        return LISTS[kind](value) if kind else list(value)
    if kind == "Matrix":
        return np.array([row.values[:] for row in value.rows], dtype=float, ndmin=2)
    if (kind or field.containing_oneof) and not message.HasField(name):
        return None
    if kind == "RunStatistics":
        return read(Statistics, value)
    if field.enum_type is not None:
        known = field.enum_type.values_by_number
        return word_of(known[value]) if value and value in known else None
    return value


LISTS: dict[str, Any] = {
    "ControllerStatistics": lambda values: {x.path: read(ControllerStatistics, x) for x in values},
    "Problem": lambda problems: [problem_of(each).text for each in problems],
    "Eigenvalue": lambda values: np.array([complex(x.real, x.imaginary) for x in values]),
    "Definition": lambda values: {x.name: x.expression or x.number for x in values},
    "DataColumn": lambda columns: {x.name: value_of(x, "values") for x in columns},
}


def aligned(rows: Iterable[Sequence[Any]]) -> str:
    """Return a table as text, with its first column to the left and the others to the right."""
    cells = [[cell_text(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ([a.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for a, *rest in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def cell_text(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
