"""A server with an HTTP address, and clients for each of its protocols."""

import base64
import http.client
import json
import re
import socket
import ssl
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from harness import PATIENCE, ROOT, CommandLineTest, matching, wait_until

Json = dict[str, Any]
Headers = dict[str, str]

SIMULATE = "/malkus.v1.SimulationService/Simulate"
LIST_MODELS = "/malkus.v1.SimulationService/ListModels"
CHECK_MODEL = "/malkus.v1.SimulationService/CheckModel"
FIT = "/malkus.v1.IdentificationService/Fit"

PLAIN = "application/json"
CONNECT = "application/connect+json"
GRPC_WEB = "application/grpc-web+json"
STREAM_TYPES = (PLAIN, CONNECT, GRPC_WEB)
UNARY_TYPES = (PLAIN, GRPC_WEB)

GRPC_CODES = {
    0: "ok",
    3: "invalid_argument",
    4: "deadline_exceeded",
    8: "resource_exhausted",
    10: "aborted",
    12: "unimplemented",
    14: "unavailable",
    16: "unauthenticated",
}

# Has rows for as long as anyone reads, and has them at once.
TORRENT = "{odes: {x: v, v: -x}, initial: {x: 1}, simulation: {t_end: 1e9, dt: 0.01}}"


def source(text: str) -> Json:
    return {"model": {"text": {"file": {"content": base64.b64encode(text.encode()).decode()}}}}


def envelope(message: bytes) -> bytes:
    return struct.pack(">BI", 0, len(message)) + message


def frames(response: Any) -> Iterator[tuple[int, bytes]]:
    while prefix := response.read(5):
        flags, length = struct.unpack(">BI", prefix)
        yield flags, response.read(length)


def unpadded(text: str) -> bytes:
    assert not text.endswith("=")
    return base64.b64decode(text + "==")


def rows_of(messages: list[Json]) -> list[tuple[float, ...]]:
    """Join the chunks of a run whose rows each fit in one."""
    rows: list[tuple[float, ...]] = []
    for chunk in (message["chunk"] for message in messages if "chunk" in message):
        if count := chunk.get("rowCount"):
            values = chunk["values"]
            rows += zip(*(values[i : i + count] for i in range(0, len(values), count)))
    return rows


@dataclass
class Method:
    path: str
    streams_requests: bool
    streams_responses: bool


def methods() -> list[Method]:
    """Every RPC that the protos declare."""
    text = "".join(file.read_text() for file in matching(ROOT, "proto/malkus/v1/*.proto"))
    found = [
        Method(f"/malkus.v1.{service}/{name}", bool(up), bool(down))
        for service, body in re.findall(r"^service (\w+) {(.*?)^}", text, re.M | re.S)
        for name, up, down in re.findall(r"rpc (\w+)\((\w+ )?\w+\)\s+returns \((\w+ )?", body)
    ]
    # An RPC that these patterns missed would escape the tests of every guard.
    assert len(found) == len(re.findall(r"^\s*rpc ", text, re.M))
    return found


@dataclass
class Outcome:
    http_status: int
    messages: list[Json]
    error: Json

    @property
    def code(self) -> str:
        return self.error.get("code", "ok")


def read_lines(response: http.client.HTTPResponse) -> Outcome:
    if response.status != 200:
        return Outcome(response.status, [], json.load(response))
    try:
        body, whole = response.read(), True
    except http.client.IncompleteRead as cut:
        body, whole = cut.partial, False
    messages = [json.loads(line) for line in body.splitlines()]
    return Outcome(200, messages, {} if whole else messages.pop()["error"])


def read_frames(response: http.client.HTTPResponse, content_type: str) -> Outcome:
    assert (response.status, response.headers["content-type"]) == (200, content_type)
    *data, (flags, end) = frames(response)
    assert all(flags == 0 for flags, _ in data)
    messages = [json.loads(message) for _, message in data]
    if content_type == CONNECT:
        assert flags == 0x02
        return Outcome(200, messages, json.loads(end).get("error", {}))
    assert flags == 0x80
    trailers = dict(line.split(": ", 1) for line in end.decode("ascii").splitlines())
    error = {
        "code": GRPC_CODES[int(trailers["grpc-status"])],
        "message": unquote(trailers.get("grpc-message", "")),
        "status": unpadded(trailers.get("grpc-status-details-bin", "")),
    }
    return Outcome(200, messages, error)


def read_outcome(response: http.client.HTTPResponse, content_type: str) -> Outcome:
    return read_lines(response) if content_type == PLAIN else read_frames(response, content_type)


class HttpTest(CommandLineTest):
    tls: ssl.SSLContext | None = None

    def serve_http(self, *flags: object) -> subprocess.Popen:
        server, self.grpc = self.serve("--http", "127.0.0.1:0", "--admin", "127.0.0.1:0", *flags)
        self.url, self.admin_url = self.announced("dashboard is at"), self.announced("are under")
        self.port = urlsplit(self.url).port or 0
        return server

    def announced(self, words: str) -> str:
        return re.findall(words + r" (http\S+)/$", self.read("server.log"), re.M)[0]

    def connect(self, url: str = "") -> http.client.HTTPConnection:
        address = urlsplit(url or self.url)
        connection = (
            http.client.HTTPSConnection(address.netloc, timeout=PATIENCE, context=self.tls)
            if address.scheme == "https"
            else http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
        )
        self.addCleanup(connection.close)
        return connection

    def raw(self, sent: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        self.addCleanup(connection.close)
        connection.sendall(sent)
        return connection

    def response_on(self, connection: socket.socket) -> http.client.HTTPResponse:
        response = http.client.HTTPResponse(connection)
        self.addCleanup(response.close)
        response.begin()
        return response

    def fetch(
        self,
        path: str,
        headers: Headers | None = None,
        method: str = "GET",
        body: bytes | None = None,
        url: str = "",
    ) -> http.client.HTTPResponse:
        """Make a request on a new connection, which closes with the response."""
        connection = self.connect(url)
        connection.request(method, path, body, {"Connection": "close", **(headers or {})})
        response = connection.getresponse()
        self.addCleanup(response.close)
        return response

    def begin(
        self,
        path: str,
        request: Json | bytes,
        content_type: str = PLAIN,
        headers: Headers | None = None,
    ) -> http.client.HTTPResponse:
        body = request if isinstance(request, bytes) else json.dumps(request).encode()
        body = body if content_type == PLAIN else envelope(body)
        return self.fetch(path, {"Content-Type": content_type, **(headers or {})}, "POST", body)

    def call(
        self,
        path: str,
        request: Json | bytes,
        content_type: str = PLAIN,
        headers: Headers | None = None,
    ) -> Outcome:
        return read_outcome(self.begin(path, request, content_type, headers), content_type)

    def metrics(self) -> dict[str, float]:
        with self.fetch("/metrics", url=self.admin_url) as response:
            lines = response.read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def await_metric(self, name: str, value: float) -> None:
        wait_until(lambda: self.metrics().get(name) == value)
