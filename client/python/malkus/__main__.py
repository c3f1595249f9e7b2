"""The commands `malkus` and `malkus-server` that the wheel installs, and `python -m malkus`."""

import os
import signal
import sys
from typing import NoReturn

from malkus._transport.programs import find_program
from malkus.errors import Error


def become(name: str) -> NoReturn:
    try:
        program, environment = find_program(name)
    except Error as error:
        sys.exit(str(error))
    # Python ignores these, and the program would inherit that.
    for each in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    os.execve(program, [program, *sys.argv[1:]], environment)


def malkus() -> NoReturn:
    become("malkus")


def server() -> NoReturn:
    become("malkus-server")


if __name__ == "__main__":
    malkus()
