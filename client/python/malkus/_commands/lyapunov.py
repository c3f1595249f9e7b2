"""Measures chaos."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from malkus._commands.request import request_for
from malkus._commands.results import Array, Statistics, aligned, read
from malkus._models.source import Source
from malkus._transport.connection import Connection
from malkus.errors import warn
from malkus.v1.dynamics_pb2 import LyapunovRequest, LyapunovResponse


@dataclasses.dataclass(frozen=True, repr=False)
class Lyapunov:
    """The largest Lyapunov exponents, falling. A positive one means chaos.

    >>> spiral = malkus.Model(odes={"x": "y - x", "y": "-x - y"}, initial={"x": 1})
    >>> spiral.lyapunov(t_end=200).exponents.round(1).tolist()
    [-1.0, -1.0]
    """

    exponents: Array
    std_errors: Array
    dimension: float | None  # Kaplan and Yorke's, if these exponents determine it.
    state_size: int
    after: float  # The averages are from `after` to `t_end`.
    t_end: float
    statistics: Statistics
    warnings: list[str]

    def __repr__(self) -> str:
        return aligned([("exponent", "standard error"), *zip(self.exponents, self.std_errors)])


def lyapunov(connection: Connection, source: Source, options: Mapping[str, Any]) -> Lyapunov:
    request = request_for(LyapunovRequest(), connection, source, options)
    reply = connection.ask("DynamicsService/Lyapunov", request, options.get("timeout"))
    result = read(Lyapunov, LyapunovResponse.FromString(reply))
    warn(result.warnings)
    return result
