"""What the service adds to bare gRPC, and a small request's latency in a crowd."""

import json
import os
import subprocess
from collections.abc import Iterator

from benchmarks.harness import SERVICE_LOAD, Row, run, serve


def rates() -> Iterator[Row]:
    with (
        serve() as server,
        subprocess.Popen([SERVICE_LOAD, "bare"], stdout=subprocess.PIPE, text=True) as bare,
    ):
        try:
            assert bare.stdout is not None
            address = bare.stdout.readline().strip()
            times = json.loads(run(SERVICE_LOAD, "rates", server.address, address).stdout)
        finally:
            bare.kill()
    for model in ("lorenz", "waterwheel"):
        note = f"{times['bytes'] / times[model] / 1e9:.2f} GB/s"
        workload = f"320 MB of {model} rows, against a bare stream"
        yield Row(workload, times[model], times["bare_stream"], "s", 1 / 0.7, note)
    yield Row("lorenz without large_chunks", times["small_chunks"], times["bare_stream"], "s")
    workload = "a cached 100-row request, against an empty call"
    yield Row(workload, times["request"] * 1e6, times["empty"] * 1e6, "µs", 1 / 0.33)


def crowd() -> Iterator[Row]:
    workers = len(os.sched_getaffinity(0))
    with serve("--workers", str(workers)) as server:
        times = json.loads(run(SERVICE_LOAD, "crowd", server.address, workers).stdout)
    idle, median, p99 = (times[name] * 1e3 for name in ("idle_median", "median", "p99"))
    workload = "p99 with busy workers and 100 stalled readers"
    note = f"against the idle median; the median in the crowd is {median:.2f} ms"
    yield Row(workload, p99, idle, "ms", max(20, 20 / idle), note)
    workload = "the same request after an idle second"
    yield Row(workload, times["after_pause"] * 1e3, idle, "ms", max(20, 20 / idle))


def measure() -> Iterator[Row]:
    yield from rates()
    yield from crowd()
