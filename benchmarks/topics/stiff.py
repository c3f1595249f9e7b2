"""Stiff problems: against hand-written C++ on the same CVODE, and as a model grows."""

import json
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import (
    ROOT,
    BenchmarkError,
    Figures,
    Row,
    best_of,
    run,
    serve,
    simulate,
    statistics,
)
from benchmarks.peers import program

RING = ROOT / "tests/cases/solver/heat_ring/model.yaml"


def by_hand(name: str, rtol: float) -> Figures:
    driver = program("cvode_peer", "g++", "-std=c++20", "-l:libsundials_cvode.a")
    return json.loads(run(driver, name, rtol, rtol / 100).stdout)


def against_hand_written(name: str, address: str) -> Row:
    """Time the peer at our default tolerances, and Malkus at the loosest that is as accurate."""
    exact = by_hand(name, 1e-13)["rows"]

    def error_of(rows: list[float]) -> float:
        return max(abs(a - b) for a, b in zip(rows, exact, strict=True)) / max(
            abs(b) for b in exact
        )

    model = [ROOT / f"benchmarks/models/{name}.yaml", "--server", address]
    wanted = error_of(by_hand(name, 1e-8)["rows"])
    for rtol in (1e-7, 3e-8, 1e-8, 3e-9, 1e-9, 3e-10):
        flags = [*model, f"--rtol={rtol}", f"--atol={rtol / 100}"]
        error = error_of(list(simulate(*flags).values())[1])
        if error <= wanted:
            break
    else:
        raise BenchmarkError(f"{name}: an error of {error}, where the peer has {wanted}")
    best = best_of(
        3,
        ours=lambda: best_of(7, run=lambda: statistics(*flags))["run"],
        peer=partial(by_hand, name, 1e-8),
    )
    ours, theirs = (1e3 * best[side]["solve_seconds"] for side in ("ours", "peer"))
    note = f"rtol {rtol:g}, error {error:.1e}; the peer's error {wanted:.1e}"
    return Row(f"{name}, against CVODE by hand", ours, theirs, "ms", at_most=1.5, note=note)


def ring(cells: int) -> Figures:
    """Run the ring on a new server, and add what that made its memory grow by."""
    with serve() as server:
        flags = [RING, "--server", server.address, "--t-end=1.4", "--dt=0.1", "--record=heat"]
        # A small ring first, so that the compiler's own memory is not counted.
        simulate(*flags, "--set=N=16", "--solver=cvode")
        before = server.peak_megabytes()
        figures = statistics(*flags, f"--set=N={cells}")
        figures["megabytes"] = server.peak_megabytes() - before
        if max(abs(heat - 0.25) for heat in simulate(*flags, f"--set=N={cells}")["heat"]) > 1e-7:
            raise BenchmarkError("the ring has lost heat")
        return figures


def measure() -> Iterator[Row]:
    with serve() as server:
        for name in ("robertson", "oregonator", "brusselator"):
            yield against_hand_written(name, server.address)
    best = best_of(3, large=partial(ring, 10_000), small=partial(ring, 1_000))
    large, small = (1e3 * best[size]["solve_seconds"] for size in ("large", "small"))
    yield Row("a ring of 10,000 cells against 1,000: solve", large, small, "ms", at_most=20)
    large, small = (best[size]["megabytes"] for size in ("large", "small"))
    yield Row("the same: growth of the server's memory", large, small, "MB", at_most=20)
