"""Reads a model file, and the files that it imports."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from malkus._models import psymple
from malkus._models.composed import Composed, Part
from malkus._models.source import Builtin, Files, Source, name_of, read_file
from malkus._transport.connection import Connection
from malkus.errors import ModelError

MOST_BYTES = 256 << 20  # Far above any server's limit on a model.
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "latin-1", "cp1252")


def load(model: Any, connection: Connection) -> Source:
    if isinstance(model, Part):
        return model._source
    if psymple.is_psymple(model):
        return psymple.read(model)
    if isinstance(model, Mapping):
        return Composed(model)
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"load() takes a name, a path, a dict or a psymple object, not {type(model).__name__}"
        )
    if isinstance(model, str) and not os.path.isfile(model):
        if re.search(r'\n|:\s|":', model):
            return with_imports("<text>", model.encode(), "<text>", connection)
        if re.fullmatch(r"(std\.(?!yaml$))?[^./]+", model):
            return Builtin(model)
    try:
        content = read_file(model, MOST_BYTES, ModelError)
    except ModelError as error:
        error.file = name_of(model)
        raise
    return with_imports(name_of(model), content, os.path.expanduser(model), connection)


def with_imports(name: str, content: bytes, path: str, connection: Connection) -> Files:
    """Only the server reads YAML. So it is asked which files are missing, until none is."""
    files, places = {name: content}, {name: os.path.join(os.getcwd(), path)}
    wanted = (
        re.search(b"externalModelDefinition|imports|file", files[name].replace(b"\0", b""))
        is not None
    )
    while wanted and sum(map(len, files.values())) <= MOST_BYTES:
        wanted = False
        for importer, written in missing_files(files, connection):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(importer), written))
            # A server gets no file that the model does not name.
            if name in files or not mentions(files.get(importer, b""), written):
                continue
            # As it is written, since ".." after a symbolic link is not what it seems.
            places[name] = os.path.join(os.path.dirname(places[importer]), written)
            if os.path.isfile(places[name]) and os.access(places[name], os.R_OK):
                files[name] = read_file(places[name], MOST_BYTES, ModelError)
                wanted = True
    return Files(files)


def missing_files(files: dict[str, bytes], connection: Connection) -> list[tuple[str, str]]:
    connection.addresses()
    from malkus.v1.model_pb2 import CheckModelRequest, CheckModelResponse

    request = CheckModelRequest(model=Files(files).message(connection))
    reply = CheckModelResponse.FromString(connection.ask("SimulationService/CheckModel", request))
    return [(each.file, each.missing_file) for each in reply.problems.problems if each.missing_file]


def mentions(content: bytes, written: str) -> bool:
    """Tell whether a file holds that path: as it is, or with the escapes of YAML or JSON."""
    escaped = json.dumps(written)[1:-1]
    spellings = {written, written.replace("'", "''"), escaped, escaped.replace("/", "\\/")}
    return any(text.encode(code, "replace") in content for text in spellings for code in ENCODINGS)
