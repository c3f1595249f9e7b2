from malkus.v1 import identification_pb2 as _identification_pb2
from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
NOISE_COMMON: Noise
NOISE_EACH: Noise
NOISE_RELATIVE: Noise
NOISE_UNSPECIFIED: Noise

class CalibrateRequest(_message.Message):
    __slots__ = ["data", "estimate", "evaluate", "include_plot_data", "include_tables", "inputs", "interpolate", "model", "noise", "observe", "options", "profile", "seed", "starts", "time"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_PLOT_DATA_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_TABLES_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INTERPOLATE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    OBSERVE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedCompositeFieldContainer[_identification_pb2.Dataset]
    estimate: _containers.RepeatedCompositeFieldContainer[Estimated]
    evaluate: bool
    include_plot_data: bool
    include_tables: bool
    inputs: _containers.RepeatedScalarFieldContainer[str]
    interpolate: _model_pb2.Interpolation
    model: _model_pb2.ModelSource
    noise: Noise
    observe: _containers.RepeatedCompositeFieldContainer[Observed]
    options: _run_pb2.RunOptions
    profile: bool
    seed: int
    starts: int
    time: str
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., data: _Optional[_Iterable[_Union[_identification_pb2.Dataset, _Mapping]]] = ..., time: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., interpolate: _Optional[_Union[_model_pb2.Interpolation, str]] = ..., observe: _Optional[_Iterable[_Union[Observed, _Mapping]]] = ..., estimate: _Optional[_Iterable[_Union[Estimated, _Mapping]]] = ..., noise: _Optional[_Union[Noise, str]] = ..., starts: _Optional[int] = ..., seed: _Optional[int] = ..., evaluate: bool = ..., profile: bool = ..., include_plot_data: bool = ..., include_tables: bool = ...) -> None: ...

class CalibrateResponse(_message.Message):
    __slots__ = ["progress", "result"]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: CalibrationProgress
    result: CalibrationResult
    def __init__(self, progress: _Optional[_Union[CalibrationProgress, _Mapping]] = ..., result: _Optional[_Union[CalibrationResult, _Mapping]] = ...) -> None: ...

class CalibrationProgress(_message.Message):
    __slots__ = ["curves", "fraction", "rss", "stage", "values"]
    CURVES_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    RSS_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    curves: _containers.RepeatedCompositeFieldContainer[Curve]
    fraction: float
    rss: float
    stage: str
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, stage: _Optional[str] = ..., fraction: _Optional[float] = ..., values: _Optional[_Iterable[float]] = ..., rss: _Optional[float] = ..., curves: _Optional[_Iterable[_Union[Curve, _Mapping]]] = ...) -> None: ...

class CalibrationResult(_message.Message):
    __slots__ = ["chi2", "converged", "correlations", "curves", "estimates", "evaluations", "measurements", "mentions", "model_yaml", "negative_log_likelihood", "negative_log_posterior", "noise", "notes", "optima", "parameter_table", "rss", "simulation_table", "starts", "starts_at_optimum", "statistics", "warnings"]
    CHI2_FIELD_NUMBER: _ClassVar[int]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    CORRELATIONS_FIELD_NUMBER: _ClassVar[int]
    CURVES_FIELD_NUMBER: _ClassVar[int]
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_YAML_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_LOG_LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_LOG_POSTERIOR_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OPTIMA_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_TABLE_FIELD_NUMBER: _ClassVar[int]
    RSS_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_TABLE_FIELD_NUMBER: _ClassVar[int]
    STARTS_AT_OPTIMUM_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    chi2: float
    converged: bool
    correlations: _containers.RepeatedScalarFieldContainer[float]
    curves: _containers.RepeatedCompositeFieldContainer[Curve]
    estimates: _containers.RepeatedCompositeFieldContainer[Estimate]
    evaluations: int
    measurements: int
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    model_yaml: str
    negative_log_likelihood: float
    negative_log_posterior: float
    noise: _containers.RepeatedCompositeFieldContainer[ColumnNoise]
    notes: _containers.RepeatedScalarFieldContainer[str]
    optima: _containers.RepeatedScalarFieldContainer[float]
    parameter_table: str
    rss: float
    simulation_table: str
    starts: int
    starts_at_optimum: int
    statistics: _run_pb2.RunStatistics
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, estimates: _Optional[_Iterable[_Union[Estimate, _Mapping]]] = ..., converged: bool = ..., rss: _Optional[float] = ..., negative_log_likelihood: _Optional[float] = ..., measurements: _Optional[int] = ..., noise: _Optional[_Iterable[_Union[ColumnNoise, _Mapping]]] = ..., correlations: _Optional[_Iterable[float]] = ..., notes: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., model_yaml: _Optional[str] = ..., curves: _Optional[_Iterable[_Union[Curve, _Mapping]]] = ..., starts: _Optional[int] = ..., starts_at_optimum: _Optional[int] = ..., evaluations: _Optional[int] = ..., statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ..., chi2: _Optional[float] = ..., negative_log_posterior: _Optional[float] = ..., optima: _Optional[_Iterable[float]] = ..., parameter_table: _Optional[str] = ..., simulation_table: _Optional[str] = ...) -> None: ...

class ColumnNoise(_message.Message):
    __slots__ = ["column", "correlation", "deviation", "measurements"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    CORRELATION_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    column: str
    correlation: float
    deviation: float
    measurements: int
    def __init__(self, column: _Optional[str] = ..., measurements: _Optional[int] = ..., deviation: _Optional[float] = ..., correlation: _Optional[float] = ...) -> None: ...

class Curve(_message.Message):
    __slots__ = ["axis", "column", "curve", "curve_t", "dataset", "fitted", "high", "low", "measured", "t"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    CURVE_T_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    FITTED_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    axis: str
    column: str
    curve: _containers.RepeatedScalarFieldContainer[float]
    curve_t: _containers.RepeatedScalarFieldContainer[float]
    dataset: str
    fitted: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    low: _containers.RepeatedScalarFieldContainer[float]
    measured: _containers.RepeatedScalarFieldContainer[float]
    t: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, dataset: _Optional[str] = ..., column: _Optional[str] = ..., t: _Optional[_Iterable[float]] = ..., measured: _Optional[_Iterable[float]] = ..., fitted: _Optional[_Iterable[float]] = ..., curve_t: _Optional[_Iterable[float]] = ..., curve: _Optional[_Iterable[float]] = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ..., axis: _Optional[str] = ...) -> None: ...

class Estimate(_message.Message):
    __slots__ = ["guess", "high", "low", "path", "standing", "std_error", "value"]
    class Standing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    GUESS_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STANDING_AT_BOUND: Estimate.Standing
    STANDING_DETERMINED: Estimate.Standing
    STANDING_FIELD_NUMBER: _ClassVar[int]
    STANDING_UNDETERMINED: Estimate.Standing
    STANDING_UNSPECIFIED: Estimate.Standing
    STD_ERROR_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    guess: float
    high: float
    low: float
    path: str
    standing: Estimate.Standing
    std_error: float
    value: float
    def __init__(self, path: _Optional[str] = ..., value: _Optional[float] = ..., std_error: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., guess: _Optional[float] = ..., standing: _Optional[_Union[Estimate.Standing, str]] = ...) -> None: ...

class Estimated(_message.Message):
    __slots__ = ["guess", "lower_bound", "path", "upper_bound"]
    GUESS_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    guess: float
    lower_bound: float
    path: str
    upper_bound: float
    def __init__(self, path: _Optional[str] = ..., guess: _Optional[float] = ..., lower_bound: _Optional[float] = ..., upper_bound: _Optional[float] = ...) -> None: ...

class Observed(_message.Message):
    __slots__ = ["column", "expression"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    column: str
    expression: str
    def __init__(self, column: _Optional[str] = ..., expression: _Optional[str] = ...) -> None: ...

class Noise(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
