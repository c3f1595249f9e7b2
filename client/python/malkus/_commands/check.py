"""Looks into a model, and lists the built-in ones."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Literal

from malkus._commands.request import request_for
from malkus._commands.results import read, value_of
from malkus._models.source import Source
from malkus._transport.connection import Connection
from malkus._transport.statuses import model_error, problem_of
from malkus.errors import Error, ModelError, warn
from malkus.v1 import model_pb2 as api

MOST_TYPESET = 40  # Equations. A notebook takes long over more.


@dataclasses.dataclass(frozen=True)
class Port:
    """An input, output, variable or parameter."""

    kind: Literal["input", "output", "variable", "parameter"]
    value: str  # For a variable, its start value.
    number: float | None  # The value, if it is one number for the whole run.
    origin: Literal["definition", "wire", "with", "run"] | None
    size: int  # The number of elements, or 0 for a scalar.
    rows: int  # If it is a matrix.
    settable: bool  # Whether `set` may name it.
    joined_to: str  # For a variable that wires join to others, its outermost path.
    hidden: bool
    unknown: bool
    sampled: bool
    unit: str
    description: str


@dataclasses.dataclass(frozen=True, repr=False)
class Check:
    """A valid model, flattened: names are paths, and wires have been followed.

    >>> check = malkus.load("falling_object").check()
    >>> [path for path, port in check.ports.items() if port.settable]
    ['C', 'rho', 'A', 'm', 'v_gravity.g']
    """

    ports: dict[str, Port]
    rates: dict[str, str]  # Of the variables.
    values: dict[str, str]  # Of the outputs, and of what else the rates are computed from.
    events: dict[str, dict[str, Any]]  # Each has the keys of a model file's event.
    tex: list[str]  # The rates and the values.
    warnings: list[str]
    truncated: bool  # The model is too large for these to be complete.

    def __repr__(self) -> str:
        ports = (
            f"{x.kind:9} {path}" + f" = {x.value}" * bool(x.value) for path, x in self.ports.items()
        )
        rates = (f"d({path})/dt = {rate}" for path, rate in self.rates.items())
        others = (f"{path} = {value}" for path, value in (self.values | self.events).items())
        return "\n".join([*ports, "", *rates, *others, *self.warnings])

    def _repr_latex_(self) -> str | None:
        lines = self.tex[:MOST_TYPESET] + [r"\vdots"] * (len(self.tex) > MOST_TYPESET)
        body = r" \\[1ex] ".join(rf"\displaystyle {line}" for line in lines)
        return rf"$$\begin{{array}}{{l}} {body} \end{{array}}$$" if lines else None


@dataclasses.dataclass(frozen=True)
class BuiltinModel:
    """A model that `load` takes by name, or a standard block that a child can `use`."""

    description: str
    source: str = dataclasses.field(repr=False)  # Its YAML.
    ports: dict[str, Port] = dataclasses.field(repr=False)  # Of a block.


def check(connection: Connection, source: Source, options: Mapping[str, Any]) -> Check:
    request = request_for(api.CheckModelRequest(), connection, source, options)
    reply = connection.ask("SimulationService/CheckModel", request, options.get("timeout"))
    found = api.CheckModelResponse.FromString(reply)
    problems = found.problems.problems
    if errors := [each for each in problems if each.severity == api.SEVERITY_ERROR]:
        raise model_error("\n".join(problem_of(each).text for each in errors), errors)
    return Check(
        ports={
            f"{component.path}.{port.name}".removeprefix("."): read(Port, port)
            for component in found.components
            for port in component.ports
        },
        rates={each.path: each.expression for each in found.equations if each.rate},
        values={each.path: each.expression for each in found.equations if not each.rate},
        events={each.path: event_of(each.event) for each in found.events},
        tex=[each.tex for each in found.equations if each.tex],
        warnings=[problem_of(each).text for each in problems],
        truncated=found.truncated,
    )


def event_of(event: api.Event) -> dict[str, Any]:
    return {field.name: value_of(event, field.name) for field, _ in event.ListFields()}


def typeset(connection: Connection, source: Source) -> str | None:
    """Return a model's equations for a notebook. A part's inputs need have no values for that."""
    try:
        try:
            return check(connection, source, {})._repr_latex_()
        except ModelError as error:
            lacking = (
                x.path for x in error.problems if re.search(r"input .* has no value", x.message)
            )
            return check(connection, source, {"set": dict.fromkeys(lacking, 1)})._repr_latex_()
    except Error as error:
        warn([str(error)])
        return None


def models(connection: Connection, options: Mapping[str, Any]) -> dict[str, BuiltinModel]:
    request = api.ListModelsRequest()
    reply = connection.ask("SimulationService/ListModels", request, options.get("timeout"))
    return {
        each.name: read(BuiltinModel, each, ports={x.name: read(Port, x) for x in each.ports})
        for each in api.ListModelsResponse.FromString(reply).models
    }
