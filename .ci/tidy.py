"""Run clang-tidy over a build's targets: tidy.py BUILD [FOLDER...].

Most of clang-tidy's time goes to library headers, so each target's sources are joined into one
unit, which reads them once. A unit that has passed is skipped until a file that it reads changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
TIDY = "clang-tidy-19"


@dataclass
class Unit:
    """One CMake target."""

    name: str
    folder: Path
    flags: list[str]
    sources: list[Path] = field(default_factory=list)


def preprocessor_flags(command: str) -> list[str]:
    """Return the flags that decide what a source means, as opposed to how it is optimised."""
    words = shlex.split(command)
    return [
        word
        for before, word in zip(["", *words], words)
        if word.startswith(("-I", "-D", "-std", "-isystem", "-fopenmp")) or before == "-isystem"
    ]


def find_units(build: Path) -> list[Unit]:
    """Return the targets that have hand-written sources, the largest first."""
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = [Path(entry["file"])]
        if sources[0].parent.name == "Unity":
            sources = list(map(Path, re.findall(r'#include "(.*)"', sources[0].read_text())))
        sources = [path.resolve() for path in sources if not path.resolve().is_relative_to(build)]
        target = re.search(r" -o (\S*)CMakeFiles/(\S+?)\.dir/", entry["command"])
        if target and sources:
            unit = Unit(target[2], ROOT / target[1], preprocessor_flags(entry["command"]))
            units.setdefault(unit.name, unit).sources.extend(sources)
    return sorted(units.values(), key=lambda unit: -len(unit.sources))


@cache
def digest(path: Path) -> bytes:
    """Return the hash of a file."""
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(command: list[str], unit: Unit, joined: Path, build: Path) -> str:
    """Return a hash of everything that the outcome depends on."""
    rule = subprocess.run(
        ["c++", "-M", *unit.flags, joined], cwd=build, capture_output=True, text=True, check=False
    ).stdout
    paths = [str(CONFIG), *shlex.split(rule.replace("\\\n", " "))[1:]]
    contents = b"".join(digest(build / path) for path in paths)
    return hashlib.sha256(repr(command).encode() + contents).hexdigest()


def check(unit: Unit, build: Path) -> bool:
    """Check one unit, and print what is wrong with it."""
    joined = build / "tidy" / f"{unit.name}.cc"
    joined.parent.mkdir(exist_ok=True)
    joined.write_text("".join(f'#include "{source}"\n' for source in sorted(unit.sources)))
    # A header's faults are reported once, with the folder that it lies in.
    own_files = f"(^|/){re.escape(str(unit.folder.relative_to(ROOT)))}/"
    command = [TIDY, "--quiet", f"--config-file={CONFIG}", f"--header-filter={own_files}"]
    command += [str(joined), "--", *unit.flags]

    passed = joined.with_suffix(".passed")
    key = fingerprint(command, unit, joined, build)
    if passed.exists() and passed.read_text() == key:
        return True
    start = time.monotonic()
    done = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
    print(f"{unit.name}: {time.monotonic() - start:.0f} s", flush=True)
    if done.returncode == 0:
        passed.write_text(key)
    else:
        print(done.stdout.replace(f"{ROOT}/", "") or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    """Check the targets in the named folders, or all."""
    build = Path(sys.argv[1]).resolve()
    folders = [ROOT / folder for folder in sys.argv[2:]] or [ROOT]
    subprocess.run(["ninja", "--quiet", "-C", build, "build.ninja"], check=True)
    units = [u for u in find_units(build) if any(u.folder.is_relative_to(f) for f in folders)]
    if not units:
        sys.exit("no target lies in those folders")
    # These make the generated headers, and compile nothing.
    generators = [f"cmake_object_order_depends_target_{unit.name}" for unit in units]
    subprocess.run(["ninja", "--quiet", "-C", build, *generators], check=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(lambda unit: check(unit, build), units))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
