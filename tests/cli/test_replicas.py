"""Clients lose no call when a replica drains, and use it again when it is back."""

import os
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import stubs
from harness import DECAY, PATIENCE, CommandLineTest, helpers, wait_until
from mock_proxy import MockProxy
from over_http import HttpTest

LIST_MODELS = "/malkus.v1.SimulationService/ListModels"
POLICIES = ("pick_first", "round_robin")
SETTINGS, PING, GOAWAY = 4, 6, 7


def frame(kind, flags=0, payload=b""):
    """Return an HTTP/2 frame for the whole connection (RFC 9113, 4.1)."""
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, 0) + payload


def next_frame(file, wanted):
    """Return the payload of the next frame of that type."""
    while True:
        size_and_kind, _, _ = struct.unpack(">IBI", file.read(9))
        payload = file.read(size_and_kind >> 8)
        if size_and_kind & 255 == wanted:
            return payload


class DrainTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.leaving, self.first = self.serve("--drain-seconds", 1000, log="first.log")
        _, self.second = self.serve(log="second.log")

    def hold_first(self):
        """Start a run that keeps the first server draining until its output is read."""
        run = self.start("simulate", "waterwheel", "--dt", 0.005, "--server", self.first)
        run.stdout.readline()
        return run

    def drain_first(self):
        self.leaving.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in self.read("first.log"))

    def stock_call(self, policy):
        """Return a call on a channel to both servers, with a connection of its own to the first."""
        options = [("grpc.lb_policy_name", policy), ("grpc.use_local_subchannel_pool", 1)]
        channel = grpc.insecure_channel(f"ipv4:{self.first},{self.second}", options)
        call = self.enterContext(channel).unary_unary(LIST_MODELS)
        return lambda: self.assertIn(b"waterwheel", call(b"", timeout=PATIENCE))

    def connected_stock_calls(self):
        calls = [self.stock_call(policy) for policy in POLICIES]
        for call in calls:
            before = self.read("first.log")
            wait_until(lambda call=call, before=before: call() or self.read("first.log") != before)
        return calls

    def test_goaway_comes_at_the_start(self):
        self.hold_first()
        host, port = self.first.split(":")
        connection = self.enterContext(socket.create_connection((host, int(port)), PATIENCE))
        file = self.enterContext(connection.makefile("rb"))
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))
        next_frame(file, SETTINGS)
        self.drain_first()
        # First any stream may still begin, and after a round trip none. Neither is an error.
        self.assertEqual(next_frame(file, GOAWAY)[:8], struct.pack(">II", 2**31 - 1, 0))
        connection.sendall(frame(PING, 1, next_frame(file, PING)))
        self.assertIsNone(self.leaving.poll())

    def test_a_watch_on_health_hears_of_it(self):
        channel = self.enterContext(grpc.insecure_channel(self.first))
        changes = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=PATIENCE)
        self.assertEqual(next(changes), b"\x08\x01")  # SERVING
        self.drain_first()
        self.assertEqual(next(changes), b"\x08\x02")  # NOT_SERVING
        self.assertEqual(self.leaving.wait(PATIENCE), 0)

    def test_idle_and_new_stock_clients_lose_no_call(self):
        run = self.hold_first()
        idle = self.connected_stock_calls()
        self.drain_first()
        for call in 20 * (idle + [self.stock_call(policy) for policy in POLICIES]):
            call()
        self.assertGreaterEqual(self.read("second.log").count("status=OK"), 70)
        self.assertEqual(run.stdout.read().count("\n"), 1_000_001)
        self.assertEqual((run.wait(PATIENCE), self.leaving.wait(PATIENCE)), (0, 0))

    def test_a_stock_client_that_was_idle_all_through_the_drain_loses_no_call(self):
        idle = self.connected_stock_calls()
        self.drain_first()
        self.assertEqual(self.leaving.wait(PATIENCE), 0)
        for call in 5 * idle:
            call()

    def test_busy_stock_clients_lose_no_call(self):
        def call_until_the_end(call):
            while self.leaving.poll() is None:
                call()
            call()

        with ThreadPoolExecutor(8) as pool:
            callers = [pool.submit(call_until_the_end, c) for c in 4 * self.connected_stock_calls()]
            self.drain_first()
        for caller in callers:
            caller.result()

    def test_our_client_loses_no_call(self):
        self.hold_first()
        self.drain_first()
        for servers in 10 * [f"{self.first},{self.second}", f"ipv4:{self.first},{self.second}"]:
            self.malkus("simulate", "-", "--server", servers, stdin=DECAY)

    def test_streams_that_end_during_the_drain_arrive_whole(self):
        request = stubs.SimulateRequest(model={"builtin": "waterwheel"}, options={"dt": 0.02})
        streams = []
        for _ in range(4):
            channel = grpc.insecure_channel(self.first, [("grpc.use_local_subchannel_pool", 1)])
            streams.append(stubs.Simulation(self.enterContext(channel)).Simulate(request))
            next(streams[-1])
        self.drain_first()
        for stream in streams:
            self.assertEqual(sum(response.chunk.row_count for response in stream), 250_001)


class BalancerTest(HttpTest):
    def test_our_client_repeats_an_unanswered_call_behind_the_same_address(self):
        leaving = self.serve_http("--drain-seconds", 0)
        _, staying = self.serve(log="staying.log")
        for helper in wait_until(lambda: helpers(leaving)):
            os.kill(helper, signal.SIGSTOP)  # So the call waits there until it is cut.
        balancer = self.enterContext(MockProxy(tunnel_port=int(self.grpc.split(":")[1])))
        arguments = ["lorenz", "--t-end", 1, "--server", "service.invalid:50051"]
        run = self.start("simulate", *arguments, env=balancer.environment())
        self.await_metric("malkus_requests_in_flight", 1)
        balancer.tunnel_port = int(staying.split(":")[1])
        leaving.send_signal(signal.SIGTERM)
        self.assertIn("t,x,y,z", run.communicate(timeout=PATIENCE)[0])
        self.assertEqual(run.returncode, 0)
        self.assertIn("cut short: 1", self.read("server.log"))


class ReturnTest(CommandLineTest):
    def test_a_sweep_keeps_trying_a_lost_server_and_uses_it_when_it_is_back(self):
        _, steady = self.serve("--workers", 1, log="steady.log")
        with socket.create_server(("127.0.0.1", 0)) as broken:
            broken.settimeout(PATIENCE)
            away = f"127.0.0.1:{broken.getsockname()[1]}"
            sweep = self.start(
                "sweep", "lorenz", "--vary", "rho=20:30:1e7", "--server", f"{steady},{away}"
            )
            # gRPC's own pauses grow by 1.6 from 1 s, so ten tries would take two minutes.
            tries = 0

            def has_tried_often():
                nonlocal tries
                broken.accept()[0].close()
                tries += 1
                return tries == 10

            wait_until(has_tried_often)
        self.serve("--workers", 1, listen=away, log="back.log")
        reader = threading.Thread(target=sweep.stdout.read)
        reader.start()
        self.addCleanup(reader.join)
        self.addCleanup(sweep.kill)
        wait_until(lambda: self.read("back.log").count("method=Sweep status=OK") > 4)
