"""Sliding along switches in exported C."""

import math

import numpy as np
import test_export_c


def block(name: str, **inputs: object) -> dict:
    return {"use": f"std.{name}", "with": inputs}


class FrictionTest(test_export_c.ExportedTest):
    def test_a_state_arrives_and_stays_exactly(self):
        for rate, start, speed in [
            ("0.5 - sign(x)", 1, 0.5),
            ("if(x > 0, -1, 1)", 0, 1),
            ("-x/abs(x)", 1, 1),
            ("0.25 - floor(x) - 1", 0.75, 0.75),
        ]:
            with self.subTest(rate):
                model = {"odes": {"x": rate}, "initial": {"x": start}}
                rows = self.rows(model, "--t-end=3", "--dt=0.3")
                expected = np.maximum(start - speed * rows["t"], 0)
                np.testing.assert_allclose(rows["x"], expected, rtol=1e-12, atol=0)

    def test_a_body_sticks_until_the_force_is_too_great(self):
        model = {"outputs": {"f": "-sign(v)"}, "odes": {"x": "v", "v": "t/2 + f"}}
        rows = self.rows(model, "--t-end=4", "--dt=0.125", "--record=x,v,f")
        late = np.maximum(rows["t"] - 2, 0)
        np.testing.assert_allclose(rows["v"], late**2 / 4, rtol=1e-8, atol=1e-12)
        np.testing.assert_allclose(rows["x"], late**3 / 12, rtol=1e-8, atol=1e-12)
        np.testing.assert_allclose(rows["f"][:16], -rows["t"][:16] / 2, atol=1e-10)

    def test_a_curved_surface(self):
        push = "(0.5 - sign(x**2 + y**2 - 1))"
        model = {"odes": {"x": f"x*{push} - y", "y": f"y*{push} + x"}, "initial": {"x": 0.5}}
        rows = self.rows(model, "--t-end=100", "--dt=1")
        np.testing.assert_allclose(rows["x"][1:], np.cos(rows["t"][1:]), atol=1e-7)
        np.testing.assert_allclose(np.hypot(rows["x"], rows["y"])[1:], 1, atol=1e-10)

    def test_as_on_the_server(self):
        stick = {"x": "v", "v": "1.5*sin(t) - sign(v)"}
        counts = [
            {"when": "v == 0", "set": {"stops": "stops + 1"}},
            {"when": "v > 0", "set": {"starts": "starts + 1"}},
        ]
        for name, model in {
            "belt": {"odes": {"x": "v", "v": "-x - sign(v - 0.2)/(1 + abs(v - 0.2))"}},
            "stack": {
                "odes": {"a": "3*sin(t) - sign(a) - 0.4*sign(a - b)", "b": "0.4*sign(a - b)"}
            },
            "array": {
                "odes": {"v": "[1.2, 2, 0.5, 2]*sin(t) - sign(v)"},
                "initial": {"v": [0] * 4},
            },
            "pulse": {"odes": {"x": "v", "v": "300*exp(-((t - 5)/0.001)**2) - sign(v)"}},
            "counted": {"odes": stick | {"stops": 0, "starts": 0}, "events": counts},
            "kicked": {"odes": stick, "events": [{"every": 0.7, "set": {"v": "v + 0.1"}}]},
            "unloaded": {"odes": {"v": "0.3 - sign(v)*(sin(t) > 0)"}},
            "delayed": {"odes": {"x": "v", "v": "2*sin(t) - delay(x, 0.5) - sign(v)"}},
            "implicit": {
                "unknowns": {"z": 0},
                "equations": ["z**3 + z = 4*sin(t) - x"],
                "odes": {"x": "v", "v": "z - sign(v)"},
            },
        }.items():
            with self.subTest(name):
                self.assert_as_on_server(model, "--t-end=19.7", "--dt=0.197")

    def test_what_cannot_be_followed_is_said(self):
        sampling = [{"every": 0.25, "set": {"y": "sign(x)"}}]
        for model in [
            {"odes": {"x": "0.5 - sign(x)", "y": "0.5 - sign(y)", "z": "sign(x)*sign(y)"}},
            {"odes": {"x": "0.5 - sign(x)", "y": "max(sign(x), 0.2)"}},
            {"odes": {"x": "0.5 - sign(x)", "y": "delay(sign(x), 1)"}},
            {"odes": {"x": "0.5 - sign(x)", "y": 0}, "events": sampling},
            {"odes": {"x": "0.5 - sign(x)"}, "initial": {"x": [0] * 33}},
        ]:
            with self.subTest(model):
                self.assertIn("sliding", self.failure(model, "--t-end=3")[1])

    def test_a_model_without_switches_has_none_of_this_code(self):
        text = "".join(each.read_text() for each in self.export("lorenz").iterdir())
        self.assertNotRegex(text, "slide\\.|surfaces|mix")


class BlocksTest(test_export_c.ExportedTest):
    def test_backlash_and_rate_limiter(self):
        for u in ["2*sin(t)", "3*(t >= 1 and t < 5)", "floor(t) - t/2", "1000 + sin(t)*t/4"]:
            children = {
                "play": block("backlash", u=u, width=0.5),
                "slew": block("rate_limiter", u=u, up=1.5, down=1),
                "both": block("backlash", u="slew.y", width=0.3),
                "lag": block("low_pass", u="both.y", tau=0.5),
            }
            with self.subTest(u):
                record = "--record=play.y,slew.y,both.y,lag.y"
                self.assert_as_on_server(
                    {"children": children}, "--t-end=19.7", "--dt=0.197", record, within=1e-7
                )

    def test_a_pid_at_its_limits(self):
        for measured in ["x", "delay(x, 0.2)"]:
            error = f"if(t < 10, 0.9, -0.9) - {measured}"
            pid = block("pid", u=error, kp=2, ki=4, kd=0.05, low=-1, high=1)
            model = {"children": {"c": pid}, "odes": {"x": "c.y - x"}}
            with self.subTest(measured):
                self.assert_as_on_server(
                    model, "--t-end=19.7", "--dt=0.197", "--record=x,c.y,c.integral"
                )

    def test_fixed_steps_follow_a_moving_surface(self):
        model = {"odes": {"x": "2*sign(sin(t) - x)"}}
        check = "__builtin_fabs(sim.state[0] - __builtin_sin(sim.elapsed)) < 1e-10"
        self.assertEqual(self.stepped(model, 10000, 0.01, check)[:2], ("no fault", 10000))

    def test_fixed_steps_through_a_backlash(self):
        model = {"children": {"b": block("backlash", u="sin(t)", width=0.4)}}
        # By t = 4, the input has turned and has taken up the play.
        check = "call == 400 && __builtin_fabs(sim.state[0] - __builtin_sin(4) - 0.2) < 1e-9"
        self.assertEqual(self.stepped(model, 2000, 0.01, check)[:2], ("no fault", 1))

    def test_an_input_that_changes_between_calls(self):
        model = {"inputs": {"u": 0}, "odes": {"x": "2*sign(u - x)"}}
        check = (
            "(__builtin_fabs(sim.state[0] - sim.parameters.u) < 1e-12); "
            "sim.parameters.u = __builtin_sin(sim.elapsed)"
        )
        status, count, last = self.stepped(model, 1000, 0.01, check)
        self.assertEqual((status, count), ("no fault", 1000))
        self.assertAlmostEqual(last, math.sin(9.99), places=10)
