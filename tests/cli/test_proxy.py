"""Calls to this machine pass no proxy, and calls to other machines still do."""

import socket

from harness import CommandLineTest
from mock_proxy import MockProxy

SWEEP = ["sweep", "lorenz", "--vary", "rho=1:2:4"]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


class ProxyTest(CommandLineTest):
    def assert_direct(self, listen, spellings):
        _, address = self.serve("--token-file", self.write("token", "secret"), listen=listen)
        proxy = self.enterContext(MockProxy())
        env = proxy.environment() | {"MALKUS_TOKEN": "secret"}
        for spelling in spellings:
            server = spelling.format(port=address.rpartition(":")[2])
            with self.subTest(server):
                self.malkus("models", "--server", server, env=env)
                self.malkus(*SWEEP, "--server", f"{server},{server}", env=env)
        self.assertEqual(proxy.requests, [])

    def test_ipv4(self):
        hosts = ["127.0.0.1", "localhost", "LocalHost", "0.0.0.0", "ipv4:127.0.0.1"]
        hosts += ["dns:///localhost", "dns:localhost", "dns:///127.0.0.1"]
        self.assert_direct("127.0.0.1:0", [host + ":{port}" for host in hosts])

    def test_the_rest_of_the_loopback_network(self):
        self.assert_direct("127.3.2.1:0", ["127.3.2.1:{port}"])

    def test_ipv6(self):
        if not has_ipv6():
            self.skipTest("this machine has no ::1")
        hosts = ["[::1]", "[0:0:0:0:0:0:0:1]", "ipv6:[::1]", "dns:///[::1]"]
        self.assert_direct("[::1]:0", [host + ":{port}" for host in hosts])

    def test_a_unix_socket(self):
        self.assert_direct("unix:malkus.socket", ["unix:malkus.socket"])

    def test_another_machine_is_reached_through_the_proxy(self):
        _, address = self.serve()
        proxy = self.enterContext(MockProxy(tunnel_port=int(address.split(":")[1])))
        # Only the proxy would look these up, and it does not.
        for host in ("server.invalid", "127.0.0.1.invalid", "localhost.invalid"):
            self.malkus("models", "--server", f"{host}:50051", env=proxy.environment())
            self.assertRegex(proxy.requests.pop(), f"^CONNECT {host}:50051 ")
