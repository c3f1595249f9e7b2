"""Equilibria, and regulators for them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from malkus._commands.extras import need
from malkus._commands.request import request_for
from malkus._commands.results import Array, aligned, read
from malkus._models.source import Source
from malkus._transport.connection import Connection
from malkus.errors import RequestError
from malkus.v1 import control_pb2 as api


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Linearization:
    """Near the equilibrium, dx/dt = a @ (x - x*) + b @ (u - u*).

    With a `sample_time`, the right side is instead x - x* one period later.

    >>> linear = malkus.load("lorenz").linearize(near={"x": 8, "y": 8, "z": 27})
    >>> round(linear.equilibrium["z"], 6), linear.stable
    (27.0, False)
    """

    states: list[str]
    inputs: list[str]
    equilibrium: dict[str, float]
    input_values: dict[str, float]
    a: Array
    b: Array
    eigenvalues: Array
    stable: bool
    sample_time: float | None
    notes: list[str]

    def to_control(self) -> Any:
        """Return python-control's StateSpace, with the states as its outputs.

        Its names have `_` for `.`, which python-control keeps for subsystems.

        >>> lag = malkus.Model(inputs={"u": 0}, odes={"x": "u - 2*x"})
        >>> lag.linearize(inputs=["u"]).to_control().dcgain().item()
        0.5
        """
        control = need("control", "to_control()")
        if not self.inputs:
            raise RequestError("python-control needs an input: name one in `inputs`")
        states, inputs = (
            [x.replace(".", "_") for x in each] for each in (self.states, self.inputs)
        )
        c, d = np.eye(len(states)), np.zeros_like(self.b)
        names = {"states": states, "inputs": inputs, "outputs": states}
        return control.ss(self.a, self.b, c, d, self.sample_time or 0, **names)

    def _sections(self) -> dict[str, str]:
        stability = "stable" if self.stable else "unstable"
        return {
            "equilibrium": aligned((self.equilibrium | self.input_values).items()),
            "a": labelled(self.a, self.states, self.states),
            "b": labelled(self.b, self.states, self.inputs) if self.inputs else "",
            f"eigenvalues: {stability}": listed(self.eigenvalues),
            "notes": "\n".join(self.notes),
        }

    def __repr__(self) -> str:
        sections = [(title, text.replace("\n", "\n  ")) for title, text in self._sections().items()]
        return "\n\n".join(f"{title}\n  {text}" for title, text in sections if text)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Regulator(Linearization):
    """A linearisation, with the optimal feedback u = u* - gain @ (x - x*).

    >>> malkus.Model(inputs={"u": 0}, odes={"x": "u"}).lqr(inputs="u", q=4, clamp=(-1, 1)).law
    {'u': 'clamp(-2*x, -1, 1)'}
    """

    gain: Array
    law: dict[str, str]  # For `set`. That of a surrogate is in the full model's paths.
    surrogate_law: dict[str, str]  # The same in the surrogate's own names, if they differ.
    closed_loop_eigenvalues: Array
    riccati: Array

    def _sections(self) -> dict[str, str]:
        return super()._sections() | {
            "gain": labelled(self.gain, self.inputs, self.states),
            "eigenvalues of the closed loop": listed(self.closed_loop_eigenvalues),
            "law": "\n".join(f"{name} = {law}" for name, law in self.law.items()),
        }


def labelled(matrix: Array, rows: list[str], columns: list[str]) -> str:
    if max(matrix.shape) > 12:  # It would not fit across a screen.
        return f"{len(rows)} by {len(columns)}"
    return aligned([["", *columns], *([name, *row] for name, row in zip(rows, matrix))])


def listed(eigenvalues: Array) -> str:
    upper = (each for each in eigenvalues if each.imag >= 0)
    return "\n".join(f"{x.real:.6g}" + (f" ± {x.imag:.6g}i" if x.imag else "") for x in upper)


def linearize(connection: Connection, source: Source, options: Mapping[str, Any]) -> Linearization:
    request = request_for(api.LinearizeRequest(), connection, source, options)
    reply = connection.ask("ControlService/Linearize", request, options.get("timeout"))
    return linearization_of(api.LinearizeResponse.FromString(reply).linearization)


def lqr(connection: Connection, source: Source, options: Mapping[str, Any]) -> Regulator:
    request = request_for(api.DesignLqrRequest(), connection, source, options)
    reply = connection.ask("ControlService/DesignLqr", request, options.get("timeout"))
    design = api.DesignLqrResponse.FromString(reply)
    return read(Regulator, design, **vars(linearization_of(design.linearization)))


def linearization_of(message: api.Linearization) -> Linearization:
    rows = [row.values[:] for row in message.b.rows]
    return read(
        Linearization,
        message,
        equilibrium=dict(zip(message.states, message.equilibrium)),
        input_values=dict(zip(message.inputs, message.input_values)),
        b=np.reshape(rows, (len(message.states), len(message.inputs))),
    )
