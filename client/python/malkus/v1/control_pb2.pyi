from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BodeRequest(_message.Message):
    __slots__ = ["break_at", "free", "hold", "inputs", "model", "near", "omega", "options", "outputs", "sample_time"]
    BREAK_AT_FIELD_NUMBER: _ClassVar[int]
    FREE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OMEGA_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    break_at: str
    free: _containers.RepeatedScalarFieldContainer[str]
    hold: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    omega: _containers.RepeatedScalarFieldContainer[float]
    options: _run_pb2.RunOptions
    outputs: _containers.RepeatedScalarFieldContainer[str]
    sample_time: float
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., hold: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., free: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., break_at: _Optional[str] = ..., omega: _Optional[_Iterable[float]] = ...) -> None: ...

class BodeResponse(_message.Message):
    __slots__ = ["gain_margin_db", "gain_margin_omega", "linearization", "magnitude", "omega", "phase", "phase_margin_degrees", "phase_margin_omega"]
    GAIN_MARGIN_DB_FIELD_NUMBER: _ClassVar[int]
    GAIN_MARGIN_OMEGA_FIELD_NUMBER: _ClassVar[int]
    LINEARIZATION_FIELD_NUMBER: _ClassVar[int]
    MAGNITUDE_FIELD_NUMBER: _ClassVar[int]
    OMEGA_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    PHASE_MARGIN_DEGREES_FIELD_NUMBER: _ClassVar[int]
    PHASE_MARGIN_OMEGA_FIELD_NUMBER: _ClassVar[int]
    gain_margin_db: float
    gain_margin_omega: float
    linearization: Linearization
    magnitude: _containers.RepeatedScalarFieldContainer[float]
    omega: _containers.RepeatedScalarFieldContainer[float]
    phase: _containers.RepeatedScalarFieldContainer[float]
    phase_margin_degrees: float
    phase_margin_omega: float
    def __init__(self, linearization: _Optional[_Union[Linearization, _Mapping]] = ..., omega: _Optional[_Iterable[float]] = ..., magnitude: _Optional[_Iterable[float]] = ..., phase: _Optional[_Iterable[float]] = ..., gain_margin_db: _Optional[float] = ..., gain_margin_omega: _Optional[float] = ..., phase_margin_degrees: _Optional[float] = ..., phase_margin_omega: _Optional[float] = ...) -> None: ...

class DesignKalmanRequest(_message.Message):
    __slots__ = ["free", "hold", "inputs", "model", "near", "options", "outputs", "process_noise", "process_noise_by_name", "sample_time", "sensor_noise", "sensor_noise_by_name"]
    FREE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PROCESS_NOISE_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    PROCESS_NOISE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    SENSOR_NOISE_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    SENSOR_NOISE_FIELD_NUMBER: _ClassVar[int]
    free: _containers.RepeatedScalarFieldContainer[str]
    hold: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    options: _run_pb2.RunOptions
    outputs: _containers.RepeatedScalarFieldContainer[str]
    process_noise: Matrix
    process_noise_by_name: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    sample_time: float
    sensor_noise: Matrix
    sensor_noise_by_name: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., hold: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., free: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., process_noise: _Optional[_Union[Matrix, _Mapping]] = ..., sensor_noise: _Optional[_Union[Matrix, _Mapping]] = ..., process_noise_by_name: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., sensor_noise_by_name: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ...) -> None: ...

class DesignKalmanResponse(_message.Message):
    __slots__ = ["covariance", "gain", "linearization", "observer", "observer_eigenvalues"]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    LINEARIZATION_FIELD_NUMBER: _ClassVar[int]
    OBSERVER_EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    OBSERVER_FIELD_NUMBER: _ClassVar[int]
    covariance: Matrix
    gain: Matrix
    linearization: Linearization
    observer: str
    observer_eigenvalues: _containers.RepeatedCompositeFieldContainer[Eigenvalue]
    def __init__(self, linearization: _Optional[_Union[Linearization, _Mapping]] = ..., gain: _Optional[_Union[Matrix, _Mapping]] = ..., covariance: _Optional[_Union[Matrix, _Mapping]] = ..., observer_eigenvalues: _Optional[_Iterable[_Union[Eigenvalue, _Mapping]]] = ..., observer: _Optional[str] = ...) -> None: ...

class DesignLqrRequest(_message.Message):
    __slots__ = ["clamp", "free", "hold", "inputs", "model", "near", "options", "outputs", "q", "q_by_name", "r", "r_by_name", "sample_time"]
    CLAMP_FIELD_NUMBER: _ClassVar[int]
    FREE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    Q_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    R_BY_NAME_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    clamp: _containers.RepeatedCompositeFieldContainer[InputBounds]
    free: _containers.RepeatedScalarFieldContainer[str]
    hold: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    options: _run_pb2.RunOptions
    outputs: _containers.RepeatedScalarFieldContainer[str]
    q: Matrix
    q_by_name: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    r: Matrix
    r_by_name: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    sample_time: float
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., q: _Optional[_Union[Matrix, _Mapping]] = ..., r: _Optional[_Union[Matrix, _Mapping]] = ..., clamp: _Optional[_Iterable[_Union[InputBounds, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., hold: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., free: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., q_by_name: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., r_by_name: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ...) -> None: ...

class DesignLqrResponse(_message.Message):
    __slots__ = ["closed_loop_eigenvalues", "gain", "law", "linearization", "riccati", "surrogate_law"]
    CLOSED_LOOP_EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    LAW_FIELD_NUMBER: _ClassVar[int]
    LINEARIZATION_FIELD_NUMBER: _ClassVar[int]
    RICCATI_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_LAW_FIELD_NUMBER: _ClassVar[int]
    closed_loop_eigenvalues: _containers.RepeatedCompositeFieldContainer[Eigenvalue]
    gain: Matrix
    law: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    linearization: Linearization
    riccati: Matrix
    surrogate_law: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    def __init__(self, linearization: _Optional[_Union[Linearization, _Mapping]] = ..., gain: _Optional[_Union[Matrix, _Mapping]] = ..., law: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., surrogate_law: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., closed_loop_eigenvalues: _Optional[_Iterable[_Union[Eigenvalue, _Mapping]]] = ..., riccati: _Optional[_Union[Matrix, _Mapping]] = ...) -> None: ...

class Eigenvalue(_message.Message):
    __slots__ = ["imaginary", "real"]
    IMAGINARY_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    imaginary: float
    real: float
    def __init__(self, real: _Optional[float] = ..., imaginary: _Optional[float] = ...) -> None: ...

class InputBounds(_message.Message):
    __slots__ = ["high", "low"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    high: float
    low: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class Linearization(_message.Message):
    __slots__ = ["a", "b", "c", "d", "drifts", "eigenvalues", "equilibrium", "free_values", "input_values", "inputs", "mentions", "notes", "output_values", "outputs", "sample_time", "stable", "states"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    DRIFTS_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    EQUILIBRIUM_FIELD_NUMBER: _ClassVar[int]
    FREE_VALUES_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_VALUES_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_VALUES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    STABLE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    drifts: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    eigenvalues: _containers.RepeatedCompositeFieldContainer[Eigenvalue]
    equilibrium: _containers.RepeatedScalarFieldContainer[float]
    free_values: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    input_values: _containers.RepeatedScalarFieldContainer[float]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    notes: _containers.RepeatedScalarFieldContainer[str]
    output_values: _containers.RepeatedScalarFieldContainer[float]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    sample_time: float
    stable: bool
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., equilibrium: _Optional[_Iterable[float]] = ..., input_values: _Optional[_Iterable[float]] = ..., a: _Optional[_Union[Matrix, _Mapping]] = ..., b: _Optional[_Union[Matrix, _Mapping]] = ..., eigenvalues: _Optional[_Iterable[_Union[Eigenvalue, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., stable: bool = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., output_values: _Optional[_Iterable[float]] = ..., c: _Optional[_Union[Matrix, _Mapping]] = ..., d: _Optional[_Union[Matrix, _Mapping]] = ..., free_values: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., drifts: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ...) -> None: ...

class LinearizeRequest(_message.Message):
    __slots__ = ["free", "hold", "inputs", "model", "near", "options", "outputs", "sample_time"]
    FREE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    free: _containers.RepeatedScalarFieldContainer[str]
    hold: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    options: _run_pb2.RunOptions
    outputs: _containers.RepeatedScalarFieldContainer[str]
    sample_time: float
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., hold: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., free: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ...) -> None: ...

class LinearizeResponse(_message.Message):
    __slots__ = ["linearization"]
    LINEARIZATION_FIELD_NUMBER: _ClassVar[int]
    linearization: Linearization
    def __init__(self, linearization: _Optional[_Union[Linearization, _Mapping]] = ...) -> None: ...

class Matrix(_message.Message):
    __slots__ = ["rows"]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[_model_pb2.Numbers]
    def __init__(self, rows: _Optional[_Iterable[_Union[_model_pb2.Numbers, _Mapping]]] = ...) -> None: ...
