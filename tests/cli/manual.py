"""Reads and runs the examples of the manual."""

import math
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import ENVIRONMENT, MALKUS, PATIENCE, ROOT


def blocks(page: str, language: str, section: str = "") -> list[str]:
    """Return a page's code in that language: all of it, or that up to the next heading."""
    text = (ROOT / page).read_text()
    if section:
        text = re.split(rf"(?m)^##+ {re.escape(section)}\n", text)[1]
        text = re.split(r"(?m)^##+ ", text)[0]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def examples(page: str) -> Iterator[tuple[str, str, str | None]]:
    """Yield each block's language, its code, and what goes with it.

    For commands that is the output shown right after them. For any other block it is the name of
    the file that the reader is told to save it in.
    """
    pattern = r"(?:`([\w.]+\.\w+)`:\n\n)?```(\w+)\n(.*?)```\n(?:```\n(.*?)```\n)?"
    for match in re.finditer(pattern, (ROOT / page).read_text(), re.DOTALL):
        name, language, code, shown = match.groups()
        yield language, code, shown if language == "sh" else name


def saved_file(page: str, name: str) -> str:
    (text,) = (code for _, code, saved_as in examples(page) if saved_as == name)
    return text


def shows(shown: str, output: str) -> bool:
    """Whether the output is as shown. Numbers need agree to five digits, and … is any text."""
    number = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
    parts = re.split(number, shown)
    pattern = number.join(re.escape(text).replace("…", ".*?") for text in parts[::2])
    match = re.fullmatch(pattern, output, re.DOTALL)
    return match is not None and all(
        math.isclose(float(expected), float(found), rel_tol=1e-5)
        for expected, found in zip(parts[1::2], match.groups())
    )


def run_script(script: str, folder: Path, **variables: str) -> str:
    """Return the output of shell commands, which must all succeed. `malkus` is the tested one."""
    env = ENVIRONMENT | variables
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=env | {"PATH": os.pathsep.join([str(Path(MALKUS).parent), env["PATH"]])},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, (
        f"{script}\nended with {done.returncode}:\n{done.stdout[-1000:]}{done.stderr}"
    )
    return done.stdout


def client_project(finding: str) -> dict[str, str]:
    """Return the files of the manual's C++ project, which gets the client in one of two ways."""
    project, fetch = blocks("docs/api.md", "cmake")
    (program,) = blocks("docs/api.md", "cpp")
    if finding == "fetch":
        project, count = re.subn(r"find_package\(malkus.*\n", lambda _: fetch, project)
        assert count == 1
    return {"CMakeLists.txt": project, "speeds.cc": program}
