from malkus.v1 import mention_pb2 as _mention_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
EVENT_VALUES_AT_FIRING: EventValues
EVENT_VALUES_AT_TRIGGER: EventValues
EVENT_VALUES_UNSPECIFIED: EventValues
INTERPOLATION_HOLD: Interpolation
INTERPOLATION_LINEAR: Interpolation
INTERPOLATION_UNSPECIFIED: Interpolation
MARKS_CUPS: Marks
MARKS_DISCS: Marks
MARKS_UNSPECIFIED: Marks
ORIGIN_DEFINITION: Origin
ORIGIN_RUN: Origin
ORIGIN_UNSPECIFIED: Origin
ORIGIN_WIRE: Origin
ORIGIN_WITH: Origin
PORT_KIND_INPUT: PortKind
PORT_KIND_OUTPUT: PortKind
PORT_KIND_PARAMETER: PortKind
PORT_KIND_TIME: PortKind
PORT_KIND_UNSPECIFIED: PortKind
PORT_KIND_VARIABLE: PortKind
SEVERITY_ERROR: Severity
SEVERITY_UNSPECIFIED: Severity
SEVERITY_WARNING: Severity

class BuiltinModel(_message.Message):
    __slots__ = ["description", "name", "ports", "source"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PORTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    description: str
    name: str
    ports: _containers.RepeatedCompositeFieldContainer[PortSummary]
    source: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., source: _Optional[str] = ..., ports: _Optional[_Iterable[_Union[PortSummary, _Mapping]]] = ...) -> None: ...

class CheckModelRequest(_message.Message):
    __slots__ = ["model", "overrides"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OVERRIDES_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    overrides: Overrides
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., overrides: _Optional[_Union[Overrides, _Mapping]] = ...) -> None: ...

class CheckModelResponse(_message.Message):
    __slots__ = ["components", "equations", "events", "model", "problems", "truncated"]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    EQUATIONS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    components: _containers.RepeatedCompositeFieldContainer[ComponentSummary]
    equations: _containers.RepeatedCompositeFieldContainer[Equation]
    events: _containers.RepeatedCompositeFieldContainer[EventSummary]
    model: Model
    problems: Problems
    truncated: bool
    def __init__(self, problems: _Optional[_Union[Problems, _Mapping]] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., components: _Optional[_Iterable[_Union[ComponentSummary, _Mapping]]] = ..., equations: _Optional[_Iterable[_Union[Equation, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[EventSummary, _Mapping]]] = ..., truncated: bool = ...) -> None: ...

class Clock(_message.Message):
    __slots__ = ["offset", "period"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    offset: str
    period: str
    def __init__(self, period: _Optional[str] = ..., offset: _Optional[str] = ...) -> None: ...

class Component(_message.Message):
    __slots__ = ["children", "clock", "description", "directed_wires", "equations", "events", "forward", "initial", "inputs", "mpc", "name", "odes", "outputs", "ports", "replicate", "unknowns", "updates", "use", "variable_wires", "variables"]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DIRECTED_WIRES_FIELD_NUMBER: _ClassVar[int]
    EQUATIONS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    FORWARD_FIELD_NUMBER: _ClassVar[int]
    INITIAL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MPC_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ODES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PORTS_FIELD_NUMBER: _ClassVar[int]
    REPLICATE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWNS_FIELD_NUMBER: _ClassVar[int]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_WIRES_FIELD_NUMBER: _ClassVar[int]
    WITH_FIELD_NUMBER: _ClassVar[int]
    children: _containers.RepeatedCompositeFieldContainer[Component]
    clock: Clock
    description: str
    directed_wires: _containers.RepeatedCompositeFieldContainer[DirectedWire]
    equations: _containers.RepeatedScalarFieldContainer[str]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    forward: _containers.RepeatedScalarFieldContainer[str]
    initial: _containers.RepeatedCompositeFieldContainer[Definition]
    inputs: _containers.RepeatedCompositeFieldContainer[Definition]
    mpc: PredictiveControl
    name: str
    odes: _containers.RepeatedCompositeFieldContainer[Definition]
    outputs: _containers.RepeatedCompositeFieldContainer[Definition]
    ports: _containers.RepeatedCompositeFieldContainer[PortLabel]
    replicate: str
    unknowns: _containers.RepeatedCompositeFieldContainer[Definition]
    updates: _containers.RepeatedCompositeFieldContainer[Definition]
    use: str
    variable_wires: _containers.RepeatedCompositeFieldContainer[VariableWire]
    variables: Names
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., odes: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., initial: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., variables: _Optional[_Union[Names, _Mapping]] = ..., ports: _Optional[_Iterable[_Union[PortLabel, _Mapping]]] = ..., children: _Optional[_Iterable[_Union[Component, _Mapping]]] = ..., directed_wires: _Optional[_Iterable[_Union[DirectedWire, _Mapping]]] = ..., variable_wires: _Optional[_Iterable[_Union[VariableWire, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., unknowns: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., equations: _Optional[_Iterable[str]] = ..., clock: _Optional[_Union[Clock, _Mapping]] = ..., updates: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., mpc: _Optional[_Union[PredictiveControl, _Mapping]] = ..., use: _Optional[str] = ..., forward: _Optional[_Iterable[str]] = ..., replicate: _Optional[str] = ..., **kwargs) -> None: ...

class ComponentSummary(_message.Message):
    __slots__ = ["clock", "copies", "description", "diagram", "mpc", "path", "ports", "use"]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DIAGRAM_FIELD_NUMBER: _ClassVar[int]
    MPC_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    PORTS_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    clock: Clock
    copies: int
    description: str
    diagram: Diagram
    mpc: PredictiveControl
    path: str
    ports: _containers.RepeatedCompositeFieldContainer[PortSummary]
    use: str
    def __init__(self, path: _Optional[str] = ..., description: _Optional[str] = ..., use: _Optional[str] = ..., copies: _Optional[int] = ..., ports: _Optional[_Iterable[_Union[PortSummary, _Mapping]]] = ..., diagram: _Optional[_Union[Diagram, _Mapping]] = ..., clock: _Optional[_Union[Clock, _Mapping]] = ..., mpc: _Optional[_Union[PredictiveControl, _Mapping]] = ...) -> None: ...

class Definition(_message.Message):
    __slots__ = ["array", "expression", "name", "number"]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    array: Numbers
    expression: str
    name: str
    number: float
    def __init__(self, name: _Optional[str] = ..., expression: _Optional[str] = ..., number: _Optional[float] = ..., array: _Optional[_Union[Numbers, _Mapping]] = ...) -> None: ...

class Diagram(_message.Message):
    __slots__ = ["children", "shared", "tex", "wires"]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    TEX_FIELD_NUMBER: _ClassVar[int]
    WIRES_FIELD_NUMBER: _ClassVar[int]
    children: _containers.RepeatedScalarFieldContainer[str]
    shared: _containers.RepeatedCompositeFieldContainer[PortSummary]
    tex: _containers.RepeatedScalarFieldContainer[str]
    wires: _containers.RepeatedCompositeFieldContainer[Wire]
    def __init__(self, children: _Optional[_Iterable[str]] = ..., shared: _Optional[_Iterable[_Union[PortSummary, _Mapping]]] = ..., wires: _Optional[_Iterable[_Union[Wire, _Mapping]]] = ..., tex: _Optional[_Iterable[str]] = ...) -> None: ...

class DirectedWire(_message.Message):
    __slots__ = ["destinations", "source"]
    DESTINATIONS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    destinations: _containers.RepeatedScalarFieldContainer[str]
    source: str
    def __init__(self, source: _Optional[str] = ..., destinations: _Optional[_Iterable[str]] = ...) -> None: ...

class Equation(_message.Message):
    __slots__ = ["expression", "path", "rate", "tex"]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    TEX_FIELD_NUMBER: _ClassVar[int]
    expression: str
    path: str
    rate: bool
    tex: str
    def __init__(self, path: _Optional[str] = ..., rate: bool = ..., expression: _Optional[str] = ..., tex: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ["at_start", "delay", "every", "persistent", "priority", "scale", "set", "stop", "values", "when"]
    AT_START_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    EVERY_FIELD_NUMBER: _ClassVar[int]
    PERSISTENT_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WHEN_FIELD_NUMBER: _ClassVar[int]
    at_start: bool
    delay: str
    every: str
    persistent: bool
    priority: str
    scale: _containers.RepeatedCompositeFieldContainer[Definition]
    set: _containers.RepeatedCompositeFieldContainer[Definition]
    stop: bool
    values: EventValues
    when: str
    def __init__(self, when: _Optional[str] = ..., every: _Optional[str] = ..., set: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., stop: bool = ..., at_start: bool = ..., delay: _Optional[str] = ..., priority: _Optional[str] = ..., persistent: bool = ..., values: _Optional[_Union[EventValues, str]] = ..., scale: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ...) -> None: ...

class EventSummary(_message.Message):
    __slots__ = ["event", "path"]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    event: Event
    path: str
    def __init__(self, path: _Optional[str] = ..., event: _Optional[_Union[Event, _Mapping]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ["content", "name"]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    name: str
    def __init__(self, name: _Optional[str] = ..., content: _Optional[bytes] = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ["arguments", "expression", "name"]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    arguments: _containers.RepeatedScalarFieldContainer[str]
    expression: str
    name: str
    def __init__(self, name: _Optional[str] = ..., arguments: _Optional[_Iterable[str]] = ..., expression: _Optional[str] = ...) -> None: ...

class Import(_message.Message):
    __slots__ = ["model", "name"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    model: Model
    name: str
    def __init__(self, name: _Optional[str] = ..., model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class InputSignal(_message.Message):
    __slots__ = ["column", "file", "interpolate", "path", "sample_time", "sheet"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    INTERPOLATE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    SHEET_FIELD_NUMBER: _ClassVar[int]
    column: str
    file: File
    interpolate: Interpolation
    path: str
    sample_time: float
    sheet: str
    def __init__(self, path: _Optional[str] = ..., file: _Optional[_Union[File, _Mapping]] = ..., interpolate: _Optional[_Union[Interpolation, str]] = ..., column: _Optional[str] = ..., sample_time: _Optional[float] = ..., sheet: _Optional[str] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ["models"]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[BuiltinModel]
    def __init__(self, models: _Optional[_Iterable[_Union[BuiltinModel, _Mapping]]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ["format", "functions", "imports", "name", "parameters", "picture", "root", "simulation", "submodels", "tables", "time"]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    IMPORTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_FIELD_NUMBER: _ClassVar[int]
    SUBMODELS_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    format: int
    functions: _containers.RepeatedCompositeFieldContainer[Function]
    imports: _containers.RepeatedCompositeFieldContainer[Import]
    name: str
    parameters: _containers.RepeatedCompositeFieldContainer[Definition]
    picture: Picture
    root: Component
    simulation: SimulationDefaults
    submodels: _containers.RepeatedCompositeFieldContainer[Component]
    tables: _containers.RepeatedCompositeFieldContainer[Table]
    time: str
    def __init__(self, format: _Optional[int] = ..., name: _Optional[str] = ..., root: _Optional[_Union[Component, _Mapping]] = ..., submodels: _Optional[_Iterable[_Union[Component, _Mapping]]] = ..., imports: _Optional[_Iterable[_Union[Import, _Mapping]]] = ..., parameters: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., functions: _Optional[_Iterable[_Union[Function, _Mapping]]] = ..., tables: _Optional[_Iterable[_Union[Table, _Mapping]]] = ..., time: _Optional[str] = ..., simulation: _Optional[_Union[SimulationDefaults, _Mapping]] = ..., picture: _Optional[_Union[Picture, _Mapping]] = ...) -> None: ...

class ModelSource(_message.Message):
    __slots__ = ["builtin", "model", "text"]
    BUILTIN_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    builtin: str
    model: Model
    text: ModelText
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., text: _Optional[_Union[ModelText, _Mapping]] = ..., builtin: _Optional[str] = ...) -> None: ...

class ModelText(_message.Message):
    __slots__ = ["file", "imports"]
    FILE_FIELD_NUMBER: _ClassVar[int]
    IMPORTS_FIELD_NUMBER: _ClassVar[int]
    file: File
    imports: _containers.RepeatedCompositeFieldContainer[File]
    def __init__(self, file: _Optional[_Union[File, _Mapping]] = ..., imports: _Optional[_Iterable[_Union[File, _Mapping]]] = ...) -> None: ...

class Names(_message.Message):
    __slots__ = ["names"]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class Numbers(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class Overrides(_message.Message):
    __slots__ = ["init", "inputs", "record", "rows_when", "set"]
    INIT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ROWS_WHEN_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    init: _containers.RepeatedCompositeFieldContainer[Definition]
    inputs: _containers.RepeatedCompositeFieldContainer[InputSignal]
    record: _containers.RepeatedScalarFieldContainer[str]
    rows_when: str
    set: _containers.RepeatedCompositeFieldContainer[Definition]
    def __init__(self, set: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., init: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., record: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[_Union[InputSignal, _Mapping]]] = ..., rows_when: _Optional[str] = ...) -> None: ...

class Picture(_message.Message):
    __slots__ = ["ring"]
    RING_FIELD_NUMBER: _ClassVar[int]
    ring: Ring
    def __init__(self, ring: _Optional[_Union[Ring, _Mapping]] = ...) -> None: ...

class PortLabel(_message.Message):
    __slots__ = ["amount_in", "concentration_in", "description", "name", "range", "unit"]
    AMOUNT_IN_FIELD_NUMBER: _ClassVar[int]
    CONCENTRATION_IN_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    amount_in: str
    concentration_in: str
    description: str
    name: str
    range: _containers.RepeatedScalarFieldContainer[float]
    unit: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., unit: _Optional[str] = ..., range: _Optional[_Iterable[float]] = ..., concentration_in: _Optional[str] = ..., amount_in: _Optional[str] = ...) -> None: ...

class PortSummary(_message.Message):
    __slots__ = ["counts_copies", "description", "hidden", "joined_to", "kind", "name", "number", "origin", "rows", "sampled", "settable", "size", "unit", "unknown", "value"]
    COUNTS_COPIES_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    JOINED_TO_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_FIELD_NUMBER: _ClassVar[int]
    SETTABLE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    counts_copies: bool
    description: str
    hidden: bool
    joined_to: str
    kind: PortKind
    name: str
    number: float
    origin: Origin
    rows: int
    sampled: bool
    settable: bool
    size: int
    unit: str
    unknown: bool
    value: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[PortKind, str]] = ..., size: _Optional[int] = ..., value: _Optional[str] = ..., origin: _Optional[_Union[Origin, str]] = ..., number: _Optional[float] = ..., settable: bool = ..., joined_to: _Optional[str] = ..., hidden: bool = ..., description: _Optional[str] = ..., unit: _Optional[str] = ..., counts_copies: bool = ..., rows: _Optional[int] = ..., unknown: bool = ..., sampled: bool = ...) -> None: ...

class PredictiveControl(_message.Message):
    __slots__ = ["cost", "final_cost", "horizon", "iterations", "keep", "model", "move", "steps"]
    COST_FIELD_NUMBER: _ClassVar[int]
    FINAL_COST_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    ITERATIONS_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MOVE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    cost: str
    final_cost: str
    horizon: str
    iterations: str
    keep: _containers.RepeatedScalarFieldContainer[str]
    model: str
    move: _containers.RepeatedCompositeFieldContainer[Definition]
    steps: str
    def __init__(self, model: _Optional[str] = ..., horizon: _Optional[str] = ..., move: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., cost: _Optional[str] = ..., final_cost: _Optional[str] = ..., keep: _Optional[_Iterable[str]] = ..., iterations: _Optional[str] = ..., steps: _Optional[str] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ["column", "file", "line", "mentions", "message", "missing_file", "path", "severity", "text"]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    MENTIONS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MISSING_FILE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    column: int
    file: str
    line: int
    mentions: _containers.RepeatedCompositeFieldContainer[_mention_pb2.Mention]
    message: str
    missing_file: str
    path: str
    severity: Severity
    text: str
    def __init__(self, severity: _Optional[_Union[Severity, str]] = ..., message: _Optional[str] = ..., path: _Optional[str] = ..., file: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ..., text: _Optional[str] = ..., mentions: _Optional[_Iterable[_Union[_mention_pb2.Mention, _Mapping]]] = ..., missing_file: _Optional[str] = ...) -> None: ...

class Problems(_message.Message):
    __slots__ = ["omitted", "problems"]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    omitted: int
    problems: _containers.RepeatedCompositeFieldContainer[Problem]
    def __init__(self, problems: _Optional[_Iterable[_Union[Problem, _Mapping]]] = ..., omitted: _Optional[int] = ...) -> None: ...

class Ring(_message.Message):
    __slots__ = ["angles", "marks", "sizes"]
    ANGLES_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    angles: str
    marks: Marks
    sizes: str
    def __init__(self, sizes: _Optional[str] = ..., angles: _Optional[str] = ..., marks: _Optional[_Union[Marks, str]] = ...) -> None: ...

class SimulationDefaults(_message.Message):
    __slots__ = ["atol", "dt", "init", "record", "rtol", "set", "t_end", "t_start"]
    ATOL_FIELD_NUMBER: _ClassVar[int]
    DT_FIELD_NUMBER: _ClassVar[int]
    INIT_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    RTOL_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    T_END_FIELD_NUMBER: _ClassVar[int]
    T_START_FIELD_NUMBER: _ClassVar[int]
    atol: float
    dt: float
    init: _containers.RepeatedCompositeFieldContainer[Definition]
    record: _containers.RepeatedScalarFieldContainer[str]
    rtol: float
    set: _containers.RepeatedCompositeFieldContainer[Definition]
    t_end: float
    t_start: float
    def __init__(self, t_start: _Optional[float] = ..., t_end: _Optional[float] = ..., dt: _Optional[float] = ..., rtol: _Optional[float] = ..., atol: _Optional[float] = ..., record: _Optional[_Iterable[str]] = ..., set: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ..., init: _Optional[_Iterable[_Union[Definition, _Mapping]]] = ...) -> None: ...

class Table(_message.Message):
    __slots__ = ["columns", "file", "interpolate", "name", "x", "y", "z"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    INTERPOLATE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Z_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    file: str
    interpolate: Interpolation
    name: str
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    z: _containers.RepeatedCompositeFieldContainer[Numbers]
    def __init__(self, name: _Optional[str] = ..., x: _Optional[_Iterable[float]] = ..., y: _Optional[_Iterable[float]] = ..., interpolate: _Optional[_Union[Interpolation, str]] = ..., z: _Optional[_Iterable[_Union[Numbers, _Mapping]]] = ..., file: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class VariableWire(_message.Message):
    __slots__ = ["child_ports", "output_name", "parent_port"]
    CHILD_PORTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_NAME_FIELD_NUMBER: _ClassVar[int]
    PARENT_PORT_FIELD_NUMBER: _ClassVar[int]
    child_ports: _containers.RepeatedScalarFieldContainer[str]
    output_name: str
    parent_port: str
    def __init__(self, child_ports: _Optional[_Iterable[str]] = ..., parent_port: _Optional[str] = ..., output_name: _Optional[str] = ...) -> None: ...

class Wire(_message.Message):
    __slots__ = ["destination", "joins", "source"]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    destination: WireEnd
    joins: bool
    source: WireEnd
    def __init__(self, source: _Optional[_Union[WireEnd, _Mapping]] = ..., destination: _Optional[_Union[WireEnd, _Mapping]] = ..., joins: bool = ...) -> None: ...

class WireEnd(_message.Message):
    __slots__ = ["child", "port"]
    CHILD_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    child: str
    port: str
    def __init__(self, child: _Optional[str] = ..., port: _Optional[str] = ...) -> None: ...

class EventValues(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Interpolation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Marks(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PortKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Origin(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
