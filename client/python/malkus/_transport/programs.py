"""Finds Malkus's programs, and starts servers that end with the interpreter."""

from __future__ import annotations

import atexit
import os
import re
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence

from malkus.errors import Error, RequestError, ServerError

# Only the wheel that `./dev wheel` builds has this folder.
BUNDLE = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "_programs")
REFUSED_FLAGS = 2  # The server's exit status.


def find_program(name: str) -> tuple[str, dict[str, str]]:
    """Return the path of a program, and the environment to run it in."""
    if os.path.isdir(BUNDLE):
        units = os.path.join(BUNDLE, "udunits", "udunits2.xml")
        return os.path.join(BUNDLE, "bin", name), os.environ | {"UDUNITS2_XML_PATH": units}
    import shutil

    if program := shutil.which(name):
        return program, dict(os.environ)
    raise ServerError(
        f"{name} is not on PATH, and this installation of the package is only a client. Install "
        "the wheel that `./dev wheel` builds in Malkus's repository, which has the server inside. "
        "Or install Malkus's Debian package, or add the folder build/bin of `./dev build` to PATH. "
        "To use a server elsewhere, call malkus.connect(ADDRESS), or set MALKUS_SERVER."
    )


class ServerProcess:
    """A malkus-server. It ends when its standard input does, which only this process holds open."""

    def __init__(self, flags: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        program, environment = find_program("malkus-server")
        with _lock:
            try:
                # In a session of its own, Ctrl-C does not reach it.
                self.child = subprocess.Popen(
                    [program, "--end-with-stdin", *flags],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    bufsize=0,
                    pass_fds=descriptors,
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise ServerError(f"cannot start {program}: {error.strerror}") from None
            _running.add(self)

    def stop(self) -> None:
        with _lock:
            if self in _running:
                _running.remove(self)
                if self.child.poll() is None:
                    os.killpg(self.child.pid, signal.SIGKILL)  # With its helpers.
                self.child.communicate()

    def failure(self, said: str = "") -> Error:
        """Say how it ended."""
        assert self.child.stderr is not None
        with _lock:
            if self in _running:
                said += self.child.communicate()[1].decode(errors="replace")
                _running.remove(self)
        status = self.child.wait()
        if status == REFUSED_FLAGS:
            return RequestError(said.strip() or "the server refuses its settings")
        cause = signal.strsignal(-status) if status < 0 else said.strip() or f"status {status}"
        return ServerError(f"the server that this interpreter started has died: {cause}")


def private_address() -> str:
    """Return the address of this process's own server, without waiting for it to start."""
    global _latest
    with _lock:
        if _latest is None or _private[_latest].child.poll() is not None:
            find_program("malkus-server")  # Its error also suits systems with no such sockets.
            # An abstract socket leaves no file behind. The server admits only this user.
            name = f"malkus-{os.urandom(16).hex()}"
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind("\0" + name)
                listener.listen(socket.SOMAXCONN)
                flags = ["--listener-fd", str(listener.fileno()), "--log-level", "off"]
                _private[f"unix-abstract:{name}"] = ServerProcess(flags, [listener.fileno()])
            _latest = f"unix-abstract:{name}"
        return _latest


def private_failure(address: str) -> Error | None:
    """Say how the private server at that address ended, if there was one and it has."""
    if address not in _private:
        return None
    try:
        _private[address].child.wait(1)  # It closes its sockets a moment before it has ended.
    except subprocess.TimeoutExpired:
        return None
    return _private[address].failure()


def start_public(flags: Mapping[str, object]) -> tuple[ServerProcess, str, str | None]:
    """Return a server that is ready, its address, and the URL of its dashboard."""
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
        if value is not None and value is not False
    ]
    # Only the log says which ports it got.
    process = ServerProcess([*words, "--log-level=info", "--log-format=text"])
    log, said = process.child.stderr, ""
    assert log is not None
    while not (ready := re.search(r"listening on (.*) with \d+ workers?\n", said)):
        if not (line := log.readline()):
            raise process.failure(said)
        said += line.decode(errors="replace")

    def discard(descriptor: int) -> None:
        with open(descriptor, "rb", buffering=0) as rest:
            while rest.read(1 << 16):
                pass

    threading.Thread(target=discard, args=[os.dup(log.fileno())], daemon=True).start()
    dashboard = re.search(r"the dashboard is at (\S+)", said)
    return process, ready[1], dashboard[1] if dashboard else None


def _stop_all() -> None:
    for process in list(_running):
        process.stop()


def _disown_all() -> None:
    """In a forked child: let go of the parent's servers, so that they end with the parent."""
    global _latest, _lock
    for process in _running:
        for pipe in (process.child.stdin, process.child.stderr):
            if pipe is not None:
                pipe.close()
        process.child.returncode = 0
    _running.clear()
    _latest, _lock = None, threading.RLock()


_lock = threading.RLock()
_running: set[ServerProcess] = set()
_private: dict[str, ServerProcess] = {}
_latest: str | None = None
atexit.register(_stop_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_disown_all,
    )
