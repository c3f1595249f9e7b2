"""A predictive controller's ticks, against CasADi with IPOPT."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import MALKUS, BenchmarkError, Figures, Row, Server, best_of, run, serve
from benchmarks.peers import SOURCES, environment


@dataclass(frozen=True)
class Problem:
    """A loop in the syntax that Malkus and Python share. The plant is the model, and u moves."""

    name: str
    odes: dict[str, str]
    start: list[float]
    clock: float
    horizon: int
    bounds: list[float]
    guess: float
    cost: str
    final_cost: str
    ticks: int


DISTANCE = "((omega - 0.4896)**2 + (mx + 0.9763)**2 + (my - 0.1992)**2)"
WHEEL = Problem(
    "turning the wheel round",
    {
        "omega": "-0.473963*omega - 0.251002*mx + 0.144737*omega*u + 0.0859093*mx*u",
        "mx": "-0.099912*mx - 0.999983*omega*my",
        "my": "-0.100008*my + 0.497937*u + 0.999989*omega*mx",
    },
    start=[-0.6, 1.1, 0.3],
    clock=0.5,
    horizon=20,
    bounds=[0, 2],
    guess=1,
    cost=f"{DISTANCE} + 0.5*(u - 1)**2",
    final_cost=f"5*{DISTANCE}",
    ticks=120,
)
PUSH = "(u + 0.1*sin(angle)*(0.5*spin**2 - 9.81*cos(angle)))/(1 + 0.1*sin(angle)**2)"
CART_POLE = Problem(
    "swinging up the cart-pole",
    {"x": "v", "v": PUSH, "angle": "spin", "spin": f"(9.81*sin(angle) - {PUSH}*cos(angle))/0.5"},
    start=[0, 0, 3, 0],
    clock=0.05,
    horizon=40,
    bounds=[-10, 10],
    guess=0,
    cost="10*(1 - cos(angle)) + x**2 + 0.1*v**2 + 0.1*spin**2 + 0.01*u**2",
    final_cost="100*(1 - cos(angle)) + 10*x**2 + v**2 + spin**2",
    ticks=120,
)


def ours(problem: Problem, server: Server) -> Figures:
    model = {"inputs": {"u": problem.guess}, "odes": problem.odes}
    mpc = {"model": "model", "horizon": problem.horizon, "move": {"u": problem.bounds}}
    mpc |= {"cost": problem.cost, "final_cost": problem.final_cost}
    initial = dict(zip(problem.odes, problem.start))
    plant = {"use": "model", "with": {"u": "control.u"}, "initial": initial}
    control = {"clock": problem.clock, "mpc": mpc, "with": {x: f"plant.{x}" for x in problem.odes}}
    loop = {"submodels": {"model": model}, "children": {"plant": plant, "control": control}}
    with tempfile.TemporaryDirectory() as scratch:
        path, output = Path(scratch, "loop.json"), Path(scratch, "rows.npy")
        path.write_text(json.dumps(loop))
        span = [f"--t-end={problem.clock * problem.ticks:g}", f"--dt={problem.clock}"]
        record = ",".join([*(f"plant.{x}" for x in problem.odes), "control.u"])
        command = [MALKUS, "simulate", path, *span, "--record", record, "--stats", "-o", output]
        done = run(*command, "--server", server.address)
        rows = np.load(output)
    ticks = json.loads(done.stderr.splitlines()[-1])["controllers"]["control"]
    if ticks["unconverged"]:
        raise BenchmarkError(f"{problem.name}: {ticks['unconverged']} ticks did not converge")
    names = {x: rows[f"plant.{x}"][1:] for x in problem.odes} | {"u": rows["control.u"][:-1]}
    return ticks | {
        "cost": float(np.sum(eval(problem.cost, {"cos": np.cos}, names))),
        "mean_seconds": ticks["seconds"] / ticks["ticks"],
        "iteration_seconds": ticks["seconds"] / ticks["iterations"],
    }


def ipopt(problem: Problem) -> Figures:
    python = environment("casadi", ["casadi=3.7.2"]) / "bin/python"
    return json.loads(run(python, SOURCES / "mpc_peer.py", json.dumps(asdict(problem))).stdout)


def measure() -> Iterator[Row]:
    with serve() as server:
        for problem in (WHEEL, CART_POLE):
            found = best_of(3, ours=partial(ours, problem, server), peer=partial(ipopt, problem))
            for what, key, target in (("a mean", "mean", 0.1), ("the worst", "longest", None)):
                mine, theirs = (1e3 * each[f"{key}_seconds"] for each in found.values())
                yield Row(f"{problem.name}: {what} tick", mine, theirs, "ms", target)
            mine, theirs = (each["cost"] for each in found.values())
            yield Row(f"{problem.name}: the loop's cost", mine, theirs, "", 1.01)
        found = best_of(
            3,
            long=partial(ours, replace(WHEEL, horizon=200), server),
            short=partial(ours, WHEEL, server),
        )
        long, short = (1e3 * each["iteration_seconds"] for each in found.values())
        yield Row("an iteration: a horizon of 200 against 20", long, short, "ms", 15)
