"""A whole command whose code is in the cache on disk, against one that compiles it."""

import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import MALKUS, BenchmarkError, Figures, Row, best_of, run

COMMANDS = {
    "simulate waterwheel": 0.5,
    "simulate lorenz": None,
    "sweep waterwheel --vary k=0.06:0.14:16 --t-end 100": 0.5,
}


def timed(*command: object) -> Figures:
    start = time.perf_counter()
    done = run(*command)
    return {"seconds": time.perf_counter() - start, "said": done.stderr}


def with_cache(command: str, scratch: str, folder: object, hit: bool) -> Figures:
    setting = f"MALKUS_CACHE_DIR={scratch}/{folder}"
    figures = timed("env", setting, MALKUS, *command.split(), "--stats", "-o", f"{scratch}/a.csv")
    if json.loads(figures["said"])["cache_hit"] != hit:
        raise BenchmarkError(f"{command}: cache_hit is not {hit}")
    return figures


def second_against_first(command: str, target: float | None) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        folders = itertools.count()
        best = best_of(
            15,
            first=lambda: with_cache(command, scratch, next(folders), hit=False),
            second=partial(with_cache, command, scratch, 0, hit=True),
        )
    second, first = (1e3 * best[name]["seconds"] for name in ("second", "first"))
    return Row(
        f"a second `{' '.join(command.split()[:2])}`, against the first",
        second,
        first,
        "ms",
        target,
    )


def measure() -> Iterator[Row]:
    yield from itertools.starmap(second_against_first, COMMANDS.items())
    best = best_of(
        15,
        models=partial(timed, MALKUS, "models"),
        client=partial(timed, MALKUS, "--version"),
        server=partial(timed, MALKUS.with_name("malkus-server"), "--version"),
    )
    models, client, server = (1e3 * each["seconds"] for each in best.values())
    yield Row("`malkus models`, against loading its two programs", models, client + server, "ms", 2)
