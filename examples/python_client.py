"""Simulate Lorenz's system on a server, then have it find the equations again in the rows.

Generate the stubs from the protos, and run this beside a server:

    mkdir -p stubs
    protoc -Iproto --python_out=stubs --grpc_python_out=stubs \\
        --plugin=protoc-gen-grpc_python="$(which grpc_python_plugin)" proto/malkus/v1/*.proto
    PYTHONPATH=stubs python3 examples/python_client.py 127.0.0.1:50051

On Debian it needs python3-grpcio and python3-protobuf. A token is taken from MALKUS_TOKEN.
"""

import ipaddress
import os
import socket
import sys

import grpc

from malkus.v1 import (
    identification_pb2,
    identification_pb2_grpc,
    simulation_pb2,
    simulation_pb2_grpc,
)

TOKEN = os.environ.get("MALKUS_TOKEN")
METADATA = [("authorization", f"Bearer {TOKEN}")] if TOKEN else []


def is_loopback(address: str) -> bool:
    """Tell whether HOST:PORT or dns:///HOST:PORT leads to this machine."""
    host = address.removeprefix("dns:").lstrip("/").rpartition(":")[0].strip("[]")
    try:
        ip = ipaddress.ip_address(socket.getaddrinfo(host, None)[0][4][0])
    except OSError:
        return False
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified


def connect(address: str) -> grpc.Channel:
    # A fit of very many terms can pass the default limit of 4 MiB.
    options = [("grpc.max_receive_message_length", -1)]
    if not address.startswith("unix:") and is_loopback(address):
        # Or gRPC would send the calls, and the token, through the proxy in https_proxy.
        options.append(("grpc.enable_http_proxy", 0))
    return grpc.insecure_channel(address, options)


def simulate(channel: grpc.Channel) -> dict[str, list[float]]:
    """Return the columns of a run by name. A stream that is cut short raises grpc.RpcError."""
    request = simulation_pb2.SimulateRequest(
        model={"builtin": "lorenz"}, options={"t_end": 20, "dt": 0.005}
    )
    names: list[str] = []
    columns: dict[str, list[float]] = {}
    stub = simulation_pb2_grpc.SimulationServiceStub(channel)
    for response in stub.Simulate(request, metadata=METADATA):
        names += response.header.columns
        chunk = response.chunk
        # The values lie column by column.
        for c, start in enumerate(range(0, len(chunk.values), chunk.row_count or 1)):
            column = columns.setdefault(names[chunk.first_column + c], [])
            column += chunk.values[start : start + chunk.row_count]
    return columns


def fit(channel: grpc.Channel, columns: dict[str, list[float]]) -> identification_pb2.FitResult:
    request = identification_pb2.FitRequest()
    table = request.data.add(name="lorenz").columns
    for name, values in columns.items():
        table.columns.add(name=name, values=values)
    stub = identification_pb2_grpc.IdentificationServiceStub(channel)
    return stub.Fit(request, metadata=METADATA).result


def main(address: str = "127.0.0.1:50051") -> None:
    with connect(address) as channel:
        columns = simulate(channel)
        print(f"{len(columns['t'])} rows of {', '.join(columns)}")
        for equation in fit(channel, columns).equations:
            print(f"d{equation.state}/dt = {equation.expression}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
