"""However the program ends, it says so, harms no file and leaves no server."""

import itertools
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

from harness import DECAY, ENDLESS, PATIENCE, CommandLineTest, has_ended, table, wait_until


def private_server(process):
    """Return the id of the process's child."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == process.pid:
                return int(stat.parent.name)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return None


class EndingsTest(CommandLineTest):
    def start_endless(self, *arguments, **options):
        """Return once rows have arrived."""
        self.write("run.csv", "precious")
        partial = self.folder / "run.csv.partial"
        partial.unlink(missing_ok=True)
        model = self.write("endless.yaml", ENDLESS)
        process = self.start("simulate", model, "-o", "run.csv", *arguments, **options)
        wait_until(lambda: partial.exists() and partial.read_text().count("\n") > 2)
        return process

    def assert_rows_kept_apart(self):
        self.assertEqual(self.read("run.csv"), "precious")
        self.assertEqual(table(self.read("run.csv.partial"))["t"][1], 1e5)

    def test_signals(self):
        for sent, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
            with self.subTest(sent.name):
                process = self.start_endless()
                server = private_server(process)
                process.send_signal(sent)
                self.assertEqual(process.wait(PATIENCE), status)
                wait_until(lambda server=server: has_ended(server))
                self.assert_rows_kept_apart()

    def test_ctrl_c_while_waiting_for_standard_input(self):
        process = self.start("simulate", "-", stdin=subprocess.PIPE)
        wait_until(lambda: private_server(process))
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(PATIENCE), 130)

    def test_ctrl_c_stops_the_work_on_a_shared_server(self):
        _, address = self.serve()
        self.start_endless("--server", address).send_signal(signal.SIGINT)
        wait_until(lambda: "method=Simulate status=CANCELLED" in self.read("server.log"))

    def test_a_server_that_dies_midway(self):
        process = self.start_endless()
        os.kill(private_server(process), signal.SIGKILL)
        self.assertEqual(process.wait(PATIENCE), 3)
        self.assertIn("the private server has died", process.stderr.read())
        self.assert_rows_kept_apart()

        server, address = self.serve(listen="unix:malkus.socket")
        process = self.start_endless("--server", address)
        server.kill()
        self.assertEqual(process.wait(PATIENCE), 3)
        self.assert_rows_kept_apart()
        self.assertIn(address, self.malkus("models", "--server", address, status=3).stderr)

    def test_a_deadline(self):
        done = self.malkus("simulate", "-", "--timeout", 0.5, stdin=ENDLESS, status=3)
        self.assertIn("--timeout", done.stderr)

    def test_a_closed_pipe_ends_the_run_quietly(self):
        process = self.start("simulate", self.write("endless.yaml", ENDLESS), "--dt", 1)
        self.assertEqual(process.stdout.readline(), "t,x,v\n")
        process.stdout.close()
        self.assertEqual(process.wait(PATIENCE), 141)
        self.assertEqual(process.stderr.read(), "")

    def test_a_full_disk(self):
        with open("/dev/full", "w") as full:
            done = self.malkus("simulate", "-", stdin=DECAY, stdout=full, status=1)
        self.assertIn("No space left", done.stderr)

        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        self.write("run.csv", "precious")
        done = self.malkus(
            "simulate", "waterwheel", "-o", "run.csv", preexec_fn=limit_files, status=1
        )
        self.assertIn("cannot write run.csv", done.stderr)
        self.assertEqual(self.read("run.csv"), "precious")

    def test_a_replaced_file_keeps_its_link_and_its_mode(self):
        real = self.folder / self.write("real.csv", "old")
        real.chmod(0o600)
        (self.folder / "link.csv").symlink_to("real.csv")
        self.malkus("simulate", "-", "-o", "link.csv", stdin=DECAY)
        self.assertEqual(list(table(real.read_text())), ["t", "x"])
        self.assertEqual(real.stat().st_mode & 0o777, 0o600)

    def test_no_command_replaces_a_file_that_it_reads(self):
        files = {
            "main.yaml": "{imports: {p: part.yaml}, inputs: {u: 0}, children: {c: {use: p}}}",
            "part.yaml": "odes: {x: 1 - x}",
            "u.csv": "t,u\n0,0\n1,1\n",
        }
        for name, text in files.items():
            self.write(name, text)
        _, address = self.serve()
        for command, name in itertools.product(
            (
                "check",
                "simulate",
                "sweep --vary-init=c.x=1",
                "distill",
                "linearize",
                "lqr",
                "export --to=latex",
            ),
            files,
        ):
            with self.subTest(command=command, name=name):
                options = ["main.yaml", "--input=u=u.csv", "-o", name, "--server", address]
                done = self.malkus(*command.split(), *options, status=2)
                self.assertIn("being read", done.stderr)
                self.assertEqual(self.read(name), files[name])

    def test_a_checkpoint_gives_way_only_to_the_next(self):
        model = self.write("decay.yaml", DECAY)
        self.malkus("simulate", model, "--save-checkpoint=state")
        resumed = ["simulate", model, "--resume=state"]
        self.malkus(*resumed, "--t-end=2", "-o", "state", status=2)
        self.malkus(*resumed, "--t-end=2", "--save-checkpoint=state")
        self.assertEqual(table(self.malkus(*resumed, "--t-end=3").stdout)["t"][0], 2.25)

    def test_a_progress_bar_shows_only_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.start_endless(stderr=terminal, env={"TERM": "xterm"})
        os.close(terminal)
        self.assertIn(b"simulating", os.read(screen, 4096))
        done = self.malkus("simulate", "-", "--timeout", 1, stdin=ENDLESS, status=3)
        self.assertNotIn("simulating", done.stderr)
