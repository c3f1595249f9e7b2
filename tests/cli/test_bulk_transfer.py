"""Packed results, kept tables and large chunks carry the same numbers more cheaply."""

import socket
import threading

import grpc
import numpy as np
import stubs
from harness import wait_until
from mock_proxy import copy
from sweeping import DECAY, SweepTest, column, rows_of

# It fails where k < -1, and is stopped where k > 1.
MIXED = """
inputs: {k: 1}
odes: {x: -k*x**2}
initial: {x: 1}
events: [{when: x < 0.5, stop: true}]
simulation: {t_end: 1}
"""


def source(model):
    return {"text": {"file": {"content": model.encode()}}}


class CountingRelay:
    """Passes connections on to a test's own server, and counts the bytes that go there."""

    def __init__(self, test, address):
        self.listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.port = int(address.rpartition(":")[2])
        self.sizes = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            client, _ = self.listener.accept()
            threading.Thread(target=self.relay, args=[client], daemon=True).start()

    def relay(self, client):
        with client, socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=copy, args=(server, client), daemon=True).start()
            while data := client.recv(1 << 16):
                self.sizes.append(len(data))
                server.sendall(data)


class BulkTest(SweepTest):
    def connect(self, *flags, log="server.log"):
        _, address = self.serve(*flags, log=log)
        return stubs.Simulation(self.enterContext(grpc.insecure_channel(address)))

    def test_packed_results_are_the_plain_ones(self):
        simulation = self.connect("--workers", "2")
        values = np.repeat([*np.linspace(0, 0.9, 1000), -2, 3, 3, 0.1, 3, -2, 0.25, 0.5], 2)
        request = stubs.SweepRequest(
            model=source(MIXED),
            vary=[{"path": "k", "values": {"values": values}}],
            statistics=["STATISTIC_FINAL", "STATISTIC_MAX"],
            options={"dt": 0.5},
            selection={"first": 1, "stride": 2},
        )

        def results():
            return [each for response in simulation.Sweep(request) for each in response.results]

        plain = results()
        request.packed = True
        packed = results()
        self.assertLess(len(packed), len(plain) / 10)
        self.assertEqual({each.count for each in plain}, {0})
        self.assertEqual(sum(each.HasField("failure") for each in plain), 2)
        self.assertEqual(sum(each.stopped for each in plain), 3)
        unpacked = []
        for each in packed:
            unpacked += [each] * (each.count == 0)
            for i in range(each.count):
                numbers = {"values": [each.values[i]], "statistics": each.statistics[2 * i :][:2]}
                unpacked.append(type(each)(run=each.run + 2 * i, stopped=each.stopped, **numbers))
        self.assertEqual(unpacked, plain)

    def test_a_key_stands_for_a_kept_table(self):
        first, second = self.connect(), self.connect(log="second.log")
        small = self.connect("--cache-bytes", "100", log="small.log")

        def ask(simulation, content=None, **fields):
            table = {"name": "runs.csv", "content": content} if content else None
            request = stubs.SweepRequest(model=source(DECAY), table=table, **fields)
            header, *rest = simulation.Sweep(request)
            return header.header.table_key, [x.values[0] for each in rest for x in each.results]

        def refusal(*arguments, **fields):
            with self.assertRaises(grpc.RpcError) as caught:
                ask(*arguments, **fields)
            return caught.exception.code().name

        table = b"k\n1\n2\n3\n"
        self.assertEqual(ask(first, table), (b"", [1, 2, 3]))
        key, _ = ask(first, table, keep_table=True)
        self.assertNotIn(ask(first, b"k\n4\n", keep_table=True)[0], (key, b""))
        self.assertEqual(ask(first, table_key=key, selection={"first": 1}), (key, [2, 3]))
        self.assertEqual(refusal(second, table_key=key), "NOT_FOUND")
        self.assertEqual(ask(second, table, keep_table=True)[0], key)
        self.assertEqual(refusal(first, table, table_key=key), "INVALID_ARGUMENT")
        self.assertEqual(ask(small, table, keep_table=True), (b"", [1, 2, 3]))

    def spread(self, rates, addresses):
        runs = self.write("runs.csv", "k\n" + "\n".join(map(repr, rates.tolist())))
        flags = ["--runs", runs, "--server", ",".join(addresses)]
        rows = rows_of(self.malkus("sweep", "-", *flags, stdin=DECAY).stdout)
        np.testing.assert_array_equal(column(rows, "k"), rates)
        np.testing.assert_allclose(column(rows, "x.final"), np.exp(-rates), rtol=1e-7)
        return (self.folder / runs).stat().st_size

    def test_each_server_gets_the_table_once(self):
        relays = [CountingRelay(self, self.serve(log=f"{i}.log")[1]) for i in range(2)]
        rates = np.random.default_rng(1).uniform(0, 2, 50_000)
        size = self.spread(rates, [relay.address for relay in relays])
        for relay in relays:
            self.assertTrue(size < sum(relay.sizes) < 1.1 * size, (size, sum(relay.sizes)))
        self.assertGreater((self.read("0.log") + self.read("1.log")).count("method=Sweep"), 8)

    def test_a_server_that_has_lost_the_table_gets_it_again(self):
        (server, first), (_, second) = (self.serve(log=f"{i}.log") for i in range(2))
        flags = ["--runs", self.write("runs.csv", "rho\n27\n28\n"), "--vary", "beta=2:3:1e6"]
        self.start("sweep", "lorenz", *flags, "--t-end", 500, "--server", f"{first},{second}")
        wait_until(lambda: self.read("0.log").count("status=OK") > 2)
        server.kill()
        server.wait()
        self.serve(listen=first)
        wait_until(lambda: self.read("server.log").count("status=OK") > 2)
        self.assertEqual(self.read("server.log").count("status=NOT_FOUND"), 1)

    def test_servers_that_cannot_keep_the_table_still_share_the_sweep(self):
        addresses = [self.serve("--cache-bytes", "0", log=f"{i}.log")[1] for i in range(2)]
        self.spread(np.linspace(0, 2, 30), addresses)

    def test_chunks_grow_only_if_asked_and_if_memory_is_plentiful(self):
        def read(simulation, **fields):
            """Return the bytes of the largest chunk."""
            options = {"t_end": 1, "dt": 5e-7}
            request = stubs.SimulateRequest(model=source(DECAY), options=options, **fields)
            chunks = [each.chunk for each in simulation.Simulate(request) if each.chunk.row_count]
            self.assertEqual(sum(each.row_count for each in chunks), 2_000_001)
            middles = [
                (x.values[x.row_count // 2], x.values[-1 - (x.row_count - 1) // 2]) for x in chunks
            ]
            t, x = np.transpose(middles)
            np.testing.assert_allclose(x, np.exp(-t), rtol=1e-7)
            return 8 * max(len(each.values) for each in chunks)

        roomy, tight = self.connect(), self.connect("--max-memory-bytes", 16 << 20, log="t.log")
        self.assertEqual(read(roomy), 256 << 10)
        self.assertEqual(read(tight, large_chunks=True), 256 << 10)
        self.assertEqual(read(roomy, large_chunks=True), 1 << 20)
