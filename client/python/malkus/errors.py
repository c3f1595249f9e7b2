"""What can go wrong. Every exception here is an `Error`, and can be pickled."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from malkus._commands.calibrate import Calibration
    from malkus._commands.results import Statistics
    from malkus._commands.run import Run


class Problem(NamedTuple):
    """A fault in a model. `text` is ready to print, with the line at fault and a caret."""

    message: str
    path: str
    file: str
    line: int
    column: int
    text: str


class Error(Exception):
    """The base of all Malkus's exceptions."""


class RequestError(Error, ValueError):
    """An option or the data are faulty, or over one of the server's limits."""


class ModelError(RequestError):
    """The model is faulty. Lines and columns count from 1, and are 0 if they are unknown.

    >>> try:
    ...     malkus.Model(odes={"x": "-x +"}).check()
    ... except malkus.ModelError as error:
    ...     print(error.file, error.line, error.path)
    <model> 3 x
    """

    # These four are those of the first problem.
    file: str = ""
    line: int = 0
    column: int = 0
    path: str = ""
    problems: tuple[Problem, ...] = ()


class RunError(Error):
    """A run failed at `time`. `rows` has the rows before that, if the command gives rows.

    >>> try:
    ...     malkus.Model(odes={"x": "x**2"}, initial={"x": 1}).simulate(t_end=2, dt=0.3)
    ... except malkus.RunError as error:
    ...     print(round(error.time, 3), error.path, len(error.rows))
    1.0 x 4
    """

    time: float = float("nan")
    path: str = ""  # The variable, output or event at fault, if a single one is.
    cause: str = ""
    rows: Run | None = None
    statistics: Statistics | None = None

    @property
    def t(self) -> float:
        """The time, under the name of its column."""
        return self.time


class NoSolutionError(Error):
    """There is no equilibrium or regulator, or a calibration's search did not converge."""

    result: Calibration | None = None  # Where that search stopped.


class ServerError(Error):
    """The server cannot be started or reached, is busy, refuses you, or took too long."""

    code: str = "UNAVAILABLE"  # gRPC's name for it.
    checkpoint: bytes | None = None  # Of a live run whose server shut down. Give it as `resume`.


class MalkusWarning(UserWarning):
    """Something makes a result doubtful. The result also lists it, in `warnings`."""


def warn(texts: Iterable[str]) -> None:
    """Issue warnings, as from the user's line."""
    for text in texts:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("malkus."):
            frame, level = frame.f_back, level + 1
        warnings.warn(text, MalkusWarning, stacklevel=level)
