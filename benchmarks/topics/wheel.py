"""The waterwheel with 20 buckets, 5,000 time units and 50,001 rows, against heyoka."""

from collections.abc import Iterator

from benchmarks.harness import (
    BenchmarkError,
    Figures,
    Row,
    best_of,
    loosest_tolerance,
    serve,
    simulate,
    statistics,
)
from benchmarks.peers import heyoka

OMEGA_AT_40 = -0.443805465548  # From tests/cases/waterwheel/default.
ERROR = 2e-7


def tolerances(rtol: float) -> list[str]:
    """Return flags that keep the ratio of the default tolerances."""
    return [f"--rtol={rtol}", f"--atol={rtol / 100}"]


def measure() -> Iterator[Row]:
    with serve() as server:
        wheel = ["waterwheel", "--server", server.address]

        def error_at(rtol: float) -> float:
            # The row comes from a longer run, in which no step is cut short to end there.
            omega = simulate(*wheel, "--t-end=50", *tolerances(rtol))["omega"]
            return abs(omega[400] - OMEGA_AT_40)

        rtol, error = loosest_tolerance(error_at, ERROR)
        # A lost crossing makes a run faster, and only the whole run shows it.
        water = simulate(*wheel, "--record=water", *tolerances(rtol))["water"]
        if max(abs(amount - 5) for amount in water[2000:]) > 1e-4:
            raise BenchmarkError("the water balance is broken")

        def warm() -> Figures:
            # As the peer does, this takes the least of seven runs of code that is compiled.
            return best_of(7, run=lambda: statistics(*wheel, *tolerances(rtol)))["run"]

        best = best_of(
            5,
            warm=warm,
            cold=lambda: statistics("waterwheel", *tolerances(rtol)),
            peer=lambda: heyoka("wheel"),
        )

    peer = best["peer"]
    if peer["error"] > ERROR:
        raise BenchmarkError(f"heyoka's error is {peer['error']}")
    note = f"rtol {rtol:g}, error {error:.1e}; heyoka's error {peer['error']:.1e}"
    ours, theirs = (1e3 * best[name]["solve_seconds"] for name in ("warm", "peer"))
    yield Row("solve, against heyoka `wheel`", ours, theirs, "ms", at_most=2, note=note)
    ours, theirs = (
        1e3 * (best[name]["compile_seconds"] + best[name]["solve_seconds"])
        for name in ("cold", "peer")
    )
    yield Row("cold compile plus solve, against the same", ours, theirs, "ms", at_most=1)
