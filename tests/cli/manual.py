"""Reads and runs the examples of the manual."""

import os
import re
import subprocess
from pathlib import Path

from harness import ENVIRONMENT, MALKUS, PATIENCE, ROOT


def blocks(page: str, language: str, section: str = "") -> list[str]:
    """Return a page's code in that language: all of it, or that up to the next heading."""
    text = (ROOT / page).read_text()
    if section:
        text = re.split(rf"(?m)^##+ {re.escape(section)}\n", text)[1]
        text = re.split(r"(?m)^##+ ", text)[0]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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
    assert done.returncode == 0, f"{script}\nended with {done.returncode}:\n{done.stderr}"
    return done.stdout


def client_project(finding: str) -> dict[str, str]:
    """Return the files of the manual's C++ project, which gets the client in one of two ways."""
    project, fetch = blocks("docs/api.md", "cmake")
    (program,) = blocks("docs/api.md", "cpp")
    if finding == "fetch":
        project, count = re.subn(r"find_package\(malkus.*\n", lambda _: fetch, project)
        assert count == 1
    return {"CMakeLists.txt": project, "speeds.cc": program}
