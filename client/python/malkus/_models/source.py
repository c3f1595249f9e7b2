"""What a model is made from."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from malkus.errors import RequestError

if TYPE_CHECKING:
    from malkus._transport.connection import Connection


class Source:
    """A model's text, or the way to it. It never changes."""

    # Run options that belong to the model, but have no place in its text.
    defaults: Mapping[str, Mapping[str, Any]] = {}

    def resolved(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a run's options, with names for what the model declares as SymPy's x(t)."""
        return options

    def files(self, connection: Connection) -> dict[str, bytes]:
        """Return the model's own file and then those that it imports, by name."""
        raise NotImplementedError

    def summary(self) -> str:
        raise NotImplementedError

    def message(self, connection: Connection) -> dict[str, Any]:
        """Return the fields of a ModelSource."""
        file, *imports = ({"name": k, "content": v} for k, v in self.files(connection).items())
        return {"text": {"file": file, "imports": imports}}


class Builtin(Source):
    def __init__(self, name: str) -> None:
        self.name = name

    def files(self, connection: Connection) -> dict[str, bytes]:
        from malkus._commands.check import check, models

        known = models(connection, {})
        if self.name not in known:
            check(connection, self, {})  # For the server's error, which suggests a name.
        return {f"<{self.name}>": known[self.name].source.encode()}

    def summary(self) -> str:
        return self.name

    def message(self, connection: Connection) -> dict[str, Any]:
        return {"builtin": self.name}


class Files(Source):
    def __init__(self, files: dict[str, bytes]) -> None:
        self._files = files

    def files(self, connection: Connection) -> dict[str, bytes]:
        return self._files

    def summary(self) -> str:
        return next(iter(self._files))


def name_of(path: str | os.PathLike[str]) -> str:
    """Return a path as a message can hold it, which is in UTF-8."""
    return os.fsencode(path).decode(errors="replace").replace(os.sep, "/")


def read_file(
    path: str | os.PathLike[str], most_bytes: int = 2 << 30, kind: type[RequestError] = RequestError
) -> bytes:
    """Return a file's content. Only a mistake, such as /dev/zero, should meet the limit."""
    pieces, size = [], 0
    try:
        with open(os.path.expanduser(path), "rb") as file:
            while size <= most_bytes and (piece := file.read(1 << 22)):
                pieces.append(piece)
                size += len(piece)
    except (OSError, ValueError) as error:
        raise kind(f"cannot read {name_of(path)}: {getattr(error, 'strerror', error)}") from error
    if size > most_bytes:
        raise kind(f"cannot read {name_of(path)}: it has more than {most_bytes:,} bytes")
    return b"".join(pieces)


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file, so that a failure leaves the old one as it was."""
    target = os.path.realpath(os.path.expanduser(path))
    is_device = os.path.exists(target) and not os.path.isfile(target)
    written = target if is_device else f"{target}.partial"
    try:
        with open(written, "wb") as file:
            file.write(content)
        if not is_device:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(written, os.stat(target).st_mode)
            os.replace(written, target)
    except OSError as error:
        raise RequestError(f"cannot write {name_of(path)}: {error.strerror}") from error
