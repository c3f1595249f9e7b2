"""How the time from a model file to its last row grows with the size of the model."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import BenchmarkError, Row, best_of, simulate, statistics

ROUNDS = 3


def chain(count: int) -> str:
    """Return tanks that each drain into the next. Each is written out, with a rate of its own."""
    lines = ["children:"]
    for i in range(count):
        lines += [
            f"  tank{i}:",
            f"    inputs: {{inflow: 1, k: {1 + i % 97 / 100}}}",
            "    outputs: {outflow: k*level}",
            "    odes: {level: inflow - outflow}",
        ]
    lines.append("directed_wires:")
    lines += [f"  - [tank{i}.outflow, tank{i + 1}.inflow]" for i in range(count - 1)]
    lines.append(
        f"simulation: {{t_end: 10, dt: 0.1, record: [tank0.level, tank{count - 1}.level]}}"
    )
    return "\n".join(lines)


def flat_sum(count: int) -> str:
    """Return x' = -x as a sum of that many different terms."""
    total = count * (count + 1) // 2
    terms = " + ".join(f"{i / total!r}*x" for i in range(1, count + 1))
    return f"odes:\n  x: -({terms})\ninitial: {{x: 1}}\nsimulation: {{t_end: 1, dt: 0.1}}"


def require_last(model: Path, column: str, wanted: float) -> None:
    """A column must end at its closed form."""
    found = simulate(model)[column][-1]
    if not math.isclose(found, wanted, rel_tol=1e-6):
        raise BenchmarkError(f"{model.name}: {column} ends at {found}, not {wanted}")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        texts = {"short": chain(1000), "long": chain(10_000)}
        texts |= {"few": flat_sum(5000), "many": flat_sum(50_000)}
        files = {name: Path(scratch, f"{name}.yaml") for name in texts}
        for name, text in texts.items():
            files[name].write_text(text)
        require_last(files["long"], "tank0.level", 1 - math.exp(-10))
        require_last(files["many"], "x", math.exp(-1))
        best = best_of(ROUNDS, **{name: partial(statistics, file) for name, file in files.items()})

    long, short = best["long"]["wall_seconds"], best["short"]["wall_seconds"]
    yield Row("chain of 10,000 components, file to last row; against 1,000", long, short, "s", 15)
    many, few = best["many"]["compile_seconds"], best["few"]["compile_seconds"]
    yield Row("compiling a flat sum of 50,000 terms; against 5,000", many, few, "s")

    wheel = partial(statistics, "waterwheel", "--t-end=1e-6", "--dt=1e-6", "--set")
    best = best_of(ROUNDS, few=partial(wheel, "N=20"), many=partial(wheel, "N=100000"))
    many, few = best["many"]["compile_seconds"], best["few"]["compile_seconds"]
    yield Row("compiling the waterwheel with 100,000 buckets; against 20", many, few, "s", 3)
