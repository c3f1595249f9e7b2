"""`malkus calibrate` finds the optimum with nothing to tune."""

import numpy as np
from calibrating import CalibrationTest
from scipy.optimize import least_squares

LORENZ = """
inputs: {sigma: 10, rho: 28, beta: 8/3}
odes: {x: sigma*(y - x), y: x*(rho - z) - y, z: x*y - beta*z}
initial: {x: -8, y: 7, z: 27}"""
BALL = """
inputs: {g: 9.81, e: 0.8}
odes: {h: v, v: -g}
initial: {h: 10}
events: [{when: h < 0, set: {v: -e*v}}]"""
DECAY = "{inputs: {k: 1}, odes: {x: -k*x}, initial: {x: 2}}"


class OptimumTest(CalibrationTest):
    def test_a_bouncing_ball(self):
        model = self.write("ball.yaml", BALL)
        data = self.save(
            self.noisy(self.truth(model, "--t-end=8", "--dt=0.04", "--record=h"), 0.03)
        )
        for guess in ("g=5,e=0.7", "g=14,e=0.95", "g=9,e=0.3"):
            with self.subTest(guess):
                result = self.calibrate(model, data, "--estimate", guess)
                self.assert_recovers(result, {"g": 9.81, "e": 0.8}, 0.01)

    def test_a_ball_that_comes_to_rest_within_the_record(self):
        t = np.arange(0, 5, 0.02)
        rows = self.truth("bouncing_ball", "--dt=0.02", "--record=height")
        heights = np.interp(t, rows["t"], rows["height"], right=0)
        plain = self.write("ball.yaml", BALL.replace("h: 10", "h: 1"))
        for model, column, e in (("bouncing_ball", "height", "restitution"), (plain, "h", "e")):
            data = self.save(self.noisy({"t": t, column: heights}, 0.03))
            result = self.calibrate(model, data, f"--estimate=g=7,{e}=0.6")
            self.assert_recovers(result, {"g": 9.81, e: 0.8}, 0.01)
            self.assertRegex(" ".join(result["warnings"]), r"events end the run at t = [34]")

    def test_replicates_count_one_by_one(self):
        t = np.repeat([0.0, 1, 2, 4], 3)
        data = self.noisy({"t": t, "x": 2 * np.exp(-0.6 * t)}, 0.05)
        result = self.calibrate(self.write("m.yaml", DECAY), self.save(data), "--estimate=k")
        best = least_squares(lambda k: 2 * np.exp(-k * t) - data["x"], [1])
        self.assertAlmostEqual(result["rss"], 2 * best.cost, delta=1e-7)
        self.assertEqual(result["measurements"], 12)

    def test_a_guess_at_which_a_parameter_does_nothing(self):
        t = np.linspace(0, 4, 41)
        data = self.save(self.noisy({"t": t, "x": 3 * np.exp(-0.7 * t)}, 0.02))
        result = self.calibrate(self.write("m.yaml", DECAY), data, "--estimate=k=2000,x.init=1e-6")
        self.assert_recovers(result, {"k": 0.7, "x.init": 3}, 0.03)

    def test_parameters_that_move_the_model_only_in_steps(self):
        text = "{inputs: {k: 1, a: 5}, odes: {x: a - k*x}, outputs: {y: 0.01*round(x/0.01)}}"
        model = self.write("m.yaml", text)
        data = self.save(
            self.noisy(self.truth(model, "--t-end=5", "--dt=0.05", "--record=y"), 0.03)
        )
        self.assert_recovers(
            self.calibrate(model, data, "--estimate=k=2,a=3"), {"k": 1, "a": 5}, 0.03
        )

    def test_a_measured_variable_that_jumps(self):
        text = "{inputs: {I: 1.5, tau: 1}, odes: {v: (I - v)/tau},"
        text += " events: [{when: v > 1, set: {v: 0}}]}"
        model = self.write("m.yaml", text)
        data = self.save(self.noisy(self.truth(model, "--t-end=20", "--dt=0.05"), 0.05))
        for guess in ("I=1.55,tau=1", "I=3,tau=3"):
            self.assert_recovers(
                self.calibrate(model, data, "--estimate", guess), {"I": 1.5, "tau": 1}, 0.05
            )

    def test_lorenz_from_x_alone(self):
        model = self.write("lorenz.yaml", LORENZ)
        truths = {"sigma": 10, "rho": 28, "beta": 8 / 3}
        for t_end, guess in [
            (20, "sigma=13,rho=19.6,beta=3.47"),
            (20, "sigma=7,rho=36.4,beta=1.87"),
            (20, "sigma=7,rho=19.6,beta=1.87,x.init=-7,y.init=9,z.init=20"),
            (200, "sigma=13,rho=36.4,beta=3.47"),
        ]:
            with self.subTest(guess):
                rows = self.truth(model, "--t-end", t_end, "--dt=0.02", "--record=x")
                result = self.calibrate(
                    model, self.save(self.noisy(rows, 0.05)), "--estimate", guess
                )
                self.assert_recovers(result, truths, 0.02)
                self.assertEqual(result["warnings"], [])

    def test_the_waterwheel_from_its_speed(self):
        rows = self.truth("waterwheel", "--t-end=400", "--dt=0.5", "--record=omega")
        data = self.save(self.noisy(rows, 0.02))
        result = self.calibrate("waterwheel", data, "--estimate", "k=0.13,gamma=1.4")
        self.assert_recovers(result, {"k": 0.1, "gamma": 2}, 0.02)

    def test_a_long_oscillation_guessed_a_few_times_off(self):
        text = "{inputs: {w: 3, c: 0.01}, odes: {x: v, v: -w**2*x - c*v}, initial: {x: 1}}"
        model = self.write("m.yaml", text)
        data = self.save(
            self.noisy(self.truth(model, "--t-end=300", "--dt=0.2", "--record=x"), 0.2)
        )
        for guess in ("w=1,c=0.03", "w=8,c=0.003"):
            result = self.calibrate(model, data, "--estimate", guess)
            self.assert_recovers(result, {"w": 3, "c": 0.01}, 0.05)

    def test_parameters_twenty_decades_apart(self):
        text = "{inputs: {a: 2e-10, b: 5e10},"
        text += " odes: {x: -a*1e10*x + y, y: -b*1e-11*y}, initial: {y: 1}}"
        model = self.write("m.yaml", text)
        data = self.save(self.noisy(self.truth(model, "--t-end=6", "--dt=0.05"), 0.01))
        result = self.calibrate(model, data, "--estimate", "a=1e-9,b=1e10")
        self.assert_recovers(result, {"a": 2e-10, "b": 5e10}, 0.02)

    def test_a_guess_of_zero_or_of_the_wrong_sign(self):
        model = self.write("m.yaml", "{inputs: {k: 0.7, b: -3e5}, odes: {x: b - k*x}}")
        data = self.save(self.noisy(self.truth(model, "--t-end=6", "--dt=0.1"), 0.01))
        for guess in ("k=2,b=0", "k=2,b=1e5", "k=-0.2,b=-1e5"):
            self.assert_recovers(
                self.calibrate(model, data, "--estimate", guess), {"k": 0.7, "b": -3e5}, 0.02
            )

    def test_a_trial_that_fails_is_only_rejected(self):
        """x = 1/(1 - k t) has a pole just after the last row."""
        model = self.write("m.yaml", "{inputs: {k: 0.3}, odes: {x: k*x**2}, initial: {x: 1}}")
        t = np.linspace(0, 0.98, 50)
        result = self.calibrate(model, self.save({"t": t, "x": 1 / (1 - t)}), "--estimate=k")
        self.assertAlmostEqual(result["estimates"]["k"]["value"], 1, delta=1e-6)
        self.assertEqual(result["warnings"], [])

    def test_files_share_parameters_and_have_their_own_starts(self):
        t = np.linspace(0, 4, 30)
        files = [
            self.save(self.noisy({"t": t + first, "x": x0 * np.exp(-0.6 * t)}, 0.01), name)
            for name, first, x0 in [("a.csv", 0, 1), ("b.csv", 100, 7)]
        ]
        result = self.calibrate(self.write("m.yaml", DECAY), *files, "--estimate=k,x.init")
        self.assert_recovers(result, {"k": 0.6, "x.init@a.csv": 1, "x.init@b.csv": 7}, 0.03)

    def test_a_dead_time_under_a_held_input(self):
        text = "{inputs: {u: 0, gain: 2, lag: 1.3, tau: 3},"
        text += " odes: {y: '(gain*delay(u, lag, 0) - y)/tau'}}"
        model = self.write("m.yaml", text)
        t = np.arange(0, 60.0, 0.5)
        u = self.random.choice([0.0, 1.0], 12).repeat(10)
        given = ("--input=u=" + self.save({"t": t, "u": u}, "u.csv"), "--interpolate=hold")
        rows = self.noisy(self.truth(model, *given, "--t-end=59.5", "--dt=0.5"), 0.01)
        options = ("--inputs=u", "--interpolate=hold", "--estimate=gain=1,lag=3,tau=1")
        result = self.calibrate(model, self.save(rows | {"u": u}), *options)
        self.assert_recovers(result, {"gain": 2, "lag": 1.3, "tau": 3}, 0.03)

    def test_each_kind_of_noise_has_its_own_optimum(self):
        """The answers are SciPy's, from the closed form."""
        model = self.write(
            "m.yaml", "{inputs: {k: 1}, odes: {x: -k*x, y: 50*k*x}, initial: {x: 2, y: 1}}"
        )
        t = np.linspace(0, 5, 40)

        def curves(k):
            return np.array([2 * np.exp(-k * t), 101 - 100 * np.exp(-k * t)])

        data = curves(0.6) * (1 + 0.05 * self.random.standard_normal((2, 40)))
        file = self.save({"t": t, "x": data[0], "y": data[1]})
        for noise in ("common", "each", "relative"):
            k, deviations = 1, np.ones_like(data)
            for _ in range(30):
                k = least_squares(
                    lambda p, d=deviations: ((curves(p[0]) - data) / d).ravel(),
                    [k],
                    xtol=1e-14,
                    ftol=1e-14,
                ).x[0]
                levels = curves(k) if noise == "relative" else np.ones_like(data)
                squares = ((curves(k) - data) / levels) ** 2
                deviations = levels * np.sqrt(
                    squares.mean(None if noise == "common" else 1, keepdims=True)
                )
            result = self.calibrate(model, file, "--estimate=k", "--noise", noise)
            estimate = result["estimates"]["k"]
            self.assertAlmostEqual(
                estimate["value"], k, delta=0.01 * estimate["std_error"], msg=noise
            )
            self.assertAlmostEqual(
                result["rss"] / ((curves(estimate["value"]) - data) ** 2).sum(), 1, delta=1e-6
            )
            likelihood = np.log(np.sqrt(2 * np.pi) * deviations).sum() + data.size / 2
            self.assertAlmostEqual(result["negative_log_likelihood"], likelihood, delta=0.01)

    def test_the_result_does_not_depend_on_the_workers(self):
        model = self.write("m.yaml", "{inputs: {w: 3}, odes: {x: v, v: -w**2*x}, initial: {x: 1}}")
        data = self.save(self.noisy(self.truth(model, "--t-end=20", "--dt=1", "--record=x"), 0.1))
        results = []
        for workers in (1, 3):
            self.server = ("--server", self.serve("--workers", workers, log=f"{workers}.log")[1])
            results.append(
                self.calibrate(model, data, "--estimate=w=1", "--starts=12")["estimates"]
            )
        self.assertEqual(*results)

    def test_a_search_that_the_model_blocks_does_not_converge(self):
        """The data ask for a k at which the model has no solution."""
        model = self.write("m.yaml", "{inputs: {k: 0.5}, odes: {x: k, y: log(1 - k)}}")
        data = self.save({"t": np.arange(9.0), "x": 2 * np.arange(9.0)})
        done = self.malkus("calibrate", model, data, "--estimate=k", *self.server, status=1)
        self.assertRegex(done.stderr, r"(?s)did not converge: the model fails .*log.*k = (0\.99|1)")


class ScoutTest(CalibrationTest):
    def test_scouts_save_exact_runs_and_change_no_result(self):
        rates = {f"k{i}": 0.5 + i / 4 for i in range(8)}
        odes = {f"x{i}": (f"k{i - 1}*x{i - 1}" if i else "0") + f" - k{i}*x{i}" for i in range(8)}
        model = self.write("m.yaml", f"{{inputs: {rates}, odes: {odes}, initial: {{x0: 1}}}}")
        data = self.save(self.noisy(self.truth(model, "--t-end=10", "--dt=0.5"), 0.01))
        options = [f"--bounds={name}=0.2:5" for name in rates]
        options += [f"--estimate={','.join(rates)}", "--noise=common"]
        # With eight estimates, 125 starts are the fewest that have scouts.
        plain, scouted = (
            self.calibrate(model, data, *options, f"--starts={n}") for n in (124, 125)
        )
        self.assertAlmostEqual(scouted["rss"] / plain["rss"], 1, 6)
        self.assertGreaterEqual(scouted["starts_at_optimum"], plain["starts_at_optimum"])
        self.assertLess(scouted["evaluations"], plain["evaluations"] * 0.7)
        self.server = ("--server", self.serve("--workers", 3, log="three.log")[1])
        shared = self.calibrate(model, data, *options, "--starts=125")
        self.assertEqual(shared | {"statistics": None}, scouted | {"statistics": None})
