"""Frequency responses, and the margins of loops."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from malkus._commands import plots
from malkus._commands.control import operating_point
from malkus._commands.request import request_for, variation
from malkus._commands.results import Array, read, value_of
from malkus._models.source import Source
from malkus._transport.connection import Connection
from malkus.errors import RequestError
from malkus.v1 import control_pb2 as api

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_OMEGAS = 100_000  # As many as the server takes.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Bode:
    """A frequency response. A margin is None unless a loop was opened and has that crossover.

    >>> lag = malkus.Model(inputs={"u": 0}, odes={"x": "u - x"})
    >>> lag.bode(inputs="u", outputs="x", omega=[1]).phase.round(6).tolist()
    [-45.0]
    """

    omega: Array  # In radians per unit of time.
    magnitude: Array  # A plain ratio.
    phase: Array  # In degrees, and unwrapped.
    gain_margin_db: float | None
    gain_margin_omega: float | None
    phase_margin_degrees: float | None
    phase_margin_omega: float | None
    equilibrium: dict[str, float]
    input_values: dict[str, float]
    stable: bool  # With the loop closed.
    sample_time: float | None
    notes: list[str]

    def plot(self, **style: Any) -> Axes:
        """Draw the magnitude over the phase, with the margins. Return the lower panel.

        >>> loop = malkus.Model(outputs={"u": "-x"}, odes={"x": "delay(u, 0.5)"})
        >>> loop.bode(break_at="u").plot().get_xscale()
        'log'
        """

        def panel(values: Array, at: float | None, margin: str) -> Any:
            def draw(axes: Axes) -> None:
                axes.semilogx(self.omega, values, **style)
                if at:
                    axes.axvline(at, color="C1", linestyle="--", label=margin)
                    axes.legend()

            return draw

        gain, phase = self._margins()
        panels = {
            "magnitude (dB)": panel(20 * np.log10(self.magnitude), self.gain_margin_omega, gain),
            "phase (degrees)": panel(self.phase, self.phase_margin_omega, phase),
        }
        return plots.draw(panels, "omega (rad per unit of time)")

    def _margins(self) -> list[str]:
        margins = [
            ("gain", self.gain_margin_db, " dB", self.gain_margin_omega),
            ("phase", self.phase_margin_degrees, "°", self.phase_margin_omega),
        ]
        return [
            "" if size is None else f"{kind} margin: {size:.4g}{unit} at omega = {omega:.4g}"
            for kind, size, unit, omega in margins
        ]

    def __repr__(self) -> str:
        span = f"the response from omega = {self.omega.min():.4g} to {self.omega.max():.4g}"
        return "\n".join(line for line in [span, *self._margins(), *self.notes] if line)


def frequencies(spec: str) -> Any:
    try:
        match variation("omega", spec, False):
            case {"values": {"values": values}}:
                return values
            case {"range": span} if span["count"] <= MOST_OMEGAS:
                ends = span["first"], span["last"], span["count"]
                return np.geomspace(*ends) if span["logarithmic"] else np.linspace(*ends)
    except ValueError:
        pass
    raise RequestError(
        f"omega: {spec!r} is not a list, FROM:TO:COUNT or log:FROM:TO:COUNT, with a COUNT from 1 "
        f"to {MOST_OMEGAS}"
    )


def bode(connection: Connection, source: Source, options: Mapping[str, Any]) -> Bode:
    if isinstance(options.get("omega"), str):
        options = {**options, "omega": frequencies(options["omega"])}
    request = request_for(api.BodeRequest(), connection, source, options)
    reply = connection.ask("ControlService/Bode", request, options.get("timeout"))
    response = api.BodeResponse.FromString(reply)
    point = response.linearization
    shared = {name: value_of(point, name) for name in ("stable", "sample_time", "notes")}
    return read(Bode, response, **operating_point(point), **shared)
