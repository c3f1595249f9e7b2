"""`export --to c`: the files compile without a warning, and run as the server does."""

import json
import math
import re
import runpy
import subprocess

import numpy as np
import scipy.special
from harness import PATIENCE, ROOT, CommandLineTest, matching, table
from manual import blocks

CASES = runpy.run_path(str(ROOT / "tests/cases/run.py"))
STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


class ExportedTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = "--server=" + self.serve()[1]
        self.exports = 0

    def export(self, model, *options):
        """Return the folder of the files. A model is a path, a built-in's name or a dict."""
        if isinstance(model, dict):
            model = self.write("model.json", json.dumps(model))
        self.exports += 1
        folder = self.folder / f"c{self.exports}"
        self.malkus("export", model, "--to=c", "-o", folder, self.server, *options)
        return folder

    def build_and_run(self, folder, *flags):
        command = [*STRICT, *flags, *sorted(folder.glob("*.c")), "-lm", "-o", folder / "run"]
        built = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual((built.returncode, built.stderr), (0, ""))
        return subprocess.run([folder / "run"], capture_output=True, text=True, timeout=PATIENCE)

    def rows(self, model, *options, flags=()):
        run = self.build_and_run(self.export(model, *options), *flags)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return table(run.stdout)

    def failure(self, model, *options):
        """Return the time and the message."""
        run = self.build_and_run(self.export(model, *options))
        self.assertEqual(run.returncode, 1)
        return float(re.search(r"at t = (\S+):", run.stderr)[1]), run.stderr

    def stepped(self, model, calls, h, check="0", t_start=0):
        """Take fixed steps. Return the status, how often `check` held, and the last variable."""
        folder = self.export(model, "--t-end=1")
        (folder / "main.c").write_text(f"""
            #include <stdio.h>
            #include "model.h"
            int main(void) {{
              static model_simulation sim;
              long count = 0;
              model_start(&sim, &model_defaults, {t_start});
              for (long call = 1; call <= {calls} && !model_step(&sim, {h}); ++call) {{
                count += {check};
              }}
              printf("%s;%ld;%.17g", model_message(sim.status), count,
                     sim.state[MODEL_STATE_COUNT - 1]);
              return 0;
            }}
            """)
        status, count, last = self.build_and_run(folder, "-O2").stdout.split(";")
        return status, int(count), float(last)

    def assert_as_on_server(self, model, *options, within=1e-6, flags=()):
        """The margin is relative where a column passes 1."""
        got = self.rows(model, *options, flags=flags)
        source = "model.json" if isinstance(model, dict) else model
        expected = table(self.malkus("simulate", source, self.server, *options).stdout)
        self.assertEqual(list(got), list(expected))
        for name, values in expected.items():
            margin = within * max(1, np.abs(values).max())
            np.testing.assert_allclose(got[name], values, rtol=0, atol=margin, err_msg=name)
        return got


class WholeModelsTest(ExportedTest):
    def test_the_wheel_and_its_surrogate_match_the_server(self):
        rows = self.assert_as_on_server("waterwheel", "--t-end=40", flags=["-O2"])
        self.assertAlmostEqual(rows["omega"][-1], -0.443805465548, delta=1e-7)
        self.malkus(
            "distill",
            "waterwheel",
            "--states=omega,x_cm,y_cm",
            "--t-end=1000",
            "--no-validate",
            "-o",
            "s.yaml",
            self.server,
        )
        self.assert_as_on_server("s.yaml", "--t-start=0", "--t-end=40")

    def test_every_built_in(self):
        chaotic = {"lorenz": 10, "published_surrogate": 100, "waterwheel": 5}
        for path in matching(ROOT, "examples/*.yaml"):
            with self.subTest(path.stem):
                span = [f"--t-end={chaotic[path.stem]}"] if path.stem in chaotic else []
                self.assert_as_on_server(path.stem, *span, "--rtol=1e-10", "--atol=1e-12")

    def test_every_reference_case(self):
        beyond = {"robertson": "stiff"}
        for path in matching(ROOT, "tests/cases/*/*/case.json"):
            folder, case = path.parent, json.loads(path.read_text())
            if "record" not in case:
                continue
            with self.subTest(folder.name):
                model = ROOT / case["model"] if "model" in case else folder / "model.yaml"
                options = CASES["run_options"](case)
                if folder.name in beyond:
                    self.assertIn(beyond[folder.name], self.failure(model, *options)[1])
                elif "fails" in case:
                    t, _ = self.failure(model, *options)
                    self.assertAlmostEqual(
                        t, case["fails"]["near_t"], delta=case["fails"]["within"]
                    )
                else:
                    run = self.build_and_run(self.export(model, *options))
                    self.assertEqual(run.stderr, "")
                    CASES["compare_rows"](run.stdout, folder, case["rtol"])


class SwitchesAndEventsTest(ExportedTest):
    def assert_integrals(self, t_end, integrals, within=1e-7):
        model = {"odes": {f"x{i}": rate for i, rate in enumerate(integrals)}}
        rows = self.rows(model, f"--t-end={t_end}", f"--dt={t_end}")
        for i, (rate, expected) in enumerate(integrals.items()):
            self.assertAlmostEqual(rows[f"x{i}"][-1], expected, delta=within, msg=rate)

    def test_jumps_and_kinks_integrate_exactly(self):
        pi = math.pi
        self.assert_integrals(
            4,
            {
                "abs(sin(pi*t))": 8 / pi,
                "sign(cos(t))": pi - 4,
                "floor(t**2/4)": 10 - 2 * (2**0.5 + 3**0.5),
                "ceil(-t)": -6,
                "mod(t, -2)": -4,
                "clamp(t - 2, -1, 0.5)": -0.625,
                "max([t, 2 - t, 1.5])": 9.25,
                "atan2(sin(t), cos(t))": 8 - 2 * pi * (4 - pi),
                "abs(abs(t - 2) - 1)": 2,
                "not (t > 1 or t < 0.25)": 0.75,
                "max(0, sin(pi*t)) == 0": 2,
                "floor(min(t, 1))": 3,
                "sign(t**3) + sign(cos(t) - 1)/2": 2,
                "abs((t - 1)**3)": 20.5,
                "1/(t - 1.3) > 2": 0.5,
                "tan(t) > 1": pi / 4 + 4 - 1.25 * pi,
            },
        )

    def test_the_branch_not_taken_spoils_nothing(self):
        self.assert_integrals(
            2,
            {
                "if(t > 1.5, sqrt(t - 1.5), 0)": 2 / 3 * 0.5**1.5,
                "if(t < 0.25, sqrt(0.25 - t), 0)": 1 / 12,
                "t > 1.1 and log(t - 0.7) < 0": 0.6,
                "if(t != 0, sin(t)/t, 1)": 1.605412976802695,
                "if(t < 1, (1 - t)*log(1 - t), 0)": -0.25,
                "min(1, sqrt(t))": 5 / 3,
            },
        )
        brine = {
            "outputs": {"strength": "if(volume > 0, salt/volume, 0)", "flow": "t > 1"},
            "odes": {"volume": "flow/2", "salt": "flow*(0.3 - strength/2)"},
        }
        self.assertAlmostEqual(self.rows(brine, "--t-end=4")["strength"][-1], 0.3, places=7)

    def test_brief_excursions_after_a_long_quiet_are_found(self):
        for rate, expected in {
            "if((t - 500)**2 < 1e-10, 5e4, 0)": 1,
            "if((t - 500)*(t - 500.0001) < 0, 1e4, 0)": 1,
            "exp(-(1000*(t - 537))**2)*1000": math.sqrt(math.pi),
            "1/(1 + (t - 720)**8) > 0.5": 2,
            "sin(pi*t/2) > 0.99999": 1000 / math.pi * math.acos(0.99999),
        }.items():
            self.assert_integrals(1000, {rate: expected}, 1e-6)

    def test_tables_and_signals_from_files(self):
        model = {
            "tables": {
                "ramp": {"x": [1, 2, 4], "y": [1, 3, 0]},
                "steps": {"x": [1, 2, 2.001], "y": [5, 1000, 0], "interpolate": "hold"},
            },
            "inputs": ["u"],
            "outputs": {"now": "ramp(t) + steps(t)"},
            "odes": {"a": "ramp(t)", "b": "steps(t)", "c": "u - ramp(c)"},
        }
        self.write("u.csv", "t,u\n0,1\n2.5,6\n5,0\n")
        self.assert_as_on_server(model, "--t-end=6", "--dt=0.5", "--input=u=u.csv", within=1e-8)

    def test_events_fire_as_on_the_server(self):
        triggers = [
            *(
                {"when": condition}
                for condition in [
                    "t > 0",
                    "t >= 0",
                    "t == 2",
                    "t > 2",
                    "t >= 4",
                    "t < 2",
                    "t > 1.5 and t < 1.500001",
                    "sin(2*pi*t) < -0.5",
                    "mod(t, 1) < 0.5",
                    "mod(t, 2) == 0",
                    "ceil(t) == t",
                    "mod(-t, 1) == 0",
                    "sign(sin(t)) == 0",
                    "n0 == 1",
                    "n3 + n2 > 1.5",
                ]
            ),
            *({"every": period} for period in ["0.1", "1/3", "5"]),
        ]
        model = {
            "odes": {f"n{i}": 0 for i in range(len(triggers))},
            "events": [each | {"set": {f"n{i}": f"n{i} + 1"}} for i, each in enumerate(triggers)],
        }
        self.assert_as_on_server(model, "--t-end=4", "--dt=0.5", within=0)

    def test_a_guard_that_a_kink_turns_back_has_not_crossed(self):
        event = {"when": "mod(abs(cos(2*t)), 1.5) > 0.3", "set": {"n": "n + 1"}}
        self.assertEqual(self.rows({"odes": {"n": 0}, "events": [event]}, "--t-end=8")["n"][-1], 5)

    def test_events_of_one_instant_read_the_state_before_it(self):
        triggers = [
            {"every": 0.3},
            {"when": "t >= 0.1*3"},
            {"when": "t > 0.3"},
            {"when": "t == 0.3"},
        ]
        model = {
            "odes": dict.fromkeys("abcd", 0),
            "initial": dict(zip("abcd", [1, 2, 3, 4])),
            "events": [each | {"set": {a: b}} for each, a, b in zip(triggers, "abcd", "bcda")],
        }
        rows = self.rows(model, "--t-end=0.5", "--dt=0.5")
        self.assertEqual([rows[name][-1] for name in "abcd"], [2, 3, 4, 1])

    def test_a_ball_bounces_once_a_landing_however_its_floor_is_written(self):
        floors = ["h < 5", "h <= 5", "h == 5", "h <= 5 and v < 0", "h**2 < 25"]
        balls = {
            f"ball{i}": {
                "odes": {"h": "v", "v": -2},
                "initial": {"h": 6},
                "events": [{"when": floor, "set": {"v": "-0.9*v"} | ({"h": 5} if i == 1 else {})}],
            }
            for i, floor in enumerate(floors)
        }
        rows = self.rows({"children": balls}, "--t-end=5")
        for name in balls:
            self.assertAlmostEqual(rows[name + ".h"][-1], 5 + 1.458 * 0.58 - 0.58**2, places=9)
        for name in balls:
            t, message = self.failure({"children": {name: balls[name]}}, "--t-end=30")
            self.assertIn("pile up", message)
            self.assertAlmostEqual(t, 19, delta=1e-3)

    def test_copies_have_their_own_events_and_stop_ends_the_rows(self):
        cells = {
            "replicate": 5,
            "odes": {"v": "1.01 + index", "ticks": 0},
            "events": [
                {"when": "v > 1", "set": {"v": 0}},
                {"every": "1 + index", "set": {"ticks": "ticks + 1"}},
            ],
        }
        model = {
            "children": {"cells": cells},
            "odes": {"x": "-x/8"},
            "initial": {"x": 1},
            "events": [{"when": "x < 0.5", "stop": True, "set": {"x": "2*x"}}],
        }
        rows = self.assert_as_on_server(model, "--t-end=10", "--dt=0.25")
        self.assertAlmostEqual(rows["t"][-1], 8 * math.log(2), places=8)
        model["events"] = [{"when": "t >= 0.3", "stop": True}]
        self.assertEqual(list(self.rows(model, "--t-end=1", "--dt=0.1")["t"]), [0, 0.1, 0.2, 0.3])

    def test_what_cannot_be_done_is_said(self):
        clash = [{"when": "t > 1", "set": {"x": value}} for value in (1, 2)]
        for model, time, words in [
            ({"odes": {"x": "1/(t - 1)**2"}}, 1, "pole"),
            ({"odes": {"x": "log(1 - t)"}}, 1, "domain"),
            ({"odes": {"x": "1/(1 - t)"}}, 1, "pole"),
            ({"odes": {"x": "sqrt(1 - t)"}}, 1, "domain"),
            ({"odes": {"x": "log(x) > 0"}, "initial": {"x": -1}}, 0, "undefined"),
            ({"odes": {"x": "1e9*(cos(t) - x)"}}, 0, "stiff"),
            ({"odes": {"x": 0}, "events": clash}, 1, "different values"),
            ({"outputs": {"y": "1/(t - 1.5)"}}, 1.5, "undefined"),
        ]:
            with self.subTest(model):
                t, message = self.failure(model, "--t-end=3")
                self.assertIn(words, message)
                self.assertAlmostEqual(t, time, delta=1e-5)


class RightByDefaultTest(ExportedTest):
    """The margins are a hundred times the default rtol, for errors that add up over the steps."""

    def assert_ends_at(self, model, t_end, expected):
        rows = self.rows(model, f"--t-end={t_end}", f"--dt={t_end}")
        for name, value in expected.items():
            np.testing.assert_allclose(rows[name][-1], value, rtol=1e-6, err_msg=name)

    def test_each_variable_is_held_to_its_own_size(self):
        capacitor = {"odes": {"q": "(5 - q/1e-12)/1e3"}}
        self.assert_ends_at(capacitor, 2e-9, {"q": 5e-12 * (1 - math.exp(-2))})
        self.assert_ends_at(capacitor, 1e-6, {"q": 5e-12})
        # x falls to 1e-200 and comes back, and y grows from there to its midpoint.
        regrowth = {
            "odes": {"x": "if(t < 230, -2*x, 2*x)", "y": "y*(1 - y)"},
            "initial": {"x": 1, "y": math.exp(-460)},
        }
        self.assert_ends_at(regrowth, 460, {"x": 1, "y": 0.5})

    def test_a_stated_atol_keeps_its_meaning(self):
        model = {"odes": {"x": "-x"}, "initial": {"x": 1}}
        tight, loose = (
            self.rows(model, "--t-end=200", *option)["x"][-1] * math.exp(200)
            for option in ([], ["--atol=1e-6"])
        )
        self.assertAlmostEqual(tight, 1, places=6)
        self.assertGreater(abs(loose - 1), 1e-3)

    def test_variables_leave_zero_and_run_out(self):
        chain = {"x0": "(t > 5) - x0"} | {f"x{i}": f"x{i - 1} - x{i}" for i in range(1, 30)}
        self.assert_ends_at({"odes": chain}, 35, {"x29": scipy.special.gammainc(30, 30)})
        tanks = {
            "odes": {"a": "-sqrt(2*(a - b))", "b": "sqrt(2*(a - b))", "c": "-1e-6*sqrt(2*c)"},
            "initial": {"a": 2, "b": 1, "c": 1e-12},
        }
        self.assert_ends_at(tanks, 3, {"a": 1.5, "b": 1.5, "c": 0})
        # This rate is nothing but rounding.
        self.assertLess(
            abs(self.rows({"odes": {"x": "t + 1 - 1 - t"}}, "--t-end=9")["x"][-1]), 1e-14
        )

    def test_a_variable_that_is_all_rounding_does_not_stall_its_integrals(self):
        model = {
            "odes": {"x": "v", "v": "t > 1", "a": "x - 3", "b": "a", "c": "b"},
            "initial": {"x": 3},
        }
        self.assert_ends_at(model, 2, {"a": 1 / 6, "b": 1 / 24, "c": 1 / 120})

    def test_pulses_of_any_form_are_found(self):
        pi = math.pi
        for rate, area in {
            "exp(-(t - 50)**2)**3": math.sqrt(pi / 3),
            "1/(1 + ((t - 50)/1e-4)**2)**3": 3e-4 * pi / 8,
            "tanh(1e4*(t - 50)) - tanh(1e4*(t - 50.001))": 0.002,
            "2**(-1e4*(t - 50)**2)": math.sqrt(pi / math.log(2)) / 100,
            "exp(-1e8*(s - 50)*(s - 50))": math.sqrt(pi) / 1e4,
            "(1 + cos(t/20 - 3))**n/2**n": 40 * scipy.special.beta(1000.5 + 0.5, 0.5),
            "sum(1/cosh(1e3*(t - [20, 70]))**2)": 0.004,
            "exp(-1e6*(t - 50)**2) > 0.5": 2e-3 * math.sqrt(math.log(2)),
            "0.01*t - 0.49 + 1/cosh(1e3*(t - 70))**2": 1.002,
        }.items():
            with self.subTest(rate):
                model = {"inputs": {"n": 1000.5}, "odes": {"s": 1, "q": rate}}
                self.assert_ends_at(model, 100, {"q": area})

    def test_every_function_has_bounds(self):
        names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp log log10 sqrt erf"
        names += " expm1 log1p round"
        rates = [f"{name}(0.1 + t)" for name in names.split()] + ["acosh(2 + t)", "t**t"]
        model = {"odes": {f"x{i}": rate for i, rate in enumerate(rates)}}
        self.assert_as_on_server(model, "--t-end=0.8")

    def test_a_rate_that_is_lost_in_rounding_is_no_answer(self):
        # The quotient stays at 1/3, but its two differences keep ever fewer digits.
        model = {
            "odes": {"a": "1 - a", "b": "1 - b", "x": "(a - 1)/(b - 1)"},
            "initial": {"a": 2, "b": 4},
        }
        self.assert_ends_at(model, 12, {"x": 4})
        self.assertIn("lost in rounding", self.failure(model, "--t-end=33")[1])

    def test_a_body_does_not_pass_its_border(self):
        for floor, when, effect, height in [
            (0, "h < 0", {"v": 0}, 1),
            (5, "h < 5", {"v": 0, "h": 5}, 6),
            (0, "h < 0", {"h": 0}, 1),
            (0, "h < 0", {"v": "-0.5*v"}, 0),
            (5, "h <= 5", {"v": "-0.5*v"}, 5),
            (0, "h < 0 and v < 0", {"v": "-0.4*v"}, 1),
            (5, "h <= 5 and v <= 0", {"v": "-0.4*v"}, 5),
            (0, "h == 0", {"v": 0}, 1),
            (0, "sign(h) < 0", {"v": 0}, 1),
            (2, "floor(h) < 2", {"v": 0}, 2.5),
        ]:
            with self.subTest(when=when, effect=effect):
                events = [{"when": "t > 9", "set": {"v": 1}}, {"when": when, "set": effect}]
                model = {"odes": {"h": "v", "v": -9.81}, "initial": {"h": height}, "events": events}
                run = self.build_and_run(self.export(model, "--t-end=5"))
                self.assertEqual(run.returncode, 1)
                self.assertIn("events[1]", run.stderr)
                if "at t = 0:" in run.stderr:  # It fails before its first row.
                    self.assertEqual(height, floor)
                else:
                    self.assertGreater(table(run.stdout)["h"].min(), floor - 1e-9)

    def test_an_event_that_only_slows_a_body_lets_it_pass(self):
        event = {"when": "h < 0", "set": {"v": "v + 1"}}
        model = {"odes": {"h": "v", "v": -2}, "initial": {"h": 1}, "events": [event]}
        self.assert_ends_at(model, 3, {"h": -6, "v": -5})

    def test_fixed_steps_keep_pace_with_events_for_ever(self):
        for trigger, h, t_start, calls, count in [
            ({"every": 0.01}, 0.01, 0, 3_000_000, "call"),
            ({"every": 0.1}, 0.01, 1.7e9, 300_000, "call/10"),
            ({"every": "1/3"}, "1.0/3", -7.3, 300_000, "call"),
            ({"every": 0.1}, 0.3, 0, 300_000, "call*3"),
            ({"every": 7e-9}, 1e-9, 0, 300_000, "call/7"),
            ({"when": "t >= (n + 1)*0.01"}, 0.01, 0, 30_000, "call"),
        ]:
            with self.subTest(trigger=trigger, h=h):
                model = {"odes": {"n": 0}, "events": [trigger | {"set": {"n": "n + 1"}}]}
                result = self.stepped(model, calls, h, f"sim.state[0] == {count}", t_start)
                self.assertEqual(result[:2], ("no fault", calls))

    def test_fixed_steps_are_divided_at_a_pulse_and_stop_at_a_pole(self):
        _, _, area = self.stepped({"odes": {"q": "exp(-1e8*(t - 5.03)**2)"}}, 100, 0.1)
        # With no error control, a few steps span the pulse.
        np.testing.assert_allclose(area, math.sqrt(math.pi) / 1e4, rtol=2e-3)
        self.assertIn("pole", self.stepped({"odes": {"q": "1/(t - 1.03)"}}, 100, 0.1)[0])
        unstable = {"odes": {"x": "-100*x"}, "initial": {"x": 1e-30}}
        self.assertIn("stiff", self.stepped(unstable, 10, 0.1)[0])


class InterfaceTest(ExportedTest):
    def test_a_control_loop_steps_and_advances(self):
        model = {
            "name": "tank",
            "inputs": {"u": 0, "gains": [1, 2]},
            "odes": {"x": "u - abs(x) + 0*gains[0]", "n": 0},
            "initial": {"x": "gains[1]"},
            "events": [{"every": 0.25, "set": {"n": "n + 1"}}],
        }
        folder = self.export(model, "--t-end=1")
        (folder / "main.c").write_text("""
            #include <stdio.h>
            #include "tank.h"
            int main(void) {
              static tank_simulation sim;
              for (int fixed = 0; fixed < 2; ++fixed) {
                tank_start(&sim, &tank_defaults, 0);
                for (int i = 1; i <= 100; ++i) {
                  sim.parameters.u = 3 - sim.state[TANK_STATE_x];
                  if (fixed ? tank_step(&sim, 0.02) : tank_advance(&sim, i*0.02)) return 1;
                }
                double rate[TANK_STATE_COUNT];
                tank_rates(&sim.parameters, 0, sim.state, rate);
                printf("%.17g %g %.17g\\n", sim.state[TANK_STATE_x], sim.state[TANK_STATE_n],
                       rate[TANK_STATE_x]);
              }
              return tank_step(&sim, -1) != TANK_BAD_ARGUMENT;
            }
            """)
        run = self.build_and_run(folder)
        self.assertEqual(run.returncode, 0)
        x = 2
        for _ in range(100):
            u = 3 - x
            x = u + (x - u) * math.exp(-0.02)
        np.testing.assert_allclose(
            np.loadtxt(run.stdout.splitlines()), [[x, 8, u - x]] * 2, atol=1e-9
        )

    def test_the_control_loop_of_the_manual(self):
        folder = self.export(
            self.write(
                "tank.yaml", blocks("docs/c-export.md", "yaml", "Put a model in a control loop")[0]
            )
        )
        (folder / "main.c").write_text(
            blocks("docs/c-export.md", "c", "Put a model in a control loop")[0]
        )
        # 6 - level = sqrt(level).
        self.assertEqual(self.build_and_run(folder).stdout, "4.000\n")

    def test_fixed_steps_stop_at_events_and_report_instability(self):
        ball = {
            "inputs": {"drag": 0},
            "odes": {"h": "v", "v": "-2 - drag*v"},
            "initial": {"h": 1},
            "events": [{"when": "h < 0", "set": {"v": "-0.9*v"}}],
        }
        folder = self.export(ball, "--t-end=5")
        (folder / "main.c").write_text("""
            #include <stdio.h>
            #include "model.h"
            int main(void) {
              static model_simulation sim;
              model_start(&sim, &model_defaults, 0);
              for (int i = 0; i < 2; ++i) model_step(&sim, 2.5);
              printf("%.17g", sim.state[MODEL_STATE_h]);
              sim.parameters.drag = 400;
              sim.state[MODEL_STATE_h] = 1e9;
              for (int i = 0; i < 20; ++i) model_step(&sim, 0.01);
              return sim.status != MODEL_STIFF;
            }
            """)
        run = self.build_and_run(folder)
        self.assertEqual(run.returncode, 0)
        self.assertAlmostEqual(float(run.stdout), 1.458 * 0.58 - 0.58**2, places=12)

    def test_the_library_needs_only_libm_and_never_allocates(self):
        folder = self.export("waterwheel", "--set=N=30000")
        self.assertEqual(
            {path.name for path in folder.iterdir()}, {"waterwheel.h", "waterwheel.c", "main.c"}
        )
        # Arrays are loops, so more buckets add only digits.
        small = self.export("waterwheel") / "waterwheel.c"
        self.assertLess((folder / "waterwheel.c").stat().st_size, small.stat().st_size + 1000)
        subprocess.run([*STRICT, "-c", "waterwheel.c"], cwd=folder, check=True)
        needed = subprocess.check_output(
            ["nm", "-u", "waterwheel.o"], cwd=folder, text=True
        ).split()[1::2]
        allowed = {
            "sin",
            "cos",
            "pow",
            "floor",
            "frexp",
            "ldexp",
            "fmin",
            "fmax",
            "memcpy",
            "memmove",
            "memset",
            "memcmp",
            "__stack_chk_fail",
            "_GLOBAL_OFFSET_TABLE_",
        }
        self.assertIn("sin", needed)
        self.assertLessEqual(set(needed), allowed)

    def test_no_name_or_description_breaks_out(self):
        names = [
            "int",
            "double",
            "sin",
            "y0",
            "NAN",
            "EOF",
            "errno",
            "I",
            "M_PI",
            "linux",
            "state",
            "par",
            "i",
            "rate",
            "less",
            "fabs",
            "range",
            "exactly",
            "at",
            "_x",
            "__x",
            "x",
            "ω",
            "omega",
            "変数",
            "main",
            "v1",
            "a_b",
            "COUNT",
            "class",
            "NULL",
            "main_model_start",
            "w" * 150,
            "w" * 151,
        ]
        attack = '*/ #error one\n#error two \\\n??/\n/* "%s%n" \u202e\r#error three \x00 ??/'
        model = {
            "name": "main",
            "description": attack + "\\",
            "inputs": {"sw": 2, "float": 3, "HUGE_VAL": 0.5},
            "children": {"a": {"odes": {"b": "1"}}},
            "ports": {name: {"description": attack, "unit": "\\"} for name in ["sw", "int"]},
            "outputs": {
                "sqrt": "sw*float",
                "when": "sin(HUGE_VAL*t) + (x < sqrt) + (1 + fabs**2)**0.5",
            },
            "odes": {
                name: f"when - {name}/{i + 1} + {names[i - 1]}/100" for i, name in enumerate(names)
            },
        }
        self.assert_as_on_server(
            model, "--t-end=2", "--dt=1", flags=["-std=gnu99", "-trigraphs", "-I", "c1"]
        )
        for name in ["../../up", "9 lives */", "take", "math", "F", "ü", "a" * 300]:
            with self.subTest(name):
                folder = self.export({"name": name, "odes": {"x": 1}}, "--t-end=1", "--dt=1")
                self.assertEqual(len(list(folder.iterdir())), 3)
                run = self.build_and_run(folder, "-I", folder)
                self.assertAlmostEqual(table(run.stdout)["x"][-1], 1)

    def test_bad_requests(self):
        self.assertIn("-o FOLDER", self.malkus("export", "lorenz", "--to=c", status=2).stderr)
        result = self.malkus("export", "-", "--to=c", "-o", "c", stdin="{odes: {x: 1}}", status=2)
        self.assertIn("--t-end", result.stderr)
        self.assertFalse((self.folder / "c").exists())
        files = json.loads(self.malkus("export", "lorenz", "--to=c", "--json").stdout)["files"]
        self.assertEqual([file["name"] for file in files], ["lorenz.h", "lorenz.c", "main.c"])
