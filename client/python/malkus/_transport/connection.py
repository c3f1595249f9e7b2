"""Chooses the server for a call, and tries again if that one is busy or down."""

from __future__ import annotations

import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from malkus._transport import programs
from malkus._transport.call import Call, Envelope, Requests, Status, Tls
from malkus.errors import Error, RequestError, ServerError

# The pauses between tries at a busy server, in seconds, as in the C++ client.
PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2, 2)
SLACK = 0.01  # Seconds. gRPC rounds a deadline, and keeps it by another clock.
BUSY = "RESOURCE_EXHAUSTED"
FOR_EVER = 3e9  # Seconds. Much more would overflow gRPC's clock.


class Credentials(NamedTuple):
    token: str = ""
    tls: Tls | None = None

    @classmethod
    def of(cls, token: str | None = None, tls: Tls | None = None) -> Credentials:
        token = (os.environ.get("MALKUS_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise RequestError("a token is one line of printable ASCII")
        return cls(token, tls)


# A pickle may end up in a file, so it holds only a key to this. Forked processes inherit it.
_credentials: dict[str, Credentials] = {}


class Connection:
    """With no address, it leads to MALKUS_SERVER, or else to the private server."""

    def __init__(
        self,
        address: str | None = None,
        credentials: Credentials | None = None,
        timeout: float | None = None,
        key: str | None = None,
    ) -> None:
        self.address = address
        self.timeout = timeout
        self._key = key or os.urandom(8).hex()
        self._working = 0  # Which of the addresses answered last.
        if address is not None:
            split_addresses(address)
        if credentials is not None:
            from multiprocessing.reduction import ForkingPickler

            _credentials[self._key] = credentials
            ForkingPickler.register(Connection, Connection._reduce_for_worker)

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self.address, None, self.timeout, self._key)

    def _reduce_for_worker(self) -> Any:
        return Connection, (self.address, _credentials.get(self._key), self.timeout, self._key)

    def named_address(self) -> str:
        """Return the address that the user gave, if any."""
        return self.address or os.environ.get("MALKUS_SERVER", "").strip()

    def credentials(self) -> Credentials:
        if not self.named_address():
            return Credentials()
        return _credentials.get(self._key) or Credentials.of()

    def addresses(self) -> list[str]:
        """Return the servers' addresses. This starts the private server, if that is the one."""
        named = self.named_address()
        return split_addresses(named) if named else [programs.private_address()]

    def ask(self, method: str, request: Any, timeout: float | None = None) -> bytes:
        """Return the one reply to a message."""
        (response,) = self.stream(method, request.SerializeToString(), timeout)
        return response

    def stream(
        self,
        method: str,
        requests: bytes | Callable[[], Iterator[bytes]],
        timeout: float | None = None,
        prefer: int | None = None,
        started: Callable[[Call], object] = lambda call: None,
    ) -> Generator[bytes, None, None]:
        """Yield a call's responses. Closing the generator cancels the call.

        A call that has had a response is never repeated. `requests` is called for each attempt.
        """
        timeout = self.timeout if timeout is None else timeout
        if timeout is not None and not timeout > 0:
            raise RequestError("timeout must be positive")
        deadline = None if timeout is None or timeout > FOR_EVER else time.monotonic() + timeout
        addresses, (token, tls) = self.addresses(), self.credentials()
        first = self._working if prefer is None else prefer
        for tries in itertools.count():
            refusals = []
            for place in range(first, first + len(addresses)):
                address = addresses[place % len(addresses)]
                left = None if deadline is None else deadline - time.monotonic()
                envelope = Envelope(address, tls, token, method, left)
                call = _start(envelope, requests if isinstance(requests, bytes) else requests())
                answered = False
                try:
                    started(call)
                    while (response := call.read()) is not None:
                        answered, self._working = True, place % len(addresses)
                        yield response
                    return
                except Status as status:
                    is_late = deadline is not None and time.monotonic() > deadline - SLACK
                    error = self._explain(status, address, timeout if is_late else None)
                finally:
                    call.close()
                if answered or getattr(error, "code", "") not in ("UNAVAILABLE", BUSY):
                    raise error
                refusals.append(error)
            busy = [each for each in refusals if getattr(each, "code", "") == BUSY]
            # A connection that lay idle may have been lost, so one more try is always worth making.
            if tries >= (len(PAUSES) if busy else 1 if self.named_address() else 0):
                raise (busy or refusals)[0]
            if busy:
                # The jitter keeps clients that were refused together from returning together.
                pause = PAUSES[tries] * (0.5 + os.urandom(1)[0] / 256)
                time.sleep(pause if left is None else max(0, min(pause, left)))

    def _explain(self, status: Status, address: str, timeout: float | None) -> Error:
        from malkus._transport.statuses import error_of

        error = error_of(*status.args)
        if isinstance(error, ServerError) and error.code == "DEADLINE_EXCEEDED" and timeout:
            error.args = (f"gave up after {timeout:g} s (timeout)",)
        if isinstance(error, ServerError) and error.code == "UNAVAILABLE":
            cause = str(error).rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
            error.args = (f"the server at {address} is unavailable: {cause}",)
            return programs.private_failure(address) or error
        return error


def split_addresses(text: str) -> list[str]:
    addresses: list[str] = []
    for part in text.split(","):
        if addresses and addresses[-1].startswith("unix:") and ":" not in part:
            addresses[-1] += "," + part  # A socket's path may hold a comma.
        elif not part.strip() or re.match(r"\s*(?!(dns|unix|unix-abstract|ipv[46]):)\w+://", part):
            raise RequestError(
                f'"{text}" is no gRPC address; give HOST:PORT, unix:PATH or dns:///HOST:PORT'
            )
        else:
            addresses.append(part.strip())
    return addresses


def _start(envelope: Envelope, requests: Requests) -> Call:
    if _grpc_is_inherited:
        from malkus._transport.relay import RelayedCall

        return RelayedCall(envelope, requests)
    from malkus._transport.direct import DirectCall

    return DirectCall(envelope, requests)


def _note_fork() -> None:
    global _grpc_is_inherited
    _grpc_is_inherited = "grpc" in sys.modules


_grpc_is_inherited = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
