"""Models without switches, alone and in a sweep, against heyoka."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp

from benchmarks.harness import MALKUS, Figures, Row, run, serve, simulate
from benchmarks.peers import heyoka
from benchmarks.problems import ARENSTORF, KURAMOTO, LORENZ96, PLEIADES, Smooth
from benchmarks.race import race, tolerances, warm

ERROR = 2e-7
STARTS = 0.1 + np.arange(256) / 2560


def surrogates_at_40() -> NDArray[np.float64]:
    """Return x(40) from each of the starts, by SciPy."""

    def rates(_: float, state: NDArray[np.float64]) -> NDArray[np.float64]:
        x, y, z = state.reshape(3, -1)
        return np.concatenate([-(y + 0.33 * x), -(0.1 * y + x * z), 0.08 - 0.1 * z + x * y])

    start = np.concatenate([STARTS, np.zeros(2 * len(STARTS))])
    solution = solve_ivp(rates, (0, 40), start, method="DOP853", rtol=1e-13, atol=1e-15)
    return np.asarray(solution.y[: len(STARTS), -1])


def surrogates(server: str) -> Iterator[Row]:
    exact = surrogates_at_40()
    model = ["published_surrogate", f"--server={server}"]
    yield race(
        "published surrogate, against heyoka `surrogate`",
        lambda rtol: abs(simulate(*model, "--t-end=50", *tolerances(rtol))["x"][400] - exact[0]),
        lambda rtol: warm([*model, *tolerances(rtol)]),
        partial(heyoka, "surrogate"),
        speedup=1.2,
        error=ERROR,
    )
    sweep = [*model, f"--vary-init=x={STARTS[0]}:{STARTS[-1]}:{len(STARTS)}"]

    def error_at(rtol: float) -> float:
        table = run(MALKUS, "sweep", *sweep, "--t-end=40", "--record=x", *tolerances(rtol)).stdout
        finals = [float(line.split(",")[-1]) for line in table.splitlines()[1:]]
        return float(np.abs(finals - exact).max())

    yield race(
        "a sweep of 256 of them, against `sweep`",
        error_at,
        lambda rtol: warm([*sweep, "--t-end=500", *tolerances(rtol)], command="sweep"),
        partial(heyoka, "sweep"),
        speedup=1,
        error=ERROR,
    )


def against(
    server: str, problem: Smooth, order: int, mode: str, speedup: float, rounds: int
) -> Row:
    """Race at the error that heyoka has at that order."""
    runs = [problem.peer(order, mode)]

    def peer() -> Figures:
        return runs.pop() if runs else problem.peer(order, mode)

    return race(
        f"{problem.title}, against heyoka {mode}",
        partial(problem.error_at, server),
        lambda rtol: warm(problem.flags(server, rtol)),
        peer,
        speedup=speedup,
        error=runs[0]["error"],
        rounds=rounds,
    )


def measure() -> Iterator[Row]:
    with serve() as server:
        yield from surrogates(server.address)
        for problem in (ARENSTORF, PLEIADES):
            yield against(server.address, problem, 13, "unrolled", 1, rounds=5)
        for problem in (LORENZ96, KURAMOTO):
            yield against(server.address, problem, 8, "compact", 3, rounds=2)
            # This mode takes a minute or more to compile.
            yield against(server.address, problem, 8, "unrolled", 3, rounds=1)
