"""Python stubs, generated from the protos as a user of another language would."""

import shutil
import subprocess
import sys
import tempfile

from harness import ROOT

FOLDER = tempfile.TemporaryDirectory()
subprocess.run(
    [
        "protoc",
        f"-I{ROOT}/proto",
        f"--python_out={FOLDER.name}",
        f"--grpc_python_out={FOLDER.name}",
        f"--plugin=protoc-gen-grpc_python={shutil.which('grpc_python_plugin')}",
        *ROOT.glob("proto/malkus/v1/*.proto"),
    ],
    check=True,
)
sys.path.append(FOLDER.name)

from malkus.v1 import (  # noqa: E402
    calibration_pb2,  # noqa: F401
    control_pb2,  # noqa: F401
    errors_pb2,  # noqa: F401
    export_pb2,  # noqa: F401
    identification_pb2,
    identification_pb2_grpc,
    large_reply_pb2_grpc,
    live_pb2,
    live_pb2_grpc,
    mention_pb2,  # noqa: F401
    simulation_pb2,
    simulation_pb2_grpc,
    sweep_pb2,
)

Identification = identification_pb2_grpc.IdentificationServiceStub
LargeReply = large_reply_pb2_grpc.LargeReplyServiceStub
Live = live_pb2_grpc.LiveServiceStub
LiveRequest = live_pb2.LiveRequest
Simulation = simulation_pb2_grpc.SimulationServiceStub
FitStreamRequest = identification_pb2.FitStreamRequest
SimulateRequest = simulation_pb2.SimulateRequest
SweepRequest = sweep_pb2.SweepRequest
