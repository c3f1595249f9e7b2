"""Solves the Lorenz runs of gpu_peer.cu with Diffrax, and takes the same arguments.

The kernel is the name of a solver, such as Tsit5. The set-up is meant for speed: one
compiled `vmap`, a plain loop with no checkpoints for gradients, and no check for failures.
"""

import json
import sys
import time
from typing import Any

import diffrax
import jax
import numpy as np


def rates(t: Any, state: tuple[Any, Any, Any], rho: Any) -> tuple[Any, Any, Any]:
    x, y, z = state
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z


def main(solver: str, runs: str, t_end: str, path: str, *tolerances: str) -> None:
    jax.config.update("jax_enable_x64", True)
    rho = jax.device_put(np.linspace(1, 21, int(runs)), jax.devices("gpu")[0])

    def final_x(rho: Any, tolerance: Any) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(rates),
            getattr(diffrax, solver)(),
            t0=0,
            t1=float(t_end),
            dt0=1e-3,
            y0=(1.0, 0.0, 0.0),
            args=rho,
            stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=tolerance),
            adjoint=diffrax.ForwardMode(),
            throw=False,
        ).ys[0][0]

    start = time.perf_counter()
    sweep = jax.jit(jax.vmap(final_x, in_axes=(0, None))).lower(rho, 1e-6).compile()
    compile_seconds = time.perf_counter() - start
    with open(path, "wb") as file:
        for tolerance in tolerances:
            times = []
            for _ in range(2):
                start = time.perf_counter()
                results = np.asarray(sweep(rho, float(tolerance)))
                times.append(time.perf_counter() - start)
            print(json.dumps({"seconds": min(times), "compile_seconds": compile_seconds}))
            results.tofile(file)


if __name__ == "__main__":
    main(*sys.argv[1:])
