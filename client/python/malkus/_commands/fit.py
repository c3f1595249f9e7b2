"""Learns equations from data, or from a model's runs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from malkus._commands import html, plots
from malkus._commands.data import LAYOUT, datasets
from malkus._commands.progress import Progress
from malkus._commands.request import fill, request_for
from malkus._commands.results import Array, Statistics, read, value_of
from malkus._models.source import Files, Source
from malkus._transport.connection import Connection
from malkus._transport.statuses import run_error
from malkus.errors import RunError, ServerError, warn
from malkus.model import Model
from malkus.v1 import identification_pb2 as api

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PART_BYTES = 256 << 10
COLOURS = {"good": "#1a7f37", "doubtful": "#9a6700", "bad": "#cf222e"}


@dataclasses.dataclass(frozen=True)
class TermStatistics:
    inclusion: float  # The share of the ensemble that chose the term.
    low: float  # The ends of a 95 % interval.
    high: float


@dataclasses.dataclass(frozen=True)
class StateStatistics:
    data_mean: float
    data_std: float
    surrogate_mean: float
    surrogate_std: float
    distance: float  # Between the two distributions, in standard deviations of the data.


@dataclasses.dataclass(frozen=True)
class UnusedSpan:
    trajectory: int
    t_first: float
    t_last: float
    cause: Literal["gap", "glitch", "other_law"]


@dataclasses.dataclass(frozen=True)
class UnmeasuredState:
    name: str
    kind: Literal["rate", "lag", "dead_time"]
    source: str
    time: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Data, and the surrogate's run from their first row. That is shorter than `t` if it failed."""

    t: Array
    data: dict[str, Array]
    surrogate: dict[str, Array]


@dataclasses.dataclass(frozen=True, eq=False)
class TestScore:
    """How the surrogate, running freely, follows a record that it was not fitted to."""

    name: str
    rows: int
    rmse: dict[str, float]  # For each state. Empty if the run failed.
    data_std: dict[str, float]
    failure: RunError | None
    comparison: Comparison


@dataclasses.dataclass(frozen=True, eq=False)
class Validation:
    """How the surrogate fares when it is simulated."""

    verdict: Literal["good", "doubtful", "bad"]
    reasons: list[str]
    stays_finite: bool
    horizon: float  # How long a forecast stays right.
    horizon_is_lower_bound: bool
    persistence_horizon: float  # The same for the forecast that nothing changes.
    statistics: dict[str, StateStatistics]
    comparison: Comparison
    speedup: float | None  # From `distill`.
    held_out: list[tuple[dict[str, float], Validation]]  # From `distill` with `vary`.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Learnt equations. `model` runs them, and `verdict` says whether to trust them.

    >>> fit = malkus.fit(malkus.load("lorenz").simulate(t_end=20, dt=0.005))
    >>> fit.verdict, round(fit.equations["y"]["x*z"], 3)
    ('good', -1.0)
    >>> fit.model.save("surrogate.yaml")
    """

    states: list[str]
    inputs: list[str]
    equations: dict[str, dict[str, float]]  # For each state, its terms with their coefficients.
    expressions: dict[str, str]  # For each state, its rate.
    model: Model
    validation: Validation | None  # None with `no_validate`.
    tests: list[TestScore]
    ensemble: dict[str, dict[str, TermStatistics]]
    unmeasured: list[UnmeasuredState]
    unused: list[UnusedSpan]
    notes: list[str]
    warnings: list[str]
    rows_used: int
    candidate_count: int
    fit_seconds: float
    statistics: Statistics | None  # Of the runs that `distill` made.

    @property
    def verdict(self) -> Literal["good", "doubtful", "bad"] | None:
        return self.validation.verdict if self.validation else None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the surrogate's run over the first `test`, or else over the start of the data.

        >>> fit = malkus.load("lorenz").distill(t_end=20, dt=0.005)
        >>> fit.plot().figure.savefig("fit.png")
        """
        compared = self.tests[0] if self.tests else self.validation
        if compared is None:
            raise ValueError("with `no_validate`, there is no run of the surrogate to draw")
        both = compared.comparison

        def panel(state: str, axes: Any) -> None:
            run = both.surrogate.get(state, both.t[:0])
            axes.plot(both.t, both.data[state], color="0.65", linewidth=2.5, label="data")
            axes.plot(both.t[: len(run)], run, linewidth=1, label="surrogate")
            if state == next(iter(both.data)):
                axes.legend(loc="upper right")

        return plots.draw({state: functools.partial(panel, state) for state in both.data}, "t", ax)

    def _shown(self) -> tuple[list[tuple[str, str]], list[str]]:
        """Return the equations with six digits, and the sentences that go with the verdict."""
        number = r"(?<![\w.])\d+\.\d+(e[-+]?\d+)?"
        rates = [
            (f"{state}'", re.sub(number, lambda found: f"{float(found[0]):.6g}", expression))
            for state, expression in self.expressions.items()
        ]
        sentences = list(self.validation.reasons) if self.validation else []
        for test in self.tests:
            errors = ", ".join(f"{error:.3g} in {state}" for state, error in test.rmse.items())
            sentences.append(f"{test.name}: {test.failure or 'the error is ' + errors}")
        return rates, sentences

    def __repr__(self) -> str:
        rates, sentences = self._shown()
        verdict = ["", f"verdict: {self.verdict}"] if self.verdict else []
        lines = [*map(" = ".join, rates), *verdict, *(f"  - {x}" for x in sentences)]
        return "\n".join(lines + [f"note: {x}" for x in self.notes])

    def _repr_html_(self) -> str:
        rates, sentences = self._shown()
        shown = html.table(["rate", "learnt equation"], rates, align="left")
        if self.verdict:
            shown += f'<p>verdict: <b style="color: {COLOURS[self.verdict]}">{self.verdict}</b></p>'
        sentences += [f"note: {x}" for x in self.notes]
        return shown + html.bullets(sentences + [f"warning: {x}" for x in self.warnings])


def fit(connection: Connection, data: Any, options: Mapping[str, Any]) -> Fit:
    first = api.FitStreamRequest(options={"include_plot_data": True})
    fill(first, {k: v for k, v in options.items() if k not in (*LAYOUT, "test")})
    records = [(each, False) for each in datasets(data, options)]
    records += [(each, True) for each in datasets(options.get("test", []), options, "test")]

    def requests() -> Iterator[bytes]:
        yield first.SerializeToString()
        for record, is_test in records:
            content = record.file
            for start in range(0, max(len(content), 1), PART_BYTES):
                part = api.FitStreamRequest(
                    data=None if start else record, continues=start > 0, test=is_test
                )
                part.data.file = content[start : start + PART_BYTES]
                yield part.SerializeToString()

    responses = connection.stream(
        "IdentificationService/FitStream", requests, options.get("timeout")
    )
    return fit_of(await_result(responses, api.FitStreamResponse, options).result, connection, None)


def distill(connection: Connection, source: Source, options: Mapping[str, Any]) -> Fit:
    request = api.DistillRequest(options={"include_plot_data": True})
    request_for(request, connection, source, options)
    responses = connection.stream(
        "IdentificationService/Distill", request.SerializeToString(), options.get("timeout")
    )
    last = await_result(responses, api.DistillResponse, options)
    return fit_of(last.result, connection, value_of(last, "statistics"))


def await_result(
    responses: Generator[bytes, None, None], kind: Any, options: Mapping[str, Any]
) -> Any:
    """Show a call's progress, and return the message that has its result."""
    last = kind()
    with contextlib.closing(responses), Progress(options) as progress:
        for response in map(kind.FromString, responses):
            if response.HasField("progress"):
                progress.update(response.progress.stage, response.progress.fraction)
            elif response.HasField("result"):
                last = response
    if not last.HasField("result"):
        raise ServerError("the server ended the call without a result")
    return last


def fit_of(result: api.FitResult, connection: Connection, statistics: Statistics | None) -> Fit:
    equations = {equation.state: equation for equation in result.equations}
    found = read(
        Fit,
        result,
        equations={k: {x.name: x.coefficient for x in v.terms} for k, v in equations.items()},
        expressions={state: equation.expression for state, equation in equations.items()},
        model=Model._of(Files({"<surrogate>": result.surrogate_yaml.encode()}), connection),
        validation=validation_of(result.validation) if result.HasField("validation") else None,
        tests=[score_of(each) for each in result.tests],
        ensemble={
            state: {term.name: read(TermStatistics, term) for term in equation.ensemble}
            for state, equation in equations.items()
            if equation.ensemble
        },
        unmeasured=[read(UnmeasuredState, each) for each in result.unmeasured],
        unused=[read(UnusedSpan, each) for each in result.unused],
        statistics=statistics,
    )
    warn(found.warnings)
    return found


def validation_of(message: api.Validation) -> Validation:
    return read(
        Validation,
        message,
        statistics={each.state: read(StateStatistics, each) for each in message.statistics},
        comparison=read(Comparison, message.comparison),
        held_out=[(value_of(x, "values"), validation_of(x.validation)) for x in message.held_out],
    )


def score_of(message: api.TestScore) -> TestScore:
    return read(
        TestScore,
        message,
        rmse={each.state: each.rmse for each in message.errors},
        data_std={each.state: each.data_std for each in message.errors},
        failure=run_error(message.failure) if message.HasField("failure") else None,
        comparison=read(Comparison, message.comparison),
    )
