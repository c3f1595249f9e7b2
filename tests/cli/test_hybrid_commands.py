"""Equations, matrices, delays, clocks and noise in `check`, `export`, `linearize` and `distill`."""

import json

import jsonschema
import numpy as np
import yaml
from harness import ROOT, CommandLineTest, matching

MODEL = """
inputs: {A: [[-1, 2], [0, -3]], h: 0.25, supply: 2}
tables: {f: {x: [0, 1], y: [0, 2], z: [[0, 1], [2, 4]]}}
unknowns: {z: 1, w: null}
equations:
  - z + z**3 = control.u + f(t, w)
  - supply = 2*w + left.y
odes: {X: "A @ X + [[z, 0], [0, delay(w, 0.3, 1)]]"}
initial: {X: [[1, 0], [0, 1]], "X[0,1]": 5}
children:
  control:
    clock: {period: period, offset: 0.1}
    with: {period: h, e: "X[0, 0]"}
    outputs: {u: total, seen: e}
    updates: {total: total - 0.1*e + 0.01*random_normal()}
  left: {with: {u: right.y}, outputs: {y: 1 + u/2}}
  right: {with: {u: left.y}, outputs: {y: u/2 + control_seen}}
  lag: {use: std.low_pass, with: {u: start(z), tau: 1}}
directed_wires: [[control.seen, right.control_seen]]
simulation: {t_end: 2, dt: 0.1}
"""


class HybridCommandsTest(CommandLineTest):
    def setUp(self):
        super().setUp()
        self.server = "--server=" + self.serve()[1]

    def on(self, model, command, *options, status=0):
        return self.malkus(command, "-", self.server, *options, stdin=model, status=status)

    def test_yaml_and_json_read_back_to_the_same_run(self):
        options = ["--set=A[1,0]=0.5", "--init=X[1,1]=2"]
        expected = self.on(MODEL, "simulate", *options).stdout
        for form in ("yaml", "json"):
            exported = self.on(MODEL, "export", f"--to={form}", *options).stdout
            self.assertEqual(self.on(exported, "simulate").stdout, expected)
            refused = self.on(MODEL, "export", f"--to={form}", "--seed=1", status=2)
            self.assertIn("--seed can be exported only to C", refused.stderr)

    def test_the_runs_of_a_sweep_have_noise_of_their_own(self):
        model = "{inputs: {a: 0}, clock: 1, outputs: {y: a*0 + random_uniform()}}"

        def draws(*options):
            sweep = ["--vary=a=1,2,3", "--t-end=1", "--record=y", *options]
            lines = self.on(model, "sweep", *sweep).stdout.splitlines()
            column = next(i for i, name in enumerate(lines[0].split(",")) if "y" in name)
            return [line.split(",")[column] for line in lines[1:]]

        self.assertEqual(len(set(draws() + draws("--seed=1"))), 6)
        self.assertEqual(draws(), draws("--seed=0"))

    def test_the_schema_accepts_every_key(self):
        schema = json.loads((ROOT / "docs/model.schema.json").read_text())
        blocks = [path.read_text() for path in matching(ROOT, "server/language/std/*.yaml")]
        from_file = "tables: {f: {file: f.csv, columns: [a, b]}}"
        for text in (MODEL, self.on(MODEL, "export", "--to=yaml").stdout, from_file, *blocks):
            jsonschema.validate(yaml.safe_load(text), schema)

    def test_latex_has_every_part(self):
        latex = self.on(MODEL, "export", "--to=latex").stdout
        for part in (
            r"z + {z}^{3} &= \text{control.}u",
            r"{\text{control.}\text{total}}^{+} &=",
            r"\text{control} &\text{ ticks every } 0.25\text{, with the offset } 0.1",
            r"A &= \left[\begin{array}{cc} -1 & 2 \\{} 0 & -3 \end{array}\right]",
            r"z &\text{ is first guessed as } 1",
            r"\text{supply} &= 2 \\",
            "1, 2, 4",
        ):
            self.assertIn(part, latex)

    def test_check_lists_every_part(self):
        text = self.on(MODEL, "check", "--set=A[1,0]=t").stdout
        for part in (
            "control, ticks every 0.25 with the offset 0.1",
            "unknown   z, first guessed as 1",
            "X[2,2] starts at [[1, 0], [0, 1]], [0,1] = 5",
            "  next(control.total) = control.total - 0.1*control.e + 0.01*random_normal()\n",
            "  supply = 2*w + left.y\n",
            "  control.u = control.total\n",
            "  right.y = left.y/2 + control.seen\n",
            "  A[1,0] = t\n",
        ):
            self.assertIn(part, text)
        self.assertNotIn("  z = 1\n", text)

        root, control, *_ = json.loads(self.on(MODEL, "check", "--json").stdout)["components"]
        ports = {port["name"]: port for port in root["ports"] + control["ports"]}
        self.assertEqual((ports["A"]["rows"], ports["A"]["size"]), (2, 4))
        self.assertEqual({name for name in ports if ports[name].get("unknown")}, {"z", "w"})
        sampled = {name for name in ports if ports[name].get("sampled")}
        self.assertEqual(sampled, {"u", "seen", "total"})
        self.assertEqual(control["clock"], {"period": "0.25", "offset": "0.1"})
        wires = root["diagram"]["wires"]
        into_w = [wire["source"]["port"] for wire in wires if wire["destination"]["port"] == "w"]
        self.assertEqual(sorted(into_w), ["supply", "t", "u", "y", "z"])
        loops = [line for line in root["diagram"]["tex"] if "algebraic loop" in line]
        self.assertEqual(
            loops, [r"\text{an algebraic loop through } \text{left.}y,\ \text{right.}y"]
        )

    def test_what_no_rate_reads_leaves_the_linearisation_alone(self):
        for more in (
            "children: {c: {clock: 1, outputs: {y: t}}}",
            "outputs: {y: 'delay(x, 1)'}",
            "outputs: {y: start(x)}",
            "unknowns: [y], equations: [y + y**3 = x]",
        ):
            model = "{inputs: {u: 0}, odes: {x: u - x}, " + more + "}"
            result = json.loads(self.on(model, "linearize", "--inputs=u", "--json").stdout)
            self.assertEqual([result["a"], result["b"]], [[[-1]], [[1]]])

    def test_draws_are_linearised_at_their_means(self):
        events = "events: [{every: 1, set: {x: x + random_normal() + random_uniform()}}]"
        model = "odes: {x: start(x) - x}\ninitial: {x: 3}\n" + events
        result = json.loads(self.on(model, "linearize", "--json").stdout)
        np.testing.assert_allclose(result["a"], [[np.exp(-1)]])
        np.testing.assert_allclose(result["equilibrium"]["x"], 3 + 0.5 / (1 - np.exp(-1)))

    def test_loops_and_large_solves_are_linearised(self):
        model = "{inputs: {u: 0}, outputs: {a: x + b/2, b: u - a}, odes: {x: -a}}"
        result = json.loads(self.on(model, "linearize", "--inputs=u", "--json").stdout)
        np.testing.assert_allclose([result["a"], result["b"]], [[[-2 / 3]], [[-1 / 3]]])

        mass = np.roll(np.diag([1e-6, 2, 3, 4, 5e6]), 1, axis=0) + np.diag([0, 0, 1, 1, 0])
        model = {
            "inputs": {"M": mass.tolist()},
            "odes": {"x": "solve(M*exp(x[0]), -sin(x))"},
            "initial": {"x": [0] * 5},
        }
        result = json.loads(self.on(json.dumps(model), "linearize", "--json").stdout)
        np.testing.assert_allclose(np.array(result["a"]) @ mass, -np.eye(5), atol=1e-8)

    def test_a_law_on_matrices_runs(self):
        model = "{inputs: {U: [[0, 0], [0, 0]]}, odes: {X: U}, initial: {X: [[1, 2], [3, 4]]}}"
        result = json.loads(self.on(model, "lqr", "--inputs=U", "--json").stdout)
        self.assertEqual(list(result["law"]), ["U[0,0]", "U[0,1]", "U[1,0]", "U[1,1]"])
        self.assertEqual(result["states"], ["X[0,0]", "X[0,1]", "X[1,0]", "X[1,1]"])
        np.testing.assert_allclose(result["gain"], np.eye(4), atol=1e-9)
        one = self.on(model, "linearize", "--inputs=U[1,0]", "--json").stdout
        self.assertEqual(json.loads(one)["b"], [[0], [0], [1], [0]])
        wrong = self.on(model, "linearize", "--inputs=U[2,0]", status=2)
        self.assertIn("U has no element 2,0", wrong.stderr)
        laws = [f"--set={name}={law}" for name, law in result["law"].items()]
        last = self.on(model, "simulate", "--t-end=30", *laws).stdout.splitlines()[-1]
        at_rest = list(result["equilibrium"].values())
        np.testing.assert_allclose(json.loads(f"[{last}]")[1:], at_rest, atol=1e-6)

    def test_distill_runs_any_model_and_doubts_what_has_memory(self):
        result = self.on(MODEL, "distill", "--states=X", "--dt=0.002", "--no-validate", "--json")
        self.assertEqual(len(json.loads(result.stdout)["states"]), 4)
        self.assertRegex(result.stdout, "(is sampled|has a delay) and is not among --inputs")
        model = "{inputs: {u: 'delay(sin(t), 1)'}, odes: {x: u - x}, simulation: {t_end: 20}}"
        for options, is_doubted in ((["--terms=sin(t)"], True), (["--inputs=u"], False)):
            result = self.on(model, "distill", "--states=x", "--no-validate", "--json", *options)
            self.assertEqual("u has a delay" in result.stdout, is_doubted)

    def test_a_term_of_a_fit_cannot_read_the_run(self):
        self.write("d.csv", "t,x\n" + "".join(f"{i},{0.9**i}\n" for i in range(50)))
        for term in ("delay(x, 1)", "start(x)", "random_normal()"):
            run = self.malkus("fit", "d.csv", f"--terms={term}", self.server, status=2)
            self.assertIn("can be used only in a model", run.stderr)
