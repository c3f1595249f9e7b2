"""The waterwheel for 5,000 time units and 50,001 rows, against heyoka and CVODE by hand."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial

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
from benchmarks.peers import cvode_wheel, heyoka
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
    yield Row("N = 20, against heyoka `wheel`", ms("warm"), ms("wheel"), "ms", 1 / 1.5, note)
    for name in ("wheel_tuned", "wheel_lumped"):
        yield Row(f"against `{name}`", ms("warm"), ms(name), "ms")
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
        yield contest(name, peer=peer, speedup=None, rounds=2)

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
