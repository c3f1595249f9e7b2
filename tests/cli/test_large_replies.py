"""Replies over the 4 MiB that a stock gRPC client takes by default."""

import json

import grpc
import numpy as np
import stubs
from harness import CommandLineTest
from manual import blocks

FOUR_MIB = 4 << 20


def model(content):
    return {"text": {"file": {"name": "model.yaml", "content": json.dumps(content).encode()}}}


class LargeReplyTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        _, self.address = self.serve()
        self.channel = self.enterContext(grpc.insecure_channel(self.address))
        self.large = stubs.LargeReply(self.channel)

    def joined(self, parts, response_type, over=FOUR_MIB):
        contents = [part.content for part in parts]
        self.assertLessEqual(max(map(len, contents)), 256 << 10)
        self.assertGreater(sum(map(len, contents)), over)
        return response_type.FromString(b"".join(contents))

    def test_a_regulator_of_250_states_and_inputs(self):
        n = 250
        cells = {"replicate": n, "inputs": {"u": 0, "field": 0}, "odes": {"x": "u + field - x"}}
        cells["with"] = {"field": "sum(cells.x)/1000"}
        request = stubs.control_pb2.DesignLqrRequest(
            model=model({"children": {"cells": cells}}), inputs=["cells.u"]
        )
        design = self.joined(self.large.DesignLqr(request), stubs.control_pb2.DesignLqrResponse)
        # With B = Q = R = I and a symmetric A, the gain is A + sqrt(A^2 + I).
        rates, modes = np.linalg.eigh(np.full((n, n), 1e-3) - np.eye(n))
        exact = modes * (rates + np.hypot(rates, 1)) @ modes.T
        gain = [row.values for row in design.gain.rows]
        np.testing.assert_allclose(gain, exact, atol=1e-10)  # Rounding, in sums of 250 terms.

    def test_a_long_table_in_parts_or_with_the_limit_lifted(self):
        t = np.arange(200_000) / 7
        rows = "".join(f"{time},{np.sin(time)}\n" for time in t)
        signal = {"path": "u", "file": {"name": "u.csv", "content": f"t,u\n{rows}".encode()}}
        request = stubs.export_pb2.ExportModelRequest(
            model=model({"inputs": {"u": 0}, "odes": {"x": "u"}, "simulation": {"t_end": 1}}),
            format="EXPORT_FORMAT_YAML",
            options={"overrides": {"inputs": [signal]}},
        )
        with self.assertRaises(grpc.RpcError) as refusal:
            stubs.Simulation(self.channel).ExportModel(request)
        self.assertRegex(refusal.exception.details(), "^Received message larger than max")

        whole = self.joined(self.large.ExportModel(request), stubs.export_pb2.ExportModelResponse)
        lifted = grpc.insecure_channel(self.address, [("grpc.max_receive_message_length", -1)])
        self.assertTrue(stubs.Simulation(self.enterContext(lifted)).ExportModel(request) == whole)

    def test_the_parts_of_a_stream_join_to_its_result(self):
        fits = stubs.identification_pb2
        t = np.linspace(0, 5, 500)
        columns = [{"name": "t", "values": t}, {"name": "x", "values": np.exp(-t)}]
        data = {"columns": {"columns": columns}}
        decay = model({"odes": {"x": "-x"}, "initial": {"x": 1}, "simulation": {"t_end": 5}})
        upload = iter([fits.FitStreamRequest(data=data)])
        for parts, response_type in (
            (self.large.Fit(fits.FitRequest(data=[data])), fits.FitResponse),
            (self.large.FitStream(upload), fits.FitStreamResponse),
            (self.large.Distill(fits.DistillRequest(model=decay)), fits.DistillResponse),
        ):
            (term,) = self.joined(parts, response_type, over=0).result.equations[0].terms
            self.assertEqual(term.name, "x")
            self.assertAlmostEqual(term.coefficient, -1, places=4)

    def test_the_example_in_the_manual(self):
        (program,) = blocks("docs/api.md", "python", "Large replies")
        names = {"channel": self.channel}
        exec(program, names)
        self.assertEqual(names["reply"].files[0].name, "waterwheel.yaml")
