"""Estimates a model's parameters from measurements."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from malkus._commands import html, plots
from malkus._commands.data import LAYOUT, datasets
from malkus._commands.extras import need
from malkus._commands.fit import await_result
from malkus._commands.request import entries, interval, path_of, request_for
from malkus._commands.results import Array, Statistics, aligned, read, value_of
from malkus._models.source import Files, Source
from malkus._transport.connection import Connection
from malkus.errors import NoSolutionError, RequestError, warn
from malkus.model import Model
from malkus.v1 import calibration_pb2 as api

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

HEADER = ("estimate", "value", "std_error", "low", "high", "standing")


@dataclasses.dataclass(frozen=True)
class Estimate:
    """One number, with its 95 % interval. What the data do not determine has no `std_error`."""

    value: float
    std_error: float | None
    low: float | None
    high: float | None
    guess: float
    standing: Literal["determined", "undetermined", "at_bound"] | None


@dataclasses.dataclass(frozen=True)
class ColumnNoise:
    measurements: int
    deviation: float
    correlation: float  # Between one residual and the next.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """The model against one column of one dataset, and on a finer grid with its 95 % band."""

    dataset: str
    column: str
    t: Array
    measured: Array
    fitted: Array
    curve_t: Array
    curve: Array
    low: Array
    high: Array
    axis: str  # What `t` holds if not times, as across a PEtab problem's conditions.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Estimates by path. `model` has them built in.

    >>> growth = malkus.Model(inputs={"r": 1}, odes={"x": "r"})
    >>> data = {"t": [0, 1, 2, 3], "x": [0.1, 1.9, 4.1, 5.9]}
    >>> result = growth.calibrate(data, estimate="r")
    >>> result.estimates["r"].low < 2 < result.estimates["r"].high
    True
    >>> result.model.simulate(t_end=10)["x"][-1].round(1).item()
    19.9
    """

    estimates: dict[str, Estimate]
    model: Model
    converged: bool
    rss: float
    negative_log_likelihood: float
    measurements: int
    noise: dict[str, ColumnNoise]
    correlations: Array  # In the order of `estimates`.
    curves: list[Curve]
    notes: list[str]
    warnings: list[str]
    starts: int
    starts_at_optimum: int
    evaluations: int
    statistics: Statistics | None
    # The rest is for a PEtab problem. Its tables are text, with tabs.
    chi2: float | None
    negative_log_posterior: float | None
    optima: Array  # Where the searches ended, best first.
    parameter_table: str
    simulation_table: str

    def to_pandas(self) -> pandas.DataFrame:
        """Return the estimates, with a row for each path.

        >>> growth = malkus.Model(inputs={"r": 1}, odes={"x": "r"})
        >>> result = growth.calibrate({"t": [0, 1, 2], "x": [0, 2.1, 3.9]}, estimate="r")
        >>> result.to_pandas().loc["r", "value"].round(2).item()
        1.98
        """
        frame = need("pandas", "to_pandas()").DataFrame(self._rows(), columns=HEADER)
        return frame.astype(dict.fromkeys(HEADER[1:-1], float)).set_index(HEADER[0])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the measurements against the model, with a panel for each column.

        >>> growth = malkus.Model(inputs={"r": 1}, odes={"x": "r"})
        >>> result = growth.calibrate({"t": [0, 1, 2], "x": [0, 2.1, 3.9]}, estimate="r")
        >>> result.plot().figure.savefig("calibration.png")
        """

        # Panels share their axis, so they show the courses in time if there are any.
        axis = min(each.axis for each in self.curves)
        shown = [each for each in self.curves if each.axis == axis]

        def panel(name: str, axes: Any) -> None:
            for each in (curve for curve in shown if curve.column == name):
                (line,) = axes.plot(each.curve_t, each.curve, label=plots.label(name))
                colour = line.get_color()
                axes.plot(each.t, each.measured, ".", color=colour, markersize=4)
                if len(each.low):
                    axes.fill_between(each.curve_t, each.low, each.high, color=colour, alpha=0.2)

        names = (each.column for each in shown)
        return plots.draw({name: functools.partial(panel, name) for name in names}, axis or "t", ax)

    def _rows(self) -> list[list[Any]]:
        return [[k, *(getattr(v, x) for x in HEADER[1:])] for k, v in self.estimates.items()]

    def _sentences(self) -> list[str]:
        total = f"the squared residuals of {self.measurements} measurements sum to {self.rss:.6g}"
        if self.chi2 is not None:
            total = f"the negative log-likelihood is {self.negative_log_likelihood:.4f}"
        return [total, *(f"note: {each}" for each in self.notes)]

    def __repr__(self) -> str:
        return "\n".join([aligned([HEADER, *self._rows()]), "", *self._sentences()])

    def _repr_html_(self) -> str:
        sentences = [*self._sentences(), *(f"warning: {each}" for each in self.warnings)]
        return html.table(HEADER, self._rows()) + html.bullets(sentences)


def calibrate(
    connection: Connection, source: Source, data: Any, options: Mapping[str, Any]
) -> Calibration:
    measured = [] if data is None else datasets(data, options)
    request = api.CalibrateRequest(data=measured, include_plot_data=True, include_tables=True)
    own = (*LAYOUT, "bounds")
    request_for(request, connection, source, {k: v for k, v in options.items() if k not in own})
    try:
        for key, ends in entries(options.get("bounds", {})):
            bound(request, path_of(key), interval(ends, "lower_bound", "upper_bound"))
    except (TypeError, ValueError) as error:
        raise RequestError(f"bounds: {error}") from None
    responses = connection.stream(
        "CalibrationService/Calibrate", request.SerializeToString(), options.get("timeout")
    )
    result = await_result(responses, api.CalibrateResponse, options).result
    correlations = value_of(result, "correlations")
    calibration = read(
        Calibration,
        result,
        estimates={each.path: read(Estimate, each) for each in result.estimates},
        model=Model._of(Files({"<calibrated>": result.model_yaml.encode()}), connection),
        noise={each.column: read(ColumnNoise, each) for each in result.noise},
        correlations=correlations.reshape(2 * [round(len(correlations) ** 0.5)]),
        curves=[read(Curve, each) for each in result.curves],
    )
    if not calibration.converged:
        failure = NoSolutionError(*calibration.warnings[:1])
        failure.result = calibration
        raise failure
    warn(calibration.warnings)
    return calibration


def bound(request: api.CalibrateRequest, path: str, ends: dict[str, Any]) -> None:
    """An array's bounds are those of each of its elements."""
    bounded = [x for x in request.estimate if path in (x.path, re.sub(r"\[.*\]", "", x.path))]
    if not bounded:
        raise ValueError(f"{path} is not in `estimate`")
    for each in bounded:
        each.MergeFrom(api.Estimated(**ends))
