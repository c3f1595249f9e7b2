"""Sweeps on two workers against one, and memory for a million runs against ten thousand."""

import filecmp
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    MALKUS,
    ROOT,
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
RAMP = "{inputs: {k: 0.7}, odes: {x: k/3, y: k/7}, simulation: {t_end: 1, dt: 1}}"
INTO_NUMPY = """
import sys, time, malkus, numpy
model = malkus.connect(sys.argv[1]).load(sys.argv[2])
model.sweep(vary={"k": "0:1:2"})
start = time.perf_counter()
table = model.sweep(vary={"k": f"0:1:{2**20}"}, record="x")
print(time.perf_counter() - start)
numpy.testing.assert_allclose(table["x.final"], numpy.linspace(0, 1/3, 2**20), 1e-12)
"""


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


def delivery() -> Iterator[Row]:
    """Time runs of one step, which cost little but their results, against the rows of one run."""
    with serve("--workers", "1") as server, tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "ramp.yaml")
        model.write_text(RAMP)
        output = ["--server", server.address, "-o", f"{scratch}/a.csv"]

        def command(*arguments: object) -> Figures:
            start = time.perf_counter()
            run(MALKUS, *arguments, *output)
            return {"seconds": time.perf_counter() - start}

        python = ["env", f"PYTHONPATH={ROOT}/client/python", sys.executable, "-c", INTO_NUMPY]
        best = best_of(
            4,
            runs=partial(command, "sweep", model, f"--vary=k=0:1:{2**20}", "--record=x"),
            rows=partial(command, "simulate", model, f"--dt={2**-20}", "--record=x,y"),
            python=lambda: {"seconds": float(run(*python, server.address, model).stdout)},
        )
    runs, rows, python_runs = (each["seconds"] for each in best.values())
    yield Row("2^20 runs of one step as CSV, against 2^20 rows", runs, rows, "s", 3)
    yield Row("the same runs into NumPy, against CSV", python_runs, runs, "s", 1.2)


def memory(runs: int) -> tuple[float, float]:
    """Return the client's and the server's peak, with a plot."""
    with serve("--workers", "2") as server, tempfile.TemporaryDirectory() as scratch:
        options = ["--server", server.address, "-o", "/dev/null", "--plot", f"{scratch}/a.svg"]
        client = peak_megabytes(MALKUS, "sweep", *SHORT_RUNS.format(runs).split(), *options)
        return client, server.peak_megabytes()


def measure() -> Iterator[Row]:
    for name, workload in WORKLOADS.items():
        yield two_workers_against_one(name, workload)
    yield from delivery()
    # A fifth of either process is a few bytes for each run.
    for name, many, few in zip(("client", "server"), memory(10**6), memory(10**4)):
        yield Row(f"{name}'s memory, 1,000,000 runs against 10,000", many, few, "MB", 1.2)
