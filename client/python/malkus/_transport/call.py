"""One attempt at a call, in bytes. `direct` makes it, and `relay` has another process do so."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

# The contents of PEM files: the authorities, the key and the certificate.
Tls = tuple[bytes | None, ...]
# One request, or a stream of them.
Requests = bytes | Iterator[bytes]


class Envelope(NamedTuple):
    address: str
    tls: Tls | None
    token: str
    method: str
    timeout: float | None


class Status(Exception):
    """The call failed. The arguments are gRPC's name for the code, the message and the details."""


class Call(Protocol):
    def read(self) -> bytes | None:
        """Return the next response, or None at the end. Raise Status if the call has failed."""

    def close(self) -> None:
        """End the call. If the server is still at work, it stops."""
