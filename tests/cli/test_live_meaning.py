"""A live run's steps give what one run with those inputs gives."""

import math
import random

import numpy as np
from stepping import LiveTest, definitions

SOLVERS = ("SOLVER_AUTO", "SOLVER_CVODE")

# Each has the input u, which the steps of 0.1 set to numbers from -2 to 2.
MODELS = {
    "a formula gives the input, and others follow it": """
        parameters: {k: 2}
        inputs: {u: sin(3*t), gain: k*u}
        outputs: {y: gain**2}
        odes: {x: y - x}""",
    "switches": """
        inputs: {u: 0}
        odes: {x: "clamp(u - x, -1, 1) + 0.3*floor(u + x)", y: abs(x - u)}""",
    "sliding": """
        inputs: {u: 0}
        odes: {x: v, v: u - 0.2*x - 1.2*sign(v)}""",
    "sliding along a curve": """
        inputs: {u: 0}
        odes: {x: y, y: u - 3*sign(y + x + 0.1*x**3)}
        initial: {x: 1}""",
    "events that a value or a state fires": """
        inputs: {u: 0}
        odes: {h: v, v: u - 30, rises: 0, meetings: 0}
        initial: {h: 1}
        events:
          - {when: h < 0, set: {v: 4}}
          - {when: u > 0.5, set: {rises: rises + 1}}
          - {when: h > u, set: {meetings: meetings + 1}}""",
    "time events at the steps' ends": """
        inputs: {u: 0}
        odes: {x: dose - x, dose: 0, late: 0, whole: 0, due: 0}
        events:
          - {every: 0.2, set: {dose: u + random_normal()}}
          - {when: t >= 1.2, set: {late: late + u}}
          - {when: "mod(t, 0.5) == 0", set: {whole: whole + u}}
          - {when: t > 2 + u, set: {due: due + 1}}""",
    "clocks and noise": """
        inputs: {u: 0}
        odes: {x: fast.y + slow.y - x}
        children:
          fast:
            clock: 0.05
            with: {e: u - x}
            outputs: {y: total + e + 0.1*random_normal()}
            updates: {total: total + 0.05*e}
          slow: {clock: {period: 0.3, offset: 0.1}, with: {r: u}, outputs: {y: r}}""",
    "delays": """
        inputs: {u: 0}
        parameters: {lag: 0.33}
        outputs: {late: "delay(u, 0.21)", first: start(u)}
        odes: {x: "late + first - delay(x, lag)"}""",
    "a delayed sample": """
        inputs: {u: 0}
        odes: {x: "delay(c.y, 0.1, 0) - x"}
        children: {c: {clock: 0.1, with: {e: u - x}, outputs: {y: e}}}""",
    "unknowns": """
        inputs: {u: 0}
        unknowns: [z]
        equations: [z**3 + z = u + x]
        odes: {x: -z}""",
    "linear unknowns whose matrix reads the input": """
        inputs: {u: 0}
        outputs: {z: "solve(reshape(range(36)/36 + (3 + u)*(mod(range(36), 7) == 0), 6, 6), x)"}
        odes: {x: 1 - z}
        initial: {x: [1, 2, 3, 4, 5, 6]}""",
    "stiffness": """
        inputs: {u: 0}
        odes: {x: 1e6*(u + y - x), y: -x}""",
    "standard blocks": """
        inputs: {u: 0}
        odes: {x: relay.y + slew.y + play.y - x}
        children:
          relay: {use: std.relay, with: {u: u, on_at: 1, off_at: -1}}
          slew: {use: std.rate_limiter, with: {u: u, up: 3, down: 2}}
          play: {use: std.backlash, with: {u: u, width: 1}}""",
}


class OneRunTest(LiveTest):
    def setUp(self):
        super().setUp()
        self.connect()

    def compare(self, model, solver, resumes):
        draws = random.Random(model)
        inputs = [round(draws.uniform(-2, 2), 3) for _ in range(40)]
        options = {"dt": 0.025, "rtol": 1e-10, "solver": solver}
        run = self.live(model, **options)
        rows = []
        for u in inputs:
            known = len(run.rows)
            run.step(0.1, {"u": u})
            rows += run.rows[known:]
            if resumes:
                saved = run.checkpoint()
                run.close()
                run = self.live(model, checkpoint=saved, **options)
        table = "t,u\n" + "".join(f"{i / 10},{u}\n" for i, u in enumerate(inputs))
        file = {"name": "u.csv", "content": table.encode()}
        signal = {"path": "u", "file": file, "interpolate": "INTERPOLATION_HOLD"}
        expected = self.simulate(model, t_end=4, overrides={"inputs": [signal]}, **options)[1:]
        np.testing.assert_array_equal(np.array(rows)[:, 0], expected[:, 0])
        # At a step's end, one run already shows the next value.
        inside = np.arange(len(rows)) % 4 != 3
        inside[-1] = True
        np.testing.assert_allclose(np.array(rows)[inside], expected[inside], rtol=0, atol=1e-6)

    def test_steps_agree_with_one_run(self):
        for name, model in MODELS.items():
            for solver in SOLVERS:
                with self.subTest(name, solver=solver):
                    self.compare(model, solver, resumes=False)

    def test_so_they_do_if_each_starts_from_a_checkpoint(self):
        for name, model in MODELS.items():
            with self.subTest(name):
                self.compare(model, "SOLVER_AUTO", resumes=True)

    def test_with_nothing_set_every_row_is_that_of_one_run(self):
        for name, model in MODELS.items():
            with self.subTest(name):
                run = self.live(model, given={"u": 0.7})
                for _ in range(20):
                    run.step(0.1)
                overrides = {"set": definitions({"u": 0.7})}
                expected = self.simulate(model, t_end=2, dt=0.1, overrides=overrides)
                np.testing.assert_allclose(run.rows, expected, rtol=0, atol=1e-6)

    def test_the_waterwheel_takes_no_new_code(self):
        self.live("waterwheel", record=["omega"])
        run = self.live("waterwheel", record=["omega"], rtol=1e-8)
        for values in ({"u": 1.2}, {"k": 0.2, "gamma": 1}, {"omega": 0.5, "buckets.m[3]": 0.25}):
            run.step(0.5, values)
        self.assertTrue(run.statistics().cache_hit)

    def test_time_does_not_drift(self):
        model = "{odes: {n: 0}, events: [{every: 0.3, set: {n: n + 1}}]}"
        run = self.live(model, t_start=-1)
        for k in range(1, 1201):
            self.assertEqual(run.step(0.1), {"t": (k - 10) / 10, "n": k // 3})
        run = self.live(model)
        for _ in range(1800):
            run.step(1 / 60)
        self.assertEqual(run.row, {"t": 30, "n": 100})
        self.assertEqual(run.send(until=30.3).values, [30.3, 101])
        self.assertEqual(run.step(1e-30)["t"], 30.3)

    def test_an_event_that_rounding_puts_before_a_step_sees_its_value(self):
        run = self.live("{inputs: {u: 0}, odes: {y: 0}, events: [{every: 0.3, set: {y: u}}]}")
        run.step(0.9)  # 3*0.3 is less.
        self.assertEqual(run.step(0.1, {"u": 5})["y"], 5)


class SettingTest(LiveTest):
    def setUp(self):
        super().setUp()
        self.connect()

    def test_variables_arrays_and_their_elements(self):
        model = """
            parameters: {a: [1, 2, 3], b: 2*a, M: [[1, 2], [3, 4]]}
            odes: {x: b, y: "M @ [1, 10]"}
            children:
              cells: {replicate: 3, inputs: {g: 1}, odes: {v: g}}"""
        record = ["x", "y", "cells.v"]
        self.live(model, record=record)
        run = self.live(model, record=record)
        for values, row in (
            ({}, [2, 4, 6, 21, 43, 1, 1, 1]),
            ({"a[1]": 0, "M[1,0]": 0, "cells.g[2]": 5}, [4, 4, 12, 42, 83, 2, 2, 6]),
            ({"a": 1, "b[0]": -4, "M": [0, 0, 1, 0], "cells.g": 0}, [0, 6, 14, 42, 84, 2, 2, 6]),
            ({"a": [5, 5, 0], "y": 1, "cells.v[1]": 9}, [-4, 16, 14, 1, 2, 2, 9, 6]),
            ({"x": [1, 2, 3], "x[2]": 7, "cells.g": [1, 2, 3]}, [-3, 12, 7, 1, 3, 3, 11, 9]),
        ):
            np.testing.assert_allclose(list(run.step(1, values).values())[1:], row, atol=1e-12)
        self.assertTrue(run.statistics().cache_hit)

    def test_copies_of_a_standard_block_get_values_of_their_own(self):
        model = "children: {c: {use: std.pid, replicate: 3, with: {u: 1, kp: 2, ki: 1}}}"
        run = self.live(model, record=["c.y"])
        run.step(1)
        row = run.step(1, {"c.kp[1]": 5, "c.u[2]": 0})
        np.testing.assert_allclose(list(row.values()), [2, 4, 7, 1])

    def test_a_number_that_copies_must_share_is_set_whole(self):
        run = self.live("children: {c: {replicate: 2, inputs: {g: 1}, odes: {x: 'delay(g, 0.5)'}}}")
        self.assertIn("all copies share", run.send(set=definitions({"c.g[0]": 2})).refusal.message)
        self.assertEqual(list(run.step(1, {"c.g": 3}).values()), [1, 3, 3])

    def test_a_value_replaces_a_formula_for_good(self):
        model = "{inputs: {u: 0}, odes: {x: u}}"
        run = self.live(model, given={"u": "if(t < 2, 2*t, 100)"})
        self.assertAlmostEqual(run.step(1)["x"], 1)
        self.assertAlmostEqual(run.step(2, {"u": 0})["x"], 1)
        again = self.live(model, given={"u": "100*t"}, checkpoint=run.checkpoint())
        self.assertAlmostEqual(again.step(1)["x"], 1)

    def test_a_variable_that_is_an_array_in_each_copy(self):
        model = "children: {c: {replicate: 2, odes: {x: 1}, initial: {x: zeros(2)}}}"
        run = self.live(model)
        run.step(1)
        self.assertEqual(list(run.step(0, {"c.x": [1, 2, 3, 4]}).values()), [1, 1, 2, 3, 4])
        self.assertEqual(list(run.step(0, {"c.x[1]": 0}).values()), [1, 1, 2, 0, 0])

    def test_what_is_set_before_the_time_moves_is_given_from_the_start(self):
        model = """
            inputs: {a: 1}
            outputs: {old: "delay(y, 5)", first: start(a)}
            odes: {x: 0, y: 1, n: 0}
            initial: {x: 2*a}
            events: [{when: a > 2, set: {n: n + 1}}]"""
        run = self.live(model)
        self.assertEqual(run.step(0, {"y": 7})["old"], 7)
        run = self.live(model, checkpoint=run.checkpoint())
        expected = {"t": 1, "x": 6, "y": 8, "n": 0, "old": 7, "first": 3}
        self.assertEqual(run.step(1, {"a": 3}), expected)
        self.assertEqual(run.step(0, {"a": 0}), expected)
        self.assertEqual(run.step(0, {"a": 4}), expected | {"n": 1})

    def test_a_set_value_fires_an_event_once_for_each_turn(self):
        model = """
            inputs: {u: 0}
            odes: {x: 0, n: 0, doses: 0}
            events:
              - {when: x > u, set: {n: n + 1}}
              - {every: 1, set: {doses: doses + 1}}"""
        run = self.live(model)
        run.step(1)
        for values, n in (({"u": -1}, 1), ({"u": 0}, 1), ({"x": 1}, 2), ({"u": -2}, 2)):
            self.assertEqual([run.step(0, values)[name] for name in ("n", "doses")], [n, 1])
        run.step(0.5, {"x": -3})
        self.assertEqual(run.step(0.5, {"u": -5, "x": -6})["n"], 2)  # Both at once.
        self.assertEqual(run.step(0, {"doses": 0})["doses"], 0)  # After the dose that it has seen.
        self.assertEqual(run.statistics().events, 4)

    def test_a_sampled_variable_goes_on_from_its_new_value(self):
        run = self.live("{clock: 1, outputs: {y: 10*x}, updates: {x: x + 1}}")
        self.assertEqual(run.step(2), {"t": 2, "x": 2, "y": 20})
        self.assertEqual(run.step(0.5, {"x": 5}), {"t": 2.5, "x": 5, "y": 50})
        self.assertEqual(run.step(1, {"x": 9}), {"t": 3.5, "x": 9, "y": 90})

    def test_lags_and_periods(self):
        model = """
            parameters: {lag: 1, period: 1}
            outputs: {y: "delay(x, lag)"}
            odes: {x: cos(t), n: 0}
            events: [{every: period, set: {n: n + 1}}]"""
        for solver in SOLVERS:
            run = self.live(model, solver=solver, rtol=1e-10)
            run.step(20.25)
            row = run.step(2, {"lag": 15, "period": 0.5})
            self.assertAlmostEqual(row["y"], math.sin(7.25), delta=1e-6)
            self.assertEqual(row["n"], 24)

    def test_a_value_that_the_code_was_built_on(self):
        model = """
            parameters: {n: 2, i: 0, w: [1, 10]}
            odes: {x: -x**n, y: "w[i]", turns: 0}
            initial: {x: 1}
            events: [{when: n > 2.2, set: {turns: turns + 1}}]"""
        run = self.live(model)
        self.assertAlmostEqual(run.step(1)["x"], 1 / 2, delta=1e-7)
        self.assertAlmostEqual(run.step(1, {"n": 3})["x"], 6**-0.5, delta=1e-7)
        row = run.step(1, {"n": 1.5, "i": 1})
        np.testing.assert_allclose(list(row.values()), [3, (6**0.25 + 0.5) ** -2, 12, 1], 1e-7)
        again = self.live(model, checkpoint=run.checkpoint())
        np.testing.assert_allclose(*(list(each.step(1).values()) for each in (run, again)), 1e-7)

    def test_checkpoints_pass_between_live_and_simulate(self):
        model = "{inputs: {u: 1}, odes: {x: u}}"
        run = self.live(model)
        run.step(1, {"u": 3})
        saved = run.checkpoint()
        self.assertEqual(self.live(model, checkpoint=saved).step(1), {"t": 2, "x": 6})
        overrides = {"set": definitions({"u": 5})}
        rows = self.simulate(model, saved, t_end=2, dt=1, overrides=overrides)
        np.testing.assert_allclose(rows, [[2, 8]])
