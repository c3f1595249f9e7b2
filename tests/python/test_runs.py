"""Runs, sweeps and live runs give the right numbers, and fail with the right errors."""

import contextlib
import io
import json
import pickle
import signal

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from package import DECAY, PackageTest, harness, malkus

INTEGRATOR = malkus.Model(inputs={"u": 0}, odes={"x": "u"})
BLOW_UP = malkus.Model(inputs={"a": 1}, odes={"x": "a*x**2"}, initial={"x": 1})


class SimulateTest(PackageTest):
    def test_the_rows_are_the_command_lines(self):
        run = malkus.load("waterwheel").simulate(t_end=40, dt=0.001, set={"k": 0.11}, rtol=1e-9)
        flags = ["--t-end=40", "--dt=0.001", "--set=k=0.11", "--rtol=1e-9", "-o", "rows.npy"]
        self.malkus("simulate", "waterwheel", *flags)
        rows = np.load("rows.npy")
        self.assertEqual(run.columns, list(rows.dtype.names))
        for name in run:
            assert_array_equal(run[name], rows[name])
            self.assertTrue(run[name].flags.c_contiguous and run[name].flags.writeable)
        assert_array_equal(run.to_pandas().to_records(index=False), rows)
        assert_array_equal(np.asarray(run), run.to_pandas())
        self.assertEqual(run.statistics.rows, len(run))

    def test_values_of_every_kind(self):
        model = malkus.Model(inputs={"a": 0, "b": [0, 0], "c": 0}, outputs={"m": "[[a, c], b]"})
        values = {"a": np.float32(0.5), "b": np.arange(2), "c": "2*t"}
        assert_array_equal(model.simulate(times=[3], set=values)["m"], [[[0.5, 6], [0, 1]]])
        matrix = malkus.Model(inputs={"A": [[0, 0], [0, 0]]}, outputs={"y": "A @ [1, 10]"})
        run = matrix.simulate(times=np.array([0]), set={"A": np.array([[1, 2], [3, 4]])})
        assert_array_equal(run["y"], [[21, 43]])

    def test_rows_at_a_condition_and_none_at_all(self):
        run = DECAY.simulate(t_end=5, rows_when="x < 0.5")
        assert_allclose(run["t"], [np.log(2)], rtol=1e-7)
        self.assertEqual(DECAY.simulate(t_end=5, rows_when="x < 0")["x"].shape, (0,))

    def test_a_row_wider_than_a_message(self):
        cells = malkus.Model(odes={"x": "index"}).use(replicate=40_000)
        wide = malkus.Model(children={"cells": cells})
        assert_allclose(wide.simulate(t_end=2, dt=1)["cells.x"], np.outer([0, 1, 2], range(40_000)))
        assert_allclose(wide.live().step(2)["cells.x"], 2 * np.arange(40_000))

    def test_an_event_that_stops_an_immense_run_takes_no_room(self):
        model = malkus.Model(odes={"x": 1}, events=[{"when": "x > 2.5", "stop": True}])
        run = model.simulate(t_end=1e12, dt=1)
        assert_allclose(run["x"], [0, 1, 2, 2.5])
        self.assertTrue(run.statistics.stopped)

    def test_chunks_join_to_the_run(self):
        options = {"t_end": 1, "dt": 1e-5, "save_checkpoint": True}
        pieces, run = list(DECAY.chunks(**options)), DECAY.simulate(**options)
        self.assertGreater(len(pieces), 3)
        assert_array_equal(np.concatenate([piece["x"] for piece in pieces]), run["x"])
        self.assertEqual((pieces[-1]["t"][-1], pieces[-1].checkpoint), (1, run.checkpoint))

    def test_checkpoints_pass_between_python_and_the_command_line(self):
        DECAY.save("decay.yaml")
        first = DECAY.simulate(t_end=1, save_checkpoint="state")
        printed = self.malkus("simulate", "decay.yaml", "--resume=state", "--times=2").stdout
        ends = [DECAY.simulate(resume=x, times=2)["x"] for x in (first, first.checkpoint, "state")]
        assert_allclose([*ends, harness.table(printed)["x"]], np.exp(-2), rtol=1e-7)
        with self.assertRaisesRegex(malkus.RequestError, "no effect"):
            DECAY.simulate(resume=first, t_end=2, init={"x": 1})

    def test_an_input_follows_data_in_every_form(self):
        t, u = [0, 1, 2], [0, 2, 2]
        self.write("tap.csv", "t,other,flow\n0,9,0\n1,9,2\n2,9,2\n")
        frame = pd.DataFrame({"t": t, "u": u, "other": 9})
        stamps = pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(t, unit="s")
        forms = [(t, u), frame, frame.set_index("t"), pd.Series(u, index=t), "tap.csv:flow"]
        for data in [*forms, pd.Series(u, index=stamps), {"time": t, "u": u}]:
            with self.subTest(data=data):
                assert_allclose(INTEGRATOR.simulate(input={"u": data}, times=[3])["x"], 5)
        for data in (u, pd.Series(u)):
            run = INTEGRATOR.simulate(input={"u": data}, sample_time=2, times=[3])
            assert_allclose(run["x"], 4)
        assert_allclose(INTEGRATOR.simulate(input={"u": [(0, 1), (2, 3)]}, times=[2])["x"], 4)
        with self.assertRaisesRegex(malkus.RequestError, "time"):
            INTEGRATOR.simulate(input={"u": u}, times=[3])
        held = INTEGRATOR.simulate(input={"u": (t, u)}, interpolate="hold", times=[3])
        assert_allclose(held["x"], 4)

    def test_sensitivities(self):
        run = DECAY.simulate(t_end=2, sensitivity=["k"])
        assert_allclose(run["d(x)/d(k)"], -run["t"] * np.exp(-run["t"]), atol=1e-7)

    def test_a_failed_run_has_its_time_and_all_its_rows(self):
        with self.assertRaisesRegex(malkus.RunError, "at t = ") as caught:
            BLOW_UP.simulate(t_end=2, dt=3e-6)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertAlmostEqual(error.time, 1, places=5)
        self.assertEqual((error.path, len(error.rows)), ("x", 333_334))
        assert_allclose(1 / error.rows["x"], 1 - error.rows["t"], atol=1e-6)

    def test_a_slow_reader_gets_all_rows_before_the_failure(self):
        _, address = self.serve()
        count = 0
        pieces = malkus.connect(address).load(BLOW_UP).chunks(t_end=2, dt=3e-5)
        with self.assertRaises(malkus.RunError):
            for piece in pieces:
                count += len(piece)
                harness.wait_until(lambda: "status=ABORTED" in self.read("server.log"))
        self.assertEqual(count, 33_334)

    def test_mistakes_are_named_as_keywords(self):
        for options, words in [
            ({}, "give `t_end`"),
            ({"t_end": "soon"}, "t_end: "),
            ({"t_end": 1, "times": []}, "times: the list is empty"),
            ({"t_end": 1, "interpolate": "hold"}, "no effect without `input`"),
            ({"t_end": 1, "solver": "rk4"}, "solver: 'rk4' is not one of auto, taylor, cvode"),
            ({"t_end": 1, "seed": 0.5}, "seed: 0.5 is not a whole number"),
            ({"t_end": 1, "set": "k=1"}, "set: it takes a dict"),
            ({"t_end": 1, "set": {"k": np.sin}}, "runs no Python"),
            ({"t_end": 1, "set": {"kk": 1}}, 'did you mean "k"'),
            ({"t_end": 1, "input": {"k": "absent.csv"}}, "cannot read absent.csv"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(malkus.RequestError, words):
                DECAY.simulate(**options)
        with self.assertRaisesRegex(TypeError, "no keyword tend; did you mean t_end"):
            DECAY.simulate(tend=1)
        with self.assertRaisesRegex(malkus.ModelError, "a value with `set`"):
            malkus.Model(inputs=["u"], odes={"x": "u"}).simulate(t_end=1)
        (warning,) = malkus.Model(inputs=["ü"], odes={"x": "ü"}).check().warnings
        self.assertIn('a run needs `set={"ü": VALUE}`\n', warning)
        with self.assertRaisesRegex(KeyError, "no column y; there are t, x"):
            DECAY.simulate(t_end=1)["y"]

    def test_the_models_warnings_are_pythons(self):
        fan = {"forward": ["goal"], "odes": {"w": "goal"}, "ports": {"goal": {"unit": "rad/s"}}}
        model = malkus.Model(
            inputs={"goal": 1}, ports={"goal": {"unit": "rpm"}}, children={"f": fan}
        )
        with self.assertWarnsRegex(malkus.MalkusWarning, "the units differ") as caught:
            self.assertEqual(len(model.simulate(t_end=1).warnings), 1)
        self.assertEqual(caught.filename, __file__)

    def test_progress_reaches_the_end(self):
        seen = []
        DECAY.simulate(t_end=1, dt=1e-5, progress=lambda stage, done: seen.append(done))
        self.assertEqual((seen, seen[-1]), (sorted(seen), 1))
        self.assertGreater(len(seen), 3)

    def test_only_a_terminal_gets_a_bar_unasked_and_it_is_erased(self):
        for is_terminal in (True, False):
            screen = type("Screen", (io.StringIO,), {"isatty": lambda _, x=is_terminal: x})()
            with contextlib.redirect_stderr(screen):
                DECAY.simulate(t_end=0.8, pace=1)
            bar = r"^(\r\[#+\.*\] +\d+% simulating)+\r +\r$"
            self.assertRegex(screen.getvalue(), bar if is_terminal else "^$")


class SweepTest(PackageTest):
    def test_the_table_is_the_command_lines(self):
        vary = {"rho": "log:20:30:3", "sigma": "normal:10:1", "beta": np.array([2, 3])}
        table = malkus.load("lorenz").sweep(
            vary=vary, vary_init={"x": "uniform:1:2"}, draws=4, seed=7, t_end=2, after=1,
            reduce=["mean", "max"], record="x,z", shard=(1, 2),
        )  # fmt: skip
        flags = """--vary rho=log:20:30:3 --vary sigma=normal:10:1 --vary beta=2,3
            --vary-init x=uniform:1:2 --draws 4 --seed 7 --t-end 2 --after 1
            --reduce mean,max --record x,z --shard 1/2"""
        printed = json.loads(self.malkus("sweep", "lorenz", *flags.split(), "--json").stdout)
        self.assertEqual(table.columns, printed["columns"])
        self.assertEqual(table.to_pandas().to_numpy().tolist(), printed["rows"])

    def test_runs_that_stop_or_fail_among_many(self):
        model = malkus.Model(
            inputs={"a": 1},
            odes={"x": "a*x**2"},
            initial={"x": 1},
            events=[{"when": "x < 0.5", "stop": True}],
        )
        rates = np.repeat([0.5, -2, 2, -0.5, -3], 40)
        with self.assertWarnsRegex(malkus.MalkusWarning, "20 of 100 runs failed"):
            table = model.sweep(vary={"a": rates}, t_end=1, shard=(1, 2))
        self.assertEqual(table["run"].tolist(), list(range(1, 200, 2)))
        self.assertEqual(table.stopped.tolist(), (rates[1::2] < -1).tolist())
        assert_allclose(table["x.final"], np.repeat([2, 0.5, np.nan, 2 / 3, 0.5], 20), rtol=1e-6)

    def test_a_table_of_runs_with_long_trajectories(self):
        runs = pd.DataFrame({"k": [1, 2], "x.init": [3, 4]})
        table = DECAY.sweep(runs=runs, t_end=1, dt=2e-5, trajectories=True)
        assert_allclose(table["x.final"], runs["x.init"] * np.exp(-runs["k"]), rtol=1e-7)
        for run, k, start in zip(table.trajectories, *runs.to_numpy().T, strict=True):
            assert_allclose(run["x"], start * np.exp(-k * np.linspace(0, 1, 50_001)), rtol=1e-7)

    def test_maxima(self):
        swing = malkus.Model(inputs={"a": 1}, odes={"x": "a*cos(t)"})
        table = swing.sweep(vary={"a": [1, 2]}, t_end=20, maxima=True)
        assert_allclose(table.maxima["x"], [[1] * 3, [2] * 3], rtol=1e-6)

    def test_some_runs_fail_or_all(self):
        with self.assertWarnsRegex(malkus.MalkusWarning, "1 of 3 runs failed; run 1 failed at t"):
            table = BLOW_UP.sweep(vary={"a": [-1, 2, 0]}, t_end=1, maxima=True, trajectories=True)
        table = pickle.loads(pickle.dumps(table))
        assert_allclose(table["x.final"], [0.5, np.nan, 1], rtol=1e-7)
        self.assertEqual([status == "ok" for status in table["status"]], [True, False, True])
        self.assertAlmostEqual(table.failures[1].time, 0.5, places=5)
        self.assertEqual((len(table.maxima["x"]), len(table.trajectories)), (3, 3))
        with self.assertRaisesRegex(malkus.RunError, "2 of 2 runs failed"):
            BLOW_UP.sweep(vary={"a": [2, 3]}, t_end=1)

    def test_several_servers_share_it_and_one_may_be_down(self):
        (_, first), (_, second) = self.serve(log="first.log"), self.serve(log="second.log")
        lost, third = self.serve()
        lost.kill()
        lost.wait()
        options = {"vary": {"k": "1:2:11"}, "t_end": 1, "shard": "1/2"}
        table = malkus.connect(f"{first},{second},{third}").load(DECAY).sweep(**options)
        pd.testing.assert_frame_equal(table.to_pandas(), DECAY.sweep(**options).to_pandas())
        for log in ("first.log", "second.log"):
            harness.wait_until(lambda log=log: "method=Sweep status=OK" in self.read(log))


class LiveTest(PackageTest):
    def test_steps_give_what_one_run_with_those_inputs_gives(self):
        wheel, t = malkus.load("waterwheel"), np.arange(40) * 0.5
        u = 1 + 0.3 * np.sin(t)
        run = wheel.simulate(input={"u": (t, u)}, interpolate="hold", times=t + 0.5, rtol=1e-11)
        with wheel.live(record=["omega"], rtol=1e-11) as live:
            rows = pd.DataFrame([live.step(0.5, set={"u": value}) for value in u])
        assert_allclose(rows[["t", "omega"]], np.c_[run["t"], run["omega"]], atol=1e-8)
        with self.assertRaisesRegex(malkus.RequestError, "has ended"):
            live.step(1)

    def test_a_faulty_step_changes_nothing(self):
        live = INTEGRATOR.live()
        for step in ({"set": {"w": 1}}, {"set": {"u": "t"}}, {"duration": -1}, {"until": "x"}):
            with self.subTest(step), self.assertRaises(malkus.RequestError):
                live.step(**step)
        self.assertEqual(live.step(until=2, set={"u": np.int64(2)}), {"t": 2, "x": 4})

    def test_a_long_step_has_all_its_rows(self):
        rows = DECAY.live(dt=1e-5).advance(1)
        assert_allclose(rows["x"], np.exp(-np.linspace(0, 1, 100_001)[1:]), rtol=1e-7)

    def test_a_failure_ends_it(self):
        live = BLOW_UP.live()
        with self.assertRaises(malkus.RunError) as caught:
            live.step(2)
        self.assertAlmostEqual(caught.exception.time, 1, places=5)

    def test_a_run_that_is_dropped_frees_its_place(self):
        _, address = self.serve("--max-requests=1")
        model = malkus.connect(address).load(INTEGRATOR)
        for _ in range(3):
            self.assertEqual(model.live().step(1)["t"], 1)

    def test_one_that_was_idle_for_too_long_says_so(self):
        _, address = self.serve("--max-idle-seconds=0.3")
        live = malkus.connect(address, timeout=60).load(INTEGRATOR).live()
        harness.wait_until(lambda: "DEADLINE_EXCEEDED" in self.read("server.log"))
        with self.assertRaisesRegex(malkus.ServerError, "--max-idle-seconds"):
            live.step(1)

    def test_it_goes_on_elsewhere_after_its_server_has_shut_down(self):
        server, address = self.serve()
        live = malkus.connect(address).load(INTEGRATOR).live()
        live.step(1, set={"u": 2})
        server.send_signal(signal.SIGTERM)
        server.wait()
        with self.assertRaisesRegex(malkus.ServerError, "shut down at t = 1") as caught:
            live.step(1)
        resumed = INTEGRATOR.live(resume=caught.exception.checkpoint)
        self.assertEqual(resumed.step(1), {"t": 2, "x": 4})
