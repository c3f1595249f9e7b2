"""`malkus simulate`: its options, its formats and its refusals."""

import json
import re
from xml.etree import ElementTree

import numpy as np
from harness import DECAY, ROOT, CommandLineTest, table
from numpy.testing import assert_allclose, assert_array_equal

BLOW_UP = "{odes: {x: x**2}, initial: {x: 1}, simulation: {t_end: 2, dt: 0.3}}"


class OptionsTest(CommandLineTest):
    def test_every_solver_gives_the_closed_form_and_statistics(self):
        for solver, used in (("auto", "taylor"), ("taylor", "taylor"), ("cvode", "cvode")):
            done = self.malkus("simulate", "-", "--solver", solver, "--stats", stdin=DECAY)
            rows = table(done.stdout)
            assert_array_equal(rows["t"], [0, 0.25, 0.5, 0.75, 1])
            assert_allclose(rows["x"], np.exp(-rows["t"]), rtol=1e-6)
            stats = json.loads(done.stderr)
            self.assertEqual((stats["solver"], stats["rows"]), (used, 5))
            self.assertEqual(
                (stats["switches"], stats["events"], stats["cache_hit"]), (0, 0, False)
            )
            self.assertGreater(
                min(stats["steps"], stats["compile_seconds"], stats["solve_seconds"]), 0
            )

    def test_span_values_and_columns(self):
        model = "{inputs: {a: 0, b: [0, 0]}, odes: {x: a + sum(b)}}"
        options = ["--t-start", "-1", "--t-end=1", "--dt", "1", "--init", "x=-3"]
        options += ["--set", "a=max(2*t, -9)", "--set", "b=[1, 2]", "--record", "x, b"]
        rows = table(self.malkus("simulate", *options, self.write("m.yaml", model)).stdout)
        self.assertEqual(list(rows), ["t", "x", "b[0]", "b[1]"])
        assert_allclose(rows["x"], [-3, -1, 3], atol=1e-9)

    def test_an_input_follows_a_file(self):
        self.write("u.csv", "t,other,u\n0,9,0\n1,9,2\n2,9,2\n")
        command = ["simulate", "-", "--input", "u=u.csv", "--t-end", 2, "--dt", 1]
        for interpolate, integral in (("linear", [0, 1, 3]), ("hold", [0, 0, 2])):
            done = self.malkus(*command, "--interpolate", interpolate, stdin="odes: {x: u}")
            assert_allclose(table(done.stdout)["x"], integral, atol=1e-9)

    def test_a_checkpoint_continues_a_run_with_its_events_on_their_beat(self):
        model = "{odes: {x: -x}, events: [{every: 0.7, set: {x: x + 1}}], simulation: {dt: 0.25}}"
        command = ["simulate", self.write("m.yaml", model)]
        whole = table(self.malkus(*command, "--t-end", 3).stdout)
        first = table(self.malkus(*command, "--t-end", 1, "--save-checkpoint", "state").stdout)
        rest = table(self.malkus(*command, "--t-end", 3, "--resume", "state").stdout)
        for name in whole:
            assert_allclose(np.concatenate([first[name], rest[name]]), whole[name], atol=1e-7)

    def test_every_help_has_an_example(self):
        listing = self.malkus("--help").stdout
        commands = re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE)
        self.assertLessEqual({"demo", "simulate", "fit", "serve"}, set(commands))
        for command in commands:
            self.assertRegex(self.malkus(command, "--help").stdout, r"Example:\n  malkus")


class FormatsTest(CommandLineTest):
    def test_csv_json_and_npy_hold_the_same_bits(self):
        command = ["simulate", "waterwheel", "--t-end", 700, "--record", "omega,buckets.m"]
        text = self.malkus(*command).stdout
        rows = table(text)
        as_json = json.loads(self.malkus(*command, "--json").stdout)
        self.assertEqual(self.malkus(*command, "-o", "run.npy").stdout, "")
        array = np.load(self.folder / "run.npy")
        self.assertEqual(list(rows), as_json["columns"])
        self.assertEqual(tuple(rows), array.dtype.names)
        self.assertEqual(as_json["statistics"]["rows"], 7001)
        for name, from_json in zip(rows, np.array(as_json["rows"]).T):
            assert_array_equal(rows[name], array[name])
            assert_array_equal(rows[name], from_json)
        for cell in text.splitlines()[-1].split(","):
            self.assertEqual(cell, repr(float(cell)).removesuffix(".0"), "not the shortest form")

    def test_json_has_a_row_on_each_line_and_no_spaces(self):
        text = self.malkus("simulate", "-", "--json", stdin=DECAY).stdout
        first, *rows, last = text.splitlines()
        self.assertEqual(first, '{"columns":["t","x"],"rows":[')
        self.assertEqual([json.loads(row.rstrip(",")) for row in rows], json.loads(text)["rows"])
        self.assertTrue(last.startswith('],"statistics":{'), last)
        self.assertNotIn(" ", text)

    def test_npy_takes_any_name_and_a_run_that_stops_early(self):
        model = "{odes: {ω: 1}, events: [{when: ω > 2.5, stop: true}]}"
        self.malkus("simulate", "-", "--t-end", 1000, "-o", "run.npy", stdin=model)
        assert_allclose(np.load(self.folder / "run.npy")["ω"], [0, 1, 2, 2.5])

    def test_the_plot_of_a_long_run_is_small_and_keeps_a_spike(self):
        model = "{odes: {x: 1}, outputs: {spike: 1000*(abs(t - 500000) < 0.5)}}"
        options = ["--t-end", 1e6, "--dt", 1, "-o", "/dev/null", "--plot", "run.svg"]
        self.malkus("simulate", "-", *options, stdin=model)
        self.assertLess(len(self.read("run.svg")), 100_000)
        labels = set(ElementTree.parse(self.folder / "run.svg").getroot().itertext())
        self.assertLessEqual({"t", "x", "spike", "1000"}, labels)


class FailuresTest(CommandLineTest):
    def test_a_failed_run_keeps_the_old_file_and_its_own_rows(self):
        self.write("run.csv", "precious")
        done = self.malkus("simulate", "-", "-o", "run.csv", "--stats", stdin=BLOW_UP, status=1)
        self.assertAlmostEqual(float(re.search(r"at t = (\S+):", done.stderr)[1]), 1, places=5)
        self.assertIn("run.csv.partial", done.stderr)
        self.assertEqual(json.loads(done.stderr.splitlines()[-1])["rows"], 4)
        self.assertEqual(self.read("run.csv"), "precious")
        assert_allclose(table(self.read("run.csv.partial"))["x"], [1, 1 / 0.7, 2.5, 10], rtol=1e-6)

        self.malkus("simulate", "-", "-o", "run.csv", stdin=DECAY)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["run.csv"])

    def test_a_failed_run_leaves_json_and_npy_readable(self):
        result = json.loads(self.malkus("simulate", "-", "--json", stdin=BLOW_UP, status=1).stdout)
        self.assertEqual(len(result["rows"]), 4)
        self.assertIn("at t = ", result["error"])
        self.malkus("simulate", "-", "-o", "run.npy", stdin=BLOW_UP, status=1)
        self.assertEqual(np.load(self.folder / "run.npy.partial").shape, (4,))

    def test_bad_input_is_named_and_the_server_keeps_serving(self):
        _, address = self.serve()
        self.write("empty", "")
        self.write("words.csv", "t,u\n0,1\n1,many\n2,3\n")
        misspelt = ROOT / "tests/cases/invalid/misspelt_key.yaml"
        for arguments, words in (
            ([], "MODEL"),
            (["missing.yaml"], "missing.yaml"),
            (["waterweel"], "waterwheel"),
            ([misspelt], "misspelt_key.yaml:"),
            (["waterwheel", "extra"], "extra"),
            (["waterwheel", "--t-ned", "5"], "did you mean --t-end?"),
            (["waterwheel", "--t-end"], "--t-end"),
            (["waterwheel", "--t-end", "soon"], '--t-end needs a number, not "soon"'),
            (["waterwheel", "--t-end", "nan"], "--t-end"),
            (["waterwheel", "--dt", "0"], "dt"),
            (["waterwheel", "--solver", "euler"], "auto, taylor, cvode"),
            (["waterwheel", "--set", "k"], "PATH=EXPRESSION"),
            (["waterwheel", "--set", "gama=1"], "gamma"),
            (["waterwheel", "--record", "omega,,water"], "--record"),
            (["waterwheel", "--record", "omgea"], "omega"),
            (["waterwheel", "--input", "u=missing.csv"], "missing.csv"),
            (["waterwheel", "--input", "u=words.csv"], "words.csv:3"),
            (["waterwheel", "--resume", "empty"], "checkpoint"),
            (["waterwheel", "--resume", "words.csv"], "checkpoint"),
            (["waterwheel", "--plot", "run.png"], ".svg"),
            (["waterwheel", "--plot", "missing/run.svg"], "missing/run.svg"),
            (["waterwheel", "-o", "missing/run.csv"], "missing/run.csv"),
            (["waterwheel", "-o", "."], "directory"),
            (["waterwheel", "--save-checkpoint", "./run.csv"], "two results"),
            (["waterwheel", "--input", "u=words.csv", "-o", "./words.csv"], "being read"),
            (["empty", "-o", "empty"], "being read"),
        ):
            with self.subTest(arguments):
                done = self.malkus(
                    "simulate", "--server", address, "-o", "run.csv", *arguments, status=2
                )
                self.assertIn(words, done.stderr)
        self.assertIn("did you mean simulate?", self.malkus("simualte", status=2).stderr)
        self.assertEqual(list(self.folder.glob("run*")), [])
        self.malkus("simulate", "-", stdin=DECAY, env={"MALKUS_SERVER": address})
