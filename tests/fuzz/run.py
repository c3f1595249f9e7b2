"""Run the fuzz targets, starting from the project's own models, data and earlier findings.

A failing input is written to BUILD/fuzz/NAME-crash-*. Once the fault is mended, give the file a
name that says what it holds, and move it to tests/fuzz/inputs/NAME, which every test run replays.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MODELS = ["examples/*.yaml", "tests/cases/solver/*/*.yaml", "tests/cases/composite/*/*.yaml"]
SEEDS: dict[str, list[str]] = {
    "expression": [],
    "csv": [],
    "xlsx": [],
    "petab": [],
    "model_file": [*MODELS, "tests/cases/invalid/*.yaml"],
    "psymple": ["tests/cases/composite/*/psymple.json"],
    "sbml": [],
    "model_message": MODELS[:2],
    "checkpoint": ["tests/released/*.checkpoint"],
}
# The sources whose quoted words are each target's dictionary.
VOCABULARY = {
    "expression": ["server/engine/expr/syntax/functions.cc", "server/engine/expr/syntax/tokens.cc"],
    "csv": ["server/io/tables/*.cc"],
    "petab": ["server/analysis/calibrate/petab/*.cc"],
    "xlsx": ["server/io/tables/workbook.cc"],
    "model_file": ["server/engine/expr/syntax/functions.cc", "server/language/read/yaml_reader.cc"],
    "psymple": [
        "server/engine/expr/syntax/functions.cc",
        "server/language/read/psymple_reader.cc",
        "server/language/read/sympy.cc",
    ],
    "sbml": ["server/io/sbml/*.cc", "tests/cli/sbml_files.py"],
    "model_message": ["server/engine/expr/syntax/functions.cc"],
    "checkpoint": ["server/io/convert/checkpoints.cc"],
}
LONGEST_INPUT = {"expression": 1500, "csv": 2000}
INTERRUPTED = 72  # libFuzzer's exit status on a signal that asks it to stop.


def matching(patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def seeds(name: str) -> list[Path]:
    return matching([*SEEDS[name], f"tests/fuzz/inputs/{name}/*"])


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(program: Path, name: str, folder: Path, seconds: int) -> bool:
    """Return whether the target survives that much CPU time. The corpus is kept for next time."""
    corpus = folder / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed.read_bytes())
    sources = "".join(path.read_text() for path in matching(VOCABULARY[name]))
    words = sorted(set(re.findall(r'"([\w<>=!*&|@]{2,24})"', sources, re.ASCII)))
    dictionary = folder / f"{name}.dict"
    dictionary.write_text("".join(f"{json.dumps(word)}\n" for word in words))
    command = [
        str(program),
        f"-dict={dictionary}",
        f"-artifact_prefix={folder}/{name}-",
        f"-max_len={LONGEST_INPUT.get(name, 16_000)}",
        "-timeout=300",
        "-report_slow_units=60",
        "-verbosity=0",
        "-print_funcs=0",
        "-print_final_stats=1",
        str(corpus),
    ]
    with subprocess.Popen(command) as process:
        # CPU time, so that a busy machine does not shorten the search.
        while process.poll() is None and cpu_seconds(process.pid) < seconds:
            time.sleep(1)
        process.send_signal(signal.SIGINT)
    return process.returncode == INTERRUPTED


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SEEDS)}")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each target")
    parser.add_argument("--replay", action="store_true", help="only run the seeds and findings")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(SEEDS):
        parser.error(f"no target {', '.join(sorted(unknown))}")

    failed = []
    for name in arguments.names or SEEDS:
        print(f"== {name}", flush=True)
        program = arguments.build / f"tests/bin/{name}_fuzzer"
        if arguments.replay:
            survived = subprocess.run([program, *seeds(name)], check=False).returncode == 0
        else:
            survived = fuzz(program, name, arguments.build / "fuzz", arguments.seconds)
        if not survived:
            failed.append(name)
    print(f"failed: {', '.join(failed)}" if failed else "nothing found")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
