from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LyapunovRequest(_message.Message):
    __slots__ = ["after", "count", "model", "options"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    after: float
    count: int
    model: _model_pb2.ModelSource
    options: _run_pb2.RunOptions
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., count: _Optional[int] = ..., after: _Optional[float] = ...) -> None: ...

class LyapunovResponse(_message.Message):
    __slots__ = ["after", "dimension", "exponents", "mentions", "state_size", "statistics", "std_errors", "t_end", "warnings"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    EXPONENTS_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    STATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    STD_ERRORS_FIELD_NUMBER: _ClassVar[int]
    T_END_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    after: float
    dimension: float
    exponents: _containers.RepeatedScalarFieldContainer[float]
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    state_size: int
    statistics: _run_pb2.RunStatistics
    std_errors: _containers.RepeatedScalarFieldContainer[float]
    t_end: float
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, exponents: _Optional[_Iterable[float]] = ..., std_errors: _Optional[_Iterable[float]] = ..., state_size: _Optional[int] = ..., after: _Optional[float] = ..., t_end: _Optional[float] = ..., dimension: _Optional[float] = ..., warnings: _Optional[_Iterable[str]] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ...) -> None: ...
