"""Sweeps on a GPU, against Diffrax, kernels written by hand, and the CPU's lanes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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
    best_of,
    run,
    serve,
    statistics,
)
from benchmarks.peers import FOLDER, SOURCES
from benchmarks.problems import OMEGA_AT_40

Array = np.ndarray[Any, np.dtype[np.float64]]
# The loosest first, by half decades.
TOLERANCES = [float(f"{10 ** (-half / 2):.1g}") for half in range(10, 25)]
CPUS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Workload:
    """Its error is that of the final value at `t_checked`, before chaos has parted the runs."""

    name: str
    options: str
    runs: int
    t_end: float
    t_checked: float
    error: float

    def flags(self, t_end: float, tolerance: float) -> list[str]:
        own = f"--t-end={t_end} --rtol={tolerance} --atol={tolerance}"
        return f"{self.name} {self.options.format(self.runs)} {own}".split()

    def choose(self, results: Iterable[Array], exact: Array) -> tuple[float, str]:
        """Return the loosest tolerance that reaches the error, and a note. Results follow them."""
        for tolerance, values in zip(TOLERANCES, results):
            # Next to a separatrix any error is magnified at will, so the worst few do not count.
            if (error := float(np.percentile(np.abs(values - exact), 99.9))) <= self.error:
                return tolerance, f"tolerance {tolerance:g}, error {error:.1e}"
        raise BenchmarkError(f"{self.name}: no tolerance reaches an error of {self.error}")


LORENZ = Workload(
    "lorenz", "--vary=rho=1:21:{} --init=y=0 --init=z=0 --record=x", 2**20, 10, 10, 1e-7
)
WHEEL = Workload("waterwheel", "--vary=k=0.1:0.14:{} --record=omega", 2**16, 5000, 40, 2e-7)


def by_hand() -> list[object]:
    source, built = SOURCES / "gpu_peer.cu", FOLDER / "gpu_peer"
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        FOLDER.mkdir(parents=True, exist_ok=True)
        run("nvcc", "-O3", "-std=c++20", "-arch=native", source, "-o", built)
    return [built]


def peer(
    command: Sequence[object], kernel: str, runs: int, t_end: float, tolerances: Sequence[float]
) -> tuple[list[Figures], Array]:
    """Return the figures and the runs' final values at each tolerance."""
    with tempfile.NamedTemporaryFile() as file:
        lines = run(*command, kernel, runs, t_end, file.name, *tolerances).stdout.splitlines()
        return list(map(json.loads, lines)), np.fromfile(file.name).reshape(len(lines), runs)


def lorenz_peer(command: Sequence[object], kernel: str, exact: Array, last: int) -> Figures:
    figures, values = peer(command, kernel, LORENZ.runs, LORENZ.t_end, TOLERANCES[:last])
    tolerance, note = LORENZ.choose(values, exact)
    return figures[TOLERANCES.index(tolerance)] | {"note": f"{kernel}: {note}"}


def final_values(workload: Workload, server: str, tolerance: float) -> Array:
    with tempfile.TemporaryDirectory() as scratch:
        path, flags = Path(scratch, "runs.csv"), workload.flags(workload.t_checked, tolerance)
        run(MALKUS, "sweep", *flags, "--device=cpu", "--server", server, "-o", path)
        return np.loadtxt(path, delimiter=",", skiprows=1, usecols=3)


def timed(workload: Workload, tolerance: float, device: str, *more: str) -> Figures:
    flags = workload.flags(workload.t_end, tolerance)
    figures = statistics(*flags, f"--device={device}", *more, command="sweep")
    if device == "gpu" and figures["gpu"]["runs"] < 0.99 * workload.runs:
        raise BenchmarkError(f"{workload.name} did not run on the GPU: {figures['gpu']}")
    return figures | {"gpu_seconds": figures.get("gpu", {}).get("seconds", 0)}


def ours(workload: Workload, server: str, exact: Array) -> dict[str, Figures]:
    """Return the figures of each device, on the warm server and with a private one."""
    results = (final_values(workload, server, each) for each in TOLERANCES)
    tolerance, note = workload.choose(results, exact)
    sweep, warm = partial(timed, workload, tolerance), f"--server={server}"
    best = best_of(4, gpu=partial(sweep, "gpu", warm))
    best |= best_of(1 if workload is WHEEL else 3, cpu=partial(sweep, "cpu", warm))
    best["gpu"]["note"] = f"{best['gpu']['gpu']['name']}, {note}"
    return best | {"auto": sweep("auto", warm), "cold": sweep("auto")}


def whole_commands(name: str, found: dict[str, Figures], at_most: float | None) -> Iterator[Row]:
    gpu, cpu, auto, cold = (found[each]["wall_seconds"] for each in ("gpu", "cpu", "auto", "cold"))
    yield Row(f"{name}: the whole command, against {CPUS} CPUs", gpu, cpu, "s", at_most)
    yield Row("the same with --device auto", auto, cpu, "s", note=found["auto"]["device"])
    yield Row("and with a private server", cold, cpu, "s", note=found["cold"]["device"])


def lorenz(server: str) -> Iterator[Row]:
    exact = peer(by_hand(), "exact_lorenz", LORENZ.runs, LORENZ.t_end, [1e-15])[1][0]
    found = ours(LORENZ, server, exact)
    script = [sys.executable, SOURCES / "diffrax_peer.py"]
    solvers = [lorenz_peer(script, "Dopri8", exact, 11), lorenz_peer(script, "Tsit5", exact, 13)]
    for name, theirs, at_most in (
        ("Diffrax", min(solvers, key=lambda each: each["seconds"]), 0.2),
        ("Dormand–Prince by hand", lorenz_peer(by_hand(), "dopri5", exact, len(TOLERANCES)), 1),
        ("Taylor by hand", lorenz_peer(by_hand(), "lorenz", exact, len(TOLERANCES)), None),
    ):
        times = 1e3 * found["gpu"]["gpu_seconds"], 1e3 * theirs["seconds"]
        note = f"{found['gpu']['note']}; {theirs['note']}"
        yield Row(f"2²⁰ Lorenz runs, against {name}", *times, "ms", at_most, note)
    yield from whole_commands("Lorenz", found, None)


def wheel(server: str) -> Iterator[Row]:
    solve = partial(peer, by_hand(), runs=WHEEL.runs, t_end=WHEEL.t_checked)
    exact = solve("exact_wheel", tolerances=[1e-14])[1][0]
    if abs(exact[0] - OMEGA_AT_40[20]) > 1e-10:
        raise BenchmarkError("the wheel written by hand is not the waterwheel")
    found = ours(WHEEL, server, exact)
    tolerance, note = WHEEL.choose(solve("wheel", tolerances=TOLERANCES)[1], exact)
    (theirs,), _ = solve("wheel", t_end=WHEEL.t_end, tolerances=[tolerance])
    mine, note = found["gpu"]["gpu_seconds"], f"{found['gpu']['note']}; theirs: {note}"
    yield Row("65,536 waterwheels, against a kernel by hand", mine, theirs["seconds"], "s", 2, note)
    lanes = found["cpu"]["solve_seconds"] / CPUS
    yield Row(f"against the lanes of {CPUS} CPUs", mine, lanes, "s", 0.1 * CPUS / 16)
    yield from whole_commands("waterwheels", found, 0.1 * CPUS / 16)


def measure() -> Iterator[Row]:
    probe = [str(MALKUS), "sweep", "lorenz", "--vary=rho=28", "--device=gpu"]
    why = subprocess.run(probe, capture_output=True, text=True, env=ENVIRONMENT, check=False).stderr
    if "finds no GPU" in why:
        print(f"skipped: {why}", end="", file=sys.stderr)
        return
    workers, ENVIRONMENT["MALKUS_WORKERS"] = ENVIRONMENT["MALKUS_WORKERS"], str(CPUS)
    try:
        with serve() as server:
            yield from lorenz(server.address)
            yield from wheel(server.address)
    finally:
        ENVIRONMENT["MALKUS_WORKERS"] = workers
