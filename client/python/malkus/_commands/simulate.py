"""Runs a model once."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from malkus._commands import plots
from malkus._commands.progress import Progress
from malkus._commands.request import items, path_of, request_for
from malkus._commands.results import Array, value_of
from malkus._commands.results import Statistics as Statistics
from malkus._commands.table import Table, elements
from malkus._models.source import Source, read_file, write_file
from malkus._transport import packed_pb2
from malkus._transport.connection import Connection
from malkus.errors import RequestError, RunError, ServerError, warn
from malkus.v1.simulation_pb2 import SimulateRequest, SimulateResponse

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD = "SimulationService/Simulate"
# An event may stop a run long before its end, so room for all rows is made only past this.
FIRST_ROOM_BYTES = 1 << 30


class Run(Table):
    """The rows of a run: the column "t", and one for each recorded path. A notebook plots it.

    >>> run = malkus.load("falling_object").simulate(t_end=3, dt=1)
    >>> run["t"].tolist(), run.statistics.solver
    ([0.0, 1.0, 2.0, 3.0], 'taylor')
    """

    def __init__(self, columns: list[str], values: Array) -> None:
        super().__init__(dict(zip(columns, values)))
        self.statistics: Statistics | None = None  # Only a run that has ended has them.
        self.checkpoint: bytes | None = None  # With `save_checkpoint`.
        self.warnings: list[str] = []

    def plot(self, *columns: Any, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw columns against time, by default all. Each path gets a panel, or all go into `ax`.

        Return the lowest panel. `style` goes to Matplotlib's `plot`.

        >>> run = malkus.load("lorenz").simulate(t_end=10)
        >>> run.plot("x", "z").figure.savefig("lorenz.png")
        """
        return plots.draw(self._panels(columns, style), "t", ax)

    def _panels(self, chosen: tuple[Any, ...], style: dict[str, Any]) -> plots.Panels:
        def panel(path: str, axes: Any) -> None:
            names = [] if path in self else elements(self, path)
            for name in names[: plots.MOST_LINES] or [path]:
                rows = plots.peaks(self[name])
                axes.plot(self["t"][rows], self[name][rows], **{"label": plots.label(name)} | style)

        paths = [path_of(each) for some in chosen for each in items(some)]
        paths = paths or [x.rpartition("[")[0] if x.endswith("]") else x for x in self.columns[1:]]
        return {path: functools.partial(panel, path) for path in paths}

    def _repr_png_(self) -> bytes | None:
        return plots.picture(self._panels((), {}), "t")


def checkpoint_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with bytes for `resume`."""
    resume = options.get("resume")
    if resume is None:
        return dict(options)
    if options.keys() & {"t_start", "init"}:
        raise RequestError("`t_start` and `init` have no effect with `resume`, which holds both")
    if isinstance(resume, Run):
        resume = resume.checkpoint
    elif isinstance(resume, str | os.PathLike):
        resume = read_file(resume)
    if not resume:
        raise RequestError("resume: there is no checkpoint; a run gets one with `save_checkpoint`")
    return {**options, "resume": resume}


class Reader:
    """Joins what the server has split over messages."""

    def __init__(self, connection: Connection, source: Source, options: Mapping[str, Any]) -> None:
        request = request_for(SimulateRequest(), connection, source, checkpoint_of(options))
        self.request = request.SerializeToString()
        self.whole = SimulateResponse().header
        self.columns: list[str] = []
        self._options = options
        self._warnings: list[str] = []
        self._summaries: list[Any] = []

    def blocks(self, responses: Generator[bytes, None, None]) -> Generator[Array, None, None]:
        """Yield arrays that have a row for each column. They lie in the messages' own memory."""
        pieces: list[bytes] = []
        with contextlib.closing(responses), Progress(self._options) as progress:
            for response in responses:
                packed = packed_pb2.SimulateResponse.FromString(response)
                if not packed.HasField("chunk"):
                    self._note(SimulateResponse.FromString(response))
                    continue
                chunk, whole = packed.chunk, self.whole
                span = whole.t_end - whole.t_start
                progress.update(
                    "simulating", (chunk.t_reached - whole.t_start) / span if span else 1
                )
                pieces += chunk.values
                if pieces and sum(map(len, pieces)) == 8 * chunk.row_count * whole.column_count:
                    yield np.frombuffer(b"".join(pieces), "<f8").reshape(whole.column_count, -1)
                    pieces = []
        if pieces or not self._summaries:
            raise ServerError("the server's stream of rows is incomplete")

    def _note(self, response: SimulateResponse) -> None:
        if response.HasField("header"):
            self.whole = response.header
            self.columns += response.header.columns
        if response.HasField("summary"):
            self._summaries.append(response.summary)
        texts = value_of(response.header, "warnings") + value_of(response.summary, "warnings")
        warn(text for text in texts if text not in self._warnings)
        self._warnings += [text for text in texts if text not in self._warnings]

    def run(self, values: Array, ended: bool = False) -> Run:
        run = Run(self.columns, values)
        run.warnings = self._warnings
        if ended:
            run.statistics = value_of(self._summaries[-1], "statistics")
            run.checkpoint = b"".join(each.checkpoint for each in self._summaries) or None
            path = self._options.get("save_checkpoint")
            if isinstance(path, str | os.PathLike) and run.checkpoint:
                write_file(path, run.checkpoint)
        return run


class Collector:
    """Copies blocks into one array, which is made at its final size if the header gives that."""

    def __init__(self) -> None:
        self._values = np.empty((0, 0))
        self._count = 0

    def add(self, block: Array, expected: int) -> None:
        end = self._count + block.shape[1]
        if end > self._values.shape[1]:
            room = expected if self._count else min(expected, FIRST_ROOM_BYTES // 8 // len(block))
            try:
                grown = np.empty((len(block), room if room >= end else 2 * end))
            except (MemoryError, ValueError):
                raise RequestError(
                    f"{max(expected, end):,} rows of {len(block):,} columns do not fit in memory; "
                    "read them with chunks(), or give a larger `dt`"
                ) from None
            grown[:, : self._count] = self._values[:, : self._count] if self._count else 0
            self._values = grown
        self._values[:, self._count : end] = block
        self._count = end

    def values(self, width: int) -> Array:
        filled = self._values[:, : self._count].reshape(width, self._count)
        return filled if self._count == self._values.shape[1] else filled.copy()


def simulate(connection: Connection, source: Source, options: Mapping[str, Any]) -> Run:
    reader, rows = Reader(connection, source, options), Collector()
    responses = connection.stream(METHOD, reader.request, options.get("timeout"))
    thinned = bool(options.get("thin_intervals"))
    try:
        with contextlib.closing(reader.blocks(responses)) as blocks:
            for block in blocks:
                rows.add(block, 0 if thinned else reader.whole.row_count)
    except RunError as error:
        error.rows = reader.run(rows.values(len(reader.columns)))
        raise
    return reader.run(rows.values(len(reader.columns)), ended=True)


def chunks(connection: Connection, source: Source, options: Mapping[str, Any]) -> Iterator[Run]:
    reader = Reader(connection, source, options)
    # As a stream of requests the call has a thread, which answers pings while the reader pauses.
    responses = connection.stream(METHOD, lambda: iter([reader.request]), options.get("timeout"))
    return _pieces(reader, responses)


def _pieces(reader: Reader, responses: Generator[bytes, None, None]) -> Iterator[Run]:
    with contextlib.closing(reader.blocks(responses)) as blocks:
        count, last = 0, None
        for block in blocks:
            count += block.shape[1]
            if count == reader.whole.row_count:
                last = block.copy()  # It waits for the summary, which follows at once.
            else:
                yield reader.run(block.copy())
    yield reader.run(np.empty((len(reader.columns), 0)) if last is None else last, ended=True)
