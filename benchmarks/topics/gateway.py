"""What HTTP adds to a stream of rows, and to a small request while others convert much JSON."""

import json
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.harness import MALKUS, BenchmarkError, Figures, Row, best_of, run, serve

SIMULATE = "/malkus.v1.SimulationService/Simulate"
T_END = 5000  # The waterwheel's own.


def json_request(rows: int) -> str:
    return json.dumps({"model": {"builtin": "waterwheel"}, "options": {"dt": T_END / rows}})


def binary_request(rows: int) -> bytes:
    """The same in Protobuf's binary form, in Connect's envelope."""
    message = b"\x0a\x0c\x1a\x0awaterwheel\x12\x09\x19" + struct.pack("<d", T_END / rows)
    return struct.pack(">BI", 0, len(message)) + message


def stream(address: str, content_type: str, body: bytes, ending: bytes) -> Figures:
    start, end = time.perf_counter(), b""
    with closing(HTTPConnection(address)) as connection:
        connection.request("POST", SIMULATE, body, {"Content-Type": content_type})
        response = connection.getresponse()
        while block := response.read(1 << 18):
            end = end[-500:] + block[-500:]
    if not end.endswith(ending):
        raise BenchmarkError(f"the stream ends in {end!r}")
    return {"seconds": time.perf_counter() - start}


def native(address: str, rows: int) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        sink = Path(scratch, "rows.npy")
        sink.symlink_to("/dev/null")
        start = time.perf_counter()
        run(MALKUS, "simulate", "waterwheel", "--dt", T_END / rows, "--server", address, "-o", sink)
        return {"seconds": time.perf_counter() - start}


def small_request_milliseconds(address: str) -> float:
    body = b'{"model": {"builtin": "lorenz"}, "options": {"t_end": 0.1}}'
    times = [stream(address, "application/json", body, b"}}}\n")["seconds"] for _ in range(200)]
    return 1000 * statistics.median(times)


def measure() -> Iterator[Row]:
    many, few = 10**7, 2 * 10**5
    with serve("--http", "127.0.0.1:0") as server:
        http = server.http_address
        best = best_of(
            3,
            grpc=lambda: native(server.address, many),
            binary=lambda: stream(
                http, "application/connect+proto", binary_request(many), b"\x02\0\0\0\x02{}"
            ),
            json=lambda: stream(http, "application/json", json_request(few).encode(), b"}}}\n"),
        )
        grpc, binary = (1e9 * best[name]["seconds"] / many for name in ("grpc", "binary"))
        yield Row("a row over Connect, against gRPC", binary, grpc, "ns", 1.5)
        yield Row(
            "a row as JSON, against binary", 1e9 * best["json"]["seconds"] / few, binary, "ns"
        )

        idle = small_request_milliseconds(http)
        with ExitStack() as readers:
            command = ["curl", "--noproxy", "*", "--json", json_request(10**9), http + SIMULATE]
            for _ in range(8):
                reader = subprocess.Popen([*command, "-sS", "-o", "/dev/null"])
                readers.enter_context(reader)
                readers.callback(reader.kill)
            time.sleep(0.5)
            loaded = small_request_milliseconds(http)
        yield Row("a small request beside 8 JSON streams", loaded, idle, "ms", 20)
