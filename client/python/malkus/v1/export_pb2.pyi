from malkus.v1 import model_pb2 as _model_pb2
from malkus.v1 import run_pb2 as _run_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
EXPORT_FORMAT_C: ExportFormat
EXPORT_FORMAT_FMU: ExportFormat
EXPORT_FORMAT_JSON: ExportFormat
EXPORT_FORMAT_LATEX: ExportFormat
EXPORT_FORMAT_SOURCE: ExportFormat
EXPORT_FORMAT_UNSPECIFIED: ExportFormat
EXPORT_FORMAT_YAML: ExportFormat

class ExportModelRequest(_message.Message):
    __slots__ = ["component", "fmi_version", "format", "model", "options", "single_precision"]
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    FMI_VERSION_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SINGLE_PRECISION_FIELD_NUMBER: _ClassVar[int]
    component: str
    fmi_version: int
    format: ExportFormat
    model: _model_pb2.ModelSource
    options: _run_pb2.RunOptions
    single_precision: bool
    def __init__(self, model: _Optional[_Union[_model_pb2.ModelSource, _Mapping]] = ..., format: _Optional[_Union[ExportFormat, str]] = ..., options: _Optional[_Union[_run_pb2.RunOptions, _Mapping]] = ..., component: _Optional[str] = ..., single_precision: bool = ..., fmi_version: _Optional[int] = ...) -> None: ...

class ExportModelResponse(_message.Message):
    __slots__ = ["files", "warnings"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[_model_pb2.File]
    warnings: _containers.RepeatedCompositeFieldContainer[_model_pb2.Problem]
    def __init__(self, files: _Optional[_Iterable[_Union[_model_pb2.File, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[_model_pb2.Problem, _Mapping]]] = ...) -> None: ...

class ExportFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
