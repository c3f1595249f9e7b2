"""The Python package: a live step, a long run into NumPy, and the time to a first result."""

import json
import sys
import time
from collections.abc import Iterator

from benchmarks.harness import (
    MALKUS,
    ROOT,
    SERVICE_LOAD,
    BenchmarkError,
    Figures,
    Row,
    best_of,
    run,
    serve,
)

# pip would have compiled the package, as Debian has SciPy.
PYTHON = ["env", "--unset=PYTHONDONTWRITEBYTECODE", f"PYTHONPATH={ROOT}/client/python"]
PYTHON += [f"PATH={MALKUS.parent}", sys.executable]
LOAD = ROOT / "benchmarks/service/python_load.py"
# Lorenz's system, which both solve to the same tolerance and print the end of.
OURS = """
import malkus
odes = {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z"}
run = malkus.Model(odes=odes, initial={"x": 1, "y": 1, "z": 1}).simulate(t_end=5, dt=0.01)
print(run["x"][-1])
"""
SCIPY = """
import numpy, scipy.integrate
def rates(t, state):
    x, y, z = state
    return 10*(y - x), x*(28 - z) - y, x*y - 8/3*z
rows = numpy.linspace(0, 5, 501)
run = scipy.integrate.solve_ivp(rates, (0, 5), [1, 1, 1], "DOP853", rows, rtol=1e-8, atol=1e-8)
print(run.y[0, -1])
"""


def figures(*command: object) -> Figures:
    return json.loads(run(*command).stdout)


def with_a_server() -> Iterator[Row]:
    with serve() as server:
        times = figures(*PYTHON, LOAD, "live", server.address)
        workload = "a live waterwheel step, against an empty message"
        yield Row(workload, times["step"] * 1e6, times["empty"] * 1e6, "µs", 2)
        best = best_of(
            5,
            python=lambda: figures(*PYTHON, LOAD, "rows", server.address),
            cpp=lambda: figures(SERVICE_LOAD, "rows", server.address),
        )
    if best["python"]["last"] != best["cpp"]["last"]:
        raise BenchmarkError("the two clients got different rows")
    note = f"C++ takes {best['cpp']['counting_seconds']:.2f} s if it keeps no rows"
    workload = "ten million rows into NumPy, against the C++ client"
    yield Row(workload, best["python"]["seconds"], best["cpp"]["seconds"], "s", 1.5, note)


def whole_script(code: str) -> Figures:
    start = time.perf_counter()
    last = figures(*PYTHON, "-c", code)
    return {"seconds": time.perf_counter() - start, "last": last}


def measure() -> Iterator[Row]:
    yield from with_a_server()
    best = best_of(15, ours=lambda: whole_script(OURS), scipy=lambda: whole_script(SCIPY))
    if abs(best["ours"]["last"] - best["scipy"]["last"]) > 1e-5:
        raise BenchmarkError("SciPy's run ends elsewhere")
    workload = "import and a first small run, against SciPy"
    yield Row(workload, best["ours"]["seconds"] * 1e3, best["scipy"]["seconds"] * 1e3, "ms", 1)
