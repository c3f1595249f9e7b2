"""`malkus sweep` on one server: which runs it makes, what it says of them, and what it refuses."""

import itertools
import json
import math
import os
import pty
import signal
import socket
from xml.etree import ElementTree

import numpy as np
from harness import PATIENCE, table, wait_until
from numpy.testing import assert_allclose, assert_array_equal
from sweeping import DECAY, SPRING, SweepTest, column, rows_of

STATISTICS = {"final": lambda x: x[-1], "mean": np.mean, "std": np.std, "min": min, "max": max}


class RunsTest(SweepTest):
    def test_a_grid_is_in_the_order_of_the_options(self):
        model = "{inputs: {a: 0, b: 0}, odes: {x: a + b*t}, simulation: {t_end: 2}}"
        rows = self.sweep(model, "--vary b=0.06:0.14:5 --vary-init x=-1,1 --vary a=log:0.01:10:4")
        self.assertEqual(list(rows[0]), ["run", "b", "x.init", "a", "status", "x.final"])
        grid = itertools.product([0.06, 0.08, 0.1, 0.12, 0.14], [-1, 1], [0.01, 0.1, 1, 10])
        b, x, a = np.array(list(grid)).T
        for name, expected in (("run", range(40)), ("b", b), ("x.init", x), ("a", a)):
            assert_array_equal(column(rows, name), expected)
        assert_allclose(column(rows, "x.final"), x + 2 * a + 2 * b, rtol=0, atol=1e-12)

    def test_what_is_computed_from_a_varied_number_follows_it(self):
        model = """
            parameters: {half_life: 1, rate: log(2)/half_life, weights: [1, 2, 3]}
            odes: {x: -rate*x, y: weights}
            initial: {x: 10*half_life, y: [0, 0, 5]}
            simulation: {t_end: 1, set: {half_life: 7}}"""
        options = "--vary half_life=1,2 --vary weights[1]=4,6 --init y[0]=9 --vary-init y[0]=1,3"
        rows = self.sweep(model, options)
        life = column(rows, "half_life")
        assert_allclose(column(rows, "x.final"), 10 * life * 0.5 ** (1 / life), rtol=1e-8)
        assert_allclose(column(rows, "y[0].final"), column(rows, "y[0].init") + 1)
        assert_allclose(column(rows, "y[1].final"), column(rows, "weights[1]"))
        assert_allclose(column(rows, "y[2].final"), 8)

    def test_each_run_agrees_with_simulate(self):
        _, address = self.serve()
        for model, span, varied in (
            ("waterwheel", "--t-end 30", "--vary k=0.06,0.14 --vary-init omega=-0.3,0.2"),
            ("waterwheel", "--t-end 20", "--vary u=1,3 --vary N=5,12 --vary-init buckets.m[1]=1"),
            ("lorenz", "--t-end 3", "--vary rho=0.5:40:11"),
            ("bouncing_ball", "--t-end 2", "--vary restitution=0.7,0.9 --vary-init height=1,2"),
            ("lorenz", "--t-end 3 --solver cvode --rtol 1e-10", "--vary beta=1,2"),
        ):
            shared = [model, *span.split(), "--server", address]
            reduce = ["--reduce", ",".join(STATISTICS), "--after", 1]
            rows = rows_of(self.malkus("sweep", *shared, *varied.split(), *reduce).stdout)
            self.assertGreater(len(rows), 1)
            for row in rows:
                paths = list(row)[1 : list(row).index("status")]
                flags = [
                    f"--init={p[:-5]}={row[p]}" if p.endswith(".init") else f"--set={p}={row[p]}"
                    for p in paths
                ]
                run = table(self.malkus("simulate", *shared, *flags).stdout)
                late = run.pop("t") >= 1
                for (name, values), statistic in itertools.product(run.items(), STATISTICS):
                    with self.subTest(model=model, flags=flags, of=(name, statistic)):
                        expected = STATISTICS[statistic](values[late])
                        found = float(row[f"{name}.{statistic}"])
                        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)

    def test_exponents_indices_and_periods_can_vary(self):
        model = """
            inputs: {n: 1, i: 0, period: 1, w: [2, 3]}
            odes: {power: t**n, picked: "w[i]", ticks: 0}
            events: [{every: period, set: {ticks: ticks + 1}}]
            simulation: {t_end: 2.1}"""
        rows = self.sweep(model, "--vary period=0,0.5,1 --vary i=0,1 --vary n=2,2.5,3")
        self.assertEqual(["period" in row["status"] for row in rows], 6 * [True] + 12 * [False])
        n, i, period = (column(rows[6:], name) for name in ("n", "i", "period"))
        assert_allclose(column(rows[6:], "power.final"), 2.1 ** (n + 1) / (n + 1), rtol=1e-6)
        assert_allclose(column(rows[6:], "picked.final"), 2.1 * (2 + i))
        assert_array_equal(column(rows[6:], "ticks.final"), 2 / period)

    def test_values_that_make_no_model_fail_only_their_runs(self):
        options = ["--vary", "N=0,3,2.5,4", "--t-end", 1, "--record"]
        rows = rows_of(self.malkus("sweep", "waterwheel", *options, "water").stdout)
        self.assertEqual([row["status"] == "ok" for row in rows], [False, True, False, True])
        self.assertIn("whole number from 1, not 2.5", rows[2]["status"])
        rows = rows_of(self.malkus("sweep", "waterwheel", *options, "buckets.m").stdout)
        self.assertIn("number of columns", rows[1]["status"])

    def test_a_table_of_runs(self):
        self.write("runs.csv", "Trial 3\nk [1/s];Remark;x.init\n0,5;slow;2\n\n1,5;fast;-4\n")
        done = self.malkus("sweep", "-", "--runs", "runs.csv", "-o", "first.csv", stdin=DECAY)
        rows = rows_of(self.read("first.csv"))
        assert_allclose(column(rows, "x.final"), [2 * math.exp(-0.5), -4 * math.exp(-1.5)])
        self.assertEqual(self.sweep(DECAY, "--runs first.csv"), rows)
        self.assertIn('"Remark" holds no numbers, so it is skipped', done.stderr)

        self.write("one.csv", ",k\n0,3\n1,4\n")
        rows = self.sweep(DECAY, "--runs one.csv --vary-init x=1,2")
        self.assertEqual([r["k"] + r["x.init"] for r in rows], ["31", "32", "41", "42"])

    def test_a_table_on_standard_input_may_come_through_a_socket(self):
        # Node.js, for one, gives its children sockets in place of pipes.
        ours, theirs = map(self.enterContext, socket.socketpair())
        ours.sendall(b"k\n2\n3\n")
        ours.close()
        process = self.start("sweep", self.write("a.yaml", DECAY), "--runs", "-", stdin=theirs)
        assert_array_equal(column(rows_of(process.communicate(timeout=PATIENCE)[0]), "k"), [2, 3])

    def test_a_table_of_one_column(self):
        _, address = self.serve()
        for text in (
            "k\n0.5\n12.25",
            "k\r\n0,5\r\n12,25\r\n",
            '"k"\n"0,5"\n"12,25"\n',
            "Trial 3, of 2025\n\nk [1/s]\n0.5\n12.25\n",
            "k,\n0.5,\n12.25,\n",
            "# k\n5.000000000000000000e-01\n1.225000000000000000e+01\n",
        ):
            with self.subTest(text):
                rows = self.sweep(DECAY, f"--runs {self.write('k.csv', text)} --server {address}")
                assert_array_equal(column(rows, "k"), [0.5, 12.25])

    def test_draws_have_their_distributions(self):
        model = "{inputs: {a: 0, b: 0, c: 0}, odes: {x: a + b + c}, simulation: {t_end: 1, dt: 1}}"
        spec = "--vary a=uniform:2:5 --vary b=loguniform:0.001:10 --vary c=normal:7:3"
        rows = self.sweep(model, f"{spec} --draws 10000 --seed 5")
        a, b, c = (column(rows, name) for name in "abc")
        assert_allclose(column(rows, "x.final"), a + b + c, atol=1e-12)
        normal = [(1 + math.erf((x - 7) / 3 / math.sqrt(2))) / 2 for x in c]
        shares = np.array([(a - 2) / 3, (np.log10(b) + 3) / 4, normal])
        # Kolmogorov's statistic, and a correlation, pass these with a chance of about 1e-4.
        self.assertLess(abs(np.sort(shares) - np.linspace(0, 1, 10000)).max(), 0.022)
        both = np.vstack([shares, np.roll(shares, 1, axis=1)])
        self.assertLess(abs(np.corrcoef(both) - np.eye(6)).max(), 0.04)

        alone = "--vary c=normal:7:3 --draws 9"
        assert_array_equal(column(self.sweep(model, f"{alone} --seed 5"), "c"), c[:9])
        self.assertFalse(set(column(self.sweep(model, f"{alone} --seed 6"), "c")) & set(c))

    def test_neither_shards_nor_workers_nor_plots_change_a_byte(self):
        options = "lorenz --vary rho=uniform:1:90 --draws 300 --t-end 20 --reduce final,std"

        def lines(*more, workers="2"):
            done = self.malkus("sweep", *options.split(), *more, env={"MALKUS_WORKERS": workers})
            return done.stdout.splitlines()

        header, *whole = lines(workers="1")
        self.assertEqual(len(whole), 300)
        self.assertEqual(lines("--plot", "plot.svg", workers="5"), [header, *whole])
        self.assertEqual(lines("--shard", "2/7"), [header, *whole[2::7]])
        self.assertEqual(lines("--shard", "300/301"), [header])


class ResultsTest(SweepTest):
    def test_a_failed_run_is_a_row_with_its_reason(self):
        model = "{odes: {x: x*x}, simulation: {t_end: 1}}"
        options = ["-", "--vary-init", "x=0.5,2,-1", "--reduce", "final,min"]
        done = self.malkus("sweep", *options, stdin=model)
        good, failed, last = rows_of(done.stdout)
        assert_allclose(column([good, last], "x.final"), [1, -0.5], rtol=1e-7)
        self.assertRegex(failed["status"], r"^failed at t = 0\.(5|4999).*\bx\b")
        self.assertEqual((failed["x.final"], failed["x.min"]), ("", ""))
        self.assertIn("1 of 3 runs failed; run 1 failed at t = ", done.stderr)

        result = json.loads(self.malkus("sweep", *options, "--json", stdin=model).stdout)
        self.assertEqual((result["columns"], result["failed"]), (list(good), 1))
        self.assertEqual(result["rows"][1], [1, 2, failed["status"], None, None])
        self.assertEqual(result["rows"][2][3], float(last["x.final"]))

    def test_runs_that_an_event_stops(self):
        model = """{odes: {h: v, v: -2}, events: [{when: h < 0, stop: true}],
                    simulation: {t_end: 10, dt: 0.7}}"""
        rows = self.sweep(model, "--vary-init h=1,9,400 --record t,v")
        assert_allclose(column(rows, "t.final"), [1, 3, 10])
        rows = self.sweep(model, "--vary-init h=1,9 --after 2")
        self.assertIn("stopped", rows[0]["status"])
        self.assertAlmostEqual(float(rows[1]["v.final"]), -6)

    def test_maxima_are_refined_between_rows_and_never_cut_in_silence(self):
        options = "- --vary w=1,2 --dt 0.15 --after 1 --maxima peaks.csv --keep-maxima 4"
        done = self.malkus("sweep", *options.split(), stdin=SPRING)
        self.assertIn("only the last 4 maxima were kept (--keep-maxima), in 1 of 2", done.stderr)
        peaks = rows_of(self.read("peaks.csv"))
        self.assertEqual("".join(row["column"] for row in peaks), "xxxvvv" + "xxxxvvvv")
        # The rows alone are up to 1 % too low.
        heights = [1 if row["column"] == "x" else float(row["w"]) for row in peaks]
        assert_allclose(column(peaks, "maximum"), heights, rtol=5e-5)

    def test_lanes_reduce_rows_as_single_runs_do(self):
        """With trajectories, runs go one at a time. The columns have kinks, offsets and rests."""
        model = """{inputs: {w: 1}, odes: {x: v, v: -w*w*x}, initial: {x: 1},
          outputs: {far: 1e6 + x, tiny: 1e-200*x, kink: 1 - abs(x), flat: "min(x, 0.5)"},
          events: [{when: t*w > 17, stop: true}], simulation: {t_end: 20}}"""
        for more, columns in (("", "t,x,far,kink,flat"), ("--after 3.3", "x"), ("", "tiny")):
            options = f"--vary w=0.5:3:41 --dt 0.1 --rtol 1e-12 --record {columns} {more} "
            options += "--reduce final,mean,std,min,max --keep-maxima 4 --maxima m.csv"
            found = [
                (self.sweep(model, options + alone), rows_of(self.read("m.csv")))
                for alone in ("", " --trajectories runs")
            ]
            with self.subTest(options):
                for got, wanted in zip(*found):
                    for name in (name for name in wanted[0] if name not in ("status", "column")):
                        size = 1e-200 if columns == "tiny" and name[0] in "tm" else 1
                        assert_allclose(
                            column(got, name), column(wanted, name), 0, 1e-8 * size, err_msg=name
                        )

    def test_trajectories_are_those_of_simulate(self):
        options = "--vary w=1:2:11 --trajectories deep/runs --dt 0.001 --after 5 --reduce mean"
        rows = self.sweep(SPRING, options)
        files = sorted((self.folder / "deep/runs").iterdir())
        self.assertEqual([file.name for file in files], [f"run-{i:02}.csv" for i in range(11)])
        alone = self.malkus("simulate", "-", "--set", "w=1.3", "--dt", 0.001, stdin=SPRING).stdout
        self.assertTrue(files[3].read_text() == alone)
        self.assertAlmostEqual(float(rows[3]["x.mean"]), table(alone)["x"][5000:].mean(), places=14)

    def test_trajectories_of_another_sweep_are_kept_with_a_warning(self):
        def sweep(runs):
            options = ("--vary", f"k=1:2:{runs}", "--trajectories", "runs")
            return self.malkus("sweep", "-", *options, stdin=DECAY).stderr

        self.assertNotIn("warning", sweep(3) + sweep(3))
        self.assertIn("warning: runs holds run-2.csv from another sweep", sweep(2))
        self.assertIn("warning: runs holds run-0.csv and 2 more from another sweep", sweep(11))
        self.assertEqual(len(list((self.folder / "runs").iterdir())), 14)

    def test_statistics_count_all_runs_and_one_compilation(self):
        _, address = self.serve()
        for cache_hit, values in ((False, "k=1:2:100"), (True, "k=3:4:100")):
            options = ["--vary", values, "--reduce", "mean", "--stats", "--server", address]
            done = self.malkus("sweep", "-", *options, stdin=DECAY)
            figures = json.loads(done.stderr.splitlines()[-1])
            self.assertEqual((figures["rows"], figures["cache_hit"]), (500, cache_hit))
            self.assertGreater(min(figures["solve_seconds"], figures["steps"] - 99), 0)

    def test_plots(self):
        model = self.write("a.yaml", SPRING)
        for options, labels in (
            ("--vary w=1:2:30", ["local maxima of x", "x.final"]),
            ("--vary w=log:0.1:10:5000 --t-end 2 --dt 0.1", ["local maxima of v", "w"]),
            ("--vary w=1:2:9 --vary-init x=1,2", ["x.init = 2"]),
            ("--vary w=1:2:9 --vary-init x=1:2:9", ["v.final", "x.init"]),
            ("--vary w=1:2:150 --vary-init x=1:2:150 --dt 20", ["x.final, mean of each tile"]),
            ("--vary w=1,2 --vary-init x=normal:0:1 --vary-init v=1,2 --draws 5", ["v.init"]),
            ("--vary w=1 --shard 1/2", []),
        ):
            with self.subTest(options):
                self.malkus("sweep", model, *options.split(), "--plot", "a.svg")
                texts = set(ElementTree.fromstring(self.read("a.svg")).itertext())
                self.assertLessEqual(set(labels), texts)
                self.assertNotRegex(self.read("a.svg"), r"nan|inf\b")

    def test_an_interrupted_sweep_has_shown_progress_and_keeps_its_rows_apart(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.write("runs.csv", "precious")
        options = ["lorenz", "--vary", "rho=20:30:1e7", "-o", "runs.csv"]
        process = self.start("sweep", *options, stderr=terminal, env={"TERM": "xterm"})
        os.close(terminal)
        self.assertIn(b"10000000 runs", os.read(screen, 4096))
        wait_until(lambda: self.read("runs.csv.partial").count("\n") > 2)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(PATIENCE), 130)
        self.assertEqual(self.read("runs.csv"), "precious")
        rows = rows_of(self.read("runs.csv.partial"))
        assert_array_equal(column(rows, "run"), range(len(rows)))
        self.assertTrue(np.isfinite(column(rows, "z.final")).all())

    def test_refusals(self):
        self.write("gap.csv", "k,gamma\n1,2\n3,\n")
        self.write("word.csv", "k\n1\n2\nthree\n4\n")
        self.write("first.csv", "k\nn/a\n2\n")
        self.write("error.csv", "k,u\n1,1\n#DIV/0!,2\n3,3\n")
        self.write("text.csv", "u,k\n1,1/8\n2,1/9\n")
        self.write("typo.csv", "k,gama\n1,2\n")
        self.write("bare.csv", "1,2\n3,4\n")
        self.write("empty.csv", "k\n")
        _, address = self.serve("--max-sweep-runs", "100")
        for options, words in (
            ("", "nothing varies"),
            ("--vary k", "PATH=SPEC"),
            ("--vary k=1:2", "FROM:TO:COUNT"),
            ("--vary k=0:1:0.1", "number of values"),
            ("--vary k=1,,2", "not a finite number"),
            ("--vary k=1,nan", "not a finite number"),
            ("--vary k=log:0:1:3", "above 0"),
            ("--vary k=uniform:2:1 --draws 3", "above the high end"),
            ("--vary k=normal:1:-1 --draws 3", "negative"),
            ("--vary k=uniform:1:2", "--draws"),
            ("--vary k=1,2 --draws 3", "--draws"),
            ("--vary gama=1,2", 'did you mean "gamma"'),
            ("--vary omega=1,2", "--vary-init"),
            ("--vary-init k=1,2", "use --vary"),
            ("--vary buckets.k=1,2", "vary k instead"),
            ("--vary k=1,2 --vary k=3", "twice"),
            ("--vary-init omega=1,2 --vary-init wheel.omega=3", "twice"),
            ("--vary-init buckets.m[20]=1,2", "no element 20"),
            ("--vary k=1:2:101", "--max-sweep-runs"),
            ("--vary k=1:2:4294967296 --vary u=1:2:4294967296", "--max-sweep-runs"),
            ("--vary k=1,2 --reduce median", "--reduce"),
            ("--vary k=1,2 --after 5001", "--after"),
            ("--vary k=1,2 --rtol 5", "rtol"),
            ("--vary k=1,2 --shard 2/2", "--shard"),
            ("--vary k=1,2 --plot a.png", ".svg"),
            ("--vary k=1,2 -o a.npy", "CSV or JSON"),
            ("--vary k=1,2 --trajectories gap.csv", "cannot make the folder"),
            ("--runs missing.csv", "missing.csv"),
            ("--runs gap.csv -o gap.csv", "being read"),
            ("--runs gap.csv", "gap.csv:3:2:"),
            ("--runs word.csv", "word.csv:4:1:"),
            ("--runs first.csv", "first.csv:2:1:"),
            ("--runs error.csv", "error.csv:3:1:"),
            ("--runs text.csv", "text.csv:2:2:"),
            ("--runs typo.csv", "typo.csv, column 2"),
            ("--runs bare.csv", "no heading"),
            ("--runs empty.csv", "empty.csv"),
        ):
            with self.subTest(options):
                arguments = ["waterwheel", *options.split(), "--server", address]
                done = self.malkus("sweep", *arguments, status=2)
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")
