"""Draws error against time into docs/images/work-precision.svg."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.harness import ROOT, Figures, Row, best_of, serve
from benchmarks.peers import heyoka
from benchmarks.problems import ARENSTORF, KURAMOTO, PLEIADES, Smooth, Wheel
from benchmarks.race import warm

PICTURE = ROOT / "docs/images/work-precision.svg"
RTOLS = [10.0**-digits for digits in range(4, 13)]
ORDERS = range(7, 17, 2)
PEERS = {"wheel": "C1s", "wheel_tuned": "C1D", "wheel_lumped": "C1^"}

Point = Callable[[], Figures]


def ours(
    error_at: Callable[[float], float], flags: Callable[[float], list[str]], rtol: float
) -> Point:
    error = error_at(rtol)
    return lambda: warm(flags(rtol), runs=3) | {"error": error}


def in_turns(*curves: Sequence[Point]) -> list[list[Figures]]:
    """Measure all points of the curves in turn, several times over."""
    points = {f"{i} {j}": each for i, curve in enumerate(curves) for j, each in enumerate(curve)}
    best = best_of(3, **points)
    return [[best[f"{i} {j}"] for j in range(len(curve))] for i, curve in enumerate(curves)]


def draw(axes: Axes, points: Sequence[Figures], label: str, style: str) -> None:
    times = [1e3 * point["solve_seconds"] for point in points]
    axes.loglog([point["error"] for point in points], times, style, label=label, markersize=4)


def time_at(error: float, points: Sequence[Figures]) -> float:
    """Return the milliseconds at that error, on the straight line that fits the logarithms."""
    logs = np.log([[point["error"], 1e3 * point["solve_seconds"]] for point in points])
    return float(np.exp(np.polyval(np.polyfit(logs[:, 0], logs[:, 1], 1), np.log(error))))


def smooth_panel(axes: Axes, server: str, problem: Smooth, mode: str) -> Row:
    point = partial(ours, partial(problem.error_at, server), partial(problem.flags, server))
    mine, theirs = in_turns(
        [point(rtol) for rtol in RTOLS], [partial(problem.peer, order, mode) for order in ORDERS]
    )
    draw(axes, mine, "Malkus", "C0o-")
    draw(axes, theirs, f"heyoka, {mode}", "C1s-")
    axes.set_title(problem.title)
    name = f"{problem.title}: the curves at an error of 1e-7"
    return Row(name, time_at(1e-7, mine), time_at(1e-7, theirs), "ms")


def wheel_panel(axes: Axes, wheel: Wheel) -> None:
    # The reference has twelve digits.
    points = [ours(wheel.error_at, wheel.flags, rtol) for rtol in RTOLS[:-3]]
    mine, theirs = in_turns(points, [partial(heyoka, workload) for workload in PEERS])
    draw(axes, mine, "Malkus", "C0o-")
    for (workload, style), point in zip(PEERS.items(), theirs):
        draw(axes, [point], f"heyoka, {workload}", style)
    axes.set_title("Waterwheel, 20 buckets")


def measure() -> Iterator[Row]:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    panels = list(figure.subplots(2, 2).flat)
    with serve() as server:
        wheel_panel(panels[0], Wheel(server.address))
        yield smooth_panel(panels[1], server.address, ARENSTORF, "unrolled")
        yield smooth_panel(panels[2], server.address, PLEIADES, "unrolled")
        yield smooth_panel(panels[3], server.address, KURAMOTO, "compact")
    for axes in panels:
        axes.set(xlabel="error", ylabel="solve time, ms")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(lambda y, _: f"{y:g}" if f"{y:e}"[0] in "235" else "")
        axes.grid(alpha=0.3, which="both")
        axes.legend(fontsize="small")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(PICTURE, metadata={"Date": None, "Creator": None})
