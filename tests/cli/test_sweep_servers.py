"""A sweep over several real servers gives the output of one, whatever befalls some of them."""

import signal

from harness import PATIENCE
from sweeping import SPRING, SweepTest

# Chaotic, so that any difference in a run would show. It takes about a second.
WHEELS = ["waterwheel", "--vary", "k=0.05:0.15:600", "--t-end", 5000, "--reduce", "final,std"]


class ServersTest(SweepTest):
    def serve_many(self, count, *flags):
        """Return the processes and the addresses."""
        return zip(*(self.serve("--workers", "1", *flags, log=f"{i}.log") for i in range(count)))

    def start_sweep(self, addresses, arguments):
        """Return the process, and what it has written by its first result."""
        process = self.start("sweep", *arguments, "--server", ",".join(addresses))
        return process, process.stdout.readline() + process.stdout.readline()

    def assert_survives(self, harm, arguments):
        servers, addresses = self.serve_many(3, "--drain-seconds", "0")
        process, first = self.start_sweep(addresses, arguments)
        servers[0].send_signal(harm)
        output = first + process.stdout.read()
        self.assertEqual(process.wait(PATIENCE), 0)
        self.assertIn(f"take over from {addresses[0]}", process.stderr.read())
        for log in ("1.log", "2.log"):
            self.assertRegex(self.read(log), r"method=Sweep status=OK.* solve_seconds=0*\.?0*[1-9]")
        alone = self.malkus("sweep", *arguments, "--server", addresses[1]).stdout
        self.assertTrue(output == alone, "the outputs differ")

    def test_one_of_three_is_killed(self):
        self.assert_survives(signal.SIGKILL, WHEELS)

    def test_one_of_three_drains(self):
        self.assert_survives(signal.SIGTERM, [*WHEELS, "--shard", "1/2"])

    def test_one_of_three_hangs(self):
        self.assert_survives(signal.SIGSTOP, WHEELS)

    def test_a_server_is_killed_while_the_others_wait_for_room(self):
        model = self.write("spring.yaml", SPRING)
        arguments = [model, "--vary", "w=1:2:6", "--dt", "4e-5", "--trajectories"]
        servers, addresses = self.serve_many(3)
        process, first = self.start_sweep(addresses, [*arguments, "many"])
        for server in servers[:2]:
            server.kill()
        output = first + process.stdout.read()
        self.assertEqual(process.wait(PATIENCE), 0)
        alone = self.malkus("sweep", *arguments, "one", "--server", addresses[2])
        self.assertEqual(output, alone.stdout)
        files = [sorted((self.folder / name).iterdir()) for name in ("many", "one")]
        self.assertEqual([len(each) for each in files], [6, 6])
        for ours, theirs in zip(*files):
            self.assertTrue(ours.read_bytes() == theirs.read_bytes(), ours.name)

    def test_the_sweep_ends_with_its_last_server_its_time_or_ctrl_c(self):
        servers, addresses = self.serve_many(2)
        endless = ["lorenz", "--vary", "rho=20:30:1e7"]
        listed = ["--server", ",".join(addresses)]
        done = self.malkus("sweep", *endless, *listed, "--timeout", 0.7, status=3)
        self.assertIn("--timeout", done.stderr)
        self.assertIn(
            "rho", self.malkus("sweep", "lorenz", "--vary=ro=1", *listed, status=2).stderr
        )

        process, _ = self.start_sweep(addresses, endless)
        process.send_signal(signal.SIGINT)
        process.stdout.read()
        self.assertEqual(process.wait(PATIENCE), 130)
        self.assertEqual(process.stderr.read(), "malkus: interrupted\n")

        process, _ = self.start_sweep(addresses, endless)
        for server in servers:
            server.kill()
        process.stdout.read()
        self.assertEqual(process.wait(PATIENCE), 3)

    def test_every_command_passes_over_a_server_that_is_down(self):
        _, (address,) = self.serve_many(1)
        name = address.replace("127.0.0.1", "dns:///localhost")
        for listed in (f"unix:absent.socket, {address}", name, f"{name},{address}"):
            self.assertIn("lorenz", self.malkus("models", "--server", listed).stdout)
            self.assertEqual(len(self.sweep_on(listed)), 51)
        self.malkus("models", "--server", "unix:absent.socket,unix:gone.socket", status=3)
        self.malkus("models", "--server", f"{address},", status=2)

    def test_each_address_of_a_name_shows_a_certificate_for_that_name(self):
        self.certify("authority")
        self.certify("server", "authority", host="DNS:localhost")
        _, addresses = self.serve_many(2, "--tls-cert", "server.pem", "--tls-key", "server.key")
        names = ",".join(addresses).replace("127.0.0.1", "dns:///localhost")
        self.assertEqual(len(self.sweep_on(names, "--tls-ca", "authority.pem")), 51)

    def sweep_on(self, servers, *flags):
        arguments = ["lorenz", "--vary", "rho=1:2:50", "--server", servers, *flags]
        return self.malkus("sweep", *arguments).stdout.splitlines()
