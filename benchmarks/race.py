"""Racing a peer at equal error."""

from collections.abc import Callable, Sequence

from benchmarks.harness import BenchmarkError, Figures, Row, best_of, loosest_tolerance, statistics


def tolerances(rtol: float) -> list[str]:
    """Return flags that keep the ratio of the default tolerances."""
    return [f"--rtol={rtol}", f"--atol={rtol / 100}"]


def warm(arguments: Sequence[object], command: str = "simulate", runs: int = 7) -> Figures:
    """Take the least of several runs of code that is compiled, as the peers do."""
    return best_of(runs, run=lambda: statistics(*arguments, command=command))["run"]


def race(
    workload: str,
    error_at: Callable[[float], float],
    ours: Callable[[float], Figures],
    peer: Callable[[], Figures],
    *,
    speedup: float | None,
    error: float,
    rounds: int = 5,
) -> Row:
    """Compare solve times, with Malkus at the loosest tolerance that reaches the error."""
    rtol, reached = loosest_tolerance(error_at, error)
    best = best_of(rounds, ours=lambda: ours(rtol), peer=peer)
    if not best["peer"]["error"] <= error:
        raise BenchmarkError(f"{workload}: the peer's error is {best['peer']['error']}")
    note = f"rtol {rtol:g}, error {reached:.1e}; the peer's error {best['peer']['error']:.1e}"
    mine, theirs = (1e3 * best[side]["solve_seconds"] for side in ("ours", "peer"))
    return Row(workload, mine, theirs, "ms", speedup and 1 / speedup, note)
