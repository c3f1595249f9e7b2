"""A sweep's bands, its log-normal draws, and its measures of a step."""

import math
import re
from pathlib import Path

import numpy as np
from harness import MEASURES_MEMORY, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sweeping import DECAY, SweepTest, column, rows_of

SERVO = "{inputs: {zeta: 0.5, r: 1}, odes: {x: v, v: r - x - 2*zeta*v}, simulation: {record: [x]}}"


class BandsTest(SweepTest):
    def bands(self, model, percentiles, options):
        """Return the sweep's rows and the bands."""
        rows = self.sweep(model, f"--bands {percentiles} bands.csv {options}")
        return rows, table(self.read("bands.csv"))

    def test_up_to_1024_runs_they_are_numpys(self):
        options = "--vary k=lognormal:0:0.5 --draws 1024 --plot bands.svg"
        rows, bands = self.bands(DECAY, "0,2.5,50,95,100", options)
        self.assertEqual(list(bands), ["t", "x.p0", "x.p2.5", "x.p50", "x.p95", "x.p100"])
        assert_array_equal(bands["t"], [0, 0.25, 0.5, 0.75, 1])
        runs = np.exp(-np.outer(column(rows, "k"), bands["t"]))
        expected = np.percentile(runs, [0, 2.5, 50, 95, 100], axis=0)
        assert_allclose(list(bands.values())[1:], expected, rtol=1e-7)
        self.assertIn("2.5 to 95 %", self.read("bands.svg"))

    def test_many_runs_keep_their_ranks_whatever_the_distribution(self):
        model = """{inputs: {k: 1}, simulation: {t_end: 1, dt: 1}, outputs: {
            offset: 1e6 + 1e-3*k, wide: exp(20*k), split: "if(k < 0, exp(100*k), 1000 + k)",
            stuck: "max(k, 0)"}}"""
        percentiles = np.array([0, 1, 5, 25, 60, 95, 100])
        listed = ",".join(map(str, percentiles))
        for spec in ("normal:0:1 --draws 30000", "-3:3:30000"):
            rows, bands = self.bands(model, listed, f"--vary k={spec}")
            for name, within in {"offset": 0.1, "stuck": 0.1, "wide": 0.2, "split": 0.4}.items():
                values = column(rows, f"{name}.final")
                found = np.array([bands[f"{name}.p{each}"][-1] for each in percentiles])
                below, above = (
                    np.percentile(values, np.clip(percentiles + x, 0, 100))
                    for x in (-within, within)
                )
                self.assertTrue(np.all((below <= found) & (found <= above)), (spec, name, found))
                self.assertEqual((found[0], found[-1]), (values.min(), values.max()))

    def test_no_bit_depends_on_the_workers_or_the_servers(self):
        one, three = (self.serve("--workers", n, log=f"{n}.log")[1] for n in "13")
        sweep = [
            "sweep",
            "lorenz",
            "--vary=rho=normal:28:1",
            "--draws=3000",
            "--t-end=3",
            "--dt=0.1",
        ]
        outputs = set()
        for servers in (one, three, f"{three},{one}"):
            done = self.malkus(*sweep, "--bands", "5,50,95", "b.csv", "--server", servers)
            outputs.add((done.stdout, self.read("b.csv")))
        self.assertEqual(len(outputs), 1)

    @MEASURES_MEMORY
    def test_more_runs_need_no_more_memory(self):
        server, address = self.serve("--workers=2")
        peaks = []
        for draws in (4_000, 40_000):  # Their rows are 6 MB and 64 MB.
            options = f"--vary k=uniform:1:2 --draws {draws} --dt 0.01 --server {address}"
            self.bands(DECAY, "5,95", options)
            status = Path(f"/proc/{server.pid}/status").read_text()
            peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
        self.assertLess(peaks[1] - peaks[0], 12_000)

    def test_failed_runs_are_left_out_and_stopped_ones_count_while_they_last(self):
        model = """{inputs: {k: 1}, odes: {x: k, y: "sqrt(k + 2 - t)"},
            events: [{when: x > 2.5, stop: true}], simulation: {t_end: 2, dt: 1, record: [x]}}"""
        done = self.malkus(
            "sweep", "-", "--vary=k=-1,0,1,2", "--bands", "0,100", "b.csv", stdin=model
        )
        self.assertIn("from t = 2 on", done.stderr)
        self.assertEqual(self.read("b.csv"), "t,x.p0,x.p100\n0,0,0\n1,0,2\n2,0,2\n")

    def test_long_runs_with_their_trajectories(self):
        options = "--vary k=1,2,3 --dt 2e-5 --record t,x"
        for more in ("", " --trajectories runs"):
            _, bands = self.bands(DECAY, "50", options + more)
            self.assertEqual((list(bands), len(bands["t"])), (["t", "x.p50"], 50_001))
            assert_allclose(bands["x.p50"], np.exp(-2 * bands["t"]), rtol=1e-7)
        assert_array_equal(table(self.read("runs/run-1.csv"))["x"], bands["x.p50"])

    def test_mistakes(self):
        for options, words in [
            ("--bands 5,101 b.csv", "each from 0 to 100"),
            ("--bands 5,5 b.csv", "different percentiles"),
            ("--bands nan b.csv", "each from 0 to 100"),
            ("--bands b.csv 5", "percentiles such as"),
            ("--bands 5,95", "--bands"),
            ("--bands 5,95 --json", "--bands needs P1,P2 FILE"),
            ("--bands 5 b.csv --rows-when x>1", "same times"),
            ("--bands 5 b.csv --dt 1e-9", "choose fewer with --record and --dt"),
            ("--reduce rise --dt 1e-9", "choose fewer with --record and --dt"),
            ("--vary sigma=lognormal:1000:1 --draws 2", "natural logarithm"),
        ]:
            with self.subTest(options):
                done = self.malkus("sweep", "lorenz", "--vary=rho=1,2", *options.split(), status=2)
                self.assertIn(words, done.stderr)


class DrawsAndStepsTest(SweepTest):
    def test_a_lognormal_draw(self):
        k = column(self.sweep(DECAY, "--vary k=lognormal:-1:0.3 --draws 5000"), "k")
        self.assertGreater(stats.kstest(k, stats.lognorm(0.3, scale=math.exp(-1)).cdf).pvalue, 0.01)

    def test_a_first_order_step(self):
        options = "--vary k=1,4 --t-end 30 --dt 0.002 --reduce overshoot,rise,settling"
        rows = self.sweep(DECAY, options + " --after 1")
        assert_array_equal(column(rows, "x.overshoot"), 0)
        assert_allclose(column(rows, "x.rise"), np.log(9) / np.array([1, 4]), rtol=1e-4)
        assert_allclose(column(rows, "x.settling"), np.log(50) / np.array([1, 4]), rtol=1e-4)

    def test_a_second_order_step_up_and_down(self):
        options = "--vary zeta=0.2,0.5 --vary r=2,-3 --t-end 100 --dt 0.005"
        for row in self.sweep(SERVO, options + " --reduce overshoot,rise,settling --plot step.svg"):
            zeta = float(row["zeta"])
            w = math.sqrt(1 - zeta**2)

            def error(t, level=0, zeta=zeta, w=w):
                return np.exp(-zeta * t) * (np.cos(w * t) + zeta / w * np.sin(w * t)) - level

            t = np.arange(0, 40, 1e-4)
            low, high = (optimize.brentq(error, 0, math.pi / w, (x,)) for x in (0.9, 0.1))
            expected = [-100 * error(math.pi / w), high - low, t[abs(error(t)) > 0.02][-1]]
            found = [float(row[f"x.{name}"]) for name in ("overshoot", "rise", "settling")]
            assert_allclose(found, expected, rtol=1e-4)

    def test_a_measure_is_right_or_empty(self):
        def measures(options):
            (row,) = self.sweep(SERVO, options + " --reduce overshoot,rise,settling")
            return [row[f"x.{name}"] for name in ("overshoot", "rise", "settling")]

        expected = [100 * math.exp(-0.2 * math.pi / math.sqrt(0.96)), 1.2034, 19.602]
        assert_allclose(np.float64(measures("--vary zeta=0.2 --t-end 2000")), expected, rtol=2e-4)
        self.assertEqual(measures("--vary zeta=0.2 --t-end 2000 --dt 2")[:2], ["", ""])
        for zeta in (-0.05, 0, 0.01, 20):
            self.assertEqual(measures(f"--vary zeta={zeta} --t-end 50"), [""] * 3)

    def test_a_column_that_ends_where_it_began_has_no_step(self):
        options = ["--vary=r=0,1", "--t-end=100", "--record=x,v", "--reduce=rise", "--plot=p.svg"]
        rows = rows_of(self.malkus("sweep", "-", *options, stdin=SERVO).stdout)
        cells = [(row["status"], row["x.rise"] != "", row["v.rise"] != "") for row in rows]
        self.assertEqual(cells, [("ok", False, False), ("ok", True, False)])
        self.assertNotIn("nan", self.read("p.svg"))
