"""Sweeps on two workers against one, and memory for a million runs against ten thousand."""

import filecmp
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness import (
    MALKUS,
    BenchmarkError,
    Figures,
    Row,
    best_of,
    peak_megabytes,
    run,
    serve,
)

SHORT_RUNS = "lorenz --vary-init x=-10:10:{} --t-end 1 --dt 0.1 --record z"
SURROGATES = "published_surrogate --vary-init x=0.1:1:256"
WORKLOADS = {
    "256 waterwheels of 5,000 time units": "waterwheel --vary k=0.06:0.14:256",
    "256 surrogates of 150 time units": SURROGATES + " --t-end 150",
    "256 surrogates of 5,000 time units": SURROGATES,
    "1,000,000 Lorenz runs of 1 time unit": SHORT_RUNS.format(10**6),
}


def timed(workload: str, address: str, output: str) -> Figures:
    """Return the time of the whole command."""
    start = time.perf_counter()
    run(MALKUS, "sweep", *workload.split(), "--server", address, "-o", output)
    return {"seconds": time.perf_counter() - start}


def side_by_side(workload: str, *addresses: str) -> Figures:
    """Return the time until each server has done the whole workload for a client of its own."""
    start = time.perf_counter()
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda address: timed(workload, address, "/dev/null"), addresses))
    return {"seconds": time.perf_counter() - start}


def two_workers_against_one(name: str, workload: str) -> Row:
    """Leave out the time of a command that selects no run, which is mostly its process's start.

    Two servers of one worker share nothing but the machine, so they show what it allows.
    """
    nothing = f"{workload} --shard 9999999/10000000"
    with (
        serve("--workers", "1") as one,
        serve("--workers", "1") as other,
        serve("--workers", "2") as two,
        tempfile.TemporaryDirectory() as scratch,
    ):
        first = timed(workload, one.address, f"{scratch}/one.csv")["seconds"]
        best = best_of(
            max(4, round(2 / first)),
            none=partial(timed, nothing, one.address, f"{scratch}/none.csv"),
            one=partial(timed, workload, one.address, f"{scratch}/one.csv"),
            two=partial(timed, workload, two.address, f"{scratch}/two.csv"),
            none_apart=partial(side_by_side, nothing, one.address, other.address),
            apart=partial(side_by_side, workload, one.address, other.address),
        )
        if not filecmp.cmp(f"{scratch}/one.csv", f"{scratch}/two.csv", shallow=False):
            raise BenchmarkError(f"{name}: the results depend on the number of workers")
    ours, theirs = (best[each]["seconds"] - best["none"]["seconds"] for each in ("two", "one"))
    allowed = 2 * theirs / (best["apart"]["seconds"] - best["none_apart"]["seconds"])
    note = f"{theirs / ours:.2f} times as fast; on two separate servers, {allowed:.2f}"
    return Row(name, ours, theirs, "s", 1 / 1.8, note)


def memory(runs: int) -> tuple[float, float]:
    """Return the client's and the server's peak, with a plot."""
    with serve("--workers", "2") as server, tempfile.TemporaryDirectory() as scratch:
        options = ["--server", server.address, "-o", "/dev/null", "--plot", f"{scratch}/a.svg"]
        client = peak_megabytes(MALKUS, "sweep", *SHORT_RUNS.format(runs).split(), *options)
        return client, server.peak_megabytes()


def measure() -> Iterator[Row]:
    for name, workload in WORKLOADS.items():
        yield two_workers_against_one(name, workload)
    # A fifth of either process is a few bytes for each run.
    for name, many, few in zip(("client", "server"), memory(10**6), memory(10**4)):
        yield Row(f"{name}'s memory, 1,000,000 runs against 10,000", many, few, "MB", 1.2)
