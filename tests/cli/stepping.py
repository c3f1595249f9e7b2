"""Steps live runs through gRPC's own Python client."""

import queue

import grpc
import numpy as np
import stubs
from harness import PATIENCE, CommandLineTest


def source(model):
    if model.isidentifier():
        return {"builtin": model}
    return {"text": {"file": {"name": "model.yaml", "content": model.encode()}}}


def definitions(values):
    def value(x):
        if isinstance(x, str):
            return {"expression": x}
        return {"array": {"values": x}} if isinstance(x, list) else {"number": x}

    return [{"name": name} | value(x) for name, x in values.items()]


class LiveRun:
    """`rows` gathers all the rows, and `row` is the last by its columns' names."""

    def __init__(self, channel, model, checkpoint=b"", record=(), given=None, **options):
        self.requests = queue.SimpleQueue()
        self.call = stubs.Live(channel).Live(iter(self.requests.get, None), timeout=PATIENCE)
        self.columns = []
        self.rows = []
        options["overrides"] = {"record": record, "set": definitions(given or {})}
        try:
            self.send(start={"model": source(model), "options": options, "checkpoint": checkpoint})
        except grpc.RpcError:
            self.close()
            raise

    def send(self, **fields):
        self.requests.put(stubs.LiveRequest(**fields))
        return self.read()

    def read(self):
        self.parts = [next(self.call)]
        while self.parts[-1].continued:
            self.parts.append(next(self.call))
        self.columns += [name for part in self.parts for name in part.columns]
        values = [value for part in self.parts for value in part.values]
        self.rows += np.reshape(values, (-1, len(self.columns))).tolist()
        self.row = dict(zip(self.columns, self.rows[-1]))
        self.saved = b"".join(part.checkpoint for part in self.parts)
        return self.parts[-1]

    def step(self, duration, values=None):
        reply = self.send(duration=duration, set=definitions(values or {}))
        assert not reply.HasField("refusal"), reply.refusal.message
        return self.row

    def checkpoint(self):
        self.send(return_checkpoint=True)
        return self.saved

    def statistics(self):
        return self.send(return_statistics=True).statistics

    def close(self):
        self.requests.put(None)


class LiveTest(CommandLineTest):
    def connect(self, *flags, **options):
        self.server, address = self.serve("--workers", 1, *flags, **options)
        self.channel = self.enterContext(grpc.insecure_channel(address))

    def live(self, model, **options):
        run = LiveRun(self.channel, model, **options)
        self.addCleanup(run.close)
        return run

    def simulate(self, model, checkpoint=b"", **options):
        """Return the rows of one run."""
        request = stubs.SimulateRequest(model=source(model), options=options, checkpoint=checkpoint)
        chunks = [each.chunk for each in stubs.Simulation(self.channel).Simulate(request)]
        return np.vstack([np.reshape(c.values, (-1, c.row_count)).T for c in chunks if c.row_count])
