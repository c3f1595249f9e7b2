"""Runs the command line's demo."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path

from malkus._commands.results import Statistics
from malkus._transport.connection import Connection
from malkus._transport.programs import find_program
from malkus.errors import Error, RequestError, RunError, ServerError
from malkus.options import FilePath

ERRORS: dict[int, type[Error]] = {1: RunError, 2: RequestError}  # By exit status.


@dataclasses.dataclass(frozen=True)
class Demo:
    """The waterwheel against its surrogate. The other files lie beside the `report`."""

    report: Path
    equations: dict[str, dict[str, float]]
    verdict: str
    wheel: Statistics
    surrogate: Statistics


def demo(connection: Connection, output: FilePath) -> Demo:
    program, environment = find_program("malkus")
    token, tls = connection.credentials()
    if tls is not None:
        raise RequestError("for a server with TLS, run the command `malkus demo --tls` instead")
    environment |= {"MALKUS_SERVER": ",".join(connection.addresses()), "MALKUS_TOKEN": token}
    command = [program, "demo", "--json", f"--output={os.path.expanduser(output)}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ERRORS.get(done.returncode, ServerError)(done.stderr.strip())
    result = json.loads(done.stdout)
    runs = (Statistics(**{"controllers": {}} | result[name]) for name in ("wheel", "surrogate"))
    fit = result["fit"]
    return Demo(Path(result["report"]), fit["equations"], fit["validation"]["verdict"], *runs)
