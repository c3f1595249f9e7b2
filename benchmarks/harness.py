"""What the topics share: running programs, and the form of a result."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MALKUS = ROOT / "build/bin/malkus"
SERVICE_LOAD = ROOT / "build/benchmarks/service_load"
# One worker, and no server but the one that a benchmark starts.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("MALKUS_")}
ENVIRONMENT |= {"MALKUS_WORKERS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# A new server compiles anew, and leaves the user's cache alone.
ENVIRONMENT["MALKUS_CACHE_DIR"] = "off"

Figures = dict[str, Any]


class BenchmarkError(Exception):
    """A program failed or gave a wrong result, so its time means nothing."""


@dataclass(frozen=True)
class Row:
    """A cost, beside that of a peer or of a smaller case in the same run. Less is better."""

    workload: str
    measured: float
    reference: float
    unit: str
    at_most: float | None = None  # The target for the ratio.
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.measured / self.reference

    @property
    def met(self) -> bool:
        return self.at_most is None or self.ratio <= self.at_most


def run(*command: object) -> subprocess.CompletedProcess[str]:
    """Run a command that must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"{' '.join(words)}: status {done.returncode}: {done.stderr[-2000:]}")
    return done


def simulate(*arguments: object) -> dict[str, list[float]]:
    """Return the columns of `malkus simulate`."""
    result = json.loads(run(MALKUS, "simulate", *arguments, "--json").stdout)
    return dict(zip(result["columns"], map(list, zip(*result["rows"]))))


def statistics(*arguments: object, command: str = "simulate") -> Figures:
    """Return the --stats of `malkus simulate` or `sweep`, and the whole command's `wall_seconds`.

    Unless the arguments name a server, a new one starts, so the compilation is cold.
    """
    # CSV would keep a second core busy, which slows the first where the two share a physical one.
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        output = f"{scratch}/rows.npy" if command == "simulate" else f"{scratch}/runs.csv"
        done = run(MALKUS, command, "--stats", "-o", output, *arguments)
        wall_seconds = time.perf_counter() - start
    return json.loads(done.stderr.splitlines()[-1]) | {"wall_seconds": wall_seconds}


def best_of(rounds: int, **contenders: Callable[[], Figures]) -> dict[str, Figures]:
    """Return each contender's figures, with the least of each time whose name ends in "seconds".

    They take turns, so that a busy spell of the machine slows them all.
    """
    best: dict[str, Figures] = {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            figures = contender()
            kept = best.setdefault(name, figures)
            kept |= {k: min(v, kept[k]) for k, v in figures.items() if k.endswith("seconds")}
    return best


def loosest_tolerance(error_at: Callable[[float], float], wanted: float) -> tuple[float, float]:
    """Return the loosest tolerance that reaches the wanted error, and its error.

    An error can pass through zero by luck, so the next two tighter tolerances must reach it too.
    """
    reached: list[tuple[float, float]] = []
    for quarter_decades in range(12, 57):
        tolerance = float(f"{10 ** (-quarter_decades / 4):.2g}")
        error = error_at(tolerance)
        reached = [*reached, (tolerance, error)] if error <= wanted else []
        if len(reached) == 3:
            return reached[0]
    raise BenchmarkError(f"no tolerance reaches an error of {wanted}")


@dataclass(frozen=True)
class Server:
    """A running malkus-server."""

    address: str
    pid: int
    log: Path
    http_address: str = ""

    def peak_megabytes(self) -> float:
        """Return the most memory that it has held so far."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000


@contextmanager
def serve(*flags: str) -> Iterator[Server]:
    """Run a server on a free port of the loopback interface."""
    command = [str(MALKUS), "serve", "--listen", "127.0.0.1:0", *flags]
    with tempfile.NamedTemporaryFile("w") as log:
        process = subprocess.Popen(command, stderr=log, env=ENVIRONMENT | {"MALKUS_HTTP": "off"})
        try:
            while not (found := re.search(r"listening on (\S+) ", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise BenchmarkError(Path(log.name).read_text())
                time.sleep(0.01)
            http = re.findall(r"http://([^/]+)", found.string)
            yield Server(found[1], process.pid, Path(log.name), *http[-1:])
        finally:
            process.kill()
            process.wait()


def peak_megabytes(*command: object) -> float:
    """Run a command that must succeed, and return the most memory that its own process held."""
    # A child of Python would count Python's own memory, from before its exec.
    return int(run("/usr/bin/time", "-f", "%M", *command).stderr.splitlines()[-1]) / 1000
