"""IdentificationService.ListColumns, which the dashboard calls."""

import grpc
import stubs
from harness import CommandLineTest


class ListColumnsTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        _, address = self.serve()
        self.stub = stubs.Identification(self.enterContext(grpc.insecure_channel(address)))

    def columns(self, *texts):
        data = [{"name": f"{i}.csv", "file": text.encode()} for i, text in enumerate(texts)]
        reply = self.stub.ListColumns(stubs.identification_pb2.ListColumnsRequest(data=data))
        return [(each.name, each.heading, each.time, each.numeric) for each in reply.columns]

    def test_each_column_of_any_file_comes_once_but_for_row_numbers(self):
        first = ",Air speed [m/s],time,remark\n0,1.5,0,calm\n1,2.5,0.5,windy\n2,2,0.7,gusts\n"
        self.assertEqual(
            self.columns(first, "time,x\n0,1\n1,2\n"),
            [
                ("Air_speed", "Air speed [m/s]", False, True),
                ("time", "time", True, True),
                ("remark", "remark", False, False),
                ("x", "x", False, True),
            ],
        )

    def test_a_wide_file_gives_its_first_thousand(self):
        names = ["t", *(f"c{i}" for i in range(1500))]
        rows = [",".join(names), *(",".join([str(t)] * len(names)) for t in (0.5, 1.5))]
        self.assertEqual([name for name, *_ in self.columns("\n".join(rows))], names[:1000])

    def test_a_faulty_file_is_refused_by_name(self):
        with self.assertRaises(grpc.RpcError) as raised:
            self.columns("t,x\n0,1\n", "")
        self.assertEqual(raised.exception.code(), grpc.StatusCode.INVALID_ARGUMENT)
        self.assertIn("1.csv", raised.exception.details())
