"""`malkus calibrate` as a command: its options, its results, its refusals and its endings."""

import json
import os
import pty
import re
import signal
from html.parser import HTMLParser

import grpc
import numpy as np
import stubs
from harness import PATIENCE, ROOT, CommandLineTest, table, wait_until

DECAY = "{inputs: {k: 1, rho: 2}, odes: {x: -k*x}, initial: {x: 1}}"
PRODUCT = "{inputs: {a: 1, b: 1, c: 0.1}, odes: {x: c - a*b*x}, initial: {x: 3}}"
TIMES = np.linspace(0, 4, 41)
NOISE = 0.02 * np.random.default_rng(1).standard_normal(TIMES.size)
MEASURED = 3 * np.exp(-0.7 * TIMES) + NOISE
OVEN = ROOT / "examples/calibration"


def csv(**columns):
    rows = (",".join(map(repr, map(float, row))) for row in zip(*columns.values()))
    return "\n".join([",".join(columns), *rows, ""])


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text + "\n"


class CalibrateTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.write("decay.yaml", DECAY)
        self.write("data.csv", csv(t=TIMES, x=MEASURED))

    def calibrate(self, *options, files=("decay.yaml", "data.csv"), **more):
        return self.malkus("calibrate", *files, *options, **more)

    def result(self, *options, **more):
        return json.loads(self.calibrate("--json", *options, **more).stdout)


class ResultsTest(CalibrateTest):
    def test_json_has_the_sums_of_its_estimates(self):
        result = self.result("--estimate=k=2,x.init")
        k, start = result["estimates"]["k"], result["estimates"]["x.init"]
        for found, truth in ((k, 0.7), (start, 3)):
            self.assertLess(abs(found["value"] - truth), 3 * found["std_error"])
            self.assertTrue(found["low"] < found["value"] < found["high"])
        self.assertEqual((k["guess"], start["guess"], k["standing"]), (2, 1, "determined"))
        rss = np.sum((MEASURED - start["value"] * np.exp(-k["value"] * TIMES)) ** 2)
        self.assertAlmostEqual(result["rss"] / rss, 1, places=5)
        likelihood = 41 / 2 * (np.log(2 * np.pi * rss / 41) + 1)
        self.assertAlmostEqual(result["negative_log_likelihood"], likelihood, places=3)
        self.assertEqual((result["converged"], result["warnings"]), (True, []))
        self.assertEqual(result["noise"]["x"]["measurements"], 41)
        self.assertGreater(result["correlations"][0][1], 0.5)  # A higher start needs a faster fall.

    def test_the_table_has_the_digits_that_the_error_justifies(self):
        for scale in (1, 1e-9, 1e4, 1e12):
            self.write("data.csv", csv(t=TIMES, x=scale * MEASURED))
            options = [f"--estimate=k,x.init={scale}"]
            text = self.calibrate(*options).stdout
            for path, exact in self.result(*options)["estimates"].items():
                shown = re.search(rf"(?m)^{path} +(\S+) +(\S+)  (\S+) to (\S+)$", text).groups()
                place = 10 ** (np.floor(np.log10(exact["std_error"])) - 1)
                for word, key in zip(shown, ("value", "std_error", "low", "high")):
                    self.assertAlmostEqual(float(word) / place, round(exact[key] / place), 6, text)

    def test_what_has_no_error_bar_says_why(self):
        files = (self.write("product.yaml", PRODUCT), "data.csv")
        options = ["--estimate=a,b,c", "--bounds=c=0.05:"]
        done = self.calibrate(*options, files=files)
        self.assertRegex(done.stdout, r"\na +\S+ +not determined\nb +\S+ +not determined\n")
        self.assertRegex(done.stdout, r"\nc +0.05 +at its bound\n")
        self.assertRegex(done.stderr, r"warning: .*\ba\b.*\bb\b")
        result = self.result(*options, files=files)
        for each in result["estimates"].values():
            self.assertEqual([each["std_error"], each["low"], each["high"]], [None] * 3)
        self.assertEqual(result["correlations"], [[None] * 3] * 3)

    def test_brackets_protect_commas_and_an_array_bounds_its_elements(self):
        model = "{inputs: {A: '[[1, 0], [0, 1]]'}, odes: {x: -A@x}, initial: {x: [3, 3]}}"
        self.write("data.csv", csv(t=TIMES, slow=MEASURED, fast=3 * np.exp(-2 * TIMES) + NOISE))
        options = ["--estimate=A[0,0],A[1,1]=1.2", "--bounds=A=0.1:1.5", "--bounds=A[0,0]=:"]
        options += ["--observe=slow=max(x[0], -1),fast=x[1]"]
        found = self.result(*options, files=(self.write("two.yaml", model), "data.csv"))
        self.assertAlmostEqual(found["estimates"]["A[0,0]"]["value"], 0.7, delta=0.02)
        self.assertEqual(found["estimates"]["A[1,1]"]["value"], 1.5)

    def test_evaluate_stays_at_the_guesses(self):
        result = self.result("--estimate=k=0.5", "--init=x=3", "--evaluate")
        self.assertEqual(result["estimates"]["k"]["value"], 0.5)
        self.assertAlmostEqual(result["rss"], np.sum((MEASURED - 3 * np.exp(-TIMES / 2)) ** 2), 6)

    def test_standard_input_and_a_file_given_twice(self):
        files = ("decay.yaml", "data.csv", "-", "data.csv")
        found = self.result("--estimate=k,x.init", files=files, stdin=self.read("data.csv"))
        _, *starts = (each["value"] for each in found["estimates"].values())
        np.testing.assert_allclose(starts, [starts[0]] * 3, rtol=1e-6)
        self.assertIn("x.init@<stdin>", found["estimates"])

    def test_the_saved_model_follows_the_data_with_the_same_inputs(self):
        data = OVEN / "baking.csv"
        options = ["--estimate=heating,transfer,loss,air.init,element.init", "--inputs=power"]
        result = self.result(
            *options, "--interpolate=hold", "-o", "oven.yaml", files=(OVEN / "oven.yaml", data)
        )
        for path, truth in {"heating": 40, "transfer": 0.35, "loss": 0.08}.items():
            found = result["estimates"][path]
            self.assertLess(abs(found["value"] - truth), 3 * found["std_error"])
        again = ["oven.yaml", f"--input=power={data}", "--interpolate=hold", "--dt=1"]
        air = table(self.malkus("simulate", *again).stdout)["air"]
        rss = np.sum((air - table(data.read_text())["air"]) ** 2)
        self.assertAlmostEqual(rss / result["rss"], 1, places=5)

    def test_statistics_end_standard_error(self):
        done = self.calibrate("--estimate=k,x.init", "--stats", "--solver=cvode")
        self.assertEqual(json.loads(done.stderr.splitlines()[-1])["solver"], "cvode")

    def test_simulate_records_sensitivities(self):
        done = self.malkus("simulate", "decay.yaml", "--t-end=2", "--sensitivity=k,x.init")
        rows = table(done.stdout)
        np.testing.assert_allclose(rows["d(x)/d(k)"], -rows["t"] * np.exp(-rows["t"]), atol=1e-7)
        np.testing.assert_allclose(rows["d(x)/d(x.init)"], np.exp(-rows["t"]), atol=1e-7)

    def test_the_parts_of_a_large_reply_join_to_the_result(self):
        request = stubs.calibration_pb2.CalibrateRequest(
            model={"text": {"file": {"content": DECAY.encode()}}},
            data=[{"file": self.read("data.csv").encode()}],
            estimate=[{"path": "k"}, {"path": "x.init"}],
        )
        with grpc.insecure_channel(self.serve()[1]) as channel:
            joined = b"".join(part.content for part in stubs.LargeReply(channel).Calibrate(request))
        result = stubs.calibration_pb2.CalibrateResponse.FromString(joined).result
        self.assertAlmostEqual(result.estimates[0].value, 0.7, delta=0.02)


class ReportTest(CalibrateTest):
    def test_it_has_the_table_and_a_picture_of_each_file(self):
        files = (OVEN / "oven.yaml", OVEN / "warm_up.csv", OVEN / "baking.csv")
        options = ["--estimate=heating,transfer,loss,air.init,element.init", "--inputs=power"]
        done = self.calibrate(*options, "--interpolate=hold", "--report=page.html", files=files)
        page = Page(self.read("page.html"))
        self.assertEqual(page.tags.count("figure"), 2)
        self.assertEqual(page.attributes.count(("class", "band")), 2)
        path, value, error = re.search(r"(?m)^(loss) +(\S+) +(\S+)", done.stdout).groups()
        self.assertIn(f"\n{path}\n{value}\n{error}\n", page.text)
        for words in ("Correlations", "residual", "warm_up.csv", "baking.csv"):
            self.assertIn(words, page.text)
        self.assertNotRegex(self.read("page.html"), r"\b(nan|inf)\b")

    def test_users_text_stays_text(self):
        text = "<img src=x onerror='alert(1)'>&amp;\x1b"
        child = "<b onclick:x>"
        body = {"inputs": {"a": 1, "b": 1}, "odes": {"x": "-a*b*x"}}
        parent = {"children": {child: body}, "variable_wires": [[[f"{child}.x"], "x"]]}
        model = self.write(f"{text}.yaml", json.dumps(parent))
        data = self.write(f"{text}.csv", csv(**{"t": TIMES, "<script>x": MEASURED}))
        options = [f"--estimate={child}.a,{child}.b,{child}.x.init", "--report=page.html"]
        done = self.calibrate(*options, "--observe=<script>x=x", files=(model, data))
        page = Page(self.read("page.html"))
        self.assertFalse({"img", "script", "b"} & set(page.tags))
        self.assertFalse([name for name, _ in page.attributes if name.startswith("on")])
        for shown in (f"{text[:-1]} .yaml", f"{text[:-1]} .csv", f"{child}.x.init"):
            self.assertIn(shown, page.text)
        self.assertNotIn("\x1b", done.stdout + done.stderr + self.read("page.html"))


class RefusalsTest(CalibrateTest):
    def refused(self, options, pattern, status=2, **more):
        self.write("old.yaml", "precious")
        done = self.calibrate(*options.split(), "-o", "old.yaml", status=status, **more)
        self.assertRegex(done.stderr, pattern)
        self.assertNotRegex(done.stderr, r"`(estimate|observe|options)|--vary")
        self.assertEqual(self.read("old.yaml"), "precious")
        return done

    def test_options_that_cannot_be_meant(self):
        for options, pattern in (
            ("--estimate=k=fast", '--estimate needs PATH or PATH=NUMBER, not "k=fast"'),
            ("--estimate=k=", "--estimate needs"),
            ("--estimate=k=inf", "--estimate needs"),
            ("--estimate=k,", "--estimate needs"),
            ("--estimate=k --bounds=k=1", "--bounds needs PATH=LOW:HIGH"),
            ("--estimate=k --bounds=k=nan:2", "--bounds needs"),
            ("--estimate=x.init --bounds=x=0:2", "not in --estimate; did you mean x.init"),
            ("--estimate=k --observe=x=", "--observe needs"),
            ("--estimate=k --noise=white", "one of each, common, relative"),
            ("--estimate=k --t-end=3", "--t-end has no effect"),
            ("--estimate=k --record=x", "--record has no effect.*--observe"),
            ("--estimate=k --evaluate --starts=3", "--starts has no effect with --evaluate"),
            ("--estimate=k --interpolate=hold", "--interpolate has no effect"),
            ("--estimate=k --report=data.csv", "data.csv is being read"),
            ("--estimate=k --report=page.csv", r"\.html"),
        ):
            with self.subTest(options):
                self.refused(options, pattern)
        self.refused("--estimate=k", "cannot read none.csv", files=("decay.yaml", "none.csv"))
        self.refused("--estimate=k", "standard input can give only one", files=("-", "-"))

    def test_requests_that_do_not_fit_the_model_or_the_data(self):
        for options, pattern in (
            ("", "--estimate"),
            ("--estimate=rh", 'no input or parameter "rh"; did you mean "rho"'),
            ("--estimate=x", r"x is a variable.*x\.init"),
            ("--estimate=k.init", "only a variable has a start value"),
            ("--estimate=k,k", "twice"),
            ("--estimate=k --observe=cases=x", "cases"),
            ("--estimate=k --observe=x=rho*z", '"z"'),
            ("--estimate=k --inputs=rho", "rho"),
            ("--estimate=k --time=clock", "clock"),
            ("--estimate=k=5 --bounds=k=0:2", r"\bk\b.*5.*bound"),
            ("--estimate=k --bounds=k=2:", r"\bk\b.*bound"),
            ("--estimate=k --bounds=k=3:0", "the bounds of k.*no room"),
            ("--estimate=k --t-start=5", "--t-start"),
            ("--estimate=k --evaluate --profile", "--evaluate.*--profile"),
            ("--estimate=k --starts=0", "--starts"),
        ):
            with self.subTest(options):
                self.refused(options, pattern)

    def test_no_column_matches_the_model(self):
        self.write("data.csv", csv(t=TIMES, cases=MEASURED))
        self.refused("--estimate=k", "(?s)(?=.*cases).*--observe")

    def test_more_unknowns_than_measurements(self):
        self.write("data.csv", "t,x\n0,\n1,2\n2,1\n")
        self.refused("--estimate=k,rho,x.init", r"more unknowns \(3\) than measurements \(2\)")

    def test_a_model_that_fails_at_the_guess(self):
        self.write("decay.yaml", "{inputs: {k: -1}, odes: {x: sqrt(k)*x}, initial: {x: 1}}")
        self.refused("--estimate=k", "(?s)(?=.*guess).*at t = 0", status=1)


class EndingsTest(CalibrateTest):
    def start_long_search(self, *options, **more):
        self.write("old.yaml", "precious")
        model = "{inputs: {k: 1}, odes: {x: v, v: -1e8*k*x}, initial: {x: 1}}"
        files = [self.write("fast.yaml", model), "data.csv"]
        options = ["--estimate=k", "--starts=1000", "-o", "old.yaml", *options]
        return self.start("calibrate", *files, *options, **more)

    def test_a_terminal_shows_progress_and_ctrl_c_stops_the_server(self):
        _, address = self.serve()
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start_long_search(
            "--server", address, stderr=terminal, env={"TERM": "vt100"}
        )
        os.close(terminal)
        os.set_blocking(screen, False)

        def bar_is_drawn():
            try:
                return b"%" in os.read(screen, 1000)
            except BlockingIOError:
                return False

        wait_until(bar_is_drawn)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(PATIENCE), 130)
        wait_until(lambda: "method=Calibrate status=CANCELLED" in self.read("server.log"))
        self.assertEqual(self.read("old.yaml"), "precious")

    def test_a_search_that_does_not_converge_says_where_it_stopped(self):
        # The data ask for a rate of 0.7, and the model fails below a rate of 1.
        model = "{inputs: {k: 2}, odes: {x: -x*(1 + sqrt(k - 1))}, initial: {x: 3}}"
        self.write("decay.yaml", model)
        self.write("old.yaml", "precious")
        done = self.calibrate("--estimate=k", "-o", "old.yaml", "--report=page.html", status=1)
        self.assertRegex(done.stdout, r"^estimate  stopped at\nk +1\S*\n")
        self.assertRegex(
            done.stderr, r"did not converge.*\nit stopped at k = 1.*\n.*old.yaml.partial"
        )
        self.assertEqual(self.read("old.yaml"), "precious")
        self.assertIn("{k: 1", self.read("old.yaml.partial"))
        self.assertIn("not converged", self.read("page.html"))
        result = self.result("--estimate=k", status=1)
        self.assertEqual((result["converged"], result["estimates"]["k"]["low"]), (False, None))

    def test_a_deadline(self):
        process = self.start_long_search("--timeout=0.5")
        self.assertEqual(process.wait(PATIENCE), 3)
        self.assertIn("--timeout", process.stderr.read())
