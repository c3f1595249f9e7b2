from malkus.v1 import calibration_pb2 as _calibration_pb2
from malkus.v1 import control_pb2 as _control_pb2
from malkus.v1 import export_pb2 as _export_pb2
from malkus.v1 import identification_pb2 as _identification_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class ReplyPart(_message.Message):
    __slots__ = ["content"]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    def __init__(self, content: _Optional[bytes] = ...) -> None: ...
