"""A run that the user's own program advances."""

from __future__ import annotations

import os
import queue
import struct
import threading
import weakref
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import numpy as np

from malkus._commands.request import definitions, path_of, request_for
from malkus._commands.results import Statistics, read, value_of
from malkus._commands.run import Run
from malkus._commands.simulate import checkpoint_of
from malkus._commands.table import gather
from malkus._models.source import Source
from malkus._transport import packed_pb2
from malkus._transport.call import Call
from malkus._transport.connection import Connection
from malkus._transport.statuses import with_keywords
from malkus.errors import RequestError, RunError, ServerError, warn
from malkus.options import Values
from malkus.v1.live_pb2 import LiveRequest, LiveResponse, LiveStart


class Row(dict[str, Any]):
    """One row of a live run: a dict of floats. The path of an array gives all its elements."""

    def __missing__(self, key: Any) -> Any:
        return gather(dict(self), key)


class Stream:
    """Both directions of the call. It is apart from `Live`, so that dropping that ends it."""

    def __init__(self, connection: Connection, first: bytes, timeout: float | None) -> None:
        self.process = os.getpid()
        self.requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.call: Call | None = None
        self.is_open = True
        self._first = first
        self.responses: Generator[bytes, None, None] = connection.stream(
            "LiveService/Live", self._begin, timeout, started=lambda x: setattr(self, "call", x)
        )

    def _begin(self) -> Iterator[bytes]:
        self.requests.put(None)  # For an attempt that has failed.
        self.requests = queue.SimpleQueue()
        self.requests.put(self._first)
        return iter(self.requests.get, None)

    def close(self) -> None:
        if self.is_open and self.process == os.getpid():
            self.is_open = False
            self.requests.put(None)
            if self.call is not None:
                self.call.close()


class Live:
    """A run that waits on the server between your steps. `Model.live` starts one.

    It ends when you close it, leave its `with` or drop it, and if a step is interrupted. A faulty
    step raises `RequestError` and changes nothing.

    >>> with malkus.load("waterwheel").live(record=["omega"]) as live:
    ...     row = live.step(0.5, set={"u": 1.2})
    >>> row["t"], round(row["omega"], 2)
    (0.5, 0.03)
    """

    def __init__(self, connection: Connection, source: Source, options: Mapping[str, Any]) -> None:
        start = request_for(LiveStart(), connection, source, checkpoint_of(options))
        self.columns: list[str] = []
        self.row = Row()  # The latest.
        self.stopped = False  # An event has ended the run.
        self.warnings: list[str] = []
        self._lock = threading.Lock()
        # A connection's own timeout is for commands, and a live run may last all day.
        timeout = options.get("timeout", float("inf"))
        self._stream = Stream(connection, LiveRequest(start=start).SerializeToString(), timeout)
        weakref.finalize(self, self._stream.close)
        self._exchange(None)

    @property
    def t(self) -> float:
        """The time that the run has reached."""
        return self.row["t"]

    def step(
        self,
        duration: float | None = None,
        *,
        until: float | None = None,
        set: Values | None = None,
    ) -> Row:
        """Set values, advance by `duration` or to the time `until`, and return the last row.

        `set` has numbers or arrays for inputs, parameters and variables. An input keeps its value
        until you set it again. A new value compiles nothing.

        >>> live = malkus.Model(inputs={"u": 0}, odes={"x": "u"}).live()
        >>> live.step(2, set={"u": 3, "x": 1})
        {'t': 2.0, 'x': 7.0}
        """
        return self._exchange(self._request(duration, until, set))[2]

    def advance(
        self,
        duration: float | None = None,
        *,
        until: float | None = None,
        set: Values | None = None,
    ) -> Run:
        """Step, and return all the rows: those on the grid of the run's `dt`, and the last.

        >>> live = malkus.Model(odes={"x": 2}).live(dt=0.5)
        >>> live.advance(1.25)["x"].tolist()
        [1.0, 2.0, 2.5]
        """
        return self._run(self._exchange(self._request(duration, until, set))[1])

    def set(self, values: Values) -> Row:
        """Set values without advancing, and return the row that they give.

        >>> malkus.Model(odes={"x": 0}, outputs={"y": "2*x"}).live().set({"x": 4})["y"]
        8.0
        """
        return self.step(set=values)

    def checkpoint(self) -> bytes:
        """Return the run's state, from which `live` or `simulate` can `resume`, on any server.

        >>> clock = malkus.Model(odes={"x": 1})
        >>> live = clock.live()
        >>> _ = live.step(3)
        >>> clock.live(resume=live.checkpoint()).t
        3.0
        """
        parts = self._exchange(LiveRequest(return_checkpoint=True).SerializeToString())[0]
        return b"".join(part.checkpoint for part in parts)

    def statistics(self) -> Statistics:
        """Return what the run has taken so far.

        >>> malkus.load("lorenz").live().statistics().events
        0
        """
        parts = self._exchange(LiveRequest(return_statistics=True).SerializeToString())[0]
        return read(Statistics, parts[-1].statistics)

    def ping(self) -> None:
        """Keep the run from a shared server's limit on idle time.

        >>> malkus.load("lorenz").live().ping()
        """
        self._exchange(b"")

    def close(self) -> None:
        """End the run."""
        self._stream.close()

    def __enter__(self) -> Live:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a live run cannot be pickled; pass its checkpoint() as `resume` instead")

    def __repr__(self) -> str:
        return f"<malkus.Live at t = {self.t:g}{'' if self._stream.is_open else ', ended'}>"

    @staticmethod
    def _request(duration: float | None, until: float | None, values: Values | None) -> bytes:
        if duration is not None and until is not None:
            raise RequestError("a step takes `duration` or `until`, not both")
        request = LiveRequest()
        try:
            if duration is not None:
                request.duration = float(duration)
            if until is not None:
                request.until = float(until)
            for key, value in values.items() if values is not None else ():
                if isinstance(value, float) and isinstance(key, str):
                    request.set.add(name=key, number=value)
                elif np.ndim(value):
                    request.set.add(name=path_of(key), array={"values": np.ravel(value).tolist()})
                else:
                    request.set.add(**next(definitions({key: value})))
        except (TypeError, ValueError, AttributeError) as error:
            raise RequestError(
                f"a step takes a time, and for `set` a dict of numbers or arrays: {error}"
            ) from None
        return request.SerializeToString()

    def _exchange(self, request: bytes | None) -> tuple[list[LiveResponse], bytes, Row]:
        """Return the parts of the reply, its values, and the latest row."""
        stream = self._stream
        if stream.process != os.getpid():
            raise RequestError("a live run belongs to the process that started it")
        with self._lock:
            if not stream.is_open:
                raise RequestError("this live run has ended")
            parts: list[LiveResponse] = []
            pieces: list[bytes] = []
            try:
                if request is not None:
                    stream.requests.put(request)
                for response in stream.responses:
                    parts.append(LiveResponse.FromString(response))
                    pieces += packed_pb2.LiveResponse.FromString(response).values
                    if not parts[-1].continued:
                        break
                else:
                    raise ServerError("the server has ended the live run")
            except BaseException as error:
                stream.close()
                if isinstance(error, RunError):
                    error.rows = self._run(b"".join(pieces))
                raise
            values = b"".join(pieces)
            self._note(parts, values)
            return parts, values, self.row

    def _note(self, parts: list[LiveResponse], values: bytes) -> None:
        last = parts[-1]
        if not self.columns:
            self.columns = [name for part in parts for name in part.columns]
        if values:
            width = len(self.columns)
            self.row = Row(zip(self.columns, struct.unpack(f"<{width}d", values[-8 * width :])))
            self.stopped = last.stopped
        for part in parts:
            if part.warnings:
                self.warnings += value_of(part, "warnings")
                warn(value_of(part, "warnings"))
        if last.draining:
            self.close()
            error = ServerError(
                f"the server shut down at t = {last.t:.15g}; "
                "go on elsewhere with live(resume=error.checkpoint)"
            )
            error.checkpoint = b"".join(part.checkpoint for part in parts)
            raise error
        if last.HasField("refusal"):
            raise RequestError(
                with_keywords(last.refusal.message, last.refusal.mentions, "message")
            )

    def _run(self, values: bytes) -> Run:
        width = max(len(self.columns), 1)
        rows = np.frombuffer(values, "<f8", len(values) // 8 // width * width).reshape(-1, width)
        return Run(self.columns, rows.T.copy())
