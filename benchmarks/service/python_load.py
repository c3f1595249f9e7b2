"""Loads a server through the Python package, and prints JSON: python_load.py live|rows ADDRESS."""

import json
import math
import statistics
import sys
import time

import malkus


def live(wheel: malkus.Model) -> dict[str, float]:
    """Steps under a feedback law take turns with empty messages, sent by grpcio alone."""
    steps, empties = [], []
    with wheel.live(record=["omega"]) as run:
        send, responses = run._stream.requests.put, run._stream.call._responses  # type: ignore[union-attr]
        for _ in range(50):
            for _ in range(100):
                u = 1 + 0.1 * math.sin(run.t - run.row["omega"])
                start = time.perf_counter()
                run.step(0.01, set={"u": u})
                steps.append(time.perf_counter() - start)
            for _ in range(100):
                start = time.perf_counter()
                send(b"")
                next(responses)
                empties.append(time.perf_counter() - start)
        assert run.t == 50
    return {"step": statistics.median(steps), "empty": statistics.median(empties)}


def rows(wheel: malkus.Model) -> dict[str, float]:
    wheel.simulate(t_end=1, dt=1)
    start = time.perf_counter()
    run = wheel.simulate(t_end=1000, dt=1e-4)
    seconds = time.perf_counter() - start
    assert len(run) == 10_000_001
    return {"seconds": seconds, "last": run["omega"][-1]}


if __name__ == "__main__":
    workload, address = sys.argv[1:]
    model = malkus.connect(address).load("waterwheel")
    print(json.dumps({"live": live, "rows": rows}[workload](model)))
