"""Calibrates with SciPy, or takes a gradient with CasADi, and prints figures as JSON.

Usage: calibration_peer.py scipy|forward|adjoint PROBLEM.json

It reads lines of `TOLERANCE ROUNDS`, and answers each with a line, so that it starts only once.
benchmarks/topics/calibrate.py writes the problem.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Problem = dict[str, Any]
Job = Callable[[], Any]


def compiled(problem: Problem, expression: str) -> Callable[..., Any]:
    """Return f(t, x, *parameters), as a person would write it. Floats are faster than NumPy's."""
    source = f"""def f(t, state, {", ".join(problem["guess"])}):
        {", ".join(problem["odes"])}, = state.tolist()
        return {expression}"""
    names: dict[str, Any] = {}
    exec(source, names)
    return names["f"]


def scipy_calibration(problem: Problem, tolerance: float) -> Job:
    solve_ivp = importlib.import_module("scipy.integrate").solve_ivp
    least_squares = importlib.import_module("scipy.optimize").least_squares
    times, measured = np.array(problem["times"]), np.array(problem["measured"])
    observed = [list(problem["odes"]).index(name) for name in problem["observed"]]
    rates = compiled(problem, f"[{', '.join(problem['odes'].values())}]")
    options = {"method": problem["method"], "rtol": tolerance, "atol": tolerance / 100}
    if event := problem["event"]:
        border: Any = compiled(problem, event["below_zero"])
        border.terminal, border.direction = True, -1
        options["events"] = border
        after = ", ".join(event["set"].get(name, name) for name in problem["odes"])
        jump = compiled(problem, f"[{after}]")

    def residuals(values: Any) -> Any:
        parameters = tuple(values.tolist())
        t, x, rest, pieces = times[0], np.array(problem["start"]), times, []
        while rest.size:
            run = solve_ivp(rates, (t, times[-1]), x, t_eval=rest, args=parameters, **options)
            if run.status < 0:
                return np.full(measured.size, np.inf)
            if len(run.t):
                pieces.append(run.y[observed])
            rest = rest[len(run.t) :]
            if run.status == 1:
                t = run.t_events[0][0]
                x = np.array(jump(t, run.y_events[0][0], *parameters))
        return (np.hstack(pieces) - measured).ravel()

    guess = np.array(list(problem["guess"].values()))
    return lambda: least_squares(residuals, guess, x_scale=guess).x


def casadi_gradient(problem: Problem, tolerance: float, mode: str) -> Job:
    """Return the gradient of the residual sum of squares at the guess, by CVODES."""
    casadi = importlib.import_module("casadi")  # It lives only in the peer's environment.
    symbols = {name: casadi.SX.sym(name) for name in [*problem["odes"], *problem["guess"]]}
    system = {
        "x": casadi.vertcat(*(symbols[name] for name in problem["odes"])),
        "p": casadi.vertcat(*(symbols[name] for name in problem["guess"])),
        "ode": casadi.vertcat(*(eval(rate, dict(symbols)) for rate in problem["odes"].values())),
    }
    options: Problem = {"reltol": tolerance, "abstol": tolerance / 100, "max_num_steps": 10**6}
    if not problem["stiff"]:
        options |= {"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}
    times = problem["times"]
    solver = casadi.integrator("solver", "cvodes", system, times[0], times, options)
    p = casadi.MX.sym("p", len(problem["guess"]))
    observed = [list(problem["odes"]).index(name) for name in problem["observed"]]
    rows = solver(x0=problem["start"], p=p)["xf"][observed, :]
    rss = casadi.sumsqr(rows - casadi.DM(problem["measured"]))
    if mode == "forward":
        slope = casadi.jtimes(rss, p, casadi.DM.eye(p.numel()))
    else:
        slope = casadi.gradient(rss, p)
    gradient = casadi.Function("gradient", [p], [slope])
    guess = casadi.DM(list(problem["guess"].values()))
    return lambda: gradient(guess)


def main() -> None:
    peer, problem = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
    for line in sys.stdin:
        tolerance, rounds = float(line.split()[0]), int(line.split()[1])
        if peer == "scipy":
            job = scipy_calibration(problem, tolerance)
        else:
            job = casadi_gradient(problem, tolerance, peer)
        seconds = []
        for _ in range(rounds):
            start = time.perf_counter()
            values = job()
            seconds.append(time.perf_counter() - start)
        answer = {"seconds": min(seconds), "values": np.array(values).ravel().tolist()}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
