"""The classic and the automatic fit, against PySINDy on one thread."""

import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import MALKUS, BenchmarkError, Figures, Row, best_of, run, serve
from benchmarks.peers import SOURCES, environment

Terms = dict[str, set[str]]

LORENZ = {"x1": "10*(x2 - x1)", "x2": "x1*(28 - x3) - x2", "x3": "x1*x2 - 8/3*x3"}
LORENZ_TERMS = {"x1": {"x1", "x2"}, "x2": {"x1", "x2", "x1*x3"}, "x3": {"x3", "x1*x2"}}
WHEEL_TERMS = {"x1": {"x1", "x2"}, "x2": {"x2", "x1*x3"}, "x3": {"1", "x3", "x1*x2"}}
# Each needs a term that is not quadratic.
SHORT_RECORDS = [
    {"x1": "2 - 0.7*sqrt(x1)"},
    {"x1": "1 - 1.5*x1/(2 + x1)"},
    {"x1": "x2", "x2": "-2*sin(x1) - 0.15*x2"},
    {"x1": "x2", "x2": "0.8*x1 - x1**3 - 0.2*x2"},
    {"x1": "x1*(1.5 - 0.3*x1) - 2*x1*x2/(1.2 + x1)", "x2": "1.4*x1*x2/(1.2 + x1) - 0.6*x2"},
    {"x1": "2*sin(x2) - 0.5*x1", "x2": "2*sin(x3) - 0.5*x2", "x3": "2*sin(x1) - 0.5*x3"},
    {"x1": "2/(1 + x3**4) - 0.5*x1", "x2": "x1 - 0.6*x2", "x3": "x2 - 0.7*x3"},
]


def lorenz_96(count: int) -> dict[str, str]:
    def x(i: int) -> str:
        return f"x{i % count + 1}"

    return {x(i): f"({x(i + 1)} - {x(i - 2)})*{x(i - 1)} - {x(i)} + 8" for i in range(count)}


def record(path: Path, model: object, *options: str, noise: float = 0) -> Path:
    """Simulate a model, and save its rows as a matrix whose columns Malkus calls t, x1, x2, ...."""
    run(MALKUS, "simulate", model, "-o", path, *options)
    table = np.load(path)
    rows = np.column_stack([table[name] for name in table.dtype.names])
    states = rows[:, 1:]
    states += noise * states.std(axis=0) * np.random.RandomState(1).standard_normal(states.shape)
    np.save(path, rows)
    return path


def trajectory(
    folder: Path, odes: dict[str, str], rows: int, noise: float = 0, step: float = 0.01
) -> Path:
    """Return a file with that many rows of a system."""
    model = folder / "model.json"
    initial = {name: 1 + i % 10 + i // 10 / 7 for i, name in enumerate(odes)}
    model.write_text(json.dumps({"odes": odes, "initial": initial}))
    span = [f"--t-end={(rows - 1) * step:.12g}", f"--dt={step}"]
    return record(folder / f"{len(odes)}_{rows}.npy", model, *span, noise=noise)


def pysindy(data: Path, degree: int, rounds: int) -> Figures:
    """Return PySINDy's least time, its process's peak memory, and its equations."""
    python = environment("pysindy", ["pysindy=2.1.0"]) / "bin/python"
    return json.loads(run(python, SOURCES / "pysindy_peer.py", data, degree, rounds).stdout)


def malkus(data: Path, rounds: int, *options: str) -> Figures:
    """Return the same of Malkus. The memory is the whole server's."""
    with serve() as server:
        command = [MALKUS, "fit", data, "--json", "--no-validate", "--server", server.address]

        def fit() -> Figures:
            return json.loads(run(*command, *options).stdout) | {"peak": server.peak_megabytes()}

        return best_of(rounds, fit=fit)["fit"]


def classic(name: str, data: Path) -> Iterator[Row]:
    ours, peer = malkus(data, 3, "--degree=3", "--threshold=0.1"), pysindy(data, 3, rounds=2)
    for state, terms in peer["equations"].items():
        found = ours["equations"][state]
        if set(found) != set(terms) or not all(
            math.isclose(found[term], value, rel_tol=1e-8) for term, value in terms.items()
        ):
            raise BenchmarkError(f"{state}' is {found}, but PySINDy has {terms}")
    times = 1e3 * ours["fit_seconds"], 1e3 * peer["fit_seconds"]
    yield Row(f"classic fit, {name}, against PySINDy", *times, "ms", at_most=1 / 20)
    yield Row("its peak memory", ours["peak"], peer["megabytes"], "MB", at_most=1 / 5)


def automatic_milliseconds(data: Path, expected: Terms) -> float:
    ours = malkus(data, 5)
    if {state: set(terms) for state, terms in ours["equations"].items()} != expected:
        raise BenchmarkError(f"the automatic fit of {data.name} gives {ours['equations']}")
    return 1e3 * ours["fit_seconds"]


def automatic(name: str, data: Path, expected: Terms) -> Row:
    times = automatic_milliseconds(data, expected), 1e3 * pysindy(data, 2, 7)["fit_seconds"]
    return Row(f"automatic fit, 50,000 x 3, {name}, against PySINDy", *times, "ms", at_most=3)


def growing(folder: Path) -> Iterator[Row]:
    """The fit with no options, against itself with the quadratic library alone."""
    for name, data in [
        ("5,000 rows of Lorenz", trajectory(folder, LORENZ, 5000, noise=0.01)),
        ("the waterwheel", folder / "wheel.npy"),
    ]:
        auto = 1e3 * malkus(data, 5)["fit_seconds"]
        fixed = 1e3 * malkus(data, 5, "--degree=2")["fit_seconds"]
        yield Row(
            f"a library that may grow, {name}, against degree 2", auto, fixed, "ms", at_most=2
        )
    seconds = []
    for odes in SHORT_RECORDS:
        data = trajectory(folder, odes, 150, noise=0.01, step=0.07)
        # A new server each time, so that nothing is compiled yet.
        seconds.append(min(malkus(data, 1)["fit_seconds"] for _ in range(3)))
    yield Row("a library that grows, median of 150 rows, against 1 s", median(seconds), 1, "s", 1)


def wide(folder: Path) -> Row:
    """Thirty columns have 496 candidates."""
    ours = malkus(trajectory(folder, lorenz_96(30), 5000, noise=0.01), 2)
    if any(len(terms) != 4 for terms in ours["equations"].values()):
        raise BenchmarkError(f"the fit of 30 columns gives {ours['equations']}")
    return Row("automatic fit, 5,000 x 30, against 5 s", ours["fit_seconds"], 5, "s", at_most=1)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from classic("1,000,000 x 3", trajectory(folder, LORENZ, 1_000_000))
        yield from classic("100,000 x 10", trajectory(folder, lorenz_96(10), 100_000))
        yield automatic("the waterwheel", record(folder / "wheel.npy", "waterwheel"), WHEEL_TERMS)
        yield automatic("exact Lorenz", trajectory(folder, LORENZ, 50_000), LORENZ_TERMS)
        short, long = (trajectory(folder, LORENZ, rows, noise=0.01) for rows in (50_000, 400_000))
        yield automatic("Lorenz with 1 % noise", short, LORENZ_TERMS)
        times = [automatic_milliseconds(data, LORENZ_TERMS) for data in (long, short)]
        yield Row("the same on 8 times the rows, against itself", times[0], times[1], "ms", 12)
        yield from growing(folder)
        yield wide(folder)
