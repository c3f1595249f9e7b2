"""Reads psymple's objects, by their attributes. psymple itself is never imported."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

from malkus._models.formulas import formula, plain
from malkus._models.source import Files
from malkus.errors import warn


class Psymple(Files):
    def __init__(self, data: Mapping[str, Any]) -> None:
        self.name = data.get("ported_object", data).get("metadata", {}).get("name")
        text = json.dumps(data, indent=2, ensure_ascii=False, default=plain)
        super().__init__({f"<{self.name or 'psymple'}>".replace("/", "_"): text.encode()})


def is_psymple(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "object_data" in value or "ported_object" in value
    return callable(getattr(value, "to_data", None))


def read(value: Any) -> Psymple:
    """Read a ported object, a System, or what their to_data() gives."""
    if isinstance(value, Mapping):
        return Psymple(value)
    if not hasattr(value, "lambdify_ns"):
        return Psymple(value.to_data())
    source = Psymple({"ported_object": value.ported_object, **definitions(value)})
    source.defaults = values_given(value)
    return source


def definitions(system: Any) -> dict[str, list[list[Any]]]:
    """Return a System's parameters and functions, which it keeps only as Python functions."""
    functions = {
        k: v for each in system.lambdify_ns if isinstance(each, dict) for k, v in each.items()
    }
    lists: dict[str, list[list[Any]]] = {"system_parameters": [], "utility_functions": []}
    for key, found in lists.items():
        for name, symbol in getattr(system, key).items():
            if key == "system_parameters":
                arguments = [getattr(each, "name", str(each)) for each in symbol.args]
            else:
                arguments = [f"x{i}" for i in range(min(symbol.nargs))]
            try:
                text, arguments = formula_of(functions[name], arguments)
            except (TypeError, AttributeError, ValueError, NameError, OSError):
                warn([f"psymple's {name} is a Python function with no formula; give one in `set`"])
                continue
            found.append([name, text, arguments][: 2 if key == "system_parameters" else 3])
    return lists


def formula_of(function: Any, arguments: list[str]) -> tuple[str, list[str]]:
    """Return what a function computes, and the names that its arguments have in that text."""
    import sympy

    if getattr(function, "__name__", "") == "_lambdifygenerated":
        # SymPy made it from the user's text, and keeps its source.
        text = inspect.getsource(function).rpartition("return ")[2].strip()
        return text, list(inspect.signature(function).parameters)
    return formula(function(*map(sympy.Symbol, arguments))), arguments


def values_given(system: Any) -> dict[str, dict[str, Any]]:
    """Return what set_parameters() and set_initial_values() have left in a compiled System."""
    if not system.compiled:
        return {}
    shared = dict.fromkeys(system.system_parameters)
    given = {
        "set": {
            str(path): plain(parameter.expression, shared)
            for path, parameter in system.parameters.items()
            if parameter.type == "default_optional"
        },
        "init": {
            str(path): plain(variable.initial_value)
            for path, variable in system.variables.items()
            if variable.initial_value
        },
    }
    return {key: values for key, values in given.items() if values}
