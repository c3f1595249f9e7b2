"""Adds a binary to an FMU, as the command line does."""

import io
import os
import pathlib
import platform
import subprocess
import sys
import tempfile
import zipfile


def texts_of(fmu: bytes) -> dict[str, str]:
    """Return the files of an FMU that has no binary yet."""
    with zipfile.ZipFile(io.BytesIO(fmu)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def with_binary(fmu: bytes, name: str, source: str, version: int) -> tuple[bytes, list[str]]:
    """Return the FMU, and a warning if it has to stay without a binary."""
    try:
        library = compiled(source)
    except OSError as error:
        why = f"the FMU has its sources but no binary, since {error}; an importer must compile it"
        return fmu, [f"warning: {why}"]
    machine = platform.machine().replace("arm64", "aarch64")
    folder = f"{machine}-{sys.platform}" if version == 3 else f"{sys.platform}64"
    extension = "dylib" if sys.platform == "darwin" else "so"
    whole = io.BytesIO(fmu)
    with zipfile.ZipFile(whole, "a") as archive:
        entry = zipfile.ZipInfo(f"binaries/{folder}/{name}.{extension}")
        entry.external_attr = archive.infolist()[0].external_attr
        archive.writestr(entry, library, zipfile.ZIP_DEFLATED)
    return whole.getvalue(), []


def compiled(source: str) -> bytes:
    if sys.platform not in ("linux", "darwin"):
        raise OSError("one is only compiled on Linux and macOS")
    compiler = os.environ.get("CC", "").split() or ["cc"]
    flags = ["-std=c99", "-O2", "-ffp-contract=off", "-fPIC", "-shared"]
    flags += os.environ.get("CFLAGS", "").split()
    with tempfile.TemporaryDirectory(prefix="malkus-fmu-") as folder:
        c, library = pathlib.Path(folder, "fmu.c"), pathlib.Path(folder, "fmu.so")
        c.write_bytes(source.encode())
        command = [*compiler, *flags, str(c), "-o", str(library), "-lm"]
        try:
            run = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise OSError(f"there is no C compiler ({compiler[0]}: {error.strerror})") from None
        if run.returncode != 0:
            raise OSError(f"the C compiler ({compiler[0]}) failed: {run.stderr.strip()[:1000]}")
        return library.read_bytes()
