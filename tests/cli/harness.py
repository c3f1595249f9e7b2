"""Runs the built programs in a scratch folder."""

import io
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MALKUS = os.environ.get("TESTED_PROGRAM", str(ROOT / "build/bin/malkus"))
# Whatever server or limits the caller's shell names are none of the tests'.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("MALKUS_")}
# Every command compiles anew, and leaves the user's cache alone.
ENVIRONMENT["MALKUS_CACHE_DIR"] = "off"
SANITIZED = bool(os.environ.get("TESTED_SANITIZER"))
PATIENCE = 240 if SANITIZED else 60
MEASURES_MEMORY = unittest.skipIf(SANITIZED, "a sanitizer's allocator hoards, and has no counters")

DECAY = "{odes: {x: -x}, initial: {x: 1}, simulation: {t_end: 1, dt: 0.25}}"
ENDLESS = "{odes: {x: v, v: -x}, initial: {x: 1}, simulation: {t_end: 1e11, dt: 1e5}}"


def table(text):
    """Return the columns of CSV text by name."""
    header, _, rows = text.partition("\n")
    return dict(zip(header.split(","), np.loadtxt(io.StringIO(rows), delimiter=",", ndmin=2).T))


def matching(folder, pattern):
    """Return the files in order. There must be some, or a loop over them would test nothing."""
    paths = sorted(folder.glob(pattern))
    assert paths, f"nothing in {folder} matches {pattern}"
    return paths


def wait_until(condition):
    """Return the condition's value as soon as it is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def has_ended(pid):
    try:
        return Path(f"/proc/{pid:d}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def helpers(server):
    """Return the CPU time, in ticks, of each living child by its id."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == server.pid and fields[0] != "Z":
            found[int(stat.parent.name)] = int(fields[11]) + int(fields[12])
    return found


class CommandLineTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="malkus test ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def read(self, name):
        return (self.folder / name).read_text()

    def certify(self, name, issuer=None, days=1, host="IP:127.0.0.1"):
        """Make NAME.pem and NAME.key for that host. Without an issuer it is an authority."""

        def openssl(command):
            subprocess.run(
                ["openssl", *command.split()], cwd=self.folder, capture_output=True, check=True
            )

        request = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        request += f" -subj /CN={name} -keyout {name}.key"
        if issuer is None:
            return openssl(f"{request} -x509 -out {name}.pem")
        openssl(f"{request} -addext subjectAltName={host} -out {name}.csr")
        return openssl(
            f"x509 -req -in {name}.csr -copy_extensions copy -CA {issuer}.pem -CAkey {issuer}.key"
            f" -days {days} -out {name}.pem"
        )

    def shorten_certificate(self, name, issuer, seconds):
        """Sign NAME.pem again, to expire that soon. Only `openssl ca` signs for less than a day."""
        self.write("index", "")
        self.write("ca.conf", "[a]\ndatabase=index\nserial=serial\n[p]\nCN=supplied\n")
        end = time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + seconds))
        sign = "openssl ca -batch -config ca.conf -name a -policy p -md sha256 -create_serial"
        sign += f" -outdir . -cert {issuer}.pem -keyfile {issuer}.key -in {name}.csr"
        sign += f" -enddate {end} -notext -out {name}.pem"
        subprocess.run(sign.split(), cwd=self.folder, capture_output=True, check=True)

    def start(self, *arguments, env=None, **options):
        """Start `malkus`. It is killed at the end of the test, if it still runs."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen(
            [MALKUS, *map(str, arguments)],
            cwd=self.folder,
            env=ENVIRONMENT | (env or {}),
            text=True,
            **options,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def malkus(self, *arguments, status=0, stdin="", **options):
        """Run `malkus`, which must end with that status."""
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        self.assertEqual(process.returncode, status, f"{arguments}: {stderr}")
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def serve(self, *flags, listen="127.0.0.1:0", env=None, log="server.log", **options):
        """Start a server that logs to that file, and return its process and its address."""
        env = {"MALKUS_HTTP": "off", **(env or {})}
        with open(self.folder / log, "w") as file:
            server = self.start(
                "serve", "--listen", listen, *flags, stderr=file, env=env, **options
            )

        def announced():
            self.assertIsNone(server.poll(), self.read(log))
            return re.search(r"listening on (\S+) ", self.read(log))

        return server, wait_until(announced)[1]
