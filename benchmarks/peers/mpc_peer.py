"""Runs a predictive controller in closed loop with CasADi and IPOPT, and prints JSON figures.

Its one argument is a problem, as benchmarks/topics/mpc.py describes it. The set-up is the usual
fast one: multiple shooting, exact Hessians, and a warm start of the moves, states and multipliers.
"""

import json
import sys
import time
from typing import Any

import casadi
import numpy as np

OPTIONS = {
    "print_time": False,
    "ipopt.print_level": 0,
    "ipopt.sb": "yes",
    "ipopt.tol": 1e-6,
}
WARM = {
    "ipopt.warm_start_init_point": "yes",
    "ipopt.warm_start_bound_push": 1e-6,
    "ipopt.warm_start_mult_bound_push": 1e-6,
    "ipopt.mu_init": 1e-6,
}


def main(problem: dict[str, Any]) -> None:
    n, horizon = len(problem["odes"]), problem["horizon"]
    x, u = casadi.SX.sym("x", n), casadi.SX.sym("u")
    names = dict(zip(problem["odes"], casadi.vertsplit(x)), u=u, sin=casadi.sin, cos=casadi.cos)

    def function(*texts: str) -> Any:
        return casadi.Function("f", [x, u], [casadi.vertcat(*(eval(a, {}, names) for a in texts))])

    rates = function(*problem["odes"].values())
    cost, final_cost = function(problem["cost"]), function(problem["final_cost"])

    def period(steps: int) -> Any:
        end, h = x, problem["clock"] / steps
        for _ in range(steps):
            a = rates(end, u)
            b = rates(end + h / 2 * a, u)
            c = rates(end + h / 2 * b, u)
            end = end + h / 6 * (a + 2 * b + 2 * c + rates(end + h * c, u))
        return casadi.Function("period", [x, u], [end])

    # One step a period is the cheapest prediction, and costs nothing to speak of in the loop.
    predict, plant = period(1), period(32)
    stages = casadi.SX.sym("stages", n + 1, horizon)
    before, total, gaps = x, 0, []
    for k in range(horizon):
        move, after = stages[0, k], stages[1:, k]
        gaps.append(predict(before, move) - after)
        total += cost(after, move) + (final_cost(after, move) if k + 1 == horizon else 0)
        before = after
    program = {"x": casadi.vec(stages), "p": x, "f": total, "g": casadi.vertcat(*gaps)}
    cold, warm = (casadi.nlpsol("s", "ipopt", program, each) for each in (OPTIONS, OPTIONS | WARM))
    low, high = (
        casadi.DM(np.tile([bound, *[side] * n], horizon))
        for bound, side in zip(problem["bounds"], (-np.inf, np.inf))
    )

    def shifted(values: Any) -> Any:
        rows = np.array(values).reshape(horizon, -1)
        return casadi.DM(np.vstack([rows[1:], rows[-1:]]).ravel())

    state = casadi.DM(problem["start"])
    guess = {"x0": casadi.DM(np.tile([problem["guess"], *problem["start"]], horizon))}
    seconds, spent = [], 0.0
    for tick in range(problem["ticks"]):
        solver = warm if tick else cold
        start = time.perf_counter()
        found = solver(**guess, p=state, lbx=low, ubx=high, lbg=0, ubg=0)
        seconds.append(time.perf_counter() - start)
        guess = {f"{name}0": shifted(found[name]) for name in ("x", "lam_x", "lam_g")}
        state = plant(state, found["x"][0])
        spent += float(cost(state, found["x"][0]))
    figures = {"cost": spent, "mean_seconds": np.mean(seconds), "longest_seconds": max(seconds)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
