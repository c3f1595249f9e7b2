"""A model that is written in Python. It goes to the server as JSON, which is also YAML."""

from __future__ import annotations

import itertools
import json
from collections.abc import Collection, Mapping
from typing import Any

from malkus._models import psymple
from malkus._models.formulas import Functions, formula, function_name, is_sympy, plain, variable_of
from malkus._models.source import Builtin, Source, name_of, read_file
from malkus._transport.connection import Connection
from malkus.errors import ModelError

# A part with none of these keys is a submodel, and so sees the parameters of the model around it.
OWN_SCOPE = {"submodels", "imports", "parameters", "functions", "tables", "time", "format"}
OF_THE_WHOLE = {"name", "simulation", "picture"}
OF_A_CHILD = {"use", "with", "forward", "replicate"}
PORTS = ("inputs", "outputs", "odes", "unknowns", "updates", "parameters")
WITH_EXPRESSIONS = ("set", "init", "rows_when", "observe")  # Of a run's options.


class Part:
    """What can be a child. `Model` is the only kind."""

    _source: Source


class Composed(Source):
    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.data_files: dict[str, bytes] = {}
        self.keys = self._component(keys, {})
        self._functions = functions_of(keys)

    def resolved(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._functions:
            return options
        return {
            key: tree(value, self._functions)
            if key in WITH_EXPRESSIONS and (isinstance(value, Mapping) or is_sympy(value))
            else value
            for key, value in options.items()
        }

    def summary(self) -> str:
        name = f"{self.keys['name']} " if "name" in self.keys else ""
        return f"{name}with {', '.join(key for key in self.keys if key != 'name') or 'nothing'}"

    def files(self, connection: Connection) -> dict[str, bytes]:
        writer = Writer(connection)
        writer.add(self, "model")
        return writer.files

    def _component(self, keys: Any, ports: Functions) -> Any:
        """Return a copy of plain values, in which only other models are objects."""
        if isinstance(keys, Part):
            return keys._source
        if psymple.is_psymple(keys):
            return psymple.read(keys)
        if not isinstance(keys, Mapping):
            return plain(keys)  # The server says what is wrong with it.
        ports = {**ports, **functions_of(keys)}
        copy = {}
        for key, value in keys.items():
            key = "with" if key == "with_" else key
            if value is None:
                continue
            try:
                copy[key] = self._value(key, value, ports)
            except TypeError as error:
                raise TypeError(f"{key}: {error}") from None
        return copy

    def _value(self, key: str, value: Any, ports: Functions) -> Any:
        if key == "mpc" and isinstance(value, Mapping) and isinstance(value.get("model"), Part):
            rest = {name: each for name, each in value.items() if name != "model"}
            return {"model": value["model"]._source} | tree(rest, ports)
        if key == "use":
            return self._component(value, ports)
        if key == "children" and isinstance(value, list | tuple):
            return by_name([self._component(each, ports) for each in value])
        if key in ("children", "submodels") and isinstance(value, Mapping):
            return {str(name): self._component(each, ports) for name, each in value.items()}
        if key == "imports" and isinstance(value, Mapping):
            return {str(name): self._import(each) for name, each in value.items()}
        if key == "equations" and isinstance(value, list | tuple):
            return [equation(each, ports) for each in value]
        value = tree(value, ports, of_rates=key == "odes")
        for table in value.values() if key == "tables" and isinstance(value, dict) else ():
            if isinstance(table, dict) and isinstance(table.get("file"), str):
                self.data_files[name_of(table["file"])] = read_file(table["file"], kind=ModelError)
        return value

    @staticmethod
    def _import(model: Any) -> Source:
        from malkus._models.loading import load

        return load(model, Connection())


def functions_of(keys: Mapping[str, Any]) -> Functions:
    """Return the ports that a component declares as SymPy's x(t)."""
    groups = (keys[key] for key in PORTS if isinstance(keys.get(key), Collection))
    declared = (variable_of(port) for group in groups for port in group)
    return {name: port.args[0] for port in declared if (name := function_name(port))}


def by_name(children: list[Any]) -> dict[str, Any]:
    """Key a list of children by their own names, as psymple does."""
    named = {}
    for child in children:
        name = child.pop("name", None) if isinstance(child, dict) else own_name(child)
        if name is None or name in named:
            raise ModelError(
                "in a list of children, each needs a `name` of its own; or give them as a dict"
            )
        named[name] = child
    return named


def own_name(part: Any) -> str | None:
    if isinstance(part, Composed):
        return part.keys.get("name")
    return part.name if isinstance(part, Builtin | psymple.Psymple) else None


def equation(value: Any, ports: Functions) -> Any:
    """SymPy's Eq(a, b) is "a = b", and its plain expressions are to be zero."""
    if not is_sympy(value):
        return value
    left, right = value.args if value.is_Equality else (value, 0)
    return f"{formula(plain(left, ports))} = {formula(plain(right, ports))}"


def tree(value: Any, ports: Functions, of_rates: bool = False) -> Any:
    if isinstance(value, Mapping):
        copy = {}
        for key, each in value.items():
            key = variable_of(key) if of_rates else key
            name = str(function_name(key) if function_name(key) in ports else plain(key))
            if name in copy:
                raise TypeError(f"two keys stand for {name}")
            copy[name] = tree(each, ports)
        return copy
    if isinstance(value, list | tuple):
        return [tree(each, ports) for each in value]
    return plain(value, ports)


class Writer:
    """Gathers the files of a model and its parts. A part that is used often is written once."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.files: dict[str, bytes] = {}
        self._names: dict[Source, str] = {}

    def add(self, source: Source, hint: str) -> str:
        """Return the name of a model's file."""
        if source not in self._names:
            if source.defaults:
                raise ModelError(
                    "a psymple System that has been given values cannot be a part; "
                    "use its ported_object, and give the values to the run"
                )
            if isinstance(source, Composed):
                name = self._reserve(f"<{hint.replace('/', '_')}>")
                self.files[name] = Document(self, source).text()
            else:
                (name, content), *imports = source.files(self.connection).items()
                name = name if self.files.get(name) == content else self._reserve(name)
                self.files[name] = content
                self.add_files(dict(imports))
            self._names[source] = name
        return self._names[source]

    def add_files(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            if self.files.setdefault(name, content) != content:
                raise ModelError(
                    f"the parts were loaded with different contents of {name}; "
                    "load them again, by absolute paths if they lie in different folders"
                )

    def _reserve(self, name: str) -> str:
        name = unused(name, self.files)
        self.files[name] = b""
        return name


class Document:
    """One model file, in which the parts have become submodels and imports."""

    def __init__(self, writer: Writer, source: Composed) -> None:
        self._writer = writer
        self._keys = source.keys
        self._used: dict[Source, str] = {}
        self._lists: dict[str, dict[str, Any]] = {"submodels": {}, "imports": {}}
        self._taken = {name for key in self._lists for name in self._given(key)}
        writer.add_files(source.data_files)

    def _given(self, key: str) -> dict[str, Any]:
        given = self._keys.get(key)
        return given if isinstance(given, dict) else {}

    def text(self) -> bytes:
        for name, part in self._given("imports").items():
            self._lists["imports"][name] = self._writer.add(part, name)
        for name, part in self._given("submodels").items():
            self._define(name, part)
        # Alone, a part needs no word on how a parent would feed it.
        keys = {k: v for k, v in self._keys.items() if k not in OF_A_CHILD - {"use"}}
        keys = self._component(keys) | {key: each for key, each in self._lists.items() if each}
        try:
            return json.dumps(keys, indent=2, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            raise ModelError(
                "a model's numbers must be finite; for no bound, write 1e100"
            ) from None

    def _define(self, name: str, part: Any) -> None:
        if isinstance(part, Composed) and not part.keys.keys() & OWN_SCOPE:
            part = {k: v for k, v in part.keys.items() if k not in OF_THE_WHOLE | OF_A_CHILD}
        if isinstance(part, Source):
            self._lists["imports"][name] = self._writer.add(part, name)
        else:
            self._lists["submodels"][name] = self._component(part)

    def _name(self, part: Source, hint: str) -> str:
        """Return the name of the submodel or import that a part has become."""
        if part not in self._used:
            self._used[part] = unused(hint, self._taken)
            self._taken.add(self._used[part])
            self._define(self._used[part], part)
        return self._used[part]

    def _component(self, keys: Any) -> Any:
        mpc = keys.get("mpc") if isinstance(keys, dict) else None
        if isinstance(mpc, dict) and isinstance(mpc.get("model"), Source):
            keys = keys | {"mpc": mpc | {"model": self._name(mpc["model"], "prediction")}}
        if not isinstance(keys, dict) or not isinstance(keys.get("children"), dict):
            return keys
        children = {name: self._child(name, child) for name, child in keys["children"].items()}
        return keys | {"children": children}

    def _child(self, name: str, child: Any) -> Any:
        if isinstance(child, Source):
            child = {"use": child}
        part = child.get("use") if isinstance(child, dict) else None
        if not isinstance(part, Source):
            return self._component(child)
        if isinstance(part, Builtin) and part.name.startswith("std."):
            return child | {"use": part.name}
        if isinstance(part, Composed):
            instance = "use" in part.keys
            own = {
                k: v for k, v in part.keys.items() if k in OF_A_CHILD or (instance and k != "name")
            }
            child = merged(own, {k: v for k, v in child.items() if k != "use"})
            if instance:
                return self._child(name, child)
        return child | {"use": self._name(part, name)}


def merged(own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return a part's keys as a child, with those that its parent gives it on top."""
    both = {
        k: own[k] | v
        for k, v in given.items()
        if isinstance(v, dict) and isinstance(own.get(k), dict)
    }
    return own | given | both


def unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)
