"""Equilibria, and regulators and observers for them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from malkus._commands.extras import need
from malkus._commands.request import items, request_for
from malkus._commands.results import Array, aligned, read
from malkus._models.source import Files, Source
from malkus._transport.connection import Connection
from malkus.errors import RequestError
from malkus.model import Model
from malkus.v1 import control_pb2 as api


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Linearization:
    """Near the equilibrium, dx/dt = a @ (x - x*) + b @ (u - u*).

    The outputs are y - y* = c @ (x - x*) + d @ (u - u*). With a `sample_time`, the first equation
    gives x - x* one period later.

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
    outputs: list[str]
    output_values: dict[str, float]
    c: Array
    d: Array
    drifts: dict[str, float]  # The steady rates of variables that do not rest.

    def to_control(self) -> Any:
        """Return python-control's StateSpace. If no outputs were named, they are the states.

        Its names have `_` for `.`, which python-control keeps for subsystems.

        >>> lag = malkus.Model(inputs={"u": 0}, odes={"x": "u - 2*x"})
        >>> lag.linearize(inputs=["u"]).to_control().dcgain().item()
        0.5
        """
        control = need("control", "to_control()")
        if not self.inputs:
            raise RequestError("python-control needs an input: name one in `inputs`")
        paths = {
            "states": self.states,
            "inputs": self.inputs,
            "outputs": self.outputs or self.states,
        }
        names = {key: [x.replace(".", "_") for x in each] for key, each in paths.items()}
        c, d = (self.c, self.d) if self.outputs else (np.eye(len(self.a)), np.zeros_like(self.b))
        return control.ss(self.a, self.b, c, d, self.sample_time or 0, **names)

    def _sections(self) -> dict[str, str]:
        stability = "stable" if self.stable else "unstable"
        return {
            "equilibrium": aligned(
                (self.equilibrium | self.input_values | self.output_values).items()
            ),
            "a": labelled(self.a, self.states, self.states),
            "b": labelled(self.b, self.states, self.inputs),
            "c": labelled(self.c, self.outputs, self.states),
            "d": labelled(self.d, self.outputs, self.inputs),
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


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Observer(Linearization):
    """A linearisation, with the steady Kalman filter's gain.

    >>> lag = malkus.Model(inputs={"u": 0}, odes={"x": "u - x"})
    >>> observer = lag.kalman(inputs="u", outputs="x", process_noise=3).model
    >>> observer.simulate(set={"u": 1, "x": 1}, t_end=30)["x_hat"][-1].round(6).item()
    1.0
    """

    gain: Array
    covariance: Array  # Of the estimate's error.
    observer_eigenvalues: Array
    model: Model  # It takes the inputs and the measured outputs, and gives each state's `_hat`.

    def _sections(self) -> dict[str, str]:
        return super()._sections() | {
            "gain": labelled(self.gain, self.states, self.outputs),
            "eigenvalues of the observer": listed(self.observer_eigenvalues),
        }


def labelled(matrix: Array, rows: list[str], columns: list[str]) -> str:
    if not rows or not columns:
        return ""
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
    request = request_for(api.DesignLqrRequest(), connection, source, by_name(options))
    reply = connection.ask("ControlService/DesignLqr", request, options.get("timeout"))
    design = api.DesignLqrResponse.FromString(reply)
    return read(Regulator, design, **vars(linearization_of(design.linearization)))


def kalman(connection: Connection, source: Source, options: Mapping[str, Any]) -> Observer:
    request = request_for(api.DesignKalmanRequest(), connection, source, by_name(options))
    reply = connection.ask("ControlService/DesignKalman", request, options.get("timeout"))
    design = api.DesignKalmanResponse.FromString(reply)
    model = Model._of(Files({"<observer>": design.observer.encode()}), connection)
    return read(Observer, design, model=model, **vars(linearization_of(design.linearization)))


def by_name(options: Mapping[str, Any]) -> dict[str, Any]:
    """Move weights that are given by name to the request's fields for those."""
    moved = dict(options)
    for key in options.keys() & {"q", "r", "process_noise", "sensor_noise"}:
        if isinstance(options[key], Mapping):
            moved[f"{key}_by_name"] = moved.pop(key)
        elif isinstance(options[key], str) and "=" in options[key]:
            parts = [each.rpartition("=") for each in items(moved.pop(key))]
            moved[f"{key}_by_name"] = {name.strip(): x for name, _, x in parts if name}
            if others := [x for name, _, x in parts if not name]:
                moved[key] = others
    return moved


def operating_point(message: api.Linearization) -> dict[str, Any]:
    free = {each.name: each.number for each in message.free_values}
    return {
        "equilibrium": dict(zip(message.states, message.equilibrium)),
        "input_values": dict(zip(message.inputs, message.input_values)) | free,
    }


def linearization_of(message: api.Linearization) -> Linearization:
    def shaped(matrix: api.Matrix, rows: Sized, columns: Sized) -> Array:
        return np.reshape([row.values[:] for row in matrix.rows], (len(rows), len(columns)))

    return read(
        Linearization,
        message,
        **operating_point(message),
        output_values=dict(zip(message.outputs, message.output_values)),
        b=shaped(message.b, message.states, message.inputs),
        c=shaped(message.c, message.outputs, message.states),
        d=shaped(message.d, message.outputs, message.inputs),
    )
