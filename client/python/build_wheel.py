"""Build the wheel that has the server inside: build_wheel.py BUILD_FOLDER OUTPUT_FOLDER.

It is the client's own wheel, with the built programs and every library that they load except glibc.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GLIBC = re.compile(r"ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so\.\d+")
UNITS = Path("/usr/share/xml/udunits")
COMMANDS = """[console_scripts]
malkus = malkus.__main__:malkus
malkus-server = malkus.__main__:server
"""


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def unpacked_client(scratch: Path) -> Path:
    """Build the client's wheel from a copy, since setuptools writes beside its sources."""
    source = scratch / "source"
    shutil.copytree(ROOT / "client/python/malkus", source / "client/python/malkus")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", "wheel", *offline, "--wheel-dir", scratch, source)
    run(sys.executable, "-m", "wheel", "unpack", "--dest", scratch / "tree", *scratch.glob("*.whl"))
    return next((scratch / "tree").iterdir())


def libraries_of(programs: list[Path]) -> dict[str, Path]:
    """Return where the libraries are that the programs load, directly or not, by their names."""
    # The machine's own choice of BLAS may be OpenBLAS, which is several times as large.
    plain = ":".join(f"/usr/lib/{platform.machine()}-linux-gnu/{x}" for x in ("blas", "lapack"))
    listed = run("env", f"LD_LIBRARY_PATH={plain}", "ldd", *programs)
    if "not found" in listed:
        sys.exit(f"a library is missing:\n{listed}")
    found = re.findall(r"(\S+) => (/.*) \(", listed)
    return {name: Path(path) for name, path in found if not GLIBC.fullmatch(name)}


def add_programs(installed: Path, bundle: Path) -> list[Path]:
    """Return the system's files that went into the bundle."""
    shutil.copytree(installed / "bin", bundle / "bin")
    shutil.copytree(UNITS, bundle / "udunits")
    (bundle / "lib").mkdir()
    programs = list((bundle / "bin").iterdir())
    libraries = libraries_of(programs)
    for name, path in libraries.items():
        copy = shutil.copy(path, bundle / "lib" / name)
        if run("patchelf", "--print-rpath", copy).strip():
            run("patchelf", "--remove-rpath", copy)
    # Unlike RUNPATH, RPATH also holds for the libraries' libraries, and beats LD_LIBRARY_PATH.
    for program in programs:
        run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", program)
    return [*libraries.values(), UNITS / "udunits2.xml"]


def add_licences(installed: Path, bundled: list[Path], folder: Path) -> None:
    shutil.copytree(installed / "share/doc/malkus/third-party", folder)
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    # dpkg knows some files under /lib, and some under /usr/lib.
    owners = run("dpkg-query", "--search", *(f"*/{path.resolve().name}" for path in bundled))
    for package in set(re.findall(r"(?m)^([^\s:,]+)[:,]", owners)):
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")


def platform_tag(bundle: Path) -> str:
    """Name the oldest glibc that has all that the files need."""
    needs = run("objdump", "--private-headers", *bundle.glob("bin/*"), *bundle.glob("lib/*"))
    minor = max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)))
    return f"manylinux_2_{minor}_{platform.machine()}"


def main(build: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        installed, tree = scratch / "installed", unpacked_client(scratch)
        run("cmake", "--install", build, "--component=programs", "--strip", "--prefix", installed)
        bundle, (metadata,) = tree / "malkus/_programs", tree.glob("*.dist-info")
        add_licences(installed, add_programs(installed, bundle), metadata / "licenses")
        (metadata / "entry_points.txt").write_text(COMMANDS)
        text = (metadata / "WHEEL").read_text().replace("Purelib: true", "Purelib: false")
        (metadata / "WHEEL").write_text(text.replace("none-any", f"none-{platform_tag(bundle)}"))
        output.mkdir(parents=True, exist_ok=True)
        for old in output.glob("malkus-*.whl"):
            old.unlink()
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", output, tree)
    (wheel,) = output.glob("malkus-*.whl")
    print(f"{os.path.relpath(wheel)}: {wheel.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
