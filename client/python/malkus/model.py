"""A model, and the commands that take one."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack

from malkus import options as keywords
from malkus._keywords import command
from malkus._models.composed import Composed, Part
from malkus._models.source import Source
from malkus._transport.connection import Connection

if TYPE_CHECKING:
    from malkus._commands.bode import Bode
    from malkus._commands.calibrate import Calibration
    from malkus._commands.check import Check
    from malkus._commands.control import Linearization, Observer, Regulator
    from malkus._commands.export import Export
    from malkus._commands.fit import Fit
    from malkus._commands.live import Live
    from malkus._commands.lyapunov import Lyapunov
    from malkus._commands.run import Run
    from malkus._commands.sweep import Sweep


class Model(Part):
    """A system of differential equations. Its keywords are the keys of a model file.

    >>> drag = malkus.Model(odes={"v": "-0.11*v**2"})
    >>> fall = malkus.Model(
    ...     children={"drag": drag, "gravity": malkus.Model(odes={"v": 9.81})},
    ...     variable_wires=[[["drag.v", "gravity.v"], "v"]],
    ... )
    >>> fall.simulate(t_end=20)["v"][-1].round(4).item()
    9.4436

    A name may be a SymPy symbol, and an expression a SymPy expression. Write `with_` for the key
    `with`. Any model can be a child of any number of others, also one from `load`.

    A model never changes, so threads can share it. The server checks it when it is first used.
    """

    def __init__(self, **keys: Any) -> None:
        self._source: Source = Composed(keys)
        self._connection = Connection()

    @classmethod
    def _of(cls, source: Source, connection: Connection) -> Model:
        model = cls.__new__(cls)
        model._source, model._connection = source, connection
        return model

    def use(
        self,
        with_: keywords.Values | None = None,
        *,
        forward: list[Any] | None = None,
        initial: keywords.Values | None = None,
        replicate: Any = None,
    ) -> Mapping[str, Any]:
        """Return a child that is an instance of this model, with values for its inputs.

        >>> tank = malkus.Model(inputs={"inflow": 0, "k": 1}, odes={"level": "inflow - k*level"})
        >>> tanks = malkus.Model(children={
        ...     "upper": tank.use(initial={"level": 1}),
        ...     "lower": tank.use({"inflow": "upper.level", "k": 0.5}),
        ... })
        >>> tanks.simulate(t_end=1).columns
        ['t', 'upper.level', 'lower.level']
        """
        keys = {"with": with_, "forward": forward, "initial": initial, "replicate": replicate}
        return {"use": self} | {key: value for key, value in keys.items() if value is not None}

    @command(keywords.CheckOptions)
    def check(self, **options: Unpack[keywords.CheckOptions]) -> Check:
        """Return the model's ports, flattened equations and warnings, or raise all its errors.

        >>> check = malkus.load("lorenz").check()
        >>> check.rates["x"], check.ports["rho"].number
        ('sigma*(y - x)', 28.0)
        """
        from malkus._commands.check import check

        return check(self._connection, self._source, options)

    @command(keywords.SimulateOptions)
    def simulate(self, **options: Unpack[keywords.SimulateOptions]) -> Run:
        """Run the model once, and return its rows.

        `set` changes inputs and parameters, `init` changes start values, and `record` chooses the
        columns after t. The rows are `dt` apart, or at `times`, or where `rows_when` turns true.

        >>> falling = malkus.load("falling_object")
        >>> run = falling.simulate(t_end=2, dt=1, set={"m": 80}, init={"v": -5})
        >>> run["v"].round(3).tolist()
        [-5.0, 4.799, 14.47]
        """
        from malkus._commands.simulate import simulate

        return simulate(self._connection, self._source, options)

    @command(keywords.SimulateOptions)
    def chunks(self, **options: Unpack[keywords.SimulateOptions]) -> Generator[Run, None, None]:
        """Run the model as `simulate` does, but yield its rows in pieces, as they come.

        The run goes only as fast as you read, and stops when you leave the loop. The last piece has
        the statistics and the checkpoint.

        >>> pieces = malkus.load("lorenz").chunks(t_end=100, dt=0.001)
        >>> sum(len(piece) for piece in pieces)
        100001
        """
        from malkus._commands.simulate import chunks

        return chunks(self._connection, self._source, options)

    @command(keywords.LiveOptions)
    def live(self, **options: Unpack[keywords.LiveOptions]) -> Live:
        """Start a run that you advance step by step, and whose inputs you set between the steps.

        >>> with malkus.Model(inputs={"u": 0}, odes={"x": "u"}).live() as live:
        ...     row = live.row
        ...     for _ in range(3):
        ...         row = live.step(0.5, set={"u": 1 - row["x"]})
        >>> row
        {'t': 1.5, 'x': 0.875}
        """
        from malkus._commands.live import Live

        return Live(self._connection, self._source, options)

    @command(keywords.SweepOptions)
    def sweep(self, **options: Unpack[keywords.SweepOptions]) -> Sweep:
        """Run the model for each combination of the values in `vary`. Each run gives a row.

        >>> decay = malkus.Model(inputs={"k": 1}, odes={"x": "-k*x"}, initial={"x": 1})
        >>> table = decay.sweep(vary={"k": [1, 2]}, t_end=1)
        >>> table["x.final"].round(4).tolist()
        [0.3679, 0.1353]
        """
        from malkus._commands.sweep import sweep

        return sweep(self._connection, self._source, options)

    @command(keywords.DistillOptions)
    def distill(self, **options: Unpack[keywords.DistillOptions]) -> Fit:
        """Run the model, and learn a small surrogate for the paths in `states` from its rows.

        >>> fit = malkus.load("lorenz").distill(states=["x", "y", "z"], t_end=20, dt=0.005)
        >>> list(fit.equations["z"])
        ['z', 'x*y']
        """
        from malkus._commands.fit import distill

        return distill(self._connection, self._source, options)

    @command(keywords.CalibrateOptions)
    def calibrate(
        self, data: keywords.Data | None = None, **options: Unpack[keywords.CalibrateOptions]
    ) -> Calibration:
        """Estimate parameters and start values from measurements.

        `data` is a DataFrame, a dict of arrays, a run or a file's path, or a list of those. A
        PEtab problem has its own: `malkus.load("problem.yaml").calibrate()`.

        >>> decay = malkus.Model(inputs={"k": 1}, odes={"x": "-k*x"}, initial={"x": 1})
        >>> data = {"t": [0, 1, 2, 3, 4], "x": [1, 0.62, 0.36, 0.23, 0.13]}
        >>> round(decay.calibrate(data, estimate=["k"]).estimates["k"].value, 2)
        0.5
        """
        from malkus._commands.calibrate import calibrate

        return calibrate(self._connection, self._source, data, options)

    @command(keywords.LinearizeOptions)
    def linearize(self, **options: Unpack[keywords.LinearizeOptions]) -> Linearization:
        """Find an equilibrium `near` a guess, and the matrices and eigenvalues there.

        >>> pendulum = malkus.Model(inputs={"u": 0}, odes={"x": "v", "v": "u - 4*sin(x) - v"})
        >>> pendulum.linearize(inputs=["u"]).a.tolist()
        [[0.0, 1.0], [-4.0, -1.0]]
        """
        from malkus._commands.control import linearize

        return linearize(self._connection, self._source, options)

    @command(keywords.LqrOptions)
    def lqr(self, **options: Unpack[keywords.LqrOptions]) -> Regulator:
        """Design the optimal linear feedback around an equilibrium. Its `law` is ready for `set`.

        >>> unstable = malkus.Model(inputs={"u": 0}, odes={"x": "x + u"})
        >>> regulator = unstable.lqr(inputs=["u"], q=3)
        >>> regulator.gain.round(6).tolist()
        [[3.0]]
        >>> run = unstable.simulate(set=regulator.law, init={"x": 1}, t_end=1)
        >>> run["x"][-1].round(4).item()
        0.1353
        """
        from malkus._commands.control import lqr

        return lqr(self._connection, self._source, options)

    @command(keywords.BodeOptions)
    def bode(self, **options: Unpack[keywords.BodeOptions]) -> Bode:
        """Give the frequency response at an equilibrium, or a loop's with its margins.

        >>> loop = malkus.Model(outputs={"u": "-x"}, odes={"x": "delay(u, 0.5)"})
        >>> round(loop.bode(break_at="u").phase_margin_degrees, 3)
        61.352
        """
        from malkus._commands.bode import bode

        return bode(self._connection, self._source, options)

    @command(keywords.KalmanOptions)
    def kalman(self, **options: Unpack[keywords.KalmanOptions]) -> Observer:
        """Design the steady Kalman filter around an equilibrium. Its `model` is the observer.

        >>> walk = malkus.Model(inputs={"u": 0}, odes={"x": "u"})
        >>> walk.kalman(outputs=["x"], process_noise=4, sensor_noise=1).gain.round(6).tolist()
        [[2.0]]
        """
        from malkus._commands.control import kalman

        return kalman(self._connection, self._source, options)

    @command(keywords.LyapunovOptions)
    def lyapunov(self, **options: Unpack[keywords.LyapunovOptions]) -> Lyapunov:
        """Measure the mean rates at which nearby runs part, through switches, events and ticks.

        >>> malkus.load("lorenz").lyapunov(count=1).exponents.round(1).tolist()
        [0.9]
        """
        from malkus._commands.lyapunov import lyapunov

        return lyapunov(self._connection, self._source, options)

    @command(keywords.ExportOptions)
    def export(
        self,
        to: Literal["c", "fmu", "yaml", "json", "latex"],
        output: keywords.FilePath | None = None,
        **options: Unpack[keywords.ExportOptions],
    ) -> Export:
        """Return the model in another format, with the options built in.

        `output` is a file to write it to, or for C a folder. An FMU gets a binary if this machine
        has a C compiler.

        >>> sorted(malkus.load("lorenz").export("c").files)
        ['lorenz.c', 'lorenz.h', 'main.c']
        """
        from malkus._commands.export import export

        return export(self._connection, self._source, to, output, options)

    def save(self, path: keywords.FilePath) -> None:
        """Write the model as one YAML file, which `load` and the command line read.

        >>> malkus.Model(odes={"x": "1 - x"}).save("lag.yaml")
        >>> malkus.load("lag.yaml").check().rates
        {'x': '1 - x'}
        """
        self.export("yaml", path)

    def __repr__(self) -> str:
        return f"<malkus.Model {self._source.summary()}>"

    def _repr_latex_(self) -> str | None:
        from malkus._commands.check import typeset

        return typeset(self._connection, self._source)
