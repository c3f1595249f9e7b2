"""How long work goes on after its deadline, in each phase of a large request."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import ENVIRONMENT, MALKUS, BenchmarkError, Row, serve

TARGET_SECONDS = 0.1
DEADLINES = (0.3, 0.5, 0.8, 1.2, 1.7)


def write_inputs(folder: Path) -> None:
    for name, count in (("large", 150_000), ("medium", 3_000)):
        odes = {f"x{i}": f"sin({i + 2}*x{(i + 1) % count})*x{i // 2} - x{i}" for i in range(count)}
        (folder / f"{name}.json").write_text(json.dumps({"odes": odes, "simulation": {"t_end": 1}}))
    tanks = {f"c{i}": {"odes": {"x": f"-{i + 1}*x"}} for i in range(100_000)}
    (folder / "many.json").write_text(json.dumps({"children": tanks, "simulation": {"t_end": 1}}))
    ring = {f"x{i}": f"x{(i + 1) % 400} - x{i * 7 % 400}/4 - 2*x{i} + u" for i in range(400)}
    (folder / "plant.json").write_text(json.dumps({"inputs": {"u": 0}, "odes": ring}))
    t = np.arange(3_000_000) * 0.002
    noise = np.random.default_rng(1).normal(0, 0.01, (3, t.size))
    np.save(folder / "long.npy", np.vstack([t, noise + np.sin([t, t + 1, 3 * t])]).T)
    t = np.arange(8_000) * 0.01
    np.save(folder / "wide.npy", np.vstack([t, *(np.sin(t + 0.37 * k * t) for k in range(16))]).T)


def overrun(folder: Path, command: str, deadline: float) -> float:
    """Return the time from the deadline until the server has freed all that the request held."""
    with serve() as server:
        words = [str(MALKUS), *command.split(), "--server", server.address, f"--timeout={deadline}"]
        done = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, check=False)
        if done.returncode not in (0, 3):
            raise BenchmarkError(f"{command}: {done.stderr.decode()}")
        while not (found := re.search(r"total_seconds=(\S+)", server.log.read_text())):
            time.sleep(0.01)
    return max(float(found[1]) - deadline, 0)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        for workload, command in (
            ("a run", "simulate lorenz --t-end 1e9 --dt 1e8"),
            ("a sweep", "sweep lorenz --t-end 1e5 --vary rho=20:30:10000"),
            ("reading 150,000 equations", "simulate large.json"),
            ("compiling 3,000 equations", "simulate medium.json"),
            ("a fit of 3,000,000 rows", "fit long.npy"),
            ("a fit of 969 terms", "fit wide.npy --degree 3"),
            ("exporting 100,000 components", "export many.json --to json"),
            ("a regulator of 400 states", "lqr plant.json --inputs u"),
        ):
            worst = max(overrun(folder, command, deadline) for deadline in DEADLINES)
            note = f"the worst of {len(DEADLINES)} deadlines"
            yield Row(workload, worst * 1e3, TARGET_SECONDS * 1e3, "ms", 1, note)
