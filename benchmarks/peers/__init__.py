"""Installs the peers from conda-forge and builds their drivers, when they are first needed.

They are kept in build/peers, or in the folder that MALKUS_PEERS names.
"""

import json
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import ROOT, BenchmarkError, Figures, run

SOURCES = Path(__file__).resolve().parent
FOLDER = Path(os.environ.get("MALKUS_PEERS", ROOT / "build/peers")).resolve()


def environment(name: str, packages: Sequence[str]) -> Path:
    """Return the folder of a conda environment that has those packages."""
    prefix = FOLDER / name
    installed = [path.name for path in prefix.glob("conda-meta/*.json")]
    wanted = [package.replace("=", "-") for package in packages]
    if not all(any(name.startswith(package) for name in installed) for package in wanted):
        if not shutil.which("micromamba"):
            raise BenchmarkError("the peers come from conda-forge, so micromamba must be on PATH")
        print(f"installing {' '.join(packages)} into {prefix}", file=sys.stderr)
        verb = "install" if installed else "create"
        run("micromamba", verb, "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix


def program(name: str, compiler: object, *flags: object) -> Path:
    """Return the driver built from NAME.cc in this folder, optimised for this CPU."""
    source, built = SOURCES / f"{name}.cc", FOLDER / name
    stamp = built.with_suffix(".built-from")
    recipe = f"{compiler} {flags}\n{source.read_text()}{(SOURCES / 'timing.h').read_text()}"
    if not built.exists() or not stamp.exists() or stamp.read_text() != recipe:
        print(f"building {built}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        run(compiler, "-O3", "-march=native", source, "-o", built, *flags)
        stamp.write_text(recipe)
    return built


def linked_in(prefix: Path) -> list[object]:
    """Return the flags that find an environment's headers and libraries."""
    return ["-isystem", prefix / "include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]


def heyoka_program(name: str) -> Path:
    # The version is pinned so that timings stay comparable. Before raising it, check that no JIT
    # cache on disk shortens compile_seconds.
    packages = ["heyoka=7.9.1", "gxx_linux-64=14", "libboost-devel", "tbb-devel", "fmt"]
    prefix = environment("env", packages)
    libraries = ["-lheyoka", "-lfmt", "-lboost_serialization", "-lmp++", "-lmpfr", "-lgmp"]
    # heyoka's headers need C++23, so the environment's own compiler is used.
    compiler = prefix / "bin/x86_64-conda-linux-gnu-g++"
    return program(name, compiler, "-std=c++23", *linked_in(prefix), *libraries)


def heyoka(*arguments: object, error: float = math.inf) -> Figures:
    """Run a workload of heyoka_peer.cc, which must be within that error."""
    figures: Figures = json.loads(run(heyoka_program("heyoka_peer"), *arguments).stdout)
    if not figures["error"] <= error:
        raise BenchmarkError(f"heyoka's error in {arguments} is {figures['error']}")
    return figures


def heyoka_smooth(model: str, order: int, mode: str) -> Figures:
    """Run a model of heyoka_smooth.cc."""
    return json.loads(run(heyoka_program("heyoka_smooth"), model, order, mode).stdout)


def heyoka_wheels(order: int, runs: int) -> Figures:
    """Run the sweep of heyoka_wheels.cc."""
    return json.loads(run(heyoka_program("heyoka_wheels"), order, runs).stdout)


def wheel_lanes(runs: int) -> Figures:
    """Run the sweep of wheel_lanes.cc."""
    maths = ["-fno-math-errno", "-fno-trapping-math", "-ffinite-math-only"]
    flags = ["-std=c++20", "-mprefer-vector-width=512", "-Wno-psabi", *maths]
    return json.loads(run(program("wheel_lanes", "g++", *flags), runs).stdout)


def cvode_wheel(rtol: float, runs: int) -> Figures:
    """Run cvode_wheel.cc on conda-forge's SUNDIALS, which unlike Debian's is optimised."""
    prefix = environment("sundials", ["sundials=7.9.0"])
    libraries = ["-lsundials_cvode", "-lsundials_core"]
    driver = program("cvode_wheel", "g++", "-std=c++20", *linked_in(prefix), *libraries)
    return json.loads(run(driver, rtol, rtol / 100, runs).stdout)
