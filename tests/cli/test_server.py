"""`malkus serve`: its flags, its log, its credentials and its end."""

import json
import os
import resource
import signal
import socket
import threading

import grpc
from harness import DECAY, ENDLESS, PATIENCE, CommandLineTest, wait_until
from over_http import methods

REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


class ServerTest(CommandLineTest):
    def test_refused_flags(self):
        _, taken = self.serve()
        self.write("blank", "\n")
        self.write("words", "no certificate")
        for flags, words in (
            (["--workers", "0"], "--workers"),
            (["--workers", "many"], "--workers"),
            (["--max-terms", "-1"], "--max-terms"),
            (["--frobnicate"], "--frobnicate"),
            (["--http", "8080"], "nor off"),
            (["--listen", "50051"], "HOST:PORT"),
            (["--listen", "127.0.0.1:99999"], "HOST:PORT"),
            (["--listen", taken], "in use"),
            (["--listen", "0.0.0.0:0"], "--allow-anonymous"),
            (["--token-file", "blank"], "blank"),
            (["--token-file", "missing"], "missing"),
            (["--tls-cert", "words"], "--tls-key"),
            (["--tls-cert", "words", "--tls-key", "words"], "PEM"),
        ):
            with self.subTest(flags):
                done = self.malkus("serve", *flags, status=2, env={"MALKUS_LISTEN": "127.0.0.1:0"})
                self.assertIn(words, done.stderr)

    def test_variables_are_flags_and_reach_a_private_server(self):
        self.serve("--http", "off", env={"MALKUS_WORKERS": "3"})
        self.assertIn("with 3 workers", self.read("server.log"))
        for variable, value, words in (
            ("MALKUS_MAX_MODEL_BYTES", "10", "--max-model-bytes"),
            ("MALKUS_WORKERS", "none", "--workers"),
        ):
            done = self.malkus("simulate", "-", stdin=DECAY, env={variable: value}, status=2)
            self.assertIn(words, done.stderr)

    def test_a_line_of_json_for_each_request(self):
        _, address = self.serve("--log-format", "json", listen="unix:malkus.socket")
        self.malkus("--server", address, "simulate", "-", stdin=DECAY)
        self.malkus("--server", address, "simulate", "-", stdin="odes: 1", status=2)
        wait_until(lambda: self.read("server.log").count("\n") == 3)
        first, good, bad = map(json.loads, self.read("server.log").splitlines())
        self.assertEqual((list(first), first["level"]), (["time", "level", "message"], "info"))
        self.assertRegex(good["time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")
        self.assertNotIn('": ', self.read("server.log"))
        self.assertEqual((good["id"], good["method"], good["status"]), (1, "Simulate", "OK"))
        self.assertGreater(min(good["compile_seconds"], good["solve_seconds"]), 0)
        self.assertEqual(bad["status"], "INVALID_ARGUMENT")

    def test_sigterm_lets_a_run_finish(self):
        server, address = self.serve()
        run = self.start("simulate", "waterwheel", "--dt", 0.005, "--server", address)
        run.stdout.readline()  # The rest waits for this test to read it.
        server.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in self.read("server.log"))
        self.assertIn("unavailable", self.malkus("models", "--server", address, status=3).stderr)
        self.assertEqual(run.stdout.read().count("\n"), 1_000_001)
        self.assertEqual((run.wait(PATIENCE), server.wait(PATIENCE)), (0, 0))

    def test_a_run_that_outlasts_the_grace_period_ends_in_an_error(self):
        server, address = self.serve("--drain-seconds", "0.1")
        run = self.start("simulate", self.write("endless.yaml", ENDLESS), "--server", address)
        run.stdout.readline()
        server.send_signal(signal.SIGTERM)
        run.stdout.read()
        self.assertEqual((run.wait(PATIENCE), server.wait(PATIENCE)), (3, 0))


class ListeningTest(CommandLineTest):
    def test_a_host_by_name_and_its_port_again_after_a_restart(self):
        server, address = self.serve(listen="localhost:0")
        self.malkus("models", "--server", address.replace("localhost", "127.0.0.1"))
        server.terminate()
        self.assertEqual(server.wait(PATIENCE), 0)
        self.serve(listen=address)
        self.malkus("models", "--server", address)

    def test_only_an_abandoned_unix_socket_is_taken_over(self):
        first, address = self.serve(listen="unix:malkus.socket")
        for taken in (address, "unix:" + self.write("notes", "precious")):
            done = self.malkus("serve", "--listen", taken, "--http", "off", status=2)
            self.assertIn("in use", done.stderr)
        self.assertEqual(self.read("notes"), "precious")
        self.malkus("models", "--server", address)
        first.kill()
        first.wait()
        second, address = self.serve(listen=f"unix://{self.folder}/malkus.socket")
        self.malkus("models", "--server", "unix:malkus.socket")
        second.terminate()
        self.assertEqual(second.wait(PATIENCE), 0)
        self.assertFalse((self.folder / "malkus.socket").exists())

    def test_more_connections_than_files_harm_nobody_who_is_in_or_comes_later(self):
        _, address = self.serve(
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        )
        channel = self.enterContext(grpc.insecure_channel(address))
        call = channel.unary_unary("/malkus.v1.SimulationService/ListModels")
        call(b"")
        host, port = address.split(":")
        crowd = [self.enterContext(socket.create_connection((host, int(port)))) for _ in range(200)]
        self.assertEqual(crowd[-1].recv(1), b"")
        self.assertIn(b"waterwheel", call(b""))
        self.assertEqual(self.read("server.log").count("ulimit"), 1)
        for connection in crowd:
            connection.close()
        wait_until(lambda: self.start("models", "--server", address).wait(PATIENCE) == 0)

    def test_open_calls_of_reflection_take_a_bounded_number_of_threads(self):
        server, address = self.serve()
        channel = self.enterContext(grpc.insecure_channel(address))
        over = threading.Event()
        self.addCleanup(over.set)
        calls = [channel.stream_stream(REFLECTION)(iter(over.wait, True)) for _ in range(250)]
        wait_until(lambda: sum(call.done() for call in calls) > 100)
        self.assertLess(len(os.listdir(f"/proc/{server.pid}/task")), 200)
        self.malkus("simulate", "-", "--server", address, stdin=DECAY)


class CredentialsTest(CommandLineTest):
    def test_a_token(self):
        _, address = self.serve("--token-file", self.write("token", "  open sesame\n"))
        for token, status in (("open sesame", 0), ("open barley", 3), ("", 3)):
            done = self.malkus(
                "models", "--server", address, env={"MALKUS_TOKEN": token}, status=status
            )
            self.assertEqual("token" in done.stderr, status == 3)
        self.assertNotIn("open", self.read("server.log"))

    def test_tls(self):
        self.certify("authority")
        self.certify("stranger")
        self.certify("server", "authority")
        _, address = self.serve("--tls-cert", "server.pem", "--tls-key", "server.key")
        self.malkus("models", "--server", address, "--tls-ca", "authority.pem")
        for flags in ([], ["--tls"], ["--tls-ca", "stranger.pem"]):
            self.malkus("models", "--server", address, *flags, status=3)

    def test_mutual_tls(self):
        self.certify("authority")
        self.certify("stranger")
        self.certify("server", "authority")
        self.certify("member", "authority")
        self.certify("expired", "authority", days=-1)
        self.certify("outsider", "stranger")
        _, address = self.serve(
            "--tls-cert",
            "server.pem",
            "--tls-key",
            "server.key",
            "--tls-client-ca",
            "authority.pem",
        )
        command = ["models", "--server", address, "--tls-ca", "authority.pem"]
        self.malkus(*command, status=3)
        for name, status in (("member", 0), ("expired", 3), ("outsider", 3)):
            self.malkus(
                *command, "--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key", status=status
            )

    def test_a_certificate_that_expires_during_a_connection(self):
        self.certify("authority")
        self.certify("server", "authority")
        self.certify("member", "authority")
        tls = ["--tls-cert", "server.pem", "--tls-key", "server.key"]
        _, address = self.serve(*tls, "--tls-client-ca", "authority.pem")
        self.shorten_certificate("member", "authority", seconds=4)

        files = ("authority.pem", "member.key", "member.pem")
        credentials = grpc.ssl_channel_credentials(*(self.read(name).encode() for name in files))
        channel = self.enterContext(grpc.secure_channel(address, credentials))
        call = channel.unary_unary("/malkus.v1.SimulationService/CheckModel")
        call(b"")
        wait_until(lambda: call.future(b"").exception())
        for path in (REFLECTION, *(method.path for method in methods())):
            refusal = channel.unary_unary(path).future(b"").exception()
            self.assertEqual(refusal.code(), grpc.StatusCode.UNAUTHENTICATED, path)
            self.assertIn("expired", refusal.details())

    def test_a_server_says_that_its_own_certificate_has_expired(self):
        self.certify("authority")
        self.certify("server", "authority", days=-1)
        _, address = self.serve("--tls-cert", "server.pem", "--tls-key", "server.key")
        self.assertIn("has expired", self.read("server.log"))
        self.malkus("models", "--server", address, "--tls-ca", "authority.pem", status=3)
