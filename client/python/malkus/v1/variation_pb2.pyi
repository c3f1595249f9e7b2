from malkus.v1 import model_pb2 as _model_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NormalDistribution(_message.Message):
    __slots__ = ["logarithmic", "mean", "standard_deviation"]
    LOGARITHMIC_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    STANDARD_DEVIATION_FIELD_NUMBER: _ClassVar[int]
    logarithmic: bool
    mean: float
    standard_deviation: float
    def __init__(self, mean: _Optional[float] = ..., standard_deviation: _Optional[float] = ..., logarithmic: bool = ...) -> None: ...

class UniformDistribution(_message.Message):
    __slots__ = ["high", "logarithmic", "low"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOGARITHMIC_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    high: float
    logarithmic: bool
    low: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., logarithmic: bool = ...) -> None: ...

class ValueRange(_message.Message):
    __slots__ = ["count", "first", "last", "logarithmic"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    LOGARITHMIC_FIELD_NUMBER: _ClassVar[int]
    count: int
    first: float
    last: float
    logarithmic: bool
    def __init__(self, first: _Optional[float] = ..., last: _Optional[float] = ..., count: _Optional[int] = ..., logarithmic: bool = ...) -> None: ...

class Variation(_message.Message):
    __slots__ = ["init", "normal", "path", "range", "uniform", "values"]
    INIT_FIELD_NUMBER: _ClassVar[int]
    NORMAL_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    init: bool
    normal: NormalDistribution
    path: str
    range: ValueRange
    uniform: UniformDistribution
    values: _model_pb2.Numbers
    def __init__(self, path: _Optional[str] = ..., init: bool = ..., values: _Optional[_Union[_model_pb2.Numbers, _Mapping]] = ..., range: _Optional[_Union[ValueRange, _Mapping]] = ..., uniform: _Optional[_Union[UniformDistribution, _Mapping]] = ..., normal: _Optional[_Union[NormalDistribution, _Mapping]] = ...) -> None: ...
