"""Run benchmark topics, and print each figure beside its target."""

import argparse
import importlib
import os
import pkgutil
import re
import sys
from pathlib import Path

from benchmarks import topics
from benchmarks.harness import ENVIRONMENT, BenchmarkError, Row

COLUMNS = "| {:<52} | {:>10} | {:>10} | {:>7} | {:<13} | {}"


def cpu_name() -> str:
    """Return the processor's name and the number of CPUs that may be used."""
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else 'unknown processor'}, {len(os.sched_getaffinity(0))} CPUs"


def line(row: Row) -> str:
    """Return a row of a Markdown table."""
    target = "" if row.at_most is None else f"≤ {row.at_most:.3g}"
    if not row.met:
        target += " MISSED"
    values = (f"{value:.4g} {row.unit}" for value in (row.measured, row.reference))
    return COLUMNS.format(row.workload, *values, f"{row.ratio:.3g}", target, row.note)


def main() -> int:
    """Return 1 if a target is missed or a topic could not be measured."""
    modules = {
        found.name: importlib.import_module(f"{topics.__name__}.{found.name}")
        for found in pkgutil.iter_modules(topics.__path__)
    }
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help="default: all")
    parser.add_argument("--list", action="store_true", help="name the topics")
    parser.add_argument("--avx2", action="store_true", help="keep Malkus from AVX-512")
    arguments = parser.parse_args()
    if arguments.avx2:
        ENVIRONMENT["MALKUS_ISA"] = "avx2"
    if unknown := set(arguments.topics) - set(modules):
        parser.error(f"no topic {', '.join(sorted(unknown))}; there are {', '.join(modules)}")

    succeeded = True
    print(cpu_name())
    for name in arguments.topics or modules:
        print(f"\n{name}: {str(modules[name].__doc__).splitlines()[0]}")
        if arguments.list:
            continue
        print(
            "\n" + COLUMNS.format("workload", "measured", "reference", "ratio", "target", "notes")
        )
        print(COLUMNS.format(*("-" * width for width in (52, 10, 10, 7, 13, 5))), flush=True)
        try:
            for row in modules[name].measure():
                print(line(row), flush=True)
                succeeded &= row.met
        except BenchmarkError as error:
            print(f"\n{name} failed: {error}", file=sys.stderr)
            succeeded = False
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
