"""A client that reads slowly, or pauses, keeps its call."""

import time

import grpc
import stubs
from harness import PATIENCE, CommandLineTest, wait_until
from over_http import SIMULATE, TORRENT, HttpTest, source

# 32 MB of rows, which is far more than the buffers on the way hold.
LONG_RUN = ["simulate", "lorenz", "--t-end", 1000, "--dt", 0.001]
IDLE_SECONDS = 1.5


def read_slowly(read):
    """Call it three times within each limit on idleness, for six times that limit."""
    for _ in range(18):
        read()
        time.sleep(IDLE_SECONDS / 3)


class PausedReaderTest(CommandLineTest):
    def test_it_answers_pings(self):
        runs = []
        for i, listen in enumerate(["127.0.0.1:0", "unix:malkus.socket"]):
            _, address = self.serve("--keepalive-seconds", 1.5, listen=listen, log=f"{i}.log")
            runs.append(self.start(*LONG_RUN, "--server", address))
            runs[-1].stdout.readline()
        time.sleep(6)  # Left to itself, gRPC would look for a ping only once in 5 s.
        for run in runs:
            self.assertEqual((run.stdout.read().count("\n"), run.wait(PATIENCE)), (1_000_001, 0))


class StoppedReaderTest(CommandLineTest):
    def stop_midway(self, *flags):
        _, self.address = self.serve(*flags)
        run = self.start(*LONG_RUN, "--server", self.address)
        run.stdout.read(40_000_000)
        return run

    def test_it_loses_its_call_in_the_end(self):
        run = self.stop_midway("--max-idle-seconds", 0.1)
        wait_until(lambda: "DEADLINE_EXCEEDED" in self.read("server.log"))
        run.stdout.read()
        self.assertEqual(run.wait(PATIENCE), 3)

    def test_it_gets_no_extra_time_if_its_place_is_wanted(self):
        # The extra time would be 32 times the limit. The second client tries for about 7 s.
        self.stop_midway("--max-idle-seconds", 2, "--max-requests", 1)
        self.malkus("models", "--server", self.address)


class SlowReaderTest(HttpTest):
    def setUp(self):
        super().setUp()
        self.serve_http("--max-idle-seconds", IDLE_SECONDS)

    def test_our_client_into_a_slow_pipe(self):
        run = self.start(*LONG_RUN, "--server", self.grpc)
        lines = []
        read_slowly(lambda: lines.extend(run.stdout.readlines(300_000)))
        rest = run.stdout.read().count("\n")
        self.assertEqual((len(lines) + rest, run.wait(PATIENCE)), (1_000_002, 0))

    def test_stock_clients(self):
        run = {"model": {"builtin": "lorenz"}, "options": {"t_end": 1e5, "dt": 0.001}}
        streams = []
        # What the server hears of the reading depends on how the reading begins.
        for quick_reads in (0, 1, 2, 3):
            channel = grpc.insecure_channel(self.grpc, [("grpc.use_local_subchannel_pool", 1)])
            stub = stubs.Simulation(self.enterContext(channel))
            streams.append(stub.Simulate(stubs.SimulateRequest(**run)))
            for _ in range(quick_reads):
                next(streams[-1])
        streams.append(stub.Sweep(stubs.SweepRequest(**run, trajectories=True)))

        def read_a_full_message_of_each():
            for stream in streams:
                size = 0
                while size < 250_000:
                    size += next(stream).ByteSize()

        read_slowly(read_a_full_message_of_each)
        self.assertEqual(self.metrics()["malkus_requests_in_flight"], len(streams))

    def test_over_http(self):
        response = self.begin(SIMULATE, source(TORRENT))
        read_slowly(lambda: response.read(300_000))
        self.assertEqual(self.metrics()["malkus_requests_in_flight"], 1)
