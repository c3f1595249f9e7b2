"""Simulate differential equations, fit them to data, and control them.

>>> import malkus
>>> run = malkus.load("waterwheel").simulate(t_end=40, record=["omega"])
>>> run["omega"].shape
(401,)

The work is done by `malkus-server`. The package starts one for itself, unless you `connect` to one
or name one in the variable MALKUS_SERVER.
"""

import importlib
from typing import TYPE_CHECKING

from malkus.errors import (
    Error,
    MalkusWarning,
    ModelError,
    NoSolutionError,
    Problem,
    RequestError,
    RunError,
    ServerError,
)
from malkus.model import Model
from malkus.server import Server, connect, serve

__version__ = "0.1.0"

_default = Server()
load = _default.load
fit = _default.fit
models = _default.models
demo = _default.demo

# These need NumPy or Protobuf, which are imported later, while the private server starts.
_RESULTS = {
    "bands": ["Bands"],
    "bode": ["Bode"],
    "calibrate": ["Calibration", "Estimate"],
    "check": ["BuiltinModel", "Check", "Port"],
    "control": ["Linearization", "Observer", "Regulator"],
    "demo": ["Demo"],
    "export": ["Export"],
    "fit": ["Fit", "Validation"],
    "live": ["Live", "Row"],
    "lyapunov": ["Lyapunov"],
    "results": ["ControllerStatistics", "Statistics"],
    "run": ["Run"],
    "sweep": ["Sweep"],
    "table": ["Table"],
}
if TYPE_CHECKING:
    from malkus._commands.bands import Bands
    from malkus._commands.bode import Bode
    from malkus._commands.calibrate import Calibration, Estimate
    from malkus._commands.check import BuiltinModel, Check, Port
    from malkus._commands.control import Linearization, Observer, Regulator
    from malkus._commands.demo import Demo
    from malkus._commands.export import Export
    from malkus._commands.fit import Fit, Validation
    from malkus._commands.live import Live, Row
    from malkus._commands.lyapunov import Lyapunov
    from malkus._commands.results import ControllerStatistics, Statistics
    from malkus._commands.run import Run
    from malkus._commands.sweep import Sweep
    from malkus._commands.table import Table
else:

    def __getattr__(name: str) -> object:
        if name == "v1":
            return importlib.import_module("malkus.v1")
        for module, names in _RESULTS.items():
            if name in names:
                return getattr(importlib.import_module(f"malkus._commands.{module}"), name)
        raise AttributeError(f"module 'malkus' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Bands",
    "Bode",
    "BuiltinModel",
    "Calibration",
    "Check",
    "ControllerStatistics",
    "Demo",
    "Error",
    "Estimate",
    "Export",
    "Fit",
    "Linearization",
    "Live",
    "Lyapunov",
    "MalkusWarning",
    "Model",
    "ModelError",
    "NoSolutionError",
    "Observer",
    "Port",
    "Problem",
    "Regulator",
    "RequestError",
    "Row",
    "Run",
    "RunError",
    "Server",
    "ServerError",
    "Statistics",
    "Sweep",
    "Table",
    "Validation",
    "connect",
    "demo",
    "fit",
    "load",
    "models",
    "serve",
]
