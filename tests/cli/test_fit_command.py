"""`malkus fit` and `malkus distill` as commands: their outputs, refusals and limits."""

import json
import os
import pty
import signal

import numpy as np
from fitting import LORENZ, FittingTest, integrate, rows_of, terms_of
from harness import PATIENCE, ROOT, table, wait_until

CLEAN = rows_of("lorenz")


class FitCommandTest(FittingTest):
    def test_prints_equations_and_a_verdict(self):
        text = self.malkus("fit", self.save(CLEAN)).stdout
        self.assertIn("x' = -10*x + 10*y\n", text)
        self.assertIn("z' = -2.66667*z + 1*x*y\n", text)
        self.assertIn("verdict: good\n", text)

    def test_reads_standard_input_and_npy(self):
        text = self.read(self.save(CLEAN))
        piped = json.loads(self.malkus("fit", "-", "--json", "--no-validate", stdin=text).stdout)
        np.save(self.folder / "data.npy", CLEAN)
        named = self.fit("data.npy", "--states=x=x1,y=x2,z=x3")
        self.assert_equations(piped, LORENZ, 1e-4)
        self.assertEqual(piped["equations"], named["equations"])

    def test_a_spreadsheet_export_gives_the_same_equations(self):
        plain = self.fit(self.save(CLEAN[:500], "t,Angular_speed,y,z"))
        rows = self.read("data.csv").replace(",", ";").replace(".", ",").splitlines()[1:]
        lines = [
            "Rig 3;;;;",
            "Time (s);Angular speed [rad/s];y;z;Remark",
            *(row + ";ok" for row in rows),
        ]
        (self.folder / "rig.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
        result = self.fit("rig.csv")
        self.assertEqual(set(plain["equations"]["Angular_speed"]), {"Angular_speed", "y"})
        self.assertEqual(result["equations"], plain["equations"])
        self.assertIn('"Remark" is skipped', result["notes"][0])

    def test_a_heading_in_any_script_needs_no_byte_order_mark(self):
        for heading in ("время,скорость", "продолжительность,скорость", "时间,第一速度"):
            text = heading + "".join(f"\n{i / 10},{np.exp(-i / 10)}" for i in range(100))
            for name in ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32-le"):
                with self.subTest(heading=heading, encoding=name):
                    (self.folder / "rig.csv").write_bytes(text.encode(name))
                    time, speed = heading.split(",")
                    result = self.fit("rig.csv", "--time", time)
                    self.assert_equations(result, {speed: {speed: -1}}, 1e-3)

    def test_the_surrogate_starts_at_the_first_row_used_and_simulates(self):
        self.malkus("fit", self.save(CLEAN), "--after=3", "-o", "surrogate.yaml")
        run = table(self.malkus("simulate", "surrogate.yaml").stdout)
        self.assertEqual(len(run["t"]), 4600)
        np.testing.assert_allclose(
            np.column_stack(list(run.values()))[:200], CLEAN[400:600], atol=0.01
        )

    def test_the_surrogate_imports_with_its_input_as_a_port(self):
        rows = integrate(
            lambda t, x: [3 * np.sin(t * t / 20) - 2 * x], [1], np.arange(800) * 0.02, 2
        )
        data = self.save(np.c_[rows, np.sin(rows[:, 0] ** 2 / 20)], "t,x,u")
        self.malkus("fit", data, "--inputs=u", "-o", "plant.yaml")
        loop = "{imports: {p: plant.yaml}, children: {plant: {use: p, with: {u: 1 - plant.x}}}}"
        run = table(self.malkus("simulate", self.write("loop.yaml", loop), "--t-end=10").stdout)
        self.assertAlmostEqual(run["plant.x"][-1], 3 / 5, places=4)

    def test_the_report_stands_alone_and_keeps_text_as_text(self):
        self.malkus("fit", self.save(CLEAN, name="<b>.csv"), "--ensemble=10", "--report=r.html")
        page = self.read("r.html")
        for part in [
            "Data against surrogate",
            "Phase portraits",
            "number of terms",
            "&lt;b&gt;.csv",
        ]:
            self.assertIn(part, page)
        self.assertEqual(page.count("<figure"), 6)
        self.assertNotRegex(page, r"<b>|<script|src=")

    def test_refusals_say_why_and_the_server_keeps_serving(self):
        _, address = self.serve("--max-terms=100", "--max-fit-bytes=1000000")
        data = self.save(CLEAN)
        cases = [
            (["absent.csv"], "cannot read absent.csv"),
            ([self.write("bad.csv", "t,x\n0,1\n1,two\n2,3\n")], 'bad.csv:3:2: "two"'),
            ([self.save(CLEAN[:5], name="short.csv")], "too few rows"),
            ([self.write("flat.csv", "t,x\n0,1\n1,1\n2,1\n")], "every state is constant"),
            ([data, self.save(CLEAN[:, :3], "t,x,y", "xy.csv")], 'xy.csv has no column "z"'),
            ([data, "--states=x,x"], "x is named twice"),
            ([data, "--states=t"], "column of time"),
            ([data, "--after=1000"], "no whole row at or after t = 1000"),
            ([data, "--terms=sin(w)"], '"w"'),
            ([data, "--terms=log(x)"], '"log(x)" is undefined at t = 0'),
            ([data, "--terms=[x, y]"], "array"),
            ([data, "--exclude=x:x**5"], "not a candidate"),
            ([data, "--fix=x=1"], "STATE:TERM=NUMBER"),
            ([data, "--fix=q:x=1"], '"q" is not a state'),
            ([data, "--ridge=1"], "needs --threshold"),
            ([data, "--threshold=-1"], "not negative"),
            ([data, "--ensemble=1"], "2 to 10000"),
            ([data, "--degree=9"], "--max-terms"),
            ([data, "--fourier=4000000000"], "--max-terms"),
            ([data] * 4, "--max-fit-bytes"),
            ([data, "-o", data], "is being read"),
        ]
        for arguments, message in cases:
            with self.subTest(arguments):
                done = self.malkus("fit", *arguments, "--server", address, status=2)
                self.assertIn(message, done.stderr)
        self.assert_equations(self.fit(data, "--server", address), LORENZ, 1e-4)

    def test_an_interrupt_stops_the_work_and_keeps_the_old_file(self):
        _, address = self.serve()
        rows = np.c_[np.arange(20_000), np.random.RandomState(0).standard_normal((20_000, 12))]
        np.save(self.folder / "wide.npy", rows)
        old = self.write("old.yaml", "kept")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        states = "--states=" + ",".join(f"x{i}" for i in range(1, 10))
        options = ["--degree=5", states, "-o", old, "--server", address]
        client = self.start("fit", "wide.npy", *options, stderr=terminal, env={"TERM": "xterm"})
        os.close(terminal)
        wait_until(lambda: b"fitting" in os.read(screen, 4096))
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.wait(PATIENCE), 130)
        # The log has the call once its handler has returned.
        wait_until(lambda: "method=FitStream status=CANCELLED" in self.read("server.log"))
        self.assertEqual(self.read(old), "kept")


class DistillTest(FittingTest):
    def distill(self, *arguments):
        return json.loads(self.malkus("distill", *arguments, "--json").stdout)

    def test_the_waterwheel_gives_seven_terms_and_its_attractor(self):
        result = self.distill("waterwheel", "--states=omega,x_cm,y_cm")
        expected = {
            "omega": {"omega": -1 / 3, "x_cm": -5 / 6},
            "x_cm": {"x_cm": -0.1, "omega*y_cm": -1},
            "y_cm": {"1": 0.0996, "y_cm": -0.1, "omega*x_cm": 1},
        }
        self.assert_equations(result, expected, 0.01)
        self.assertEqual(result["validation"]["verdict"], "good")
        self.assertEqual(result["unused"][0]["cause"], "other_law")
        for state, deviation in {"omega": 0.464, "x_cm": 0.241, "y_cm": 0.238}.items():
            figures = result["validation"]["statistics"][state]
            self.assertAlmostEqual(figures["surrogate_std"] / figures["data_std"], 1, delta=0.05)
            self.assertAlmostEqual(figures["surrogate_std"] / deviation, 1, delta=0.05)

    def test_the_kinks_of_a_driven_wheel_are_no_glitches(self):
        states = "--states=omega,mx=moment_x,my=moment_y"
        drive = "--set=u=1 + 0.3*sin(0.31*t) + 0.2*sin(0.113*t + 1)"
        result = self.distill("waterwheel", states, "--inputs=u", drive)
        self.assertEqual(set(result["equations"]["my"]), {"u", "my", "omega*mx"})
        self.assertNotIn("glitch", [span["cause"] for span in result["unused"]])
        self.assertEqual(result["validation"]["verdict"], "good")

    def test_renames_states_and_records_a_driven_input(self):
        model = self.write(
            "m.yaml",
            "{inputs: {u: 0}, children: {c: {odes: {x: u - x**2}, initial: {x: 1}, forward: [u]}}}",
        )
        result = self.distill(
            model, "--states=level=c.x", "--inputs=u", "--set=u=2 + sin(t*t/10)", "--t-end=20"
        )
        self.assert_equations(result, {"level": {"u": 1, "level**2": -1}}, 1e-4)

    def test_states_default_to_what_the_model_records(self):
        result = self.distill(ROOT / "examples/published_surrogate.yaml", "--t-end=500")
        self.assertEqual(
            terms_of(result["equations"]),
            {"x": {"x", "y"}, "y": {"y", "x*z"}, "z": {"1", "z", "x*y"}},
        )

    def test_a_wrong_path_and_a_failed_run_have_their_statuses(self):
        self.assertIn(
            "omega", self.malkus("distill", "waterwheel", "--states=omeg", status=2).stderr
        )
        self.assertIn(
            "--max-fit-bytes", self.malkus("distill", "waterwheel", "--dt=1e-6", status=2).stderr
        )
        model = self.write("m.yaml", "{odes: {x: x**2}, initial: {x: 1}}")
        done = self.malkus("distill", model, "--t-end=2", "--stats", status=1)
        self.assertIn("at t = ", done.stderr)
        self.assertGreater(json.loads(done.stderr.splitlines()[-1])["steps"], 0)
