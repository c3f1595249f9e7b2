from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DesignLqrRequest(_message.Message):
    __slots__ = ["clamp", "inputs", "model", "near", "options", "q", "r"]
    CLAMP_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    clamp: _containers.RepeatedCompositeFieldContainer[InputBounds]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    options: _run_pb2.RunOptions
    q: Matrix
    r: Matrix
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., q: _Optional[_Union[Matrix, _Mapping]] = ..., r: _Optional[_Union[Matrix, _Mapping]] = ..., clamp: _Optional[_Iterable[_Union[InputBounds, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ["a", "b", "eigenvalues", "equilibrium", "input_values", "inputs", "mentions", "notes", "sample_time", "stable", "states"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    EQUILIBRIUM_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_VALUES_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    STABLE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    a: Matrix
    b: Matrix
    eigenvalues: _containers.RepeatedCompositeFieldContainer[Eigenvalue]
    equilibrium: _containers.RepeatedScalarFieldContainer[float]
    input_values: _containers.RepeatedScalarFieldContainer[float]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    notes: _containers.RepeatedScalarFieldContainer[str]
    sample_time: float
    stable: bool
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., equilibrium: _Optional[_Iterable[float]] = ..., input_values: _Optional[_Iterable[float]] = ..., a: _Optional[_Union[Matrix, _Mapping]] = ..., b: _Optional[_Union[Matrix, _Mapping]] = ..., eigenvalues: _Optional[_Iterable[_Union[Eigenvalue, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., stable: bool = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ...) -> None: ...

class LinearizeRequest(_message.Message):
    __slots__ = ["inputs", "model", "near", "options"]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    model: _model_pb2.ModelSource
    near: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    options: _run_pb2.RunOptions
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., inputs: _Optional[_Iterable[str]] = ..., near: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ...) -> None: ...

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
