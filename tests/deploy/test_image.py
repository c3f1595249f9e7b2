"""The image, run as the manual says."""

import http.client
import json
import math
import re
import subprocess
import urllib.error
import urllib.request
from typing import IO

from containers import CONFINED, ContainerTest, await_health, get, inspect, is_healthy, log_of, run
from harness import DECAY, table, wait_until


def stream(seconds: int) -> IO[bytes]:
    """Start a run that takes so long, and return its lines once the first has come."""
    body = {"model": {"builtin": "lorenz"}, "options": {"t_end": seconds, "dt": 0.1}, "pace": 1}
    request = urllib.request.Request(
        "http://127.0.0.1:8080/malkus.v1.SimulationService/Simulate",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    response = urllib.request.urlopen(request, timeout=30)
    assert "header" in json.loads(response.readline())
    return response


class ImageTest(ContainerTest):
    def start_server(self, *options: str, image: str = "malkus") -> None:
        ports = [f"--publish=127.0.0.1:{port}:{port}" for port in (50051, 8080, 8081)]
        run(
            "podman",
            "run",
            "-d",
            "--name=m",
            *CONFINED,
            *ports,
            *options,
            image,
            "--allow-anonymous",
        )
        await_health("m")

    def test_it_is_small_and_has_its_licences(self) -> None:
        size = int(run("podman", "image", "inspect", "--format={{.Size}}", "malkus").stdout)
        print(f"{size / 1e6:.0f} MB ... ", end="", flush=True)
        self.assertLess(size, 400e6)
        script = "cd /usr/share/doc; cat malkus/third-party/* libklu1/copyright"
        notices = run("podman", "run", "--rm", "--entrypoint=sh", "malkus", "-ec", script).stdout
        for words in ("Lawrence Livermore", "Eclipse Public License", "Mozilla Public License"):
            self.assertIn(words, notices)

    def test_the_demo_from_outside(self) -> None:
        start, use, stop = self.manual("Running the server")
        self.shell(start)
        await_health("malkus")
        process = run("podman", "exec", "malkus", "cat", "/proc/1/status").stdout
        for line in ("Name:\tmalkus-server", "Uid:\t10001", "CapBnd:\t0{16}", "NoNewPrivs:\t1"):
            self.assertRegex(process, line)
        refusal = run("podman", "exec", "malkus", "touch", "/data/file", status=1).stderr
        self.assertIn("Read-only file system", refusal)

        self.shell(use)
        self.assertIn("<svg", self.read("malkus-demo/report.html"))
        self.assertRegex(log_of("malkus"), r"method=Fit\w* status=OK")
        self.assertIn("elkjs", get("http://127.0.0.1:8080/licenses.txt"))
        self.assertIn("token", self.malkus("models", "--server=127.0.0.1:50051", status=3).stderr)
        self.shell(stop)

    def test_the_command_line_within(self) -> None:
        self.shell(*self.manual("Running the command line"))
        self.assertGreater(table(self.read("malkus-demo/surrogate.csv"))["omega"].std(), 0.3)

    def test_it_refuses_to_serve_without_credentials(self) -> None:
        self.assertIn("--token-file", run("podman", "run", "--rm", "malkus", status=2).stderr)

    def test_it_sizes_itself_from_its_limits(self) -> None:
        self.start_server("--cpus=1", "--memory=512m")
        metrics = get("http://127.0.0.1:8081/metrics")
        self.assertIn('malkus_workers{pool="workers"} 1\n', metrics)
        self.assertIn(f"malkus_memory_limit_bytes {256 << 20}\n", metrics)

    def test_the_health_check_follows_the_flag(self) -> None:
        run(
            "podman", "run", "-d", "--name=m", "malkus", "--allow-anonymous", "--admin", "[::]:9999"
        )
        await_health("m")

    def test_it_drains_on_stop(self) -> None:
        self.start_server()
        with stream(4) as short, stream(1000) as long:
            stop = subprocess.Popen(["podman", "stop", "m"], stdout=subprocess.DEVNULL)
            self.addCleanup(stop.wait)
            wait_until(lambda: "malkus_serving 0" in get("http://127.0.0.1:8081/metrics"))
            with self.assertRaisesRegex(urllib.error.HTTPError, "503"):
                get("http://127.0.0.1:8081/healthz")
            self.assertFalse(is_healthy("m"))
            self.malkus("models", "--server=127.0.0.1:50051", status=3)

            self.assertIn("summary", json.loads(short.read().splitlines()[-1]))
            with self.assertRaises(http.client.IncompleteRead) as cut:
                long.read()
        error = json.loads(cut.exception.partial.splitlines()[-1])["error"]
        self.assertEqual(error["code"], "unavailable")
        self.assertEqual(stop.wait(), 0)
        # After the grace period it would have been killed, with 137.
        self.assertEqual(inspect("m")["State"]["ExitCode"], 0)
        self.assertEqual(re.findall(r"Simulate status=(\w+)", log_of("m")), ["OK", "UNAVAILABLE"])

    def test_it_runs_on_the_first_x86_64(self) -> None:
        # QEMU ends a program at any instruction that its CPU lacks, such as SSE4's or AVX's.
        self.start_server("--env=QEMU_CPU=qemu64", image="test-emulated")
        server = "--server=127.0.0.1:50051"
        for solver in ("taylor", "cvode"):
            rows = table(
                self.malkus("simulate", "-", server, "--solver", solver, stdin=DECAY).stdout
            )
            self.assertAlmostEqual(rows["x"][-1], math.exp(-1), delta=1e-6)
        self.malkus("simulate", "lorenz", "--dt=0.01", "--t-end=20", server, "-o", "lorenz.csv")
        self.assertIn("x*z", self.malkus("fit", "lorenz.csv", server).stdout)
        sweep = self.malkus("sweep", "waterwheel", "--vary=k=0.06:0.14:16", "--t-end=10", server)
        self.assertEqual(sweep.stdout.count(",ok,"), 16)
