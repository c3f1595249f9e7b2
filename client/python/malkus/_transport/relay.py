"""Calls from a process that was forked with gRPC loaded, as multiprocessing's workers are.

gRPC hangs or crashes there, since its threads and locks did not survive. So a fresh interpreter,
the relay, makes the calls. Each has a pair of sockets, which carry the envelope, then the requests
one way and the responses the other. The relay ends with the process that started it.
"""

import contextlib
import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection

from malkus._transport.call import Envelope, Requests, Status


def hang_up(pipe: Connection) -> None:
    """Wake the threads at both ends. The pipe is closed when the last of them lets go of it."""
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(pipe.fileno())) as same:
        same.shutdown(socket.SHUT_RDWR)


class RelayedCall:
    def __init__(self, envelope: Envelope, requests: Requests) -> None:
        self._process = os.getpid()
        ours, theirs = socket.socketpair()
        with theirs:
            _hand_over(theirs)
        ours.setblocking(True)
        self._pipe = Connection(ours.detach())
        self._pipe.send((envelope, requests if isinstance(requests, bytes) else None))
        if not isinstance(requests, bytes):
            threading.Thread(target=self._send, args=[requests], daemon=True).start()

    def _send(self, requests: Iterator[bytes]) -> None:
        with contextlib.suppress(OSError):
            for request in requests:
                self._pipe.send(request)
            self._pipe.send(None)

    def read(self) -> bytes | None:
        try:
            response = self._pipe.recv()
        except (EOFError, OSError):
            raise Status("UNAVAILABLE", "the process that relays calls has ended", b"") from None
        if isinstance(response, Status):
            raise response
        return response

    def close(self) -> None:
        if os.getpid() == self._process:
            hang_up(self._pipe)


def _hand_over(end: socket.socket) -> None:
    global _relay
    with _lock:
        if _relay is None or _relay[0].poll() is not None:
            ours, theirs = socket.socketpair()
            code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as r; r.serve()"
            with theirs:
                child = subprocess.Popen(
                    [sys.executable, "-c", code],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
            _relay = child, ours
        socket.send_fds(_relay[1], [b"."], [end.fileno()])


def serve() -> None:
    """Be the relay."""
    control = socket.socket(fileno=sys.stdin.fileno())
    control.setblocking(True)
    with contextlib.suppress(OSError):
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            os.set_blocking(descriptors[0], True)
            threading.Thread(target=_carry, args=[Connection(descriptors[0])], daemon=True).start()
    os._exit(0)


def _carry(pipe: Connection) -> None:
    from malkus._transport.direct import DirectCall

    requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                requests.put(pipe.recv())
        call.close()
        requests.put(None)

    with contextlib.suppress(EOFError, OSError):
        envelope, only = pipe.recv()
        try:
            call = DirectCall(envelope, iter(requests.get, None) if only is None else only)
            threading.Thread(target=listen, daemon=True).start()
            while (response := call.read()) is not None:
                pipe.send(response)
            pipe.send(None)
        except Status as status:
            pipe.send(status)


def _disown() -> None:
    global _relay, _lock
    if _relay is not None:
        _relay[0].returncode = 0
        _relay[1].close()
    _relay, _lock = None, threading.Lock()


_lock = threading.Lock()
_relay: tuple[subprocess.Popen[bytes], socket.socket] | None = None
os.register_at_fork(after_in_child=_disown)
