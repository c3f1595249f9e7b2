"""`malkus serve`: its flags, its log, its credentials and its end."""

import json
import signal
import subprocess
import time

import grpc
from harness import DECAY, ENDLESS, PATIENCE, CommandLineTest, wait_until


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
        _, good, bad = map(json.loads, self.read("server.log").splitlines())
        self.assertEqual((good["id"], good["method"], good["status"]), (1, "Simulate", "OK"))
        self.assertGreater(min(good["compile_seconds"], good["solve_seconds"]), 0)
        self.assertEqual(bad["status"], "INVALID_ARGUMENT")

    def test_sigterm_lets_a_run_finish(self):
        server, address = self.serve()
        run = self.start("simulate", "waterwheel", "--dt", 0.005, "--server", address)
        run.stdout.readline()  # The rest waits for this test to read it.
        server.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in self.read("server.log"))
        self.assertIn("shutting down", self.malkus("models", "--server", address, status=3).stderr)
        self.assertEqual(run.stdout.read().count("\n"), 1_000_001)
        self.assertEqual((run.wait(PATIENCE), server.wait(PATIENCE)), (0, 0))

    def test_a_run_that_outlasts_the_grace_period_ends_in_an_error(self):
        server, address = self.serve("--drain-seconds", "0.1")
        run = self.start("simulate", self.write("endless.yaml", ENDLESS), "--server", address)
        run.stdout.readline()
        server.send_signal(signal.SIGTERM)
        run.stdout.read()
        self.assertEqual((run.wait(PATIENCE), server.wait(PATIENCE)), (3, 0))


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

        # Only `openssl ca` can sign for less than a day.
        self.write("index", "")
        self.write("ca.conf", "[a]\ndatabase=index\nserial=serial\n[p]\nCN=supplied\n")
        end = time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + 4))
        sign = "openssl ca -batch -config ca.conf -name a -policy p -md sha256"
        sign += " -create_serial -outdir ."
        sign += f" -cert authority.pem -keyfile authority.key -in member.csr -enddate {end} -notext"
        brief = subprocess.run(
            sign.split(), cwd=self.folder, capture_output=True, check=True
        ).stdout

        credentials = grpc.ssl_channel_credentials(
            self.read("authority.pem").encode(), self.read("member.key").encode(), brief
        )
        channel = self.enterContext(grpc.secure_channel(address, credentials))
        call = channel.unary_unary("/malkus.v1.SimulationService/CheckModel")
        call(b"")
        refusal = wait_until(lambda: call.future(b"").exception())
        self.assertEqual(refusal.code(), grpc.StatusCode.UNAUTHENTICATED)
        self.assertIn("expired", refusal.details())

    def test_a_server_says_that_its_own_certificate_has_expired(self):
        self.certify("authority")
        self.certify("server", "authority", days=-1)
        _, address = self.serve("--tls-cert", "server.pem", "--tls-key", "server.key")
        self.assertIn("has expired", self.read("server.log"))
        self.malkus("models", "--server", address, "--tls-ca", "authority.pem", status=3)
