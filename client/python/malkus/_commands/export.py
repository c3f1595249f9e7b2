"""Writes a model in another format."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from malkus._commands.fmu import texts_of, with_binary
from malkus._commands.request import put, request_for
from malkus._commands.results import value_of
from malkus._models.source import Source, name_of, write_file
from malkus._transport.connection import Connection
from malkus.errors import RequestError, ServerError, warn
from malkus.options import FilePath
from malkus.v1.export_pb2 import ExportModelRequest, ExportModelResponse

FORMATS = ("c", "fmu", "yaml", "json", "latex")


@dataclasses.dataclass(frozen=True, repr=False)
class Export:
    """Files by name. C has two or three, and the other formats have one, which `str` gives.

    Of an FMU, `files` has the description and the sources, and `fmu` has the whole archive.

    >>> print(malkus.Model(odes={"x": "-x"}).export("yaml"))
    format: 1
    odes:
      x: -x
    <BLANKLINE>
    """

    files: dict[str, str]
    warnings: list[str]
    fmu: bytes | None = None

    def __str__(self) -> str:
        return "\n".join(self.files.values())

    def __repr__(self) -> str:
        return f"<malkus.Export of {', '.join(self.files)}>"


def export(
    connection: Connection,
    source: Source,
    to: str,
    output: FilePath | None,
    options: Mapping[str, Any],
) -> Export:
    if to not in FORMATS:
        raise RequestError(f"to: {to!r} is not one of {', '.join(FORMATS)}")
    if "solver" in options:
        raise RequestError("`solver` has no effect on an export, which names no solver")
    request = request_for(ExportModelRequest(), connection, source, options)
    put(request, "format", to)
    reply = connection.ask("SimulationService/ExportModel", request, options.get("timeout"))
    response = ExportModelResponse.FromString(reply)
    files = {file.name: file.content for file in response.files}
    warnings = value_of(response, "warnings")
    if to == "fmu":
        name, fmu = response.files[0].name.removesuffix(".fmu"), response.files[0].content
        texts = texts_of(fmu)
        fmu, lacks = with_binary(fmu, name, texts[f"sources/{name}.c"], request.fmi_version)
        result = Export(texts, [*warnings, *lacks], fmu)
    else:
        result = Export({k: v.decode() for k, v in files.items()}, warnings)
    if output is not None and to == "c":
        write_folder(output, files)
    elif output is not None:
        write_file(output, result.fmu or b"".join(files.values()))
    warn(result.warnings)
    return result


def write_folder(folder: FilePath, files: Mapping[str, bytes]) -> None:
    if any(os.path.basename(name) != name or name.startswith(".") for name in files):
        raise ServerError("the server named a file outside the folder")
    try:
        os.makedirs(os.path.expanduser(folder), exist_ok=True)
    except OSError as error:
        raise RequestError(f"cannot write {name_of(folder)}: {error.strerror}") from error
    for name, content in files.items():
        write_file(os.path.join(folder, name), content)
