from malkus.v1 import mention_pb2 as _mention_pb2
from malkus.v1 import model_pb2 as _model_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
SOLVER_AUTO: Solver
SOLVER_CVODE: Solver
SOLVER_TAYLOR: Solver
SOLVER_UNSPECIFIED: Solver

class ControllerStatistics(_message.Message):
    __slots__ = ["inaccurate", "infeasible", "iterations", "longest_seconds", "path", "seconds", "ticks", "unconverged", "undefined"]
    INACCURATE_FIELD_NUMBER: _ClassVar[int]
    INFEASIBLE_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    LONGEST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    TICKS_FIELD_NUMBER: _ClassVar[int]
    UNCONVERGED_FIELD_NUMBER: _ClassVar[int]
    UNDEFINED_FIELD_NUMBER: _ClassVar[int]
    inaccurate: int
    infeasible: int
    iterations: int
    longest_seconds: float
    path: str
    seconds: float
    ticks: int
    unconverged: int
    undefined: int
    def __init__(self, path: _Optional[str] = ..., ticks: _Optional[int] = ..., iterations: _Optional[int] = ..., unconverged: _Optional[int] = ..., inaccurate: _Optional[int] = ..., undefined: _Optional[int] = ..., infeasible: _Optional[int] = ..., seconds: _Optional[float] = ..., longest_seconds: _Optional[float] = ...) -> None: ...

class RunFailure(_message.Message):
    __slots__ = ["cause", "mentions", "path", "statistics", "t"]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    cause: str
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    path: str
    statistics: RunStatistics
    t: float
    def __init__(self, t: _Optional[float] = ..., path: _Optional[str] = ..., cause: _Optional[str] = ..., statistics: _Optional[_Union[RunStatistics, _Mapping]] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ...) -> None: ...

class RunOptions(_message.Message):
    __slots__ = ["atol", "dt", "overrides", "rtol", "seed", "solver", "t_end", "t_start", "times"]
    ATOL_FIELD_NUMBER: _ClassVar[int]
    DT_FIELD_NUMBER: _ClassVar[int]
    OVERRIDES_FIELD_NUMBER: _ClassVar[int]
    RTOL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    T_END_FIELD_NUMBER: _ClassVar[int]
    T_START_FIELD_NUMBER: _ClassVar[int]
    atol: float
    dt: float
    overrides: _model_pb2.Overrides
    rtol: float
    seed: int
    solver: Solver
    t_end: float
    t_start: float
    times: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, t_start: _Optional[float] = ..., t_end: _Optional[float] = ..., dt: _Optional[float] = ..., rtol: _Optional[float] = ..., atol: _Optional[float] = ..., solver: _Optional[_Union[Solver, str]] = ..., overrides: _Optional[_Union[_model_pb2.Overrides, _Mapping]] = ..., times: _Optional[_Iterable[float]] = ..., seed: _Optional[int] = ...) -> None: ...

class RunStatistics(_message.Message):
    __slots__ = ["cache_hit", "compile_seconds", "controllers", "events", "rows", "solve_seconds", "solver", "steps", "stopped", "switches"]
    CACHE_HIT_FIELD_NUMBER: _ClassVar[int]
    COMPILE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CONTROLLERS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    SOLVE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    SWITCHES_FIELD_NUMBER: _ClassVar[int]
    cache_hit: bool
    compile_seconds: float
    controllers: _containers.RepeatedCompositeFieldContainer[ControllerStatistics]
    events: int
    rows: int
    solve_seconds: float
    solver: str
    steps: int
    stopped: bool
    switches: int
    def __init__(self, solver: _Optional[str] = ..., steps: _Optional[int] = ..., switches: _Optional[int] = ..., events: _Optional[int] = ..., rows: _Optional[int] = ..., stopped: bool = ..., cache_hit: bool = ..., compile_seconds: _Optional[float] = ..., solve_seconds: _Optional[float] = ..., controllers: _Optional[_Iterable[_Union[ControllerStatistics, _Mapping]]] = ...) -> None: ...

class Solver(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
