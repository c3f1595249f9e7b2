"""The waterwheel for 5,000 time units and 50,001 rows, against heyoka and CVODE by hand."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.harness import (
    MALKUS,
    Figures,
    Row,
    best_of,
    loosest_tolerance,
    run,
    serve,
    statistics,
)
from benchmarks.peers import cvode_wheel, heyoka, heyoka_wheels, wheel_lanes
from benchmarks.problems import Wheel
from benchmarks.race import race, tolerances, warm

ERROR = 2e-7
UNEQUAL_LEAKS = "--set=k=" + str([0.1 + 0.001 * (i % 7) for i in range(20)])


def whole_command() -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        run(MALKUS, "simulate", "waterwheel", "-o", f"{scratch}/wheel.csv")
        return {"seconds": time.perf_counter() - start}


def twenty_buckets(wheel: Wheel) -> Iterator[Row]:
    rtol, error = loosest_tolerance(wheel.error_at, ERROR)
    wheel.check_water(rtol)
    best = best_of(
        4,
        warm=partial(warm, wheel.flags(rtol)),
        leaks=partial(warm, [*wheel.flags(rtol), UNEQUAL_LEAKS]),
        cold=partial(statistics, "waterwheel", *tolerances(rtol)),
        command=whole_command,
        wheel=partial(heyoka, "wheel", error=ERROR),
        wheel_tuned=partial(heyoka, "wheel_tuned", error=ERROR),
        wheel_lumped=partial(heyoka, "wheel_lumped", error=ERROR),
        quick=partial(heyoka, "wheel", 20, "quick", error=ERROR),
    )

    def ms(name: str, *parts: str) -> float:
        return 1e3 * sum(best[name][f"{part}_seconds"] for part in parts or ["solve"])

    note = f"rtol {rtol:g}, error {error:.1e}; heyoka's error {best['wheel']['error']:.1e}"
    yield Row("N = 20, against heyoka `wheel`", ms("warm"), ms("wheel"), "ms", 0.45, note)
    for name, target in (("wheel_tuned", 0.67), ("wheel_lumped", 1)):
        yield Row(f"against `{name}`", ms("warm"), ms(name), "ms", target)
    yield Row("with unequal leaks, against equal ones", ms("leaks"), ms("warm"), "ms")
    ours, theirs = (ms(name, "compile", "solve") for name in ("cold", "quick"))
    yield Row("cold compile plus solve, against `wheel 20 quick`", ours, theirs, "ms", 1 / 2)
    ours, theirs = 1e3 * best["command"]["seconds"], ms("wheel", "compile")
    yield Row("the whole command, against compiling `wheel`", ours, theirs, "ms", 1)


def checked(wheel: Wheel, runs: int, rtol: float) -> Figures:
    wheel.check_water(rtol)
    return warm(wheel.flags(rtol), runs=runs)


def by_hand(wheel: Wheel, rtol: float, runs: int) -> Figures:
    figures = cvode_wheel(rtol, runs)
    return figures | {"error": wheel.error_of(figures["omega_at_40"])}


def cost_of_switch(server: str) -> Row:
    """Compare 2,000 buckets with 20, at the default tolerance."""
    flags = ["waterwheel", f"--server={server}"]
    best = best_of(
        3, many=partial(warm, [*flags, "--set=N=2000"], runs=2), few=partial(warm, flags)
    )
    many, few = (1e9 * best[n]["solve_seconds"] / best[n]["switches"] for n in ("many", "few"))
    return Row("a switch with N = 2,000, against N = 20", many, few, "ns", 1)


def sweeps(server: str) -> Iterator[Row]:
    """Race at each peer's own error in omega(40). Chaos scatters it, so the median counts."""
    exact = heyoka_wheels(20, 0)["omega_at_40"]
    sweep = ["waterwheel", f"--server={server}", "--vary=k=0.06:0.14:256", "--record=omega"]

    def error_of(speeds: list[float]) -> float:
        return float(np.median(np.abs(np.subtract(speeds, exact))))

    def error_at(rtol: float) -> float:
        table = run(MALKUS, "sweep", *sweep, "--t-end=40", *tolerances(rtol)).stdout
        return error_of([float(line.split(",")[-1]) for line in table.splitlines()[1:]])

    def against(name: str, peer: Callable[[int], Figures], speedup: float) -> Row:
        error = error_of(peer(0)["omega_at_40"])
        return race(
            f"a sweep of 256, against {name}",
            error_at,
            lambda rtol: warm([*sweep, *tolerances(rtol)], command="sweep", runs=2),
            lambda: peer(2) | {"error": error},
            speedup=speedup,
            error=error,
            rounds=2,
        )

    yield against("lanes by hand", wheel_lanes, 0.5)
    yield against("heyoka's batch mode", partial(heyoka_wheels, 8), 1)


def measure() -> Iterator[Row]:
    with serve() as server:
        yield from twenty_buckets(Wheel(server.address))

        large = Wheel(server.address, buckets=200)
        contest = partial(
            race, error_at=large.error_at, ours=partial(checked, large, 7), error=ERROR
        )
        name, peer = "N = 200, against `wheel_tuned 200`", partial(heyoka, "wheel_tuned", 200)
        yield contest(name, peer=peer, speedup=4, rounds=2)
        name, peer = "against `wheel_lumped 200`", partial(heyoka, "wheel_lumped", 200)
        yield contest(name, peer=peer, speedup=1, rounds=2)
        yield cost_of_switch(server.address)
        yield from sweeps(server.address)

        cvode = Wheel(server.address, solver="cvode")
        rtol, _ = loosest_tolerance(lambda each: by_hand(cvode, each, 0)["error"], ERROR)
        yield race(
            "--solver cvode, against CVODE by hand",
            cvode.error_at,
            partial(checked, cvode, 2),
            partial(by_hand, cvode, rtol, 2),
            speedup=0.67,
            error=ERROR,
            rounds=3,
        )
