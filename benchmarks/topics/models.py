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


def doses(count: int) -> str:
    """Return a decay that gets a dose at each whole time. Each is an event of its own."""
    events = "".join(f"  - {{when: t >= {i + 1}, set: {{x: x + 1}}}}\n" for i in range(count))
    return f"odes: {{x: -x}}\nevents:\n{events}simulation: {{t_end: {count}}}"


def balls(count: int) -> str:
    """Return balls that keep their energy. Ball i first lands at t = 1 + i/count."""
    return f"""
children:
  balls:
    replicate: {count}
    odes: {{h: v, v: -2}}
    initial: {{h: (1 + index/count)**2}}
    events: [{{when: h < 0, set: {{v: -v}}}}]
outputs: {{height: mean(balls.h)}}
simulation: {{t_end: 20, dt: 0.2, record: [height]}}"""


def mean_height(count: int, t: float) -> float:
    falls = [1 + i / count for i in range(count)]
    return sum(fall**2 - math.remainder(t, 2 * fall) ** 2 for fall in falls) / count


def require_last(model: Path, column: str, wanted: float) -> None:
    """A column must end at its closed form."""
    found = simulate(model)[column][-1]
    if not math.isclose(found, wanted, rel_tol=1e-6):
        raise BenchmarkError(f"{model.name}: {column} ends at {found}, not {wanted}")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        texts = {"short": chain(1000), "long": chain(10_000)}
        texts |= {"few": flat_sum(5000), "many": flat_sum(50_000)}
        texts |= {"course": doses(3000), "long_course": doses(30_000)}
        texts |= {"box": balls(1000), "crate": balls(10_000)}
        files = {name: Path(scratch, f"{name}.yaml") for name in texts}
        for name, text in texts.items():
            files[name].write_text(text)
        require_last(files["long"], "tank0.level", 1 - math.exp(-10))
        require_last(files["many"], "x", math.exp(-1))
        require_last(files["long_course"], "x", 1 / (1 - math.exp(-1)))
        require_last(files["crate"], "height", mean_height(10_000, 20))
        best = best_of(ROUNDS, **{name: partial(statistics, file) for name, file in files.items()})

    long, short = best["long"]["wall_seconds"], best["short"]["wall_seconds"]
    yield Row("chain of 10,000 components, file to last row; against 1,000", long, short, "s", 15)
    many, few = best["many"]["compile_seconds"], best["few"]["compile_seconds"]
    yield Row("compiling a flat sum of 50,000 terms; against 5,000", many, few, "s")
    for stage, work in (("compile_seconds", "compiling"), ("solve_seconds", "solving")):
        many, few = best["long_course"][stage], best["course"][stage]
        yield Row(f"{work} 30,000 timed events; against 3,000", many, few, "s", 20)
    many, few = best["crate"]["solve_seconds"], best["box"]["solve_seconds"]
    yield Row("solving 10,000 bouncing copies; against 1,000", many, few, "s", 20)

    wheel = partial(statistics, "waterwheel", "--t-end=1e-6", "--dt=1e-6", "--set")
    best = best_of(ROUNDS, few=partial(wheel, "N=20"), many=partial(wheel, "N=100000"))
    many, few = best["many"]["compile_seconds"], best["few"]["compile_seconds"]
    yield Row("compiling the waterwheel with 100,000 buckets; against 20", many, few, "s", 3)
