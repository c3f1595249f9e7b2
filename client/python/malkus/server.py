"""A server, and the commands that take no model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Unpack

from malkus import options as keywords
from malkus._keywords import command
from malkus._models.loading import load
from malkus._models.source import read_file
from malkus._transport.connection import Connection, Credentials
from malkus._transport.programs import ServerProcess, start_public
from malkus.errors import RequestError
from malkus.model import Model

if TYPE_CHECKING:
    from malkus._commands.check import BuiltinModel
    from malkus._commands.demo import Demo
    from malkus._commands.fit import Fit


class Server:
    """Where the work is done. `connect` and `serve` return one.

    The functions `malkus.load`, `fit`, `models` and `demo` are the methods of the default server.
    That is the one which MALKUS_SERVER names, or else a private one.
    """

    def __init__(self, connection: Connection | None = None) -> None:
        self._connection = connection or Connection()
        self._process: ServerProcess | None = None
        self.address = self._connection.address  # None for the default server.
        self.dashboard: str | None = None  # Its URL, if `serve` started the server.

    def load(self, model: Any) -> Model:
        """Return a model that runs on this server.

        `model` is a built-in model's name, a psymple object or a `Model`. Or it is a model file:
        its path, its text, or a dict of its keys. The file and its imports are read at once.

        >>> wheel = malkus.load("waterwheel")
        >>> wheel.simulate(t_end=1).columns
        ['t', 'omega', 'x_cm', 'y_cm']
        """
        return Model._of(load(model, self._connection), self._connection)

    @command(keywords.FitOptions)
    def fit(self, data: keywords.Data, **options: Unpack[keywords.FitOptions]) -> Fit:
        """Learn differential equations from data, and say how far to trust them.

        `data` is a DataFrame, a dict of arrays, a run or a file's path, or a list of those.

        >>> run = malkus.load("lorenz").simulate(t_end=20, dt=0.005)
        >>> fit = malkus.fit(run)
        >>> {term: round(value, 2) for term, value in fit.equations["x"].items()}
        {'x': -10.0, 'y': 10.0}
        >>> fit.model.simulate(t_end=1).columns
        ['t', 'x', 'y', 'z']
        """
        from malkus._commands.fit import fit

        return fit(self._connection, data, options)

    @command(keywords.CallOptions)
    def models(self, **options: Unpack[keywords.CallOptions]) -> dict[str, BuiltinModel]:
        """Return the built-in models and the standard blocks, by name.

        >>> print(malkus.models()["lorenz"].source.splitlines()[0])
        name: lorenz
        """
        from malkus._commands.check import models

        return models(self._connection, options)

    def demo(self, output: keywords.FilePath = "malkus-demo") -> Demo:
        """Run the program `malkus demo`, which writes its files and its report to that folder.

        >>> demo = malkus.demo()
        >>> demo.verdict, demo.report.name
        ('good', 'report.html')
        """
        from malkus._commands.demo import demo

        return demo(self._connection, output)

    def close(self) -> None:
        """Stop the server, if `serve` started it."""
        if self._process is not None:
            self._process.stop()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_process": None}

    def __repr__(self) -> str:
        return f"<malkus.Server {self.address or 'by default'}>"


def connect(
    address: str,
    *,
    token: str | None = None,
    tls: bool = False,
    tls_ca: keywords.FilePath | None = None,
    tls_cert: keywords.FilePath | None = None,
    tls_key: keywords.FilePath | None = None,
    timeout: float | None = None,
) -> Server:
    """Return a server that is already running. Nothing is sent until the first command.

    `address` is HOST:PORT, unix:PATH or dns:///HOST:PORT, or several with commas. `token` is by
    default the variable MALKUS_TOKEN. `timeout` is the most seconds that one command may take.

    >>> with malkus.serve() as server:
    ...     remote = malkus.connect(server.address)
    ...     len(remote.load("lorenz").simulate(t_end=1, dt=0.1))
    11
    """
    if (tls_cert is None) != (tls_key is None):
        raise RequestError("tls_cert and tls_key must be given together")
    files = [None if path is None else _read_pem(path) for path in (tls_ca, tls_key, tls_cert)]
    credentials = Credentials.of(token, tuple(files) if tls or any(files) else None)
    return Server(Connection(address, credentials, timeout))


def _read_pem(path: keywords.FilePath) -> bytes:
    content = read_file(path)
    if b"-----BEGIN" not in content:
        raise RequestError(f"{os.fspath(path)} is not in PEM format")
    return content


def serve(*, listen: str = "127.0.0.1:0", http: str = "127.0.0.1:0", **flags: Any) -> Server:
    """Start a server that other programs can use too, with its dashboard.

    The keywords are the flags of `malkus-server`. Port 0 takes a free port. The server ends when
    you close it, or with the interpreter.

    >>> with malkus.serve(workers=1) as server:
    ...     server.dashboard.startswith("http://127.0.0.1:"), "lorenz" in server.models()
    (True, True)
    """
    process, address, dashboard = start_public({"listen": listen, "http": http} | flags)
    token = read_file(flags["token_file"]).decode() if flags.get("token_file") else None
    server = connect(address, token=token, tls_ca=flags.get("tls_cert"))
    server._process, server.dashboard = process, dashboard
    return server
