"""Model files from outside: the gallery, check, export, imports, encodings and the schema."""

import json
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import yaml
from harness import MALKUS, PATIENCE, ROOT, CommandLineTest, matching, table
from manual import saved_file

EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
COMPOSITES = sorted((ROOT / "tests/cases/composite").iterdir())

CLEAN = """\
description: Two tanks
children:
  upper:
    inputs: {k: 0.001, μ: 0.5, u: null}
    odes: {x: u - k*x - μ}
  lower:
    inputs: {k: 0.001, μ: 2, u: null}
    odes: {x: u - k*x - μ}
directed_wires:
  - [upper.x, lower.u]
simulation: {t_end: 1, dt: 0.5, set: {upper.u: 1}}
"""
MERGED = """\
children:
  upper: &tank
    inputs: &inputs {k: 1e-3, μ: .5, u:}
    odes: {x: u − k×x − μ}
  lower:
    <<: *tank
    inputs: {μ: "2", <<: [*inputs]}
directed_wires: [[upper.x, lower.u]]
simulation: {t_end: '1', dt: 1/2, set: {upper.u: +1.}}
"""


class GalleryTest(CommandLineTest):
    def test_each_example_is_built_in_and_clean(self):
        gallery = self.malkus("models").stdout.partition("\n\n")[0]
        listed = [line.split()[0] for line in gallery.splitlines()]
        self.assertEqual(listed, [path.stem for path in EXAMPLES])
        for path in EXAMPLES:
            self.assertEqual(self.malkus("models", path.stem).stdout, path.read_text())
            report = json.loads(self.malkus("check", path.stem, "--json").stdout)
            self.assertEqual(report["problems"]["problems"], [])
            bare = [
                (component["path"], port["name"])
                for component in report["components"]
                for port in component["ports"]
                if not port["description"] and not component["use"].startswith("std.")
            ]
            self.assertEqual(bare, [], path.stem)
        self.assertIn('"waterwheel"', self.malkus("check", "waterweel", status=2).stderr)

    def run_example(self, *arguments):
        return table(self.malkus("simulate", *arguments).stdout)

    def test_examples_do_what_they_say(self):
        record = "--record=towns.susceptible,towns.ill,towns.immune"
        _, *shares = self.run_example("epidemic", record).values()
        np.testing.assert_allclose(np.reshape(shares, (3, 8, -1)).sum(axis=0), 1, atol=1e-9)
        self.assertGreater(shares[-4][-1], 0.5)  # It reaches the farthest town.

        # Robertson's problem at t = 40, as in Hairer and Wanner.
        reaction = self.run_example("stiff_reaction", "--t-end=40")
        self.assertAlmostEqual(reaction["a"][-1], 0.7158271, places=6)

        # The energy after n bounces is g*0.64**n, which falls below 1e-4 at the 26th.
        stop = np.sqrt(2 / 9.81) * (1 + 2 * sum(0.8**n for n in range(1, 26)))
        self.assertAlmostEqual(self.run_example("bouncing_ball")["t"][-1], stop, places=6)

        control = self.run_example("pid_control", "--t-end=60")
        self.assertAlmostEqual(control["motor.angle"][-1], 1, places=6)
        self.assertAlmostEqual(control["oven.heat"][-1], 0.7, places=6)

        _, *populations = self.run_example("food_web").values()
        self.assertGreater(np.min(np.mean(np.array(populations)[:, -1000:], axis=1)), 0.01)

        # On any bounded orbit, the means of x*y and beta*z agree, since z' is their difference.
        lorenz = self.run_example("lorenz", "--t-end=500")
        self.assertAlmostEqual(
            np.mean(lorenz["x"] * lorenz["y"] - 8 / 3 * lorenz["z"]), 0, delta=0.1
        )

    def test_models_in_the_manual_run(self):
        fall, ring, ball = (
            table(
                self.malkus("simulate", "-", stdin=saved_file("docs/model-format.md", name)).stdout
            )
            for name in ("fall.yaml", "ring.yaml", "resting.yaml")
        )
        speed = np.sqrt(9.81 / 0.055)
        np.testing.assert_allclose(fall["v"], speed * np.tanh(9.81 * fall["t"] / speed), rtol=1e-6)
        np.testing.assert_allclose(ring["total"], 1, rtol=1e-9)
        self.assertGreater(ball["h"].min(), -1e-9)
        self.assertEqual((ball["t"][-1], ball["v"][-1], ball["free"][-1]), (10, 0, 0))


class CheckTest(CommandLineTest):
    def test_shows_ports_sources_and_equations(self):
        report = self.malkus("check", "falling_object", "--set", "m=3").stdout
        for line in (
            r"input +m = 3 +\(set for the run; mass\)",
            r"input +g = 9.81 +\(default; ",
            r"input +mu = f_drag.mu = 0.03666666667 +\(wire; ",
            r"variable +v is v +\(variable wire; ",
            r"d\(v\)/dt = v_gravity.g - f_drag.mu\*v\*\*2\n",
            r"f_drag.mu = C\*rho\*A/\(2\*m\)\n",
        ):
            self.assertRegex(report, line)

    def test_warns_and_succeeds_or_lists_every_error(self):
        slip = self.write("slip.yaml", 'description: "\\e[2J"\ninputs: {k: 1}')
        report = self.malkus("check", slip).stdout
        self.assertIn("slip.yaml:2:10: warning: k: nothing uses", report)
        self.assertNotIn("\x1b", report)
        faulty = self.write(
            "faulty.yaml", "odes:\n" + "".join(f"  x{i}: f(1)\n" for i in range(40))
        )
        self.assertEqual(
            self.malkus("check", faulty, status=2).stderr.count("unknown function"), 40
        )

    def test_json_keeps_the_findings_of_a_model_that_is_too_deep_for_it(self):
        model = {"odes": {"x": 1}}
        for _ in range(31):
            model = {"imports": {"p": model}, "children": {"c": {"use": "p"}}}
        done = self.malkus("check", "-", "--json", stdin=json.dumps(model))
        self.assertEqual(json.loads(done.stdout)["equations"][0]["path"], "c." * 31 + "x")
        self.assertIn('"model" is left out', done.stderr)


class ReadingTest(CommandLineTest):
    def test_files_as_people_save_them_give_the_same_rows(self):
        wanted = self.malkus("simulate", self.write("clean.yaml", CLEAN)).stdout
        self.assertAlmostEqual(table(wanted)["upper.x"][-1], 500 * (1 - np.exp(-0.001)))
        variants = [CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")]
        variants += [
            CLEAN.replace("μ", "é").encode("latin-1"),
            CLEAN.replace("\n", "\r\n").encode(),
            CLEAN.replace("\n", "\t\n\t\n\t# note\n").replace("odes: ", "odes:\t").encode(),
            CLEAN.replace(" ", "\u00a0").encode(),
            f"---\n{CLEAN}...\n".encode(),
            MERGED.encode(),
            json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
        ]
        for variant in variants:
            (self.folder / "variant.yaml").write_bytes(variant)
            self.assertEqual(self.malkus("simulate", "variant.yaml").stdout, wanted, variant)

    def test_the_picture_survives_export(self):
        wanted = {"ring": {"sizes": "buckets.m", "angles": "buckets.theta", "marks": "MARKS_CUPS"}}
        for form in ("yaml", "json"):
            exported = self.malkus("export", "waterwheel", "--to", form).stdout
            checked = json.loads(self.malkus("check", "-", "--json", stdin=exported).stdout)
            self.assertEqual(checked["model"]["picture"], wanted)

    def write_library(self):
        (self.folder / "lib").mkdir()
        (self.folder / "top").mkdir()
        self.write("lib/rate.yaml", "parameters: {k: 2}\noutputs: {r: k}")
        decay = "imports: {rate: rate.yaml}\nchildren: {c: {use: rate}}\nodes: {x: -c.r*x}"
        (self.folder / "lib/decay.yaml").write_bytes(decay.encode("utf-16"))
        return self.write(
            "top/main.yaml",
            "inputs: {unused:, }\nparameters: {k: 5}\n"
            "children: {a: {use: decay}, b: {use: again, replicate: 2}}\n"
            "initial: {a.x: k, b.x: 1}\n"
            "simulation: {t_end: 1, dt: 1, set: {unused: 0}}\n"
            "imports: {decay: ../lib/decay.yaml, again: ./../lib/decay.yaml}",
        )

    def test_client_finds_imports_and_export_writes_them_in_place(self):
        options = [self.write_library(), "--set", "b.c.k=[1, 3]"]
        rows = self.malkus("simulate", *options).stdout
        last = [column[-1] for column in table(rows).values()]
        np.testing.assert_allclose(last, [1, 5 * np.exp(-2), np.exp(-1), np.exp(-3)], rtol=1e-6)
        for form in ("yaml", "json"):
            exported = self.malkus("export", *options, "--to", form).stdout
            self.assertEqual(self.malkus("simulate", "-", stdin=exported).stdout, rows)

    def test_imports_are_found_in_every_encoding(self):
        self.write("größe.yaml", "outputs: {r: 3}")
        model = "imports: {part: größe.yaml}\ninputs: {µ: 2}\nchildren: {c: {use: part}}\n"
        model += "odes: {x: µ*c.r}\nsimulation: {t_end: 1, dt: 1}"
        for name in ("utf-8-sig", "cp1252", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"):
            with self.subTest(name):
                (self.folder / "m.yaml").write_bytes(model.encode(name))
                rows = table(self.malkus("simulate", "m.yaml").stdout)
                np.testing.assert_allclose(rows["x"], [0, 6])

    def test_faults_of_imports_name_their_file(self):
        main = self.write_library()
        for text, message in (
            ("outputs: {r: sine(1)}", r"lib/rate.yaml:1:14: .*sine"),
            ("imports: {x: gone.yaml}\noutputs: {r: 1}", r"lib/rate.yaml:1:14: .*lib/gone.yaml"),
            ("imports: {x: ../top/main.yaml}", r"imports itself.*--max-component-depth"),
        ):
            self.write("lib/rate.yaml", text)
            self.assertRegex(self.malkus("simulate", main, status=2).stderr, message)

    def test_imports_that_multiply_are_refused(self):
        for i in range(30):
            self.write(f"{i}.yaml", f"imports: {{a: {i + 1}.yaml, b: {i + 1}.yaml}}")
        self.write("30.yaml", "odes: {x: 1}")
        self.assertIn("--max-model-bytes", self.malkus("check", "0.yaml", status=2).stderr)

    def test_input_drives_a_port_from_its_column(self):
        model = self.write("m.yaml", "children: {c: {odes: {x: u}}}\nsimulation: {t_end: 3, dt: 1}")
        self.write("u.csv", "time,other,u\n0,9,0\n1,9,2\n2,9,2\n")
        for options, area in (([], [0, 1, 3, 5]), (["--interpolate=hold"], [0, 0, 2, 4])):
            options = [model, "--input", "c.u=u.csv", *options]
            rows = self.malkus("simulate", *options).stdout
            np.testing.assert_allclose(table(rows)["c.x"], area, atol=1e-9)
            exported = self.malkus("export", *options, "--to=yaml").stdout
            self.assertEqual(self.malkus("simulate", "-", stdin=exported).stdout, rows)
        self.write("u.csv", "time,u\n0,1\n1,\n2,1\n")
        error = self.malkus("simulate", model, "--input", "c.u=u.csv", status=2).stderr
        self.assertIn("u.csv:3:", error)

    def test_set_closes_a_loop(self):
        model = self.write("m.yaml", "children: {c: {odes: {x: u}, variables: []}}")
        options = ["--set", "c.u=-2*c.x", "--init", "c.x=1", "--t-end=1"]
        rows = table(self.malkus("simulate", model, *options).stdout)
        np.testing.assert_allclose(rows["c.x"], np.exp(-2 * rows["t"]), rtol=1e-6)


class ExportTest(CommandLineTest):
    def test_export_gives_the_rows_of_its_source(self):
        _, address = self.serve()
        runs = [[path, "--t-end=2"] for path in EXAMPLES]
        for folder in COMPOSITES:
            case = json.loads((folder / "case.json").read_text())
            options = [f"--t-end={case['t_end']}", "--record=" + ",".join(case["record"])]
            options += [f"--{key}={k}={v}" for key in ("set", "init") for k, v in case[key].items()]
            runs += [
                [path, *options] for path in (*folder.glob("*.yaml"), *folder.glob("psymple.json"))
            ]
        for run in runs:
            wanted = self.malkus("simulate", *run, "--server", address).stdout
            for form in ("yaml", "json"):
                text = self.malkus("export", *run, "--to", form, "--server", address).stdout
                rows = self.malkus("simulate", "-", "--server", address, stdin=text).stdout
                self.assertEqual(rows, wanted, f"{run[0]} as {form}")

    def test_options_replace_the_models_under_any_path(self):
        once = ["--init=wheel.omega=1", "--init=buckets.m[2]=1", "--set=k=0.3", "--t-end=1"]
        twice = ["--init=omega=2", "--init=buckets.m=0.1", "--set=k=0.2"]
        self.malkus("export", "waterwheel", "--to=yaml", "-o", "once.yaml", *once)
        self.malkus("export", "once.yaml", "--to=yaml", "-o", "twice.yaml", *twice)
        wanted = self.malkus("simulate", "waterwheel", "--t-end=1", *twice).stdout
        self.assertEqual(self.malkus("simulate", "twice.yaml").stdout, wanted)

    def test_latex_has_the_equations_and_keeps_text_as_text(self):
        model = self.write("m.yaml", "description: \\input{x} 5%\nodes: {theta: -sqrt(theta)/k_1}")
        latex = self.malkus("export", model, "--to=latex").stdout
        self.assertIn(
            r"\frac{\mathrm{d}\,\theta}{\mathrm{d}t} &= \frac{-\sqrt{\theta}}{k_{1}}", latex
        )
        self.assertIn(r"\textbackslash{}input\{x\} 5\%", latex)


class SchemaTest(CommandLineTest):
    schema = json.loads((ROOT / "docs/model.schema.json").read_text())

    def test_accepts_every_example_and_export(self):
        jsonschema.Draft7Validator.check_schema(self.schema)
        for path in EXAMPLES + matching(ROOT, "tests/cases/*/*/model.yaml"):
            for text in (path.read_text(), self.malkus("export", path, "--to=yaml").stdout):
                jsonschema.validate(yaml.safe_load(text), self.schema)

    def test_refuses_what_the_server_does(self):
        for text in (
            "intial: {x: 1}",
            "replicate: 2",
            "format: 2",
            "odes: [x]",
            "children: {a: {name: b}}",
            "submodels: {s: {}}\nchildren: {a: {use: s, odes: {x: 1}}}",
            "directed_wires: [[a]]",
            "events: [{when: t > 1, every: 1, stop: true}]",
            "tables: {f: {x: [1], y: [1], interpolate: cubic}}",
            "clock: {offset: 1}",
            "{unknowns: [z], equations: [z + 1]}",
            "picture: {ring: {marks: cups}}",
            "inputs: {m: [1, 2]}\npicture: {ring: {sizes: m, marks: bars}}",
        ):
            self.assertFalse(jsonschema.Draft7Validator(self.schema).is_valid(yaml.safe_load(text)))
            self.malkus("check", "-", stdin=text, status=2)


class ExampleProgramTest(CommandLineTest):
    def test_falling_object_reaches_its_closed_form(self):
        _, address = self.serve()
        program = Path(MALKUS).parents[1] / "examples/falling_object"
        fall = table(subprocess.check_output([program, address], text=True, timeout=PATIENCE))
        speed = np.sqrt(9.81 / 0.055)
        np.testing.assert_allclose(fall["v"], speed * np.tanh(9.81 * fall["t"] / speed), rtol=1e-6)
