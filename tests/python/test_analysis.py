"""Fits, calibrations and regulators."""

import io
import json
import pickle
import unittest
from importlib.util import find_spec

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from package import DECAY, ROOT, PackageTest, malkus

T = np.linspace(0, 10, 2001)
SWING = {"t": T, "x": np.cos(2 * T), "v": -2 * np.sin(2 * T)}
CLASSIC = {"threshold": 0.1, "ridge": 0, "degree": 1, "no_validate": True}


class FitTest(PackageTest):
    def assert_swing(self, fit, x="x"):
        self.assertEqual([list(terms) for terms in fit.equations.values()], [["v"], [x]])
        # Central differences err by (2 dt)**2/6.
        assert_allclose([fit.equations[x]["v"], fit.equations["v"][x]], [1, -4], rtol=1e-4)

    def test_data_in_every_form(self):
        frame = pd.DataFrame(SWING)
        frame.to_csv("swing.csv", index=False)
        stamps = pd.Timestamp("2025-03-01") + pd.to_timedelta(T, unit="s")
        holed = frame.astype("Float64")
        holed.loc[1000, "x"] = pd.NA
        model = malkus.Model(odes={"x": "v", "v": "-4*x"}, initial={"x": 1})
        forms = {
            "dict": SWING,
            "path": self.folder / "swing.csv",
            "run": model.simulate(times=T),
            "records": frame.to_records(index=False),
            "list": [frame[:900], frame[900:]],
            "named index": frame.set_index("t"),
            "unnamed index": frame.set_index("t").rename_axis(None),
            "filtered": frame[frame.t > 1],
            "dates": frame[["x", "v"]].set_index(stamps),
            "durations": frame.assign(t=pd.to_timedelta(T, unit="s")),
            "text": frame.assign(remark='a "b",\nc'),
        }
        for name, data in forms.items():
            with self.subTest(name):
                self.assert_swing(malkus.fit(data, **CLASSIC))
        with self.assertWarnsRegex(malkus.MalkusWarning, "data:1001:2: x has no value"):
            self.assert_swing(malkus.fit(holed, **CLASSIC))
        self.assert_swing(malkus.fit(frame.rename(columns={"x": "θ"}), **CLASSIC), "θ")
        self.assert_swing(malkus.fit(frame[["x", "v"]], sample_time=0.005, **CLASSIC))
        twice = pd.concat([frame.assign(trial="a"), frame.assign(trial="b")])
        self.assert_swing(malkus.fit(twice, by="trial", **CLASSIC))

    def test_which_index_is_the_time(self):
        t = np.arange(0, 400, 2)
        x, day, days = np.exp(-t / 200), 86400, pd.to_timedelta(t, unit="D")
        dates = pd.Timestamp("2025-01-01") + days
        missing = pd.array([*x[:-1], pd.NA], dtype=object)
        forms = {
            "integers": (pd.DataFrame({"x": x}, index=t), 1, {}),
            "a series": (pd.Series(x, index=t), 1, {}),
            "a temperature": (pd.DataFrame({"T": x}, index=t * 1.0), 1, {}),
            "dates": (pd.DataFrame({"x": x}, index=dates.date), day, {}),
            "periods": (pd.DataFrame({"x": x}, index=dates.to_period("D")), day, {}),
            "Python's durations": ({"t": list(days.to_pytimedelta()), "x": x}, day, {}),
            "a column": (pd.DataFrame({"Time (s)": t, "x": x}, index=t / 7), 1, {}),
            "a chosen column": (pd.DataFrame({"s": t, "x": x}, index=t / 7), 1, {"time": "s"}),
            "filtered": (pd.DataFrame({"year": t, "x": x})[3:], 1, {}),
            "sampled": (pd.DataFrame({"x": x})[3:], 1, {"sample_time": 2}),
        }
        for name, (data, unit, options) in forms.items():
            with self.subTest(name):
                fit = malkus.fit(data, **CLASSIC | {"threshold": 1e-4 / unit}, **options)
                ((state, terms),) = fit.equations.items()
                assert_allclose(terms[state], -1 / 200 / unit, rtol=1e-4)
        with self.assertWarnsRegex(malkus.MalkusWarning, "x has no value"):
            malkus.fit(pd.DataFrame({"t": t, "x": missing}), **CLASSIC | {"threshold": 1e-4})
        both = pd.DataFrame({"s": t, "x": x})
        with self.assertRaisesRegex(malkus.RequestError, "the index or the column s"):
            malkus.fit(both[3:])
        guessed = malkus.fit(both, **CLASSIC | {"threshold": 1e-4})
        for shown in (repr(guessed), guessed._repr_html_()):
            self.assertIn("s is taken for it", shown)

    def test_faulty_data(self):
        for data, words in [
            (np.zeros((9, 2)), "must have named columns"),
            ({"t": [1, 2], "x": [1]}, "t has 2, x has 1"),
            ({"t": [1, 2], "x": [1j, 2]}, "x is not a column of real numbers"),
            ({"t": [1, 2], "x": [[1, 2], [3]]}, "x is not a column of real numbers"),
            (pd.DataFrame(SWING).groupby("t"), "must have named columns"),
            ([SWING, {}], r"data\[1\]"),
            ("absent.csv", "cannot read absent.csv"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(malkus.RequestError, words):
                malkus.fit(data)

    def test_the_result_is_the_command_lines(self):
        self.malkus("simulate", "lorenz", "--t-end=20", "--dt=0.002", "-o", "lorenz.csv")
        options = {"fix": {"y": {"x*z": -1}}, "exclude": ["x:z", "x**2"], "terms": "sin(x); x**3"}
        fit = malkus.fit("lorenz.csv", ensemble=4, seed=3, after=1, threshold=0.1, **options)
        fit = pickle.loads(pickle.dumps(fit))
        flags = "--fix=y:x*z=-1 --exclude=x:z;x**2 --terms=sin(x);x**3 --ensemble=4 --seed=3"
        flags += " --after=1 --threshold=0.1 --json"
        printed = json.loads(self.malkus("fit", "lorenz.csv", *flags.split()).stdout)
        self.assertEqual(fit.equations, printed["equations"])
        self.assertEqual(vars(fit.ensemble["z"]["x*y"]), printed["ensemble"]["z"]["x*y"])
        self.assertEqual(fit.candidate_count, printed["candidate_count"])
        for name in ("verdict", "reasons", "horizon"):
            self.assertEqual(getattr(fit.validation, name), printed["validation"][name])

    def test_a_record_that_the_fit_does_not_see(self):
        other = {"t": T, "x": np.sin(2 * T) / 2, "v": np.cos(2 * T)}
        (score,) = malkus.fit(SWING, test=other, **CLASSIC).tests
        self.assertLess(score.rmse["x"], 1e-3)
        assert_allclose(score.data_std["x"], other["x"].std(), rtol=1e-3)

    def test_a_distilled_model_has_what_was_varied_as_an_input(self):
        fit = DECAY.distill(states={"y": "x"}, vary={"k": "1:2:5"}, t_end=2)
        assert_allclose(fit.equations["y"]["y*k"], -1, rtol=1e-4)
        run = fit.model.simulate(set={"k": 1.4}, init={"y": 1}, times=[1])
        assert_allclose(run["y"], np.exp(-1.4), rtol=1e-4)
        self.assertGreater(len(fit.validation.held_out), 0)


class CalibrationTest(PackageTest):
    def test_a_line_gets_the_estimates_of_least_squares(self):
        t = np.arange(20.0)
        x = 1 + 2 * t + 0.1 * np.random.default_rng(1).standard_normal(20)
        line = malkus.Model(inputs={"r": 1}, odes={"x": "r"})
        result = line.calibrate(
            pd.DataFrame({"t": t, "twice": 2 * x}),
            estimate={"r": 3, "x.init": None},
            observe={"twice": "2*x"},
            bounds={"r": (0, None)},
        )
        result = pickle.loads(pickle.dumps(result))
        # The search ends once its steps are a tiny share of the standard errors.
        table = result.to_pandas()
        assert_allclose((table["value"] - np.polyfit(t, x, 1)) / table["std_error"], 0, atol=1e-3)
        self.assertEqual((result.estimates["r"].guess, result.correlations.shape), (3, (2, 2)))
        fitted = result.model.simulate(times=t)["x"]
        assert_allclose(result.rss, 4 * np.sum((fitted - x) ** 2), rtol=1e-6)

    def test_inputs_and_bounds(self):
        model = malkus.Model(inputs={"u": 0, "gain": 1}, odes={"x": "gain*u"})
        data = {"t": [0, 1, 2, 3], "tap": [1, 0, 1, 0], "x": [0, 3.01, 2.99, 6]}
        options = {"estimate": "gain=2", "inputs": {"u": "tap"}, "interpolate": "hold"}
        assert_allclose(model.calibrate(data, **options).estimates["gain"].value, 3, rtol=1e-6)
        with self.assertWarns(malkus.MalkusWarning):
            gain = model.calibrate(data, bounds={"gain": ":2.5"}, **options).estimates["gain"]
        self.assertEqual((gain.value, gain.std_error, gain.standing), (2.5, None, "at_bound"))
        with self.assertRaisesRegex(malkus.RequestError, "bounds: u is not in `estimate`"):
            model.calibrate(data, bounds={"u": (0, 1)}, **options)

    def test_a_petab_problem_brings_its_own_data(self):
        problem = malkus.load(ROOT / "examples/petab/problem.yaml")
        result = problem.calibrate(starts=2)
        self.assertLess(result.estimates["off"].low, 0.2)
        self.assertGreater(result.estimates["off"].high, 0.2)
        self.assertAlmostEqual(result.chi2, result.measurements, delta=0.05)  # The noise is free.
        rows = pd.read_csv(io.StringIO(result.simulation_table), sep="\t")
        assert_allclose(rows["simulation"][:7], result.curves[0].fitted)
        self.assertEqual(result.curves[-1].axis, "dose")
        self.assertEqual(result.plot().get_xlabel(), "t")
        with self.assertRaisesRegex(malkus.ModelError, "can only be calibrated"):
            problem.simulate(t_end=1)


class ControlTest(PackageTest):
    CART = malkus.Model(
        inputs={"u": 0}, children={"c": {"forward": ["u"], "odes": {"x": "v", "v": "u"}}}
    )

    def test_the_regulator_of_a_double_integrator(self):
        for q in ([4, 0], np.diag([4, 0]), "4,0;0,0"):
            regulator = pickle.loads(pickle.dumps(self.CART.lqr(inputs=["u"], q=q, r=1)))
            assert_allclose(regulator.gain, [[2, 2]])
        assert_allclose(regulator.closed_loop_eigenvalues, [-1 + 1j, -1 - 1j])
        assert_array_equal(regulator.b, [[0], [1]])
        law = self.CART.lqr(inputs="u", clamp=(-0.5, None)).law
        run = self.CART.simulate(set=law, init={"c.x": 9}, t_end=60, record=["u", "c.x"])
        assert_allclose([run["u"].min(), run["c.x"][-1]], [-0.5, 0], atol=1e-6)

    def test_trim_outputs_and_weights_by_name(self):
        options = {"hold": {"c.v": 2}, "free": "u", "outputs": ["c.v"], "sample_time": 0.5}
        linear = self.CART.linearize(**options)
        assert_allclose(np.hstack([linear.a, linear.b]), [[1, 0.5, 0.125], [0, 1, 0.5]])
        self.assertEqual((linear.c.tolist(), linear.d.tolist()), ([[0, 1]], [[0]]))
        self.assertEqual((linear.drifts, linear.sample_time), ({"c.x": 2}, 0.5))
        for q in ({"c.x": 4, "c.v": 0}, "0,c.x=4"):
            assert_allclose(self.CART.lqr(inputs="u", q=q).gain, [[2, 2]])

    def test_a_loop_and_an_observer(self):
        bode = self.CART.bode(set={"u": "-c.x - c.v"}, break_at="u", omega="log:1:100:3")
        assert_allclose(bode.magnitude, np.hypot(1, [1, 10, 100]) / [1, 1e2, 1e4])
        assert_allclose(bode.phase_margin_omega**2, (1 + 5**0.5) / 2)
        self.assertIsNone(bode.gain_margin_db)
        observer = self.CART.kalman(outputs="c.x", process_noise={"c.v": 4})
        assert_allclose(observer.gain, [[2], [2]])
        run = observer.model.simulate(set={"c_x": "3*t"}, t_end=30)
        assert_allclose(run["c_v_hat"][-1], 3)

    def test_no_equilibrium(self):
        with self.assertRaises(malkus.NoSolutionError):
            malkus.Model(odes={"x": "1 + x**2"}).linearize()
        self.assertEqual(DECAY.linearize().b.shape, (1, 0))

    @unittest.skipUnless(find_spec("control"), "Debian has no python-control")
    def test_python_control_gets_the_same_system(self):
        import control

        system = self.CART.linearize(inputs=["u"]).to_control()
        self.assertEqual((system.state_labels, system.dt), (["c_x", "c_v"], 0))
        assert_allclose(system(2j)[0, 0], -1 / 4)
        gain, _, _ = control.lqr(system, np.eye(2), 1)
        assert_allclose(self.CART.lqr(inputs=["u"]).gain, gain)
        sampled = self.CART.linearize(inputs="u", outputs="c.v,u", sample_time=0.5).to_control()
        self.assertEqual((sampled.output_labels, sampled.dt), (["c_v", "u"], 0.5))
        assert_allclose(sampled(3)[:, 0], [0.25, 1])
