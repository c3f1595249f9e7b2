"""A live run's step, against an empty message's round trip on the same stream."""

import json
from collections.abc import Iterator

from benchmarks.harness import SERVICE_LOAD, Row, run, serve


def from_cpp(address: str) -> Iterator[Row]:
    times = json.loads(run(SERVICE_LOAD, "live", address).stdout)
    for workload, name in (
        ("a waterwheel step that sets u, from C++", "wheel"),
        ("the same with a sampled plant that ticks each step", "sampled"),
    ):
        yield Row(workload, times[name]["step"] * 1e6, times[name]["empty"] * 1e6, "µs", 1.5)


def measure() -> Iterator[Row]:
    with serve() as server:
        yield from from_cpp(server.address)
