from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from malkus.v1 import variation_pb2 as _variation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
STATISTIC_FINAL: Statistic
STATISTIC_LYAPUNOV: Statistic
STATISTIC_MAX: Statistic
STATISTIC_MEAN: Statistic
STATISTIC_MIN: Statistic
STATISTIC_OVERSHOOT: Statistic
STATISTIC_RISE: Statistic
STATISTIC_SETTLING: Statistic
STATISTIC_STD: Statistic
STATISTIC_UNSPECIFIED: Statistic

class LocalMaxima(_message.Message):
    __slots__ = ["omitted", "values"]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    omitted: int
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ..., omitted: _Optional[int] = ...) -> None: ...

class RunResult(_message.Message):
    __slots__ = ["continued", "count", "failure", "left_range", "lyapunov", "maxima", "rows", "run", "statistics", "stopped", "values"]
    CONTINUED_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    LEFT_RANGE_FIELD_NUMBER: _ClassVar[int]
    LYAPUNOV_FIELD_NUMBER: _ClassVar[int]
    MAXIMA_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    continued: bool
    count: int
    failure: _run_pb2.RunFailure
    left_range: str
    lyapunov: float
    maxima: _containers.RepeatedCompositeFieldContainer[LocalMaxima]
    rows: _containers.RepeatedScalarFieldContainer[float]
    run: int
    statistics: _containers.RepeatedScalarFieldContainer[float]
    stopped: bool
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, run: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ..., statistics: _Optional[_Iterable[float]] = ..., failure: _Optional[_Union[_run_pb2.RunFailure, _Mapping]] = ..., stopped: bool = ..., maxima: _Optional[_Iterable[_Union[LocalMaxima, _Mapping]]] = ..., rows: _Optional[_Iterable[float]] = ..., continued: bool = ..., left_range: _Optional[str] = ..., lyapunov: _Optional[float] = ..., count: _Optional[int] = ...) -> None: ...

class RunSelection(_message.Message):
    __slots__ = ["count", "first", "stride"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    count: int
    first: int
    stride: int
    def __init__(self, first: _Optional[int] = ..., stride: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class SweepHeader(_message.Message):
    __slots__ = ["columns", "continued", "lyapunov", "mentions", "notes", "parallel_runs", "run_count", "selected_count", "statistics", "table_key", "time_recorded", "varied", "warnings"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONTINUED_FIELD_NUMBER: _ClassVar[int]
    LYAPUNOV_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_RUNS_FIELD_NUMBER: _ClassVar[int]
    RUN_COUNT_FIELD_NUMBER: _ClassVar[int]
    SELECTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    TIME_RECORDED_FIELD_NUMBER: _ClassVar[int]
    VARIED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    continued: bool
    lyapunov: bool
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    notes: _containers.RepeatedScalarFieldContainer[str]
    parallel_runs: int
    run_count: int
    selected_count: int
    statistics: _containers.RepeatedScalarFieldContainer[Statistic]
    table_key: bytes
    time_recorded: bool
    varied: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedCompositeFieldContainer[_model_pb2.Problem]
    def __init__(self, varied: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ..., statistics: _Optional[_Iterable[_Union[Statistic, str]]] = ..., run_count: _Optional[int] = ..., selected_count: _Optional[int] = ..., time_recorded: bool = ..., continued: bool = ..., parallel_runs: _Optional[int] = ..., notes: _Optional[_Iterable[str]] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[_model_pb2.Problem, _Mapping]]] = ..., lyapunov: bool = ..., table_key: _Optional[bytes] = ...) -> None: ...

class SweepRequest(_message.Message):
    __slots__ = ["after", "bands", "draws", "keep_table", "maxima", "model", "options", "packed", "seed", "selection", "sheet", "statistics", "table", "table_key", "trajectories", "vary"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BANDS_FIELD_NUMBER: _ClassVar[int]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    KEEP_TABLE_FIELD_NUMBER: _ClassVar[int]
    MAXIMA_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SHEET_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORIES_FIELD_NUMBER: _ClassVar[int]
    VARY_FIELD_NUMBER: _ClassVar[int]
    after: float
    bands: _containers.RepeatedScalarFieldContainer[float]
    draws: int
    keep_table: bool
    maxima: int
    model: _model_pb2.ModelSource
    options: _run_pb2.RunOptions
    packed: bool
    seed: int
    selection: RunSelection
    sheet: str
    statistics: _containers.RepeatedScalarFieldContainer[Statistic]
    table: _model_pb2.File
    table_key: bytes
    trajectories: bool
    vary: _containers.RepeatedCompositeFieldContainer[_variation_pb2.Variation]
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., vary: _Optional[_Iterable[_Union[_variation_pb2.Variation, _Mapping]]] = ..., table: _Optional[_Union[_model_pb2.File, _Mapping]] = ..., draws: _Optional[int] = ..., seed: _Optional[int] = ..., statistics: _Optional[_Iterable[_Union[Statistic, str]]] = ..., after: _Optional[float] = ..., maxima: _Optional[int] = ..., trajectories: bool = ..., selection: _Optional[_Union[RunSelection, _Mapping]] = ..., sheet: _Optional[str] = ..., bands: _Optional[_Iterable[float]] = ..., packed: bool = ..., keep_table: bool = ..., table_key: _Optional[bytes] = ...) -> None: ...

class SweepResponse(_message.Message):
    __slots__ = ["bands", "header", "results", "runs_ended", "summary"]
    BANDS_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    RUNS_ENDED_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    bands: _containers.RepeatedScalarFieldContainer[float]
    header: SweepHeader
    results: _containers.RepeatedCompositeFieldContainer[RunResult]
    runs_ended: int
    summary: SweepSummary
    def __init__(self, header: _Optional[_Union[SweepHeader, _Mapping]] = ..., results: _Optional[_Iterable[_Union[RunResult, _Mapping]]] = ..., runs_ended: _Optional[int] = ..., summary: _Optional[_Union[SweepSummary, _Mapping]] = ..., bands: _Optional[_Iterable[float]] = ...) -> None: ...

class SweepSummary(_message.Message):
    __slots__ = ["failed_count", "statistics"]
    FAILED_COUNT_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    failed_count: int
    statistics: _run_pb2.RunStatistics
    def __init__(self, statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ..., failed_count: _Optional[int] = ...) -> None: ...

class Statistic(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
