"""The standard blocks, each against a closed form or a recurrence."""

import json
import math

import numpy as np
import yaml
from harness import ROOT, CommandLineTest, matching, table
from scipy import linalg, signal

BLOCKS = matching(ROOT, "server/language/std/*.yaml")


def block(name, replicate=None, **inputs):
    child = {"use": f"std.{name}", "with": inputs}
    return child if replicate is None else {**child, "replicate": replicate}


def play(u, width):
    """Return a backlash's output for samples that include each turn and both sides of each jump."""
    y = [u[0]]
    for value in u[1:]:
        y.append(min(max(y[-1], value - width / 2), value + width / 2))
    return np.array(y)


class BlockTest(CommandLineTest):
    def runs(self, children, record, t_end, dt, *options, **keys):
        """Yield the times and then the columns, once for each solver."""
        model = json.dumps({"children": children, **keys})
        for solver in ("auto", "cvode"):
            done = self.malkus(
                *("simulate", "-", "--rtol=1e-10", f"--solver={solver}", *options),
                *(f"--record={record}", f"--t-end={t_end}", f"--dt={dt}"),
                stdin=model,
            )
            self.assertEqual(done.stderr, "")
            yield table(done.stdout).values()

    def assert_close(self, got, expected, tolerance=1e-7):
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)

    def refusal(self, model, *options):
        return self.malkus("check", self.write("m.yaml", model), *options, status=2).stderr


class LibraryTest(BlockTest):
    def test_each_block_is_listed_with_its_ports(self):
        text = self.malkus("models").stdout
        listed = {
            m["name"]: m for m in json.loads(self.malkus("models", "--json").stdout)["models"]
        }
        for path in BLOCKS:
            name, source = f"std.{path.stem}", yaml.safe_load(path.read_text())
            self.assertEqual(listed[name]["source"], path.read_text())
            ports = {port["name"]: port["description"] for port in listed[name]["ports"]}
            self.assertEqual(set(ports), {*source["inputs"], "y"})
            for words in (f"{name}  {source['description']}", *ports.values()):
                self.assertIn(words, text)
        self.assertRegex(text, r"input +pole = 100 ")
        self.assertEqual(self.malkus("models", "std.pid").stdout, listed["std.pid"]["source"])

    def test_no_block_warns_or_sees_its_users_names(self):
        values = {"A": [[-1]], "B": [[1]], "C": [[1]], "num": [1], "den": [1, 1]}
        children = {}
        for path in BLOCKS:
            inputs = yaml.safe_load(path.read_text())["inputs"]
            needed = {key: values.get(key, 1) for key, value in inputs.items() if value is None}
            children[path.stem] = block(path.stem, **needed)
        model = {"children": children, "time": "s", "parameters": {"u": 1}, "outputs": {"w": "u"}}
        report = self.malkus("check", "-", "--json", stdin=json.dumps(model)).stdout
        self.assertEqual(json.loads(report)["problems"]["problems"], [])

    def test_a_library_of_ones_own(self):
        self.write("lib.yaml", "{parameters: {k: 2}, submodels: {step: {outputs: {y: k*t}}}}")
        children = {"a": {"use": "lib.step"}, "b": {"use": "std.step"}}
        for t, a, b in self.runs(
            children,
            "a.y,b.y",
            1,
            0.5,
            "--set=a.k=3",
            imports={"lib": "lib.yaml", "std": "lib.yaml"},
        ):
            self.assert_close([a, b], [3 * t, 2 * t])

    def test_wrong_names(self):
        for keys, use, words in [
            ("", "std.pdi", 'no standard block "std.pdi"; did you mean "std.pid"'),
            ("", "pid", 'did you mean "std.pid"'),
            ("submodels: {std: {}}", "std.pid", "hides the standard blocks"),
            ("imports: {std: {}}", "std.pid", "hides the standard blocks"),
            ("imports: {lib: {submodels: {tank: {}}}}", "lib.tnak", 'did you mean "lib.tank"'),
        ]:
            message = self.refusal(f"children: {{a: {{use: {use}}}}}\n{keys}")
            self.assertRegex(message, f"^m.yaml:1:21: .*{words}")

    def test_a_fault_lies_in_the_users_text(self):
        system = {"u": [1], "A": [[0, 1], [0, 0]], "B": [[0], [1]], "C": [[1, 0]]}
        for name, inputs, culprit, words in [
            ("transfer_function", {"u": 1, "den": [1], "num": [1, 2]}, "num", "no longer than den"),
            ("transfer_function", {"u": 1, "num": 1, "den": [0, 1]}, "den", "first is not 0"),
            ("transfer_function", {"num": 1, "den": [1, 1, 1], "u": [1, 2]}, "u", "have 1 element"),
            ("state_space", system | {"A": [[0, 1]]}, "A", "square"),
            ("state_space", system | {"B": [[1]]}, "B", "a row for each row of A"),
            ("state_space", system | {"C": [[1, 0, 0]]}, "C", "a column for each row of A"),
            ("state_space", system | {"D": [[1, 0]]}, "D", "the columns of B"),
            ("state_space", system | {"u": [1, 2]}, "u", "have 1 element"),
            ("sample_hold", {"u": 1, "period": 0}, "period", "above 0"),
            ("rate_limiter", {"u": 1, "up": 1, "down": -1}, "down", "down > 0 is required"),
            ("backlash", {"u": 1, "width": -1}, "width", "width >= 0"),
            ("relay", {"u": 1, "on_at": 0, "off_at": 1}, "off_at", "off_at <= on_at"),
            ("pid", {"u": 1, "high": -1, "low": 1}, "low", "low <= high"),
            ("prbs", {"period": 1, "bits": 50}, "bits", "from 2 to 20"),
        ]:
            with self.subTest(f"{name} {inputs}"):
                lines = [f"      {key}: {value}" for key, value in inputs.items()]
                head = f"children:\n  a:\n    use: std.{name}\n    with:\n"
                message = self.refusal(head + "\n".join(lines))
                line = 5 + list(inputs).index(culprit)
                self.assertRegex(message, rf"^m.yaml:{line}:\d+: error: a.{culprit}: in std.{name}")
                self.assertIn(words, message)
                self.assertEqual(message.count("error:"), 1, message)

    def test_a_sweep_fails_only_the_runs_that_break_a_requirement(self):
        model = json.dumps({"children": {"a": block("low_pass", u=1, tau=1)}})
        done = self.malkus("sweep", "-", "--vary=a.tau=-1,1", "--t-end=1", stdin=model)
        self.assertRegex(done.stderr, "1 of 2 runs failed; run 0 .* of a.y requires is false")

    def test_an_export_keeps_the_name(self):
        exported = self.malkus("export", "motor", "--to=yaml").stdout
        self.assertEqual(yaml.safe_load(exported)["children"]["pid"]["use"], "std.sampled_pid")
        self.assertNotIn("imports", exported)
        again = self.malkus("simulate", "-", stdin=exported).stdout
        self.assertEqual(again, self.malkus("simulate", "motor").stdout)


class SourceTest(BlockTest):
    def test_step_pulse_and_chirp(self):
        children = {
            "step": block("step", 2, at=[1, 2.1], before=-1, after=3),
            "pulse": block("pulse", period=2, duty=0.25, at=1, amplitude=3),
            "chirp": block("chirp", f0=0.5, f1=2, duration=4, amplitude=2),
            "area": block("integrator", u="pulse.y"),
        }
        for t, *steps, pulse, chirp, area in self.runs(
            children, "step.y,pulse.y,chirp.y,area.y", 6, 0.125
        ):
            self.assert_close(steps, [np.where(t >= at, 3, -1) for at in (1, 2.1)])
            self.assert_close(pulse, 3 * (t >= 1) * ((t - 1) % 2 < 0.5))
            self.assert_close(area, 3 * sum(np.clip(t - at, 0, 0.5) for at in (1, 3, 5)))
            turns = np.where(t < 4, 0.5 * t + 1.5 * t**2 / 8, 5 + 2 * (t - 4))
            self.assert_close(chirp, 2 * np.sin(2 * math.pi * turns))

    def test_prbs_has_the_longest_period_and_a_flat_spectrum(self):
        children = {"a": block("prbs", 7, period=1, bits="index + 2", amplitude=2)}
        for _, *columns in self.runs(children, "a.y", 510, 1):
            for bits, y in enumerate(columns, 2):
                n = 2**bits - 1
                self.assert_close(y[n : 2 * n], y[:n])
                self.assert_close(abs(np.fft.fft(y[:n] / 2)) ** 2, [1] + [n + 1] * (n - 1))

    def test_the_longer_registers_repeat_no_sooner(self):
        children = {"a": block("prbs", 19, period=1, bits="index + 2")}
        model = {"children": children, "simulation": {"record": ["a.register"]}}
        # The order of the register divides 2**bits - 1, and no quotient of that by a prime.
        lengths = [2**bits - 1 for bits in range(2, 21)]
        divisors = [[d for d in range(1, n + 1) if n % d == 0] for n in lengths]
        times = sorted({d for each in divisors for d in each})
        options = ("simulate", "-", "--times=" + ",".join(map(str, times)))
        t, *registers = table(self.malkus(*options, stdin=json.dumps(model)).stdout).values()
        for n, register in zip(lengths, registers):
            self.assertEqual(t[register == 1][0], n)

    def test_a_row_on_the_edge_of_a_pulse_is_after_it(self):
        for _, y in self.runs({"b": block("pulse", period=0.2)}, "b.y", 50, 0.1):
            self.assert_close(y, np.arange(501) % 2 == 0)

    def test_a_block_of_one_channel_refuses_several(self):
        for child in (
            block("white_noise", period=1, sigma=[1, 1]),
            block("transfer_function", u=1, num=[[1, 2], [3, 4]], den=[1] * 5),
        ):
            self.assertRegex(self.refusal(json.dumps({"children": {"b": child}})), "sigma|num")

    def test_a_pi_controller_is_not_stiff(self):
        model = json.dumps({"children": {"c": block("pid", u="sin(t)", ki=1)}})
        done = self.malkus("simulate", "-", "--t-end=100", "--stats", stdin=model)
        self.assertEqual(json.loads(done.stderr)["solver"], "taylor")
        self.assertLess(json.loads(done.stderr)["steps"], 300)

    def test_white_noise(self):
        children = {"a": block("white_noise", 2, period=0.5, sigma=[1, 3])}
        for _, one, three in self.runs(children, "a.y", 4000, 0.25):
            self.assert_close(one[1::2], one[:-1:2], 0)
            draws = np.array([one[::2], three[::2] / 3, np.roll(one[::2], 1)])
            self.assert_close(draws.mean(axis=1), 0, 0.05)
            self.assert_close(np.cov(draws), np.eye(3), 0.06)


class LinearTest(BlockTest):
    RATIOS = (
        ([1, 2], [1, 3, 3, 1]),
        ([2, 1, 3], [4, 1, 2]),
        (3, [2, 1]),
        ([0, 1], [1, 1]),
        ([3], [2]),
        (3, 2),
        ([1, 0], np.poly(-np.linspace(0.5, 2, 9)).tolist()),
    )
    A, B = np.array([[0, 1, 0], [-2, -1, 1], [0, 0, -0.5]]), np.array([[0, 1], [1, 0], [2, -1]])
    C, D = np.array([[1, 0, 1], [0, 2, 0]]), np.array([[0.5, 0], [1, 2]])

    def step_response(self, num, den, t):
        num, den = np.trim_zeros(np.atleast_1d(num), "f"), np.atleast_1d(den)
        return signal.step((num, den), T=t)[1] if len(den) > 1 else num[0] / den[0] + 0 * t

    def system(self, name, **inputs):
        matrices = {key: getattr(self, key).tolist() for key in "ABCD"}
        return block(name, **(matrices | inputs))

    def test_transfer_functions(self):
        children = {
            f"g{i}": block("transfer_function", u=1, num=num, den=den)
            for i, (num, den) in enumerate(self.RATIOS)
        }
        for t, *columns in self.runs(children, ",".join(f"{g}.y" for g in children), 8, 0.5):
            self.assert_close(columns, [self.step_response(*ratio, t) for ratio in self.RATIOS])

    def test_copies_share_a_polynomial_unless_it_reads_the_index(self):
        inner = block("transfer_function", u=1, num=[1, 0, 2], den="[1, 1 + index, 1]")
        children = {
            "a": block("transfer_function", 3, u=[1, 2, 3], num=[1], den=[1, 2, 1]),
            "b": block("transfer_function", 3, u=1, num="1 + index", den=[1, 2, 1]),
            "c": {"replicate": 3, "children": {"g": inner}, "outputs": {"y": "g.y"}},
        }
        for t, *columns in self.runs(children, "a.y,b.y,c.y", 5, 0.5):
            scaled = [k * (1 - (1 + t) * np.exp(-t)) for k in (1, 2, 3)]
            damped = [self.step_response([1, 0, 2], [1, k, 1], t) for k in (1, 2, 3)]
            self.assert_close(columns, scaled + scaled + damped)

    def test_a_strictly_proper_block_closes_no_algebraic_loop(self):
        children = {
            "a": block("transfer_function", u="sign(1 - a.y)", num=[0, 1], den=[1, 0]),
            "b": block("state_space", u="[sign(1 - b.y[0])]", A=[[0]], B=[[1]], C=[[1]], D=[[0]]),
            "c": block("transfer_function", u="1 - c.y", num=[1, 0], den=[1, 1]),
        }
        for t, a, b, c in self.runs(children, "a.y,b.y,c.y", 3, 0.25):
            self.assert_close([a, b, c], [np.minimum(t, 1), np.minimum(t, 1), np.exp(-t / 2) / 2])

    def test_state_space(self):
        siso = {"A": [[0, 1], [-1, 0]], "B": [0, 1], "C": [1, 0]}
        inner = self.system("state_space", u="[1, -2]*(1 + index)")
        children = {
            "a": self.system("state_space", u=[1, -2]),
            "b": self.system("state_space", u="[1, -2] - b.y"),
            "c": {"replicate": 2, "children": {"g": inner}, "outputs": {"y": "g.y[1]"}},
            "d": block("state_space", 2, u=[1, 2], **siso),
        }

        def response(a, b, c, d, times):
            x = [linalg.solve(a, (linalg.expm(a * t) - np.eye(3)) @ b @ [1, -2]) for t in times]
            return (np.array(x) @ c.T + d @ [1, -2]).T

        a, b, c, d, loop = self.A, self.B, self.C, self.D, linalg.inv(np.eye(2) + self.D)
        for t, *columns in self.runs(children, "a.y,b.y,c.y,d.x", 2, 0.25):
            plain = response(a, b, c, d, t)
            closed = response(a - b @ loop @ c, b @ loop, loop @ c, loop @ d, t)
            self.assert_close(columns[:6], [*plain, *closed, plain[1], 2 * plain[1]])
            self.assert_close(columns[6:8], [1 - np.cos(t), 2 - 2 * np.cos(t)])

    def test_low_pass_and_integrator(self):
        children = {
            "a": block("low_pass", 2, u=1, tau=[0.5, 2], y0=3),
            "b": block("integrator", u="cos(t)", y0=1),
            "c": block("integrator", 2, u="cos(t)", low=-0.5, high=[0.5, 2]),
        }
        for t, fast, slow, free, tight, loose in self.runs(children, "a.y,b.y,c.y", 6, 0.25):
            self.assert_close([fast, slow], [1 + 2 * np.exp(-t / tau) for tau in (0.5, 2)])
            self.assert_close(free, 1 + np.sin(t))
            s, rising, again = np.sin(t), t < math.pi / 2, t > 1.5 * math.pi
            falling = np.where(rising, np.minimum(s, 0.5), np.maximum(s - 0.5, -0.5))
            self.assert_close(tight, np.where(again, s + 0.5, falling))
            self.assert_close(loose, np.where(again, s + 0.5, np.maximum(s, -0.5)))

    def test_pid(self):
        children = {"a": block("pid", 2, u=1, kp=2, ki=[3, 0], kd=0.5, pole=4)}
        for t, *columns in self.runs(children, "a.y", 2, 0.125):
            self.assert_close(columns, [2 + ki * t + 2 * np.exp(-4 * t) for ki in (3, 0)])

    def test_pid_does_not_wind_up(self):
        limits = {"kp": 1, "ki": 1, "low": -2, "high": 2}
        children = {
            "a": block("pid", 2, u="[1, -1]*if(t < 10, 1, -1)", **limits),
            "b": block("pid", u="3 - t/4", **limits),
            "c": block("sampled_pid", u="if(t < 10, 1, -1)", period=0.25, **limits),
        }
        for t, up, down, ramp, sampled in self.runs(children, "a.y,b.y,c.y", 14, 0.25):
            expected = np.where(t < 10, np.minimum(1 + t, 2), np.maximum(10 - t, -2))
            self.assert_close([up, -down, sampled], [expected] * 3)
            # From t = 4 the integral grows just enough to stay at the limit, until u' + u = 0.
            self.assert_close(ramp, 2 - np.maximum(t - 11, 0) ** 2 / 8)

    def test_sampled_blocks(self):
        clocked = {"u": "cos(t)", "period": 0.5}
        small = {"A": (self.A / 2).tolist(), "u": "[cos(t), 1]", "period": 0.5}
        children = {
            "hold": block("sample_hold", 2, offset=[0, 0.25], **clocked),
            "late": block("unit_delay", y0=7, **clocked),
            "g": block("sampled_transfer_function", num=[2, 1], den=[2, -1, 0.5], **clocked),
            "h": block("sampled_transfer_function", 2, num=[1, 0], den=[1, -0.5], **clocked),
            "pid": block("sampled_pid", kp=2, ki=3, kd=0.5, pole=4, **clocked),
            "s": self.system("sampled_state_space", **small),
            "loop": block(
                "sampled_transfer_function", u="1 - loop.y", num=0.5, den=[1, -1], period=0.5
            ),
        }
        record = ",".join(f"{name}.y" for name in children)
        for t, now, shifted, late, g, h0, h1, pid, s0, s1, loop in self.runs(
            children, record, 5, 0.5
        ):
            u = np.cos(t)
            self.assert_close([now, shifted], [u, np.cos(t - 0.25) * (t > 0)])
            self.assert_close(late, [7, *u[:-1]])
            self.assert_close(g, signal.lfilter([0, 2, 1], [2, -1, 0.5], u))
            self.assert_close([h0, h1], [signal.lfilter([1], [1, -0.5], u)] * 2)
            integral = signal.lfilter([0, 0.5], [1, -1], u)
            self.assert_close(pid, 2 * u + 3 * integral + 0.5 * signal.lfilter([4, -4], [3, -1], u))
            system = (self.A / 2, self.B, self.C, self.D, 0.5)
            self.assert_close([s0, s1], signal.dlsim(system, np.c_[u, 1 + 0 * u])[1].T)
            self.assert_close(loop, 1 - 0.5 ** (2 * t))


class NonlinearTest(BlockTest):
    def test_dead_zone_and_quantizer(self):
        children = {
            "a": block("dead_zone", u="t - 2", width=1),
            "b": block("quantizer", u="t - 2", step=0.5),
            "area": block("integrator", u="b.y"),
        }
        for t, a, b, area in self.runs(children, "a.y,b.y,area.y", 4, 0.2):
            self.assert_close(a, np.sign(t - 2) * np.maximum(abs(t - 2) - 0.5, 0))
            self.assert_close(b, np.round(2 * (t - 2)) / 2)
            jumps = 0.25 + 0.5 * np.arange(8)
            self.assert_close(area, -2 * t + sum(0.5 * np.maximum(t - at, 0) for at in jumps))

    def test_a_dead_zone_of_no_width_has_its_derivative_on_both_sides(self):
        model = "{children: {a: {use: std.dead_zone, with: {u: t - 2, width: 0}}}}"
        options = ("--times=1,3", "--record=a.y", "--sensitivity=a.width")
        rows = table(self.malkus("simulate", "-", *options, stdin=model).stdout)
        self.assertEqual(list(rows["d(a.y)/d(a.width)"]), [0.5, -0.5])

    def test_memory_is_exact_on_any_scale(self):
        edges = [at + side for at in (0.7, 3.05, 6.55, 9.1, 9.1001) for side in (-1e-12, 1e-12)]
        rows = np.arange(49) / 4
        fine = np.unique([*rows, *edges, *(np.arange(8) * math.pi / 2)])
        u = 5 + np.sin(fine) + 0.01 * (fine > 0.7) + 2 * (fine > 3.05) - 3 * (fine > 6.55)
        u += 3 * (fine > 9.1) * (fine < 9.1001)
        text = (
            "5 + sin(s) + 0.01*(s > 0.7) + 2*(s > 3.05) - 3*(s > 6.55) + 3*(s > 9.1 and s < 9.1001)"
        )
        for speed, size in ((1, 1), (1e-7, 1e5), (1e8, 1e-6)):
            ramp = f"{size}*(2 + if(s < 1, 0, if(s < 5, 3, s/4 - 1.25)))"
            children = {
                "gear": block("backlash", 3, u=f"{size}*({text})", width=f"{size}*[0.4, 0, 1.5]"),
                "servo": block("rate_limiter", u=ramp, up=2 * size * speed, down=size * speed / 2),
                "relay": block("relay", u=f"{size}*cos(s)", on_at=size / 2, off_at=-size / 2),
            }
            for _, *gears, servo, relay in self.runs(
                children,
                "gear.y,servo.y,relay.y",
                12 / speed,
                0.25 / speed,
                parameters={"s": f"{speed}*t"},
            ):
                for y, width in zip(gears, (0.4, 0, 1.5)):
                    self.assert_close(y / size, play(u, width)[np.searchsorted(fine, rows)])
                after = np.maximum(3 - (rows - 5) / 2, rows / 4 - 1.25)
                expected = np.where(rows < 5, np.clip(2 * (rows - 1), 0, 3), after)
                self.assert_close(servo / size, 2 + expected)
                self.assert_close(relay, np.cos(rows - math.pi / 6) > 0)

    def test_rate_limiter_lets_go_of_a_fast_input(self):
        children = {"a": block("rate_limiter", 2, u="1 + t**2", up=[2, 100], down=1)}
        for t, slow, fast in self.runs(children, "a.y", 5, 0.25, "--t-start=-2"):
            # It falls from 5 until it meets the parabola at t = 1, where that is as fast as `up`.
            self.assert_close(slow, np.where(t < 1, 3 - t, 2 * t))
            self.assert_close(fast, np.where(t < 1, 3 - t, 1 + t**2))

    def test_relay_at_the_start(self):
        children = {"a": block("relay", 4, u="[2, 0.5, -1.1, 1] + t", on_at=1, off_at=0)}
        for t, *columns in self.runs(children, "a.y", 3, 0.4):
            self.assert_close([y[1:] for y in columns], [t[1:] > at for at in (0, 0.5, 2.1, 0)])
            self.assert_close([y[0] for y in columns[:3]], [1, 0, 0])

    def test_feedback(self):
        children = {
            "relay": block("relay", u="x", on_at=1, off_at=-1),
            "servo": block("rate_limiter", u="-v", up=0.5, down=0.5),
            "gear": block("backlash", u="q", width=1),
        }
        odes = {"x": "1 - 2*relay.y", "v": "servo.y", "q": "p", "p": "-gear.y"}
        record = "x,servo.y,gear.y"
        keys = {"odes": odes, "initial": {"v": 1, "p": 1}}
        for t, x, servo, gear in self.runs(children, record, 9, 0.25, **keys):
            self.assert_close(x, abs((t - 1) % 4 - 2) - 1)
            # y = t/2 - 1 meets -v again at t = 2, where both are 0.
            self.assert_close(servo, np.minimum(t / 2 - 1, 0))
            # The shaft takes up the play, swings for a quarter turn, and falls back across it.
            turn = 0.5 + math.pi / 2
            loose = t < turn + math.sqrt(2)
            self.assert_close(gear[loose], np.sin(np.clip(t - 0.5, 0, math.pi / 2))[loose])

    def test_plays_in_a_row_add_up(self):
        children = {
            "a": block("backlash", u="sin(t)", width=0.4),
            "b": block("backlash", u="a.y", width=0.6),
            "c": block("rate_limiter", u="b.y", up=2, down=2),
        }
        for t, b, c in self.runs(children, "b.y,c.y", 100, 0.5):
            fine = np.unique([*t, *(np.arange(64) * math.pi / 2)])
            self.assert_close([b, c], [play(np.sin(fine), 1)[np.searchsorted(fine, t)]] * 2)

    def test_events_elsewhere_disturb_no_block_that_is_pushed_or_limited(self):
        children = {
            "a": block("backlash", 20, u="1000*(index > 9) + sin(t*(1 + index/20))", width=0.4),
            "b": block("rate_limiter", 20, u="a.y", up=3, down=3),
            "pid": block("pid", u="3 - t/4", kp=1, ki=1, high=2),
            "area": block("integrator", u="pid.y"),
        }
        keys = {"odes": {"n": 0}, "events": [{"every": 0.03, "set": {"n": "n + 1"}}]}
        for t, area, *columns in self.runs(children, "area.y,b.y", 10, 0.5, **keys):
            self.assert_close(area, 2 * t)
            for i, y in enumerate(columns):
                phase = t * (1 + i / 20)
                fine = np.unique([*phase, *(np.arange(14) * math.pi / 2)])
                expected = play(np.sin(fine), 0.4)[np.searchsorted(fine, phase)]
                self.assert_close(y, 1000 * (i > 9) + expected, 1e-6)

    def test_a_play_behind_a_rate_limiter_behind_a_clock(self):
        children = {
            "hold": block("sample_hold", u="sin(t)", period=0.25),
            "servo": block("rate_limiter", u="hold.y", up=2, down=3),
            "gear": block("backlash", u="servo.y", width=0.3),
            "lag": block("low_pass", u="gear.y", tau=1),
        }
        # The servo reaches each sample before the next is taken.
        for t, servo, gear in self.runs(children, "servo.y,gear.y", 30, 0.25):
            u = np.sin(np.maximum(t - 0.25, 0))
            self.assert_close([servo, gear], [u, play(u, 0.3)])

    def test_memory_starts_where_its_own_feedback_puts_it(self):
        children = {
            "a": block("backlash", u="1 + t - 2*a.y", width=1),
            "b": block("rate_limiter", u="1 + t - 2*b.y", up=0.25, down=1),
        }
        for t, a, b in self.runs(children, "a.y,b.y", 2, 0.25):
            self.assert_close([a, b], [np.maximum(1, t + 0.5) / 3, 1 / 3 + t / 4])

    def test_memory_behind_a_sampled_input(self):
        children = {
            "hold": block("sample_hold", u="3 + 2*sin(t)", period=0.5),
            "gear": block("backlash", u="hold.y", width=1),
            "servo": block("rate_limiter", u="hold.y", up=1, down=1),
            "relay": block("relay", u="hold.y", on_at=2.5, off_at=2),
        }
        for t, u, gear, servo, relay in self.runs(
            children, "hold.y,gear.y,servo.y,relay.y", 7, 0.5
        ):
            self.assert_close(gear, play(u, 1))
            expected = [3]
            for goal in u[:-1]:
                expected.append(expected[-1] + np.clip(goal - expected[-1], -0.5, 0.5))
            self.assert_close(servo, expected)
            self.assert_close(relay, (t < 4) | (t > 6))


class MotorTest(BlockTest):
    def test_the_example_follows_its_recurrence(self):
        # The motor is linear, and its voltage and load are constant for each half of a period.
        system = np.zeros((4, 4))
        system[:2] = [[-100, -5, 50, 0], [100, -0.1, 0, -1000]]
        half = linalg.expm(0.005 * system)[:2]
        for solver in ("auto", "cvode"):
            options = ("--dt=0.01", "--rtol=1e-10", "--record=noise.y,motor.speed,pid.y")
            done = self.malkus("simulate", "motor", f"--solver={solver}", *options)
            _, noise, speed, drive = table(done.stdout).values()
            x, integral, filtered, sent, speeds = np.zeros(2), 0, 0, [0, 0], []
            for k, draw in enumerate(noise):
                speeds.append(x[1])
                error = 50 - 0.5 * round((x[1] + draw) / 0.5)
                slope = (error - filtered) * 50
                rest = 0.3 * error + 0.003 * slope
                sent.append(np.clip(rest + integral, -12, 12))
                room = min(integral, -12 - rest), max(integral, 12 - rest)
                integral = np.clip(integral + 0.02 * error, *room)
                filtered += 0.01 * slope
                for voltage in sent[-3:-1]:
                    x = half @ [*x, voltage, 0.1 * (k >= 100)]
            self.assert_close([speed, drive], [speeds, sent[2:]], 1e-5)
            self.assert_close([speed[80:100].mean(), speed[-20:].mean()], 50, 0.5)
