"""Runs a model once. This file needs no NumPy, so the server can start before that has loaded."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import os
import sys
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

from malkus._commands.request import request_for
from malkus._models.source import Source, read_file
from malkus._transport.connection import Connection
from malkus.errors import RequestError
from malkus.v1.simulation_pb2 import SimulateRequest

if TYPE_CHECKING:
    from malkus._commands.run import Run


def checkpoint_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with bytes for `resume`."""
    resume = options.get("resume")
    if resume is None:
        return dict(options)
    if options.keys() & {"t_start", "init"}:
        raise RequestError("`t_start` and `init` have no effect with `resume`, which holds both")
    if isinstance(resume, str | os.PathLike):
        resume = read_file(resume)
    resume = getattr(resume, "checkpoint", resume)
    if not resume or not isinstance(resume, bytes):
        raise RequestError("resume: there is no checkpoint; a run gets one with `save_checkpoint`")
    return {**options, "resume": resume}


def stream(
    connection: Connection,
    source: Source,
    options: Mapping[str, Any],
    in_background: bool,
    large_chunks: bool = False,
) -> Generator[bytes, None, None]:
    """A call with a stream of requests has a thread of its own, which is a little slower."""
    message = request_for(SimulateRequest(), connection, source, checkpoint_of(options))
    message.large_chunks = large_chunks
    request = message.SerializeToString()
    return connection.stream(
        "SimulationService/Simulate",
        (lambda: iter([request])) if in_background else request,
        options.get("timeout"),
        started=lambda call: importlib.import_module("malkus._commands.rows"),
    )


def simulate(connection: Connection, source: Source, options: Mapping[str, Any]) -> Run:
    # The server then compiles the model while NumPy loads.
    in_background = "numpy" not in sys.modules
    responses = stream(connection, source, options, in_background, large_chunks=True)
    with contextlib.closing(responses):
        first = next(responses, b"")
        from malkus._commands.rows import whole

        return whole(itertools.chain([first], responses), options)


def chunks(
    connection: Connection, source: Source, options: Mapping[str, Any]
) -> Generator[Run, None, None]:
    from malkus._commands.rows import in_pieces

    # The thread answers the server's pings while the reader pauses.
    return in_pieces(stream(connection, source, options, in_background=True), options)
