"""Turns the stream of a run into arrays."""

import contextlib
import os
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import numpy as np

from malkus._commands.progress import Progress
from malkus._commands.results import Array, doubts_of, value_of
from malkus._commands.run import Run
from malkus._models.source import write_file
from malkus._transport import packed_pb2
from malkus.errors import RequestError, RunError, ServerError, warn
from malkus.v1.simulation_pb2 import SimulateResponse

# An event may stop a run long before its end, so room for all rows is made only past this.
FIRST_ROOM_BYTES = 1 << 30


class Reader:
    """Joins what the server has split over messages."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.header = SimulateResponse().header
        self.columns: list[str] = []
        self._options = options
        self._warnings: list[str] = []
        self._summaries: list[Any] = []

    def blocks(self, responses: Iterable[bytes]) -> Generator[Array, None, None]:
        """Yield arrays that have a row for each column. They lie in the messages' own memory."""
        pieces: list[bytes] = []
        with Progress(self._options) as progress:
            for response in responses:
                packed = packed_pb2.SimulateResponse.FromString(response)
                if not packed.HasField("chunk"):
                    self._note(SimulateResponse.FromString(response))
                    continue
                chunk, header = packed.chunk, self.header
                span = header.t_end - header.t_start
                progress.update(
                    "simulating", (chunk.t_reached - header.t_start) / span if span else 1
                )
                pieces += chunk.values
                if pieces and sum(map(len, pieces)) == 8 * chunk.row_count * header.column_count:
                    yield np.frombuffer(b"".join(pieces), "<f8").reshape(header.column_count, -1)
                    pieces = []
        if pieces or not self._summaries:
            raise ServerError("the server's stream of rows is incomplete")

    def _note(self, response: SimulateResponse) -> None:
        if response.HasField("header"):
            self.header = response.header
            self.columns += response.header.columns
        if response.HasField("summary"):
            self._summaries.append(response.summary)
        texts = value_of(response.header, "warnings") + value_of(response.summary, "warnings")
        texts += doubts_of(value_of(response.summary, "statistics"))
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


def whole(responses: Iterable[bytes], options: Mapping[str, Any]) -> Run:
    reader, rows = Reader(options), Collector()
    thinned = bool(options.get("thin_intervals"))
    try:
        with contextlib.closing(reader.blocks(responses)) as blocks:
            for block in blocks:
                rows.add(block, 0 if thinned else reader.header.row_count)
    except RunError as error:
        error.rows = reader.run(rows.values(len(reader.columns)))
        raise
    return reader.run(rows.values(len(reader.columns)), ended=True)


def in_pieces(
    responses: Generator[bytes, None, None], options: Mapping[str, Any]
) -> Generator[Run, None, None]:
    reader = Reader(options)
    with contextlib.closing(responses), contextlib.closing(reader.blocks(responses)) as blocks:
        count, last = 0, None
        for block in blocks:
            count += block.shape[1]
            if count == reader.header.row_count:
                last = block.copy()  # It waits for the summary, which follows at once.
            else:
                yield reader.run(block.copy())
    yield reader.run(np.empty((len(reader.columns), 0)) if last is None else last, ended=True)
