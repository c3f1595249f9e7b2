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

class ColumnRoles(_message.Message):
    __slots__ = ["inputs", "states", "time"]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    states: _containers.RepeatedScalarFieldContainer[str]
    time: str
    def __init__(self, states: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., time: _Optional[str] = ...) -> None: ...

class ColumnSummary(_message.Message):
    __slots__ = ["heading", "name", "numeric", "time"]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMERIC_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    heading: str
    name: str
    numeric: bool
    time: bool
    def __init__(self, name: _Optional[str] = ..., heading: _Optional[str] = ..., time: bool = ..., numeric: bool = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ["data", "surrogate", "t"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedCompositeFieldContainer[DataColumn]
    surrogate: _containers.RepeatedCompositeFieldContainer[DataColumn]
    t: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, t: _Optional[_Iterable[float]] = ..., data: _Optional[_Iterable[_Union[DataColumn, _Mapping]]] = ..., surrogate: _Optional[_Iterable[_Union[DataColumn, _Mapping]]] = ...) -> None: ...

class DataColumn(_message.Message):
    __slots__ = ["name", "values"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class DataColumns(_message.Message):
    __slots__ = ["columns"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[DataColumn]
    def __init__(self, columns: _Optional[_Iterable[_Union[DataColumn, _Mapping]]] = ...) -> None: ...

class Dataset(_message.Message):
    __slots__ = ["by", "columns", "file", "name", "sample_time", "sheet"]
    BY_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    SHEET_FIELD_NUMBER: _ClassVar[int]
    by: str
    columns: DataColumns
    file: bytes
    name: str
    sample_time: float
    sheet: str
    def __init__(self, name: _Optional[str] = ..., columns: _Optional[_Union[DataColumns, _Mapping]] = ..., file: _Optional[bytes] = ..., sample_time: _Optional[float] = ..., by: _Optional[str] = ..., sheet: _Optional[str] = ...) -> None: ...

class DistillRequest(_message.Message):
    __slots__ = ["draws", "inputs", "model", "options", "run", "states", "vary"]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    VARY_FIELD_NUMBER: _ClassVar[int]
    draws: int
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    options: FitOptions
    run: _run_pb2.RunOptions
    states: _containers.RepeatedScalarFieldContainer[str]
    vary: _containers.RepeatedCompositeFieldContainer[_variation_pb2.Variation]
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., run: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., states: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., options: _Optional[_Union[FitOptions, _Mapping]] = ..., vary: _Optional[_Iterable[_Union[_variation_pb2.Variation, _Mapping]]] = ..., draws: _Optional[int] = ...) -> None: ...

class DistillResponse(_message.Message):
    __slots__ = ["progress", "result", "statistics"]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    progress: FitProgress
    result: FitResult
    statistics: _run_pb2.RunStatistics
    def __init__(self, progress: _Optional[_Union[FitProgress, _Mapping]] = ..., result: _Optional[_Union[FitResult, _Mapping]] = ..., statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ...) -> None: ...

class ExcludedTerm(_message.Message):
    __slots__ = ["state", "term"]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    state: str
    term: str
    def __init__(self, state: _Optional[str] = ..., term: _Optional[str] = ...) -> None: ...

class FitOptions(_message.Message):
    __slots__ = ["after", "ensemble", "include_plot_data", "library", "ridge", "seed", "skip_validation", "threshold"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    ENSEMBLE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_PLOT_DATA_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    RIDGE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SKIP_VALIDATION_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    after: float
    ensemble: int
    include_plot_data: bool
    library: TermLibrary
    ridge: float
    seed: int
    skip_validation: bool
    threshold: float
    def __init__(self, library: _Optional[_Union[TermLibrary, _Mapping]] = ..., threshold: _Optional[float] = ..., ridge: _Optional[float] = ..., after: _Optional[float] = ..., ensemble: _Optional[int] = ..., seed: _Optional[int] = ..., skip_validation: bool = ..., include_plot_data: bool = ...) -> None: ...

class FitProgress(_message.Message):
    __slots__ = ["fraction", "stage"]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    fraction: float
    stage: str
    def __init__(self, stage: _Optional[str] = ..., fraction: _Optional[float] = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ["columns", "data", "options", "test"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    columns: ColumnRoles
    data: _containers.RepeatedCompositeFieldContainer[Dataset]
    options: FitOptions
    test: _containers.RepeatedCompositeFieldContainer[Dataset]
    def __init__(self, data: _Optional[_Iterable[_Union[Dataset, _Mapping]]] = ..., columns: _Optional[_Union[ColumnRoles, _Mapping]] = ..., options: _Optional[_Union[FitOptions, _Mapping]] = ..., test: _Optional[_Iterable[_Union[Dataset, _Mapping]]] = ...) -> None: ...

class FitResponse(_message.Message):
    __slots__ = ["result"]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: FitResult
    def __init__(self, result: _Optional[_Union[FitResult, _Mapping]] = ...) -> None: ...

class FitResult(_message.Message):
    __slots__ = ["candidate_count", "equations", "fit_seconds", "inputs", "mentions", "notes", "rows_used", "states", "surrogate", "surrogate_yaml", "tests", "unmeasured", "unused", "validation", "warnings"]
    CANDIDATE_COUNT_FIELD_NUMBER: _ClassVar[int]
    EQUATIONS_FIELD_NUMBER: _ClassVar[int]
    FIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ROWS_USED_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_YAML_FIELD_NUMBER: _ClassVar[int]
    TESTS_FIELD_NUMBER: _ClassVar[int]
    UNMEASURED_FIELD_NUMBER: _ClassVar[int]
    UNUSED_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    candidate_count: int
    equations: _containers.RepeatedCompositeFieldContainer[FittedEquation]
    fit_seconds: float
    inputs: _containers.RepeatedScalarFieldContainer[str]
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    notes: _containers.RepeatedScalarFieldContainer[str]
    rows_used: int
    states: _containers.RepeatedScalarFieldContainer[str]
    surrogate: _model_pb2.Model
    surrogate_yaml: str
    tests: _containers.RepeatedCompositeFieldContainer[TestScore]
    unmeasured: _containers.RepeatedCompositeFieldContainer[UnmeasuredState]
    unused: _containers.RepeatedCompositeFieldContainer[UnusedSpan]
    validation: Validation
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., equations: _Optional[_Iterable[_Union[FittedEquation, _Mapping]]] = ..., surrogate: _Optional[_Union[_model_pb2.Model, _Mapping]] = ..., surrogate_yaml: _Optional[str] = ..., validation: _Optional[_Union[Validation, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., unused: _Optional[_Iterable[_Union[UnusedSpan, _Mapping]]] = ..., rows_used: _Optional[int] = ..., candidate_count: _Optional[int] = ..., fit_seconds: _Optional[float] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., tests: _Optional[_Iterable[_Union[TestScore, _Mapping]]] = ..., unmeasured: _Optional[_Iterable[_Union[UnmeasuredState, _Mapping]]] = ...) -> None: ...

class FitStreamRequest(_message.Message):
    __slots__ = ["columns", "continues", "data", "options", "test"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    columns: ColumnRoles
    continues: bool
    data: Dataset
    options: FitOptions
    test: bool
    def __init__(self, columns: _Optional[_Union[ColumnRoles, _Mapping]] = ..., options: _Optional[_Union[FitOptions, _Mapping]] = ..., data: _Optional[_Union[Dataset, _Mapping]] = ..., continues: bool = ..., test: bool = ...) -> None: ...

class FitStreamResponse(_message.Message):
    __slots__ = ["progress", "result"]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: FitProgress
    result: FitResult
    def __init__(self, progress: _Optional[_Union[FitProgress, _Mapping]] = ..., result: _Optional[_Union[FitResult, _Mapping]] = ...) -> None: ...

class FittedEquation(_message.Message):
    __slots__ = ["ensemble", "error_by_term_count", "expression", "state", "terms", "tex"]
    ENSEMBLE_FIELD_NUMBER: _ClassVar[int]
    ERROR_BY_TERM_COUNT_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    TEX_FIELD_NUMBER: _ClassVar[int]
    ensemble: _containers.RepeatedCompositeFieldContainer[TermStatistics]
    error_by_term_count: _containers.RepeatedScalarFieldContainer[float]
    expression: str
    state: str
    terms: _containers.RepeatedCompositeFieldContainer[FittedTerm]
    tex: str
    def __init__(self, state: _Optional[str] = ..., terms: _Optional[_Iterable[_Union[FittedTerm, _Mapping]]] = ..., expression: _Optional[str] = ..., ensemble: _Optional[_Iterable[_Union[TermStatistics, _Mapping]]] = ..., error_by_term_count: _Optional[_Iterable[float]] = ..., tex: _Optional[str] = ...) -> None: ...

class FittedTerm(_message.Message):
    __slots__ = ["coefficient", "fixed", "name"]
    COEFFICIENT_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    coefficient: float
    fixed: bool
    name: str
    def __init__(self, name: _Optional[str] = ..., coefficient: _Optional[float] = ..., fixed: bool = ...) -> None: ...

class FixedTerm(_message.Message):
    __slots__ = ["coefficient", "state", "term"]
    COEFFICIENT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    coefficient: float
    state: str
    term: str
    def __init__(self, state: _Optional[str] = ..., term: _Optional[str] = ..., coefficient: _Optional[float] = ...) -> None: ...

class HeldOutRun(_message.Message):
    __slots__ = ["validation", "values"]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    validation: Validation
    values: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    def __init__(self, values: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., validation: _Optional[_Union[Validation, _Mapping]] = ...) -> None: ...

class ListColumnsRequest(_message.Message):
    __slots__ = ["data"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedCompositeFieldContainer[Dataset]
    def __init__(self, data: _Optional[_Iterable[_Union[Dataset, _Mapping]]] = ...) -> None: ...

class ListColumnsResponse(_message.Message):
    __slots__ = ["columns"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[ColumnSummary]
    def __init__(self, columns: _Optional[_Iterable[_Union[ColumnSummary, _Mapping]]] = ...) -> None: ...

class StateError(_message.Message):
    __slots__ = ["data_std", "rmse", "state"]
    DATA_STD_FIELD_NUMBER: _ClassVar[int]
    RMSE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    data_std: float
    rmse: float
    state: str
    def __init__(self, state: _Optional[str] = ..., rmse: _Optional[float] = ..., data_std: _Optional[float] = ...) -> None: ...

class StateStatistics(_message.Message):
    __slots__ = ["data_mean", "data_std", "distance", "state", "surrogate_mean", "surrogate_std"]
    DATA_MEAN_FIELD_NUMBER: _ClassVar[int]
    DATA_STD_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_MEAN_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_STD_FIELD_NUMBER: _ClassVar[int]
    data_mean: float
    data_std: float
    distance: float
    state: str
    surrogate_mean: float
    surrogate_std: float
    def __init__(self, state: _Optional[str] = ..., data_mean: _Optional[float] = ..., data_std: _Optional[float] = ..., surrogate_mean: _Optional[float] = ..., surrogate_std: _Optional[float] = ..., distance: _Optional[float] = ...) -> None: ...

class TermLibrary(_message.Message):
    __slots__ = ["degree", "excluded", "fixed", "fourier", "terms"]
    DEGREE_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    FOURIER_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    degree: int
    excluded: _containers.RepeatedCompositeFieldContainer[ExcludedTerm]
    fixed: _containers.RepeatedCompositeFieldContainer[FixedTerm]
    fourier: int
    terms: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, degree: _Optional[int] = ..., fourier: _Optional[int] = ..., terms: _Optional[_Iterable[str]] = ..., excluded: _Optional[_Iterable[_Union[ExcludedTerm, _Mapping]]] = ..., fixed: _Optional[_Iterable[_Union[FixedTerm, _Mapping]]] = ...) -> None: ...

class TermStatistics(_message.Message):
    __slots__ = ["high", "inclusion", "low", "name"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    INCLUSION_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    high: float
    inclusion: float
    low: float
    name: str
    def __init__(self, name: _Optional[str] = ..., inclusion: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class TestScore(_message.Message):
    __slots__ = ["comparison", "errors", "failure", "name", "rows"]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    comparison: Comparison
    errors: _containers.RepeatedCompositeFieldContainer[StateError]
    failure: _run_pb2.RunFailure
    name: str
    rows: int
    def __init__(self, name: _Optional[str] = ..., rows: _Optional[int] = ..., errors: _Optional[_Iterable[_Union[StateError, _Mapping]]] = ..., failure: _Optional[_Union[_run_pb2.RunFailure, _Mapping]] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ...) -> None: ...

class UnmeasuredState(_message.Message):
    __slots__ = ["kind", "name", "source", "time"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    KIND_DEAD_TIME: UnmeasuredState.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_LAG: UnmeasuredState.Kind
    KIND_RATE: UnmeasuredState.Kind
    KIND_UNSPECIFIED: UnmeasuredState.Kind
    NAME_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    kind: UnmeasuredState.Kind
    name: str
    source: str
    time: float
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[UnmeasuredState.Kind, str]] = ..., source: _Optional[str] = ..., time: _Optional[float] = ...) -> None: ...

class UnusedSpan(_message.Message):
    __slots__ = ["cause", "t_first", "t_last", "trajectory"]
    class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CAUSE_GAP: UnusedSpan.Cause
    CAUSE_GLITCH: UnusedSpan.Cause
    CAUSE_OTHER_LAW: UnusedSpan.Cause
    CAUSE_UNSPECIFIED: UnusedSpan.Cause
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    T_FIRST_FIELD_NUMBER: _ClassVar[int]
    T_LAST_FIELD_NUMBER: _ClassVar[int]
    cause: UnusedSpan.Cause
    t_first: float
    t_last: float
    trajectory: int
    def __init__(self, trajectory: _Optional[int] = ..., t_first: _Optional[float] = ..., t_last: _Optional[float] = ..., cause: _Optional[_Union[UnusedSpan.Cause, str]] = ...) -> None: ...

class Validation(_message.Message):
    __slots__ = ["comparison", "held_out", "horizon", "horizon_is_lower_bound", "mentions", "persistence_horizon", "reasons", "speedup", "statistics", "stays_finite", "verdict"]
    class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    HORIZON_IS_LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    PERSISTENCE_HORIZON_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    SPEEDUP_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    STAYS_FINITE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_BAD: Validation.Verdict
    VERDICT_DOUBTFUL: Validation.Verdict
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    VERDICT_GOOD: Validation.Verdict
    VERDICT_UNSPECIFIED: Validation.Verdict
    comparison: Comparison
    held_out: _containers.RepeatedCompositeFieldContainer[HeldOutRun]
    horizon: float
    horizon_is_lower_bound: bool
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    persistence_horizon: float
    reasons: _containers.RepeatedScalarFieldContainer[str]
    speedup: float
    statistics: _containers.RepeatedCompositeFieldContainer[StateStatistics]
    stays_finite: bool
    verdict: Validation.Verdict
    def __init__(self, verdict: _Optional[_Union[Validation.Verdict, str]] = ..., reasons: _Optional[_Iterable[str]] = ..., stays_finite: bool = ..., horizon: _Optional[float] = ..., horizon_is_lower_bound: bool = ..., persistence_horizon: _Optional[float] = ..., statistics: _Optional[_Iterable[_Union[StateStatistics, _Mapping]]] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ..., speedup: _Optional[float] = ..., held_out: _Optional[_Iterable[_Union[HeldOutRun, _Mapping]]] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ...) -> None: ...
