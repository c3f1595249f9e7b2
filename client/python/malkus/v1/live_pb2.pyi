from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LiveRefusal(_message.Message):
    __slots__ = ["mentions", "message"]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    message: str
    def __init__(self, message: _Optional[str] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ...) -> None: ...

class LiveRequest(_message.Message):
    __slots__ = ["duration", "return_checkpoint", "return_statistics", "set", "start", "until"]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    RETURN_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    RETURN_STATISTICS_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    duration: float
    return_checkpoint: bool
    return_statistics: bool
    set: _containers.RepeatedCompositeFieldContainer[_model_pb2.Definition]
    start: LiveStart
    until: float
    def __init__(self, start: _Optional[_Union[LiveStart, _Mapping]] = ..., set: _Optional[_Iterable[_Union[_model_pb2.Definition, _Mapping]]] = ..., duration: _Optional[float] = ..., until: _Optional[float] = ..., return_checkpoint: bool = ..., return_statistics: bool = ...) -> None: ...

class LiveResponse(_message.Message):
    __slots__ = ["checkpoint", "columns", "continued", "draining", "refusal", "statistics", "stopped", "t", "values", "warnings"]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONTINUED_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    checkpoint: bytes
    columns: _containers.RepeatedScalarFieldContainer[str]
    continued: bool
    draining: bool
    refusal: LiveRefusal
    statistics: _run_pb2.RunStatistics
    stopped: bool
    t: float
    values: _containers.RepeatedScalarFieldContainer[float]
    warnings: _containers.RepeatedCompositeFieldContainer[_model_pb2.Problem]
    def __init__(self, continued: bool = ..., columns: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[_Union[_model_pb2.Problem, _Mapping]]] = ..., values: _Optional[_Iterable[float]] = ..., t: _Optional[float] = ..., stopped: bool = ..., checkpoint: _Optional[bytes] = ..., statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ..., refusal: _Optional[_Union[LiveRefusal, _Mapping]] = ..., draining: bool = ...) -> None: ...

class LiveStart(_message.Message):
    __slots__ = ["checkpoint", "model", "options"]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    checkpoint: bytes
    model: _model_pb2.ModelSource
    options: _run_pb2.RunOptions
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., checkpoint: _Optional[bytes] = ...) -> None: ...
