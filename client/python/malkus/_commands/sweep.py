"""Runs a model many times."""

from __future__ import annotations

import array
import contextlib
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from malkus._commands import html, plots
from malkus._commands.bands import Bands
from malkus._commands.progress import Progress
from malkus._commands.request import items, put, request_for, word_of
from malkus._commands.results import Array, ControllerStatistics, Statistics, doubts_of, value_of
from malkus._commands.run import Run
from malkus._commands.table import Table
from malkus._models.source import Source
from malkus._transport import packed_pb2
from malkus._transport.call import Call
from malkus._transport.connection import Connection
from malkus._transport.statuses import run_error
from malkus.errors import RequestError, RunError, ServerError, warn
from malkus.v1 import sweep_pb2

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_MAXIMA = 200  # Enough to fill a chaotic band of a diagram.


class Sweep(Table):
    """A row for each run: "run", the varied paths, "status", and statistics such as "x.final".

    A run that failed has NaN for its statistics. The lists below have an entry for each row.

    >>> lorenz = malkus.load("lorenz")
    >>> table = lorenz.sweep(vary={"rho": "20:30:3"}, record="z", reduce="min,max", t_end=5)
    >>> table.columns
    ['run', 'rho', 'status', 'z.min', 'z.max']
    """

    varied: list[str]
    failures: dict[int, RunError]  # By the number in "run".
    stopped: Array  # Whether an event ended the run early.
    maxima: dict[str, list[Array]]  # With `maxima`: each column's local maxima.
    trajectories: list[Run]  # With `trajectories`.
    bands: Bands | None  # With `bands`.
    statistics: Statistics
    notes: list[str]
    warnings: list[str]

    def plot(self, *columns: str, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the statistics, or else the `maxima`, against the first varied path.

        >>> table = malkus.load("lorenz").sweep(vary={"rho": "20:200:9"}, record="z", maxima=True)
        >>> table.plot().figure.savefig("bifurcation.png")
        """
        across = self.varied[0]

        def panel(name: str, axes: Any) -> None:
            if name in self.maxima:
                x = np.repeat(self[across], [len(each) for each in self.maxima[name]])
                y, size = np.concatenate(self.maxima[name]), 1
            else:
                x, y, size = self[across], self[name], 4
            axes.plot(x, y, ".", **{"markersize": size, "label": plots.label(name)} | style)

        names = columns or self.maxima or self.columns[len(self.varied) + 2 :]
        return plots.draw({name: functools.partial(panel, name) for name in names}, across, ax)

    def _repr_html_(self) -> str:
        header, *rows = self._preview()
        return f"{html.table(header, rows)}<p>{len(self)} runs, {len(self.failures)} failed</p>"


class Share:
    """The results of one call, in the order of their runs."""

    def __init__(self, stride: int = 1) -> None:
        self.stride = stride
        self.header = sweep_pb2.SweepHeader()
        self.summary: Any = None
        self.ended = 0
        self.runs = array.array("q")
        self.values = array.array("d")
        self.statistics = array.array("d")
        self.bands = array.array("d")
        self.stopped = array.array("q")
        # What few runs have, by their numbers.
        self.failures: dict[int, RunError] = {}
        self.left_range: dict[int, str] = {}
        self.cut_maxima: set[int] = set()
        self.maxima: dict[int, list[Array]] = {}
        self.rows: dict[int, list[bytes]] = {}

    def add(self, response: sweep_pb2.SweepResponse, with_rows: bool, with_maxima: bool) -> None:
        if response.HasField("header"):
            if self.header.statistics:
                del response.header.statistics[:]
            self.header.MergeFrom(response.header)
        if response.HasField("summary"):
            self.summary = response.summary
        self.ended = max(self.ended, response.runs_ended)
        self.bands.fromlist(response.bands[:])
        width = len(self.header.columns) * len(self.header.statistics)
        for result in response.results:
            run = result.run
            if result.count > 1:
                self.add_packed(result)
                continue
            self.values.fromlist(result.values[:])
            self.statistics.fromlist(result.statistics[:])
            if with_rows:
                packed = packed_pb2.RunResult.FromString(result.SerializeToString())
                self.rows.setdefault(run, []).extend(packed.rows)
            if with_maxima:
                self.maxima.setdefault(run, []).extend(value_of(x, "values") for x in result.maxima)
                self.cut_maxima.update(run for each in result.maxima if each.omitted)
            if result.continued:
                continue
            if result.HasField("failure"):
                self.failures[run] = run_error(result.failure)
                self.statistics.fromlist([math.nan] * width)
            if self.header.lyapunov:
                self.statistics.append(result.lyapunov if result.HasField("lyapunov") else math.nan)
            if result.stopped:
                self.stopped.append(run)
            if result.left_range:
                self.left_range[run] = result.left_range
            self.runs.append(run)

    def add_packed(self, result: sweep_pb2.RunResult) -> None:
        numbers = packed_pb2.RunResult.FromString(result.SerializeToString())
        self.values.frombytes(b"".join(numbers.values))
        self.statistics.frombytes(b"".join(numbers.statistics))
        runs = result.run + self.stride * np.arange(result.count, dtype=np.int64)
        self.runs.frombytes(runs.tobytes())
        if result.stopped:
            self.stopped.frombytes(runs.tobytes())


def sweep(connection: Connection, source: Source, options: Mapping[str, Any]) -> Sweep:
    request = request_of(connection, source, dict(options))
    # Bands come from one server, which must see all the rows.
    shares = [Share() for _ in connection.addresses()[: 1 if request.bands else None]]

    def fetch(number: int, started: Callable[[Call], object], report: Callable[[], object]) -> None:
        """Get every n-th run. If the server is lost, they begin again on the next one."""
        own = sweep_pb2.SweepRequest()
        own.CopyFrom(request)
        stride = request.selection.stride or 1
        own.selection.first += number * stride
        own.selection.stride = stride * len(shares)
        for server in range(number, number + len(shares)):
            share = shares[number] = Share(own.selection.stride)
            responses = connection.stream(
                "SimulationService/Sweep",
                own.SerializeToString(),
                options.get("timeout"),
                server,
                started,
            )
            try:
                with contextlib.closing(responses):
                    for response in responses:
                        message = sweep_pb2.SweepResponse.FromString(response)
                        share.add(message, request.trajectories, request.maxima > 0)
                        report()
                return
            except ServerError as error:
                if error.code != "UNAVAILABLE" or server == number + len(shares) - 1:
                    raise

    with Progress(options) as progress:

        def report() -> None:
            count = sum(share.header.selected_count for share in shares)
            progress.update(f"{count} runs", sum(share.ended for share in shares) / max(count, 1))

        if len(shares) == 1:
            fetch(0, lambda call: None, report)
        else:
            side_by_side(fetch, len(shares), report)
    return table_of(shares, request)


def side_by_side(fetch: Callable[..., None], count: int, report: Callable[[], None]) -> None:
    from concurrent import futures

    calls: list[Call] = []
    abandoned = False

    def started(call: Call) -> None:
        calls.append(call)
        if abandoned:
            call.close()

    with futures.ThreadPoolExecutor(count) as pool:
        try:
            pending = {pool.submit(fetch, number, started, lambda: None) for number in range(count)}
            while pending:
                done, pending = futures.wait(pending, 0.1, futures.FIRST_EXCEPTION)
                for each in done:
                    each.result()
                report()
        finally:
            abandoned = True
            for call in calls:
                call.close()


def request_of(
    connection: Connection, source: Source, options: dict[str, Any]
) -> sweep_pb2.SweepRequest:
    if not options.keys() & {"vary", "vary_init", "runs"}:
        raise RequestError("nothing varies: give `vary`, `vary_init` or `runs`")
    if "runs" in options:
        from malkus._commands.data import file_of

        options["runs"] = file_of(options["runs"], "runs")
    if options.pop("maxima", False):
        options.setdefault("keep_maxima", DEFAULT_MAXIMA)
    shard = options.pop("shard", "0/1")
    request = request_for(sweep_pb2.SweepRequest(), connection, source, options)
    if "seed" in options and "draws" not in options:
        put(
            request, "options.seed", options["seed"]
        )  # The server refuses it unless the model draws.
    text = shard if isinstance(shard, str) else "/".join(map(str, items(shard)))
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)) or int(match[1]) >= int(match[2]):
        raise RequestError(f'shard: {shard!r} is not "I/N" or (I, N), with I from 0 to N - 1')
    request.selection.first, request.selection.stride = int(match[1]), int(match[2])
    request.packed = True
    return request


def table_of(shares: list[Share], request: sweep_pb2.SweepRequest) -> Sweep:
    header = shares[0].header
    runs = np.concatenate([share.runs for share in shares]).astype(np.int64, copy=False)
    order: Any = np.argsort(runs, kind="stable") if len(shares) > 1 else slice(None)
    runs = runs[order]

    def columns(field: str, names: list[str]) -> dict[str, Array]:
        values = np.concatenate([getattr(share, field) for share in shares])
        return dict(zip(names, values.reshape(len(runs), len(names))[order].T.copy()))

    def joined(field: str) -> dict[int, Any]:
        return dict(sorted(item for share in shares for item in getattr(share, field).items()))

    failures = joined("failures")
    status = np.empty(len(runs), dtype=object)
    status.fill("ok")  # One string for all, where np.full would make one for each.
    status[np.searchsorted(runs, list(failures))] = [str(error) for error in failures.values()]
    words = [word_of(sweep_pb2.Statistic.DESCRIPTOR.values_by_number[x]) for x in header.statistics]
    reduced = [f"{column}.{word}" for column in header.columns for word in words]
    reduced += ["lyapunov"] * header.lyapunov
    varied = columns("values", list(header.varied))
    table = Sweep(
        {"run": runs} | varied | {"status": status} | varied | columns("statistics", reduced)
    )
    table.varied, table.failures = list(varied), failures
    table.stopped = np.zeros(len(runs), dtype=bool)
    for share in shares:
        table.stopped[np.searchsorted(runs, share.stopped)] = True
    table.maxima = {
        name: [each[i] if each else np.empty(0) for each in joined("maxima").values()]
        for i, name in enumerate(header.columns if request.maxima else ())
    }
    names = ["t", *header.columns[header.time_recorded :]]
    rows = (np.frombuffer(b"".join(pieces), "<f8") for pieces in joined("rows").values())
    table.trajectories = [Run(names, each.reshape(-1, len(names)).T.copy()) for each in rows]
    table.bands = Bands(names[1:], request.bands[:], shares[0].bands) if request.bands else None
    table.statistics = total([value_of(share.summary, "statistics") for share in shares])
    table.notes = value_of(header, "notes")
    if cut := sum(len(share.cut_maxima) for share in shares):
        table.notes.append(f"only the last maxima were kept (`keep_maxima`), in {cut} runs")
    table.warnings = value_of(header, "warnings") + doubts_of(table.statistics)
    if outside := joined("left_range"):
        run, path = next(iter(outside.items()))
        table.warnings.append(
            f"{len(outside)} of {len(runs)} runs left the range in which the model is known to "
            f"hold; in run {run}, {path} did"
        )
    if failures:
        run, first = next(iter(failures.items()))
        message = f"{len(failures)} of {len(runs)} runs failed; run {run} {first}"
        if len(failures) == len(runs):
            first.args = (message,)
            raise first
        table.warnings.append(message)
    warn(table.warnings)
    return table


def total_of_controllers(parts: Any) -> dict[str, ControllerStatistics]:
    groups: dict[str, list[dict[str, Any]]] = {}
    for part in parts:
        for path, each in part.items():
            groups.setdefault(path, []).append(vars(each))
    combine: dict[str, Any] = {"longest_seconds": max}
    return {
        path: ControllerStatistics(
            **{x: combine.get(x, sum)(each[x] for each in group) for x in group[0]}
        )
        for path, group in groups.items()
    }


def total(parts: list[Statistics | None]) -> Statistics:
    figures = [vars(each) for each in parts if each is not None]
    solvers = {name for each in figures for name in each["solver"].split("+") if name}
    combine: dict[str, Any] = {"stopped": any, "cache_hit": all}
    combine["solver"] = lambda _: "+".join(sorted(solvers, reverse=True))
    combine["controllers"] = total_of_controllers
    names = Statistics.__annotations__
    return Statistics(**{x: combine.get(x, sum)(each[x] for each in figures) for x in names})
