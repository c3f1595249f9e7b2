"""A calibration against SciPy, a gradient against CasADi, and how both scale."""

import json
import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    ENVIRONMENT,
    MALKUS,
    BenchmarkError,
    Figures,
    Row,
    Server,
    best_of,
    loosest_tolerance,
    run,
    serve,
)
from benchmarks.peers import SOURCES, environment

ESTIMATE_ERROR = 0.001  # In standard errors: the third digit of an error bar.
GRADIENT_ERROR = 1e-6  # Of the largest derivative by a parameter's logarithm.
NOISE = 0.01


@dataclass(frozen=True)
class Problem:
    """A model in the syntax that Malkus and Python share, and what is measured of it."""

    name: str
    odes: dict[str, str]
    start: list[float]
    truth: dict[str, float]
    observed: list[str]
    times: list[float]
    method: str  # SciPy's fastest on it.
    event: dict[str, Any] | None = None
    stiff: bool = False
    off: float = 1.3  # The guesses are too large and too small by this factor, in turn.

    @property
    def guess(self) -> dict[str, float]:
        return {k: v * self.off ** (-1) ** i for i, (k, v) in enumerate(self.truth.items())}


def even(end: float, rows: int) -> list[float]:
    return np.linspace(0, end, rows).tolist()


PREDATORS = Problem(
    "predator and prey, 4 parameters",
    {"x": "a*x - b*x*y", "y": "d*x*y - c*y"},
    [1, 1],
    {"a": 1.5, "b": 1, "c": 3, "d": 1},
    ["x", "y"],
    even(10, 101),
    "LSODA",
    off=1.15,
)
PATHWAY = Problem(
    "pathway, 20 parameters",
    {
        f"x{i}": (f"v{i - 1}*x{i - 1}/(k{i - 1} + x{i - 1})" if i else "0")
        + f" - v{i}*x{i}/(k{i} + x{i})"
        for i in range(10)
    },
    [10] + [0.1] * 9,
    {f"v{i}": 2 - i / 10 for i in range(10)} | {f"k{i}": 1 + i % 3 / 2 for i in range(10)},
    [f"x{i}" for i in range(10)],
    even(30, 151),
    "LSODA",
)
ROBERTSON = Problem(
    "Robertson (stiff), 3 parameters",
    {"a": "k3*b*c/3e4 - k1*a", "b": "3e4*k1*a - k3*b*c - k2*b*b/3e4", "c": "k2*b*b/9e8"},
    [1, 0, 0],
    {"k1": 0.04, "k2": 3e7, "k3": 1e4},
    ["a", "b", "c"],
    [0, *np.geomspace(1e-4, 1e4, 100).tolist()],
    "LSODA",
    stiff=True,
    off=2,
)
BALL = Problem(
    "bouncing ball with drag, 3 parameters",
    {"h": "v", "v": "-g - drag*v"},
    [2, 0],
    {"g": 9.81, "bounce": 0.9, "drag": 0.1},
    ["h"],
    even(5, 251),
    "RK45",
    {"below_zero": "h", "set": {"v": "-bounce*v"}},
    off=1.02,
)
PAIRS = [(i, j) for i in range(10) for j in range(10)]
COMPETITION = Problem(
    "ten competing species",
    {
        f"x{i}": f"x{i}*(1 - " + " - ".join(f"a{i}_{j}*x{j}" for j in range(10)) + ")"
        for i in range(10)
    },
    [0.05 * (i + 1) for i in range(10)],
    {f"a{i}_{j}": 1 if i == j else 0.1 + (3 * i + 7 * j) % 11 / 20 for i, j in PAIRS},
    [f"x{i}" for i in range(10)],
    even(50, 201),
    "LSODA",
)


class Case:
    """A problem's model, its noisy data and the peers' description of it, as files."""

    def __init__(self, problem: Problem, scratch: str, server: Server) -> None:
        self.problem, self.server = problem, server
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.model, self.data = self.folder / "model.json", self.folder / "data.csv"
        initial = dict(zip(problem.odes, problem.start))
        model: Figures = {"inputs": problem.guess, "odes": problem.odes, "initial": initial}
        if event := problem.event:
            model["events"] = [{"when": f"{event['below_zero']} < 0", "set": event["set"]}]
        self.model.write_text(json.dumps(model))
        rows, _ = self.simulate(1e-12, *(f"--set={k}={v}" for k, v in problem.truth.items()))
        exact = np.array([rows[name] for name in problem.observed])
        self.measured = exact + NOISE * np.random.default_rng(1).standard_normal(exact.shape)
        heading = ",".join(["t", *problem.observed])
        table = np.vstack([problem.times, self.measured]).T
        np.savetxt(self.data, table, "%.17g", ",", header=heading, comments="")
        described = vars(problem) | {"guess": problem.guess, "measured": self.measured.tolist()}
        (self.folder / "problem.json").write_text(json.dumps(described))

    def simulate(self, tolerance: float, *options: str) -> tuple[Any, float]:
        """Return the rows at the data's times, and the time of solving."""
        times, output = self.problem.times, self.folder / "rows.npy"
        lists = (",".join(map(repr, times[i : i + 1000])) for i in range(0, len(times), 1000))
        command = [MALKUS, "simulate", self.model, *(f"--times={each}" for each in lists)]
        command += [f"--record={','.join(self.problem.observed)}", f"--rtol={tolerance}"]
        done = run(*command, *options, "--stats", "-o", output, "--server", self.server.address)
        seconds = json.loads(done.stderr.splitlines()[-1])["solve_seconds"]
        wide: Figures = {"max_header_size": 1 << 20}
        return np.load(output, **wide), seconds

    def gradient(self, tolerance: float, count: int | None = None) -> Figures:
        """Return that of the residual sum of squares, by the first `count` parameters."""
        names, observed = list(self.problem.truth)[:count], self.problem.observed
        rows, seconds = self.simulate(tolerance, f"--sensitivity={','.join(names)}")
        residuals = np.array([rows[name] for name in observed]) - self.measured
        slopes = np.array([[rows[f"d({x})/d({p})"] for x in observed] for p in names])
        return {"values": 2 * np.sum(slopes * residuals, axis=(1, 2)), "seconds": seconds}

    def calibrate(self, *options: str, server: Server | None = None, count: int = 0) -> Figures:
        """Return the estimates, and the time from the request's arrival to its end."""
        chosen = server or self.server
        names = list(self.problem.truth)[: count or None]

        def logged() -> list[str]:
            return re.findall(r"method=Calibrate .*total_seconds=(\S+)", chosen.log.read_text())

        before = len(logged())
        command = [MALKUS, "calibrate", self.model, self.data, f"--estimate={','.join(names)}"]
        done = run(*command, "--noise=common", "--json", *options, "--server", chosen.address)
        while len(logged()) == before:
            time.sleep(0.01)
        result = json.loads(done.stdout)
        return result | {
            "values": [result["estimates"][name]["value"] for name in names],
            "seconds": float(logged()[-1]),
        }

    @contextmanager
    def peer(self, python: object, job: str) -> Iterator[Callable[..., Figures]]:
        """Start calibration_peer.py, and yield a function of the tolerance and the rounds."""
        command = [python, SOURCES / "calibration_peer.py", job, self.folder / "problem.json"]
        pipes: Figures = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, **pipes) as process:

            def ask(tolerance: float, rounds: int = 1) -> Figures:
                assert process.stdin and process.stdout
                print(tolerance, rounds, file=process.stdin, flush=True)
                if not (answer := process.stdout.readline()):
                    raise BenchmarkError(f"the peer failed on {self.problem.name}")
                return json.loads(answer)

            yield ask


def distance(reference: Any, scale: Any, figures: Figures) -> float:
    return float(np.max(np.abs(np.array(figures["values"]) - reference) / scale))


def against_scipy(case: Case) -> Iterator[Row]:
    """Malkus runs with its default settings, and SciPy at the loosest tolerance that will do."""
    best = case.calibrate("--rtol=1e-12")
    errors = [best["estimates"][name]["std_error"] or math.nan for name in case.problem.truth]
    error = partial(distance, best["values"], errors)

    def cold() -> Figures:
        with serve() as server:
            return case.calibrate(server=server)

    with case.peer(sys.executable, "scipy") as scipy:
        tolerance, _ = loosest_tolerance(lambda each: error(scipy(each)), ESTIMATE_ERROR)
        found = best_of(
            3,
            cached=case.calibrate,
            cold=cold,
            scipy=partial(scipy, tolerance),
        )
    if not (worst := max(map(error, found.values()))) <= ESTIMATE_ERROR:
        raise BenchmarkError(f"{case.problem.name}: an estimate is {worst} standard errors off")
    ours, first, peer = (1e3 * each["seconds"] for each in found.values())
    note = f"searches: {found['cached']['starts']}; {case.problem.method} at rtol {tolerance}"
    yield Row(f"{case.problem.name}, against SciPy", ours, peer, "ms", 1 / 30, note)
    yield Row("cold, with compilation", first, peer, "ms")


def against_casadi(case: Case) -> Row:
    python = environment("casadi", ["casadi=3.7.2"]) / "bin/python"
    sizes = np.array(list(case.problem.guess.values()))
    exact = case.gradient(1e-13)["values"]
    error = partial(distance, exact, np.max(np.abs(exact * sizes)) / sizes)
    with case.peer(python, "forward") as forward, case.peer(python, "adjoint") as adjoint:

        def loosest(gradient: Callable[[float], Figures]) -> float:
            return loosest_tolerance(lambda each: error(gradient(each)), GRADIENT_ERROR)[0]

        tolerances = {
            "ours": loosest(case.gradient),
            "forward": loosest(forward),
            "adjoint": loosest(adjoint),
        }
        found = best_of(
            7,
            ours=partial(case.gradient, tolerances["ours"]),
            forward=partial(forward, tolerances["forward"], 3),
            adjoint=partial(adjoint, tolerances["adjoint"], 3),
        )
    mode = min(("forward", "adjoint"), key=lambda name: found[name]["seconds"])
    ours, peer = (1e3 * found[name]["seconds"] for name in ("ours", mode))
    note = f"rtol {tolerances['ours']}; CasADi {mode} at {tolerances[mode]}"
    return Row(f"a gradient: {case.problem.name}", ours, peer, "ms", 1 / 3, note)


def scaled(workload: str, at_most: float | None, **sizes: Callable[[], Figures]) -> Row:
    found = best_of(5, **sizes)
    return Row(
        workload, 1e3 * found["large"]["seconds"], 1e3 * found["small"]["seconds"], "ms", at_most
    )


def scaling(scratch: str, server: Server) -> Iterator[Row]:
    """The intervals of --evaluate take a time that grows with the square of the parameters."""
    long, short = (
        Case(replace(PREDATORS, times=even(rows / 10, rows)), scratch, server)
        for rows in (20_000, 2_000)
    )
    yield scaled(
        "a gradient: 20,000 rows against 2,000",
        15,
        large=lambda: long.gradient(1e-8),
        small=lambda: short.gradient(1e-8),
    )
    yield scaled(
        "the whole of --evaluate for those",
        15,
        large=lambda: long.calibrate("--evaluate"),
        small=lambda: short.calibrate("--evaluate"),
    )
    case = Case(COMPETITION, scratch, server)
    yield scaled(
        "a gradient: 100 parameters against 10",
        15,
        large=lambda: case.gradient(1e-8, 100),
        small=lambda: case.gradient(1e-8, 10),
    )
    yield scaled(
        "the whole of --evaluate for those",
        None,
        large=lambda: case.calibrate("--evaluate", count=100),
        small=lambda: case.calibrate("--evaluate", count=10),
    )


def workers(case: Case) -> Row:
    with serve("--workers", "2") as two:
        search = partial(case.calibrate, "--starts=32")
        found = best_of(3, two=partial(search, server=two), one=search)
    if found["two"]["estimates"] != found["one"]["estimates"]:
        raise BenchmarkError("the estimates depend on the number of workers")
    shared, alone = (1e3 * each["seconds"] for each in found.values())
    return Row("32 starts on two workers, against one", shared, alone, "ms", at_most=0.6)


def scouts(case: Case) -> Row:
    """Too few starts go without scouts, which gives the cost of a start that has none."""
    bounds = (f"--bounds={k}={v / 10}:{v * 10}" for k, v in case.problem.guess.items())
    search = partial(case.calibrate, *bounds)
    found = best_of(3, many=partial(search, "--starts=128"), few=partial(search, "--starts=48"))
    ours, plain = (1e3 * each["seconds"] / each["starts"] for each in found.values())
    return Row("a start of 128 in lanes, against one of 48 without", ours, plain, "ms", at_most=0.7)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, serve() as server:
        cases = [Case(each, scratch, server) for each in (PREDATORS, PATHWAY, ROBERTSON, BALL)]
        for case in cases:
            yield from against_scipy(case)
        for case in cases:
            if case.problem.event is None:
                yield against_casadi(case)
        yield from scaling(scratch, server)
        yield workers(cases[1])
        yield scouts(cases[1])
