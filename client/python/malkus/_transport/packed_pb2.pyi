from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LiveResponse(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, values: _Optional[_Iterable[bytes]] = ...) -> None: ...

class RunResult(_message.Message):
    __slots__ = ["rows", "statistics", "values"]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedScalarFieldContainer[bytes]
    statistics: _containers.RepeatedScalarFieldContainer[bytes]
    values: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, values: _Optional[_Iterable[bytes]] = ..., statistics: _Optional[_Iterable[bytes]] = ..., rows: _Optional[_Iterable[bytes]] = ...) -> None: ...

class SimulateResponse(_message.Message):
    __slots__ = ["chunk"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: TrajectoryChunk
    def __init__(self, chunk: _Optional[_Union[TrajectoryChunk, _Mapping]] = ...) -> None: ...

class TrajectoryChunk(_message.Message):
    __slots__ = ["first_column", "row_count", "t_reached", "values"]
    FIRST_COLUMN_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    T_REACHED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    first_column: int
    row_count: int
    t_reached: float
    values: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, row_count: _Optional[int] = ..., values: _Optional[_Iterable[bytes]] = ..., first_column: _Optional[int] = ..., t_reached: _Optional[float] = ...) -> None: ...
