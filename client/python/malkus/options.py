"""The commands' keywords. They are the command line's options, with `_` for `-`.

A keyword fills the request's field of the same name, so a new option needs only its line here.
`_commands/request.py` lists the exceptions. A keyword that is None is left out.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from malkus._commands.run import Run

FilePath: TypeAlias = str | os.PathLike[str]
# Paths or SymPy symbols, with a number, an array, an expression or a SymPy expression for each.
Values: TypeAlias = Mapping[Any, Any]
# A list of names or of SymPy symbols, or "a,b". Where the command line takes NAME=COLUMN, a dict.
Names: TypeAlias = str | Iterable[Any]
# A DataFrame, a dict of arrays, a structured array, a run, or the path of a data file.
Data: TypeAlias = Any


class CallOptions(TypedDict, total=False):
    timeout: float | None  # In seconds.


class ProgressOptions(TypedDict, total=False):
    # By default, long work shows a bar in a notebook or a terminal. A function gets the stage, and
    # the share of it that is done.
    progress: bool | Callable[[str, float], object] | None


class Overrides(CallOptions, total=False):
    set: Values | None  # Inputs and parameters: numbers, arrays, signals of t or feedback laws.
    init: Values | None  # Start values.
    input: Mapping[Any, Data] | None  # Inputs that follow data, a Series, or (times, values).
    interpolate: Literal["linear", "hold"] | None


class LayoutOptions(TypedDict, total=False):
    sample_time: float | None  # The time from row to row, for data with no column of time.
    sheet: str | None  # Of a workbook.


class SolverOptions(Overrides, total=False):
    t_start: float | None
    rtol: float | None
    atol: float | None
    solver: Literal["auto", "taylor", "cvode"] | None
    seed: int | None


class Recorded(TypedDict, total=False):
    record: Names | None


class CheckOptions(Overrides, Recorded, total=False):
    pass


class RunOptions(SolverOptions, Recorded, total=False):
    t_end: float | None
    dt: float | None  # The time between rows.


class RowOptions(RunOptions, LayoutOptions, ProgressOptions, total=False):
    times: ArrayLike | None
    rows_when: Any  # A condition.


class SimulateOptions(RowOptions, total=False):
    sensitivity: Names | None  # Adds the columns "d(x)/d(p)".
    save_checkpoint: bool | FilePath | None  # Fills `Run.checkpoint`. A path also gets the bytes.
    resume: Run | bytes | FilePath | None
    pace: float | None  # The model time that passes in a second.
    pace_from: float | None
    thin_intervals: int | None  # Gives only the rows that a plot this many pixels wide can show.


class LiveOptions(SolverOptions, Recorded, LayoutOptions, total=False):
    dt: float | None  # The time between the rows that `Live.advance` gives.
    resume: Run | bytes | FilePath | None


class VaryOptions(TypedDict, total=False):
    # A list of values, or the command line's "FROM:TO:COUNT", "log:FROM:TO:COUNT",
    # "uniform:LOW:HIGH", "loguniform:LOW:HIGH", "normal:MEAN:STD" or "lognormal:MU:SIGMA".
    vary: Mapping[Any, ArrayLike | str] | None
    vary_init: Mapping[Any, ArrayLike | str] | None
    draws: int | None


class SweepOptions(RowOptions, VaryOptions, total=False):
    runs: Data  # A row for each run, headed by paths, or by "PATH.init".
    reduce: Names | None  # Of final, mean, std, min, max, overshoot, rise, settling and lyapunov.
    bands: ArrayLike | None  # Percentiles over the runs at each time, for `Sweep.bands`.
    after: float | None
    maxima: bool | None
    keep_maxima: int | None
    trajectories: bool | None
    shard: str | tuple[int, int] | None  # "I/N", or (I, N).


class LyapunovOptions(SolverOptions, LayoutOptions, total=False):
    count: int | None  # How many of the largest. By default all, but at most 10.
    after: float | None  # The averages start here. By default, after a tenth of the run.
    t_end: float | None  # By default the run goes on until the exponents have settled.


class ExportOptions(RunOptions, total=False):
    component: str | None  # In C, only this one. A sampled one is a start and a tick function.
    float: bool | None  # A sampled component computes in float.
    fmi: int | None  # For an FMU, the version of the standard: 2 (the default) or 3.


class TermOptions(ProgressOptions, total=False):
    states: Names | None
    inputs: Names | None
    after: float | None
    degree: int | None
    fourier: int | None
    terms: Names | None  # Further candidates: a list, or "A; B".
    exclude: Names | None  # Each is "TERM" or "STATE:TERM".
    fix: Mapping[Any, Any] | Names | None  # {state: {term: coefficient}}, or "STATE:TERM=VALUE".
    threshold: float | None
    ridge: float | None
    ensemble: int | None
    no_validate: bool | None


class DataOptions(LayoutOptions, total=False):
    time: str | None  # The column of time.
    by: str | None  # A column that says which run a row belongs to.


class FitOptions(TermOptions, DataOptions, CallOptions, total=False):
    test: Data  # Records that the fit does not see, and is scored on.
    seed: int | None


class DistillOptions(TermOptions, VaryOptions, RunOptions, LayoutOptions, total=False):
    pass


class CalibrateOptions(SolverOptions, DataOptions, ProgressOptions, total=False):
    estimate: Names | None  # Paths, "PATH.init" for a start value, or {path: guess}.
    bounds: Mapping[Any, tuple[float | None, float | None] | str] | None
    observe: Names | None  # Columns, or {column: expression}.
    inputs: Names | None  # Columns that drive the model, or {path: column}.
    noise: Literal["each", "common", "relative"] | None
    starts: int | None
    evaluate: bool | None
    profile: bool | None


class LinearizeOptions(Overrides, total=False):
    inputs: Names | None
    outputs: Names | None
    near: Values | None  # A guess at the equilibrium.
    hold: Values | None  # Values that the equilibrium must have,
    free: Names | None  # and the inputs that are sought to that end.
    sample_time: float | None  # Gives the discrete system, with the inputs held for this long.


class LqrOptions(LinearizeOptions, total=False):
    q: ArrayLike | Values | None  # A number, a diagonal, a matrix, or {state: weight}.
    r: ArrayLike | Values | None
    clamp: Sequence[Any] | None  # (low, high), or one such pair for each input. None is open.


class BodeOptions(LinearizeOptions, total=False):
    break_at: Any  # The signal at which the loop is opened, in place of `inputs` and `outputs`.
    omega: ArrayLike | None  # Frequencies, or "FROM:TO:COUNT" or "log:FROM:TO:COUNT".


class KalmanOptions(LinearizeOptions, total=False):
    process_noise: ArrayLike | Values | None  # In the forms of `q`.
    sensor_noise: ArrayLike | Values | None
