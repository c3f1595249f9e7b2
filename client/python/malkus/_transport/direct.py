"""Calls through gRPC."""

import os
import socket
import threading
from typing import Any

import grpc

from malkus._transport.call import Envelope, Requests, Status, Tls

OPTIONS: dict[str, object] = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_retries": 0,  # `Connection` does that.
    "grpc.use_local_subchannel_pool": 1,  # So that a new channel connects afresh.
    # A call with one request then runs on the caller's thread, which saves two switches a chunk.
    "SingleThreadedUnaryStream": 1,
}
# gRPC widens its window to what arrives during a ping. Without a network that only measures the
# reader's pauses, and buffers tens of megabytes for nothing.
ON_THIS_MACHINE: dict[str, object] = {
    "grpc.enable_http_proxy": 0,
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 4 << 20,
    "grpc.http2.max_frame_size": 1 << 20,
}
# A name with several addresses is a set of replicas. A server that vanishes is found within 50 s.
OVER_A_NETWORK: dict[str, object] = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
}


def is_on_this_machine(address: str) -> bool:
    """Tell whether the host is one of this machine's addresses, which are those it can bind to."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    host = address.removeprefix("dns:").removeprefix("ipv4:").removeprefix("ipv6:")
    host = host.rpartition("/")[2].rsplit(":", 1)[0].strip("[]").lower().removesuffix(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:
        family, kind, _, _, where = socket.getaddrinfo(host, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as trial:
            trial.bind(where)
    except (OSError, UnicodeError):
        return False
    return True


def dial(address: str, tls: Tls | None) -> Any:
    settings = OPTIONS | (ON_THIS_MACHINE if is_on_this_machine(address) else OVER_A_NETWORK)
    if tls is None:
        return grpc.insecure_channel(address, list(settings.items()))
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*tls), list(settings.items()))


class DirectCall:
    def __init__(self, envelope: Envelope, requests: Requests) -> None:
        self._way = (envelope.address, envelope.tls)
        self._process = os.getpid()
        with _lock:
            if self._way not in channels:
                channels[self._way] = dial(*self._way)
            self._channel = channels[self._way]
        shape = "unary_stream" if isinstance(requests, bytes) else "stream_stream"
        metadata = [("authorization", f"Bearer {envelope.token}")] if envelope.token else None
        start = getattr(self._channel, shape)(f"/malkus.v1.{envelope.method}")
        self._responses = start(requests, timeout=envelope.timeout, metadata=metadata)
        calls.add(self)

    def read(self) -> bytes | None:
        try:
            return next(self._responses, None)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                channels.pop(self._way, None)  # It would wait ever longer before it tries again.
            details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
            raise Status(error.code().name, error.details() or "", details) from None

    def close(self) -> None:
        if os.getpid() == self._process:
            self._responses.cancel()
            calls.discard(self)


_lock = threading.Lock()
channels: dict[tuple[str, Tls | None], Any] = {}
calls: set[DirectCall] = set()


def _abandon_all() -> None:
    """In a forked child: keep gRPC's objects, whose end would write to the parent's sockets."""
    import ctypes

    for each in (*channels.values(), *calls):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
