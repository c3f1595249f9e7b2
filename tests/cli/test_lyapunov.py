"""Lyapunov exponents against closed forms, and the pictures of chaos."""

import json
import math
import re
from xml.etree import ElementTree

import numpy as np
from harness import ROOT, CommandLineTest, table
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.special import lambertw
from sweeping import column, rows_of

LOGISTIC = "{clock: 1, inputs: {r: 4}, updates: {x: r*x*(1 - x)}, initial: {x: 0.3}}"
STIFF = "{odes: {x: -x + y, y: -1e6*y}, initial: {x: 1, y: 1}}"


class ChaosTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = "--server=" + self.serve("--workers=2")[1]

    def run_on(self, command, model, *options, status=0):
        source = "-" if ":" in model else model
        return self.malkus(command, source, self.server, *options, stdin=model, status=status)

    def measure(self, model, *options):
        return json.loads(self.run_on("lyapunov", model, "--json", *options).stdout)

    def assert_exponents(self, model, expected, within, *options, lost=0):
        result = self.measure(model, *options)
        self.assertEqual(len(result["exponents"]), len(expected), result)
        assert_allclose(result["exponents"], expected, rtol=0, atol=within)
        self.assertEqual(
            [each[: each.find(" exp")] for each in result["warnings"]], [str(lost)][:lost]
        )
        return result


class ExponentsTest(ChaosTest):
    def test_lorenz(self):
        result = self.assert_exponents("lorenz", [0.906, 0, -14.572], 0.02)
        self.assertAlmostEqual(sum(result["exponents"]), -41 / 3, places=4)  # The trace.
        self.assertAlmostEqual(result["dimension"], 2.062, places=2)
        self.assertLess(abs(result["exponents"][0] - 0.9056), 4 * result["std_errors"][0])

    def test_a_linear_system_has_its_eigenvalues_whatever_its_units(self):
        for unit in (1, 1e-9, 1e9):
            model = f"{{odes: {{x: x/2 + y/{unit}, y: -3*y}}, initial: {{x: 1, y: {unit}}}}}"
            self.assert_exponents(model, [0.5, -3], 1e-4, "--t-end=100")

    def test_a_model_needs_no_end_whatever_its_scale_of_time(self):
        for k in (1e-4, 1, 100):
            odes = f"x: {k}*10*(y - x), y: {k}*(x*(28 - z) - y), z: {k}*(x*y - 8/3*z)"
            model = f"{{odes: {{{odes}}}, initial: {{x: 1}}}}"
            self.assert_exponents(model, [0.906 * k], 0.02 * k, "--count=1")
        self.assert_exponents(LOGISTIC, [math.log(2)], 0.01)
        self.assert_exponents("{odes: {x: v, v: -2*x - 3*v}}", [-1, -2], 5e-3)

    def test_a_run_that_rests_and_an_average_from_the_very_start(self):
        model = "{odes: {x: v, v: -2*x - 3*v}}"
        self.assert_exponents(model, [-1, -2], 5e-3, "--t-end=1000", "--after=0")

    def test_a_neuron_that_fires_periodically_has_zero(self):
        # Between its resets it contracts at the rate 1.
        model = "{odes: {v: 2 - v}, events: [{when: v > 1, set: {v: 0}}], simulation: {t_end: 10}}"
        self.assert_exponents(model, [0], 1e-3)

    def test_a_ball_that_is_kicked_at_each_bounce(self):
        # It leaves the floor at the speed 2, every 4 units of time. Each bounce halves an error.
        model = """{odes: {h: v, v: -1}, initial: {h: 1}, simulation: {t_end: 100},
                    events: [{when: h < 0, set: {v: 1 - v/2}}]}"""
        self.assert_exponents(model, [0, math.log(0.5) / 4], 2e-3)

    def test_a_switch_adds_to_the_trace(self):
        # A clock's escapement. Each half swing shrinks an error as the free swing's envelope does.
        model = "{odes: {x: v, v: -x - 0.2*v + 0.2*sign(v)}, initial: {v: 1}}"
        self.assert_exponents(model, [0, -0.1], 2e-3, "--t-end=2000")

    def test_sticking_forgets_a_direction(self):
        belt = """{odes: {x: v, v: -x - sign(v - 0.2)*(1 - 0.5*tanh(2*abs(v - 0.2)))}}"""
        self.assert_exponents(belt, [0], 5e-3, "--t-end=1000", lost=1)
        for start in (0, 1):
            slides = f"{{odes: {{x: 0.5*sin(t) - sign(x), y: x - y}}, initial: {{x: {start}}}}}"
            self.assert_exponents(slides, [-1], 1e-4, "--t-end=100", lost=1)

    def test_maps(self):
        self.assert_exponents(LOGISTIC, [math.log(2)], 5e-3, "--t-end=2000")
        # Its first step forgets everything, and its fixed point has the slope 2 - r.
        flat = ["--set=r=2.5", "--init=x=0.5", "--t-end=100"]
        self.assert_exponents(LOGISTIC, [math.log(0.5)], 0.01, *flat)
        henon = "{clock: 1, updates: {x: 1 - 1.4*x**2 + y, y: 0.3*x}}"
        result = self.assert_exponents(henon, [0.419, -1.623], 0.02, "--t-end=5000")
        self.assertAlmostEqual(sum(result["exponents"]), math.log(0.3), places=3)

    def test_a_sampled_loop_with_noise(self):
        model = """{odes: {x: control.u}, initial: {x: 1}, children: {control:
                    {clock: 0.1, with: {y: x}, outputs: {u: -5*y + random_normal()}}}}"""
        self.assert_exponents(model, [10 * math.log(0.5)], 0.02, "--t-end=100", lost=1)

    def test_delays(self):
        # x' = -k x(t - 1) has the roots W(-k).
        linear = "{inputs: {k: 1}, odes: {x: '-k*delay(x, 1)'}, initial: {x: 1}}"
        options = ["--vary=k=0.2,1,2", "--t-end=1000", "--reduce=lyapunov"]
        rows = rows_of(self.run_on("sweep", linear, *options).stdout)
        assert_allclose(column(rows, "lyapunov"), lambertw(-column(rows, "k")).real, atol=1e-3)
        # x[n + 1] = x[n] - x[n - 1]/2, whose roots have the size sqrt(1/2).
        sampled = """{odes: {x: "delay(control.u, 1, 0)"}, initial: {x: 1}, children: {control:
                      {clock: 1, with: {y: x}, outputs: {u: -y/2}}}}"""
        self.assert_exponents(sampled, [math.log(0.5) / 2], 2e-3, "--t-end=1000")
        mackey_glass = """{outputs: {y: "delay(x, 17)"}, odes: {x: 0.2*y/(1 + y**10) - 0.1*x},
                           initial: {x: 1.2}}"""
        self.assert_exponents(mackey_glass, [0.0052], 7e-4, "--t-end=50000")

    def test_an_unknown_and_an_array(self):
        model = """{unknowns: [z], equations: ["z + z**3 = 2*x[0]"],
                    odes: {x: "[-z, -0.5*x[1], -3*x[2]]"}, initial: {x: [1, 1, 1]}}"""
        self.assert_exponents(model, [-0.5, -2], 1e-3, "--t-end=100", "--count=2")

    def test_a_stiff_model_gives_up_what_it_cannot_follow_unless_it_is_asked_for(self):
        self.assert_exponents(STIFF, [-1], 1e-3, "--t-end=20", lost=1)
        self.assert_exponents(STIFF, [-1, -1e6], 1, "--t-end=1e-3", "--count=2")

    def test_the_wheel_is_as_chaotic_as_its_surrogate(self):
        options = ["--count=1", "--t-end=20000"]
        surrogate = (ROOT / "examples/published_surrogate.yaml").read_text()
        wheel, small = (
            self.measure(m, *options)["exponents"][0] for m in ("waterwheel", surrogate)
        )
        self.assertGreater(wheel, 0.02)
        assert_allclose(wheel, small, rtol=0.2)

    def test_what_cannot_be_measured_is_refused(self):
        stops = "{odes: {x: 1}, events: [{when: x > 3.3, stop: true}]}"
        for model, options, status, words in [
            ("{odes: {x: '-delay(sign(x), 1)'}}", [], 2, "delay in x"),
            ("{odes: {x: '-delay(x, 1 + x**2)'}}", [], 2, "delay in x"),
            ("{odes: {x: '-delay(x, 1)'}}", ["--count=2"], 2, "--count must be 1"),
            ("{outputs: {y: t}}", [], 2, "no variables"),
            ("lorenz", ["--count=4"], 2, "--count must be from 1 to 3"),
            ("lorenz", ["--count=0"], 2, "--count must be from 1 to 3"),
            ("lorenz", ["--after=10"], 2, "later --t-end"),
            ("lorenz", ["--dt=1"], 2, "--dt has no effect"),
            (stops, [], 1, "t = 3.3.*an event stops it"),
            ("{odes: {x: x**2}, initial: {x: 1}}", [], 1, "failed at t = (1|0.99)"),
        ]:
            with self.subTest(words):
                done = self.run_on("lyapunov", model, "--t-end=10", *options, status=status)
                self.assertRegex(done.stderr, words)

    def test_a_sweep_gives_the_largest(self):
        options = ["--vary=r=2.5,3.2,4,5", "--t-end=1000", "--reduce=max,lyapunov", "--plot=r.svg"]
        output = self.run_on("sweep", LOGISTIC, *options).stdout
        rows = rows_of(output)
        self.assertEqual(list(rows[0]), ["run", "r", "status", "x.max", "lyapunov"])
        # The orbit of period 2 has the multiplier 4 + 2r - r^2.
        expected = [math.log(0.5), math.log(0.16) / 2, math.log(2)]
        assert_allclose(column(rows[:3], "lyapunov"), expected, atol=0.01)
        self.assertEqual((rows[3]["status"][:6], rows[3]["lyapunov"]), ("failed", ""))
        self.assertIn("Lyapunov", self.read("r.svg"))
        self.server += "," + self.serve("--workers=1", log="one.log")[1]
        self.assertEqual(self.run_on("sweep", LOGISTIC, *options).stdout, output)

    def test_a_sweep_agrees_with_the_command(self):
        options = ["--t-end=50", "--after=10"]
        sweep = self.run_on("sweep", "lorenz", "--vary=rho=5,15", "--reduce=lyapunov", *options)
        for row in rows_of(sweep.stdout):
            alone = self.measure("lorenz", f"--set=rho={row['rho']}", "--count=1", *options)
            self.assertAlmostEqual(float(row["lyapunov"]), alone["exponents"][0], places=6)


class PicturesTest(ChaosTest):
    def strokes(self, name):
        paths = ElementTree.fromstring(self.read(name)).iterfind(".//{*}path")
        return [each.get("d") for each in paths if "stroke" in each.get("class", "")]

    def test_a_poincare_section_is_that_of_scipy_and_is_drawn_as_dots(self):
        def rates(_, s):
            return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

        def plane(_, s):
            return s[2] - 27

        plane.direction = 1
        peer = solve_ivp(rates, (0, 10), [1, 2, 3], "DOP853", events=plane, rtol=1e-12, atol=1e-12)
        options = ["--init=x=1", "--init=y=2", "--init=z=3", "--t-end=10", "--rtol=1e-12"]
        options += ["--rows-when=z > 27", "--record=x,y", "--plot=cut.svg", "--against=x"]
        rows = table(self.run_on("simulate", "lorenz", *options).stdout)
        assert_allclose(rows["t"], peer.t_events[0], atol=1e-7)
        assert_allclose(np.c_[rows["x"], rows["y"]], peer.y_events[0][:, :2], atol=1e-6)
        (dots,) = self.strokes("cut.svg")
        self.assertNotIn("l", dots)
        self.assertAlmostEqual(dots.count("m"), len(rows["t"]), delta=4)  # Some share a pixel.

    def test_a_circle_is_drawn_round(self):
        model = "{odes: {x: v, v: -x}, initial: {x: 1}, simulation: {t_end: 7}}"
        self.run_on("simulate", model, "--plot=circle.svg", "--against=x")
        (line,) = self.strokes("circle.svg")
        points = np.reshape([float(x) for x in re.findall(r"-?\d+", line)], (-1, 2)).cumsum(0)
        points = (points - (points.max(0) + points.min(0)) / 2) / np.ptp(points, axis=0)
        assert_allclose(np.hypot(*points.T), 0.5, atol=0.002)
        wrong = self.run_on("simulate", model, "--plot=no.svg", "--against=y", status=2)
        self.assertIn("add it to --record", wrong.stderr)
