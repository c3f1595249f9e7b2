from malkus.v1 import export_pb2 as _export_pb2
from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from malkus.v1 import sweep_pb2 as _sweep_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RunSummary(_message.Message):
    __slots__ = ["checkpoint", "statistics", "warnings"]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    checkpoint: bytes
    statistics: _run_pb2.RunStatistics
    warnings: _containers.RepeatedCompositeFieldContainer[_model_pb2.Problem]
    def __init__(self, statistics: _Optional[_Union[_run_pb2.RunStatistics, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., warnings: _Optional[_Iterable[_Union[_model_pb2.Problem, _Mapping]]] = ...) -> None: ...

class SimulateRequest(_message.Message):
    __slots__ = ["checkpoint", "large_chunks", "model", "options", "pace", "pace_from", "return_checkpoint", "send_from", "sensitivity", "thin_intervals"]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    LARGE_CHUNKS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PACE_FIELD_NUMBER: _ClassVar[int]
    PACE_FROM_FIELD_NUMBER: _ClassVar[int]
    RETURN_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    SEND_FROM_FIELD_NUMBER: _ClassVar[int]
    SENSITIVITY_FIELD_NUMBER: _ClassVar[int]
    THIN_INTERVALS_FIELD_NUMBER: _ClassVar[int]
    checkpoint: bytes
    large_chunks: bool
    model: _model_pb2.ModelSource
    options: _run_pb2.RunOptions
    pace: float
    pace_from: float
    return_checkpoint: bool
    send_from: float
    sensitivity: _containers.RepeatedScalarFieldContainer[str]
    thin_intervals: int
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., return_checkpoint: bool = ..., pace: _Optional[float] = ..., pace_from: _Optional[float] = ..., thin_intervals: _Optional[int] = ..., sensitivity: _Optional[_Iterable[str]] = ..., large_chunks: bool = ..., send_from: _Optional[float] = ...) -> None: ...

class SimulateResponse(_message.Message):
    __slots__ = ["chunk", "header", "summary"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    chunk: TrajectoryChunk
    header: TrajectoryHeader
    summary: RunSummary
    def __init__(self, header: _Optional[_Union[TrajectoryHeader, _Mapping]] = ..., chunk: _Optional[_Union[TrajectoryChunk, _Mapping]] = ..., summary: _Optional[_Union[RunSummary, _Mapping]] = ...) -> None: ...

class TrajectoryChunk(_message.Message):
    __slots__ = ["first_column", "row_count", "t_reached", "values"]
    FIRST_COLUMN_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    T_REACHED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    first_column: int
    row_count: int
    t_reached: float
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, row_count: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ..., first_column: _Optional[int] = ..., t_reached: _Optional[float] = ...) -> None: ...

class TrajectoryHeader(_message.Message):
    __slots__ = ["column_count", "columns", "row_count", "t_end", "t_start", "warnings"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COLUMN_COUNT_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    T_END_FIELD_NUMBER: _ClassVar[int]
    T_START_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    column_count: int
    columns: _containers.RepeatedScalarFieldContainer[str]
    row_count: int
    t_end: float
    t_start: float
    warnings: _containers.RepeatedCompositeFieldContainer[_model_pb2.Problem]
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., column_count: _Optional[int] = ..., row_count: _Optional[int] = ..., t_start: _Optional[float] = ..., t_end: _Optional[float] = ..., warnings: _Optional[_Iterable[_Union[_model_pb2.Problem, _Mapping]]] = ...) -> None: ...
