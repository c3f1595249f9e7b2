"""Clocks, matrices, equations and delays, each against what one would do without them."""

import itertools
import json
import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import (
    MALKUS,
    BenchmarkError,
    Figures,
    Row,
    best_of,
    loosest_tolerance,
    run,
    serve,
    simulate,
    statistics,
)

MODELS = Path(__file__).parent.parent / "models"
ROUNDS = 5


def hand_written(steps: int, ticks: int) -> Figures:
    driver = peers.program("motor_peer", "g++", "-std=c++20")
    figures: Figures = json.loads(run(driver, steps, ticks).stdout)
    return figures


def motor(error: float) -> Row:
    """Compare at that error in the speed, as a share of its largest.

    It is taken over the first second. Later the encoder's steps make runs part ways.
    """
    model = MODELS / "sampled_motor.yaml"
    exact = hand_written(200, 100)["w"]

    def error_of(speeds: list[float]) -> float:
        return float(max(abs(a - b) for a, b in zip(speeds, exact, strict=True)) / max(exact))

    def error_at(rtol: float) -> float:
        options = ["--t-end", 1, "--dt", 0.01, "--rtol", rtol, "--atol", rtol]
        return error_of(simulate(model, *options)["motor.w"])

    steps = next(n for n in itertools.count(1) if error_of(hand_written(n, 100)["w"]) <= error)
    rtol, _ = loosest_tolerance(error_at, error)
    best = best_of(
        ROUNDS,
        ours=partial(statistics, model, "--t-end", 10_000, "--rtol", rtol, "--atol", rtol),
        peer=partial(hand_written, steps, 1_000_000),
    )
    ours, peer = (1e3 * best[name]["solve_seconds"] for name in ("ours", "peer"))
    note = f"rtol {rtol}, against {2 * steps} steps of RK4 a tick"
    return Row(f"sampled motor, a million ticks, error {error}", ours, peer, "ms", 3, note)


def cart_pole() -> Row:
    solved, inverted = MODELS / "cart_pole.yaml", MODELS / "cart_pole_inverted.yaml"
    ends = simulate(solved, "--t-end", 5)["q[1]"][-1], simulate(inverted, "--t-end", 5)["angle"][-1]
    if not math.isclose(*ends, rel_tol=1e-6):
        raise BenchmarkError(f"the two cart-poles end at {ends}")
    # With a force the motion is chaotic, and the two would not have the same work.
    long_run = ["--t-end", 20_000, "--set", "force=0"]
    best = best_of(
        ROUNDS,
        ours=partial(statistics, solved, *long_run, "--record", "q"),
        peer=partial(statistics, inverted, *long_run, "--record", "x,angle"),
    )
    ours, peer = (1e3 * best[name]["solve_seconds"] for name in ("ours", "peer"))
    return Row("cart-pole with solve, against by hand", ours, peer, "ms", 1.3)


def ladder_of_copies(count: int) -> str:
    """Return unit resistors, in series and to ground, that a capacitor feeds."""
    return f"""
children:
  nodes:
    replicate: {count}
    with:
      left: if(index == 0, v, roll(nodes.u, 1))
      right: if(index == count - 1, 0, roll(nodes.u, -1))
    unknowns: [u]
    equations: [left + right = 3*u]
odes: {{v: "nodes.u[0] - v"}}
initial: {{v: 1}}
simulation: {{t_end: 10, record: [v]}}"""


def ladder_written_out(count: int) -> str:
    nodes = ["v", *(f"u{i}" for i in range(count)), "0"]
    lines = [f"unknowns: [{', '.join(nodes[1:-1])}]", "equations:"]
    lines += [f"  - {a} + {c} = 3*{b}" for a, b, c in zip(nodes, nodes[1:], nodes[2:])]
    lines += ["odes: {v: u0 - v}", "initial: {v: 1}", "simulation: {t_end: 10, record: [v]}"]
    return "\n".join(lines)


def ladders(folder: Path) -> Iterator[Row]:
    for name, text_of in (("as copies", ladder_of_copies), ("written out", ladder_written_out)):
        files = {count: folder / f"ladder{count}.yaml" for count in (1000, 10_000)}
        for count, file in files.items():
            file.write_text(text_of(count))
            # A long ladder's resistance is the golden ratio.
            end, wanted = simulate(file)["v"][-1], math.exp(-10 * (math.sqrt(5) - 1) / 2)
            if not math.isclose(end, wanted, rel_tol=1e-6):
                raise BenchmarkError(f"the ladder of {count} ends at {end}, not {wanted}")
        best = best_of(3, **{str(n): partial(statistics, file) for n, file in files.items()})
        large, small = (
            1e3 * (best[n]["compile_seconds"] + best[n]["solve_seconds"]) for n in ("10000", "1000")
        )
        yield Row(f"ladder of 10,000 unknowns {name}, against 1,000", large, small, "ms", 15)


def memory_of_delay(t_end: float) -> float:
    """Return the most that a fresh server has held, in MB, by the end of the run."""
    with serve() as server:
        model = MODELS / "mackey_glass.yaml"
        run(MALKUS, "simulate", model, "--t-end", t_end, "--server", server.address)
        return server.peak_megabytes()


def measure() -> Iterator[Row]:
    yield motor(1e-6)
    yield motor(1e-8)
    yield cart_pole()
    with tempfile.TemporaryDirectory() as scratch:
        yield from ladders(Path(scratch))
    long, short = memory_of_delay(1e6), memory_of_delay(1e4)
    yield Row("Mackey-Glass to t = 1,000,000, against 10,000", long, short, "MB", 1.1)
