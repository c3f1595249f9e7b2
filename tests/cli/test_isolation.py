"""What one request does, or what befalls it, harms no other."""

import json
import os
import random
import resource
import signal
import threading
from pathlib import Path

import grpc
import numpy as np
import stubs
from harness import (
    DECAY,
    ENDLESS,
    MEASURES_MEMORY,
    PATIENCE,
    CommandLineTest,
    has_ended,
    helpers,
    table,
    wait_until,
)


def slow_to_compile(states):
    """Return a model of many scalar equations, no two alike."""
    pick = random.Random(states).choice
    functions, names = ("sin", "cos", "atan", "tanh", "erf"), [f"x{i}" for i in range(states)]

    def term():
        return f"{pick(functions)}({pick(names)} {pick('+-*')} {pick(names)})"

    odes = {name: f"{term()} {pick('+-*')} {term()} - {name}" for name in names}
    return json.dumps({"odes": odes, "simulation": {"t_end": 0.01, "record": ["x0"]}})


def wide(copies, terms=1):
    """Return a model whose memory grows with both numbers, and whose code does not."""
    rate = " + ".join(f"sin({k + 2}*x)" for k in range(terms))
    cell = {"replicate": copies, "odes": {"x": rate}, "initial": {"x": "index/count"}}
    simulation = {"t_end": 1e-3, "dt": 1e-3, "record": ["total"]}
    outputs = {"total": "sum(cells.x)"}
    return json.dumps({"children": {"cells": cell}, "outputs": outputs, "simulation": simulation})


def request(model, **options):
    return stubs.SimulateRequest(
        model={"text": {"file": {"content": model.encode()}}}, options=options
    )


class IsolationTest(CommandLineTest):
    def open(self, *flags):
        self.server, self.address = self.serve(*flags)
        self.channel = self.enterContext(grpc.insecure_channel(self.address))
        self.simulation = stubs.Simulation(self.channel)

    def simulate(self, model, *flags, status=0):
        return self.malkus(
            "simulate", "-", "--server", self.address, *flags, stdin=model, status=status
        )

    def logged(self, status):
        return self.read("server.log").count(f"status={status} ")

    def code_of(self, call):
        """Read a stream to its end."""
        try:
            for _ in call:
                pass
        except grpc.RpcError:
            pass
        return call.code().name


class CachedModelTest(IsolationTest):
    def test_the_header_comes_with_the_first_rows_but_describes_the_start(self):
        self.open()
        for cached in (False, True):
            header, *_, last = self.simulation.Simulate(request(DECAY, t_start=0.5))
            self.assertEqual((header.header.t_start, header.header.row_count), (0.5, 3))
            self.assertEqual(last.summary.statistics.cache_hit, cached)

    def test_a_cached_model_is_not_taken_for_one_with_other_overrides(self):
        self.open()
        for start in (1, 2, 1):
            rows = table(self.simulate(DECAY, "--init", f"x={start}").stdout)
            self.assertAlmostEqual(rows["x"][-1], start / np.e)


class CompilerTest(IsolationTest):
    def start_compiling(self, sweep=False):
        """Return the call, and the helper that works on it."""
        before = wait_until(lambda: helpers(self.server))
        one = request(slow_to_compile(1500))
        many = stubs.SweepRequest(model=one.model)
        call = self.simulation.Sweep(many) if sweep else self.simulation.Simulate(one)
        self.addCleanup(call.cancel)

        def working():
            now = helpers(self.server)
            return [pid for pid, ticks in now.items() if ticks > before.get(pid, 0) + 20]

        return call, wait_until(working)[0]

    def test_a_crash_fails_its_own_request_and_no_other(self):
        self.open()
        call, helper = self.start_compiling()
        os.kill(helper, signal.SIGSEGV)
        self.assertEqual(self.code_of(call), "ABORTED")
        self.assertIn("the compiler died", call.details())
        self.simulate(DECAY)

    def test_a_crash_ends_a_sweep_and_is_not_blamed_on_its_runs(self):
        self.open()
        call, helper = self.start_compiling(sweep=True)
        os.kill(helper, signal.SIGSEGV)
        self.assertEqual(self.code_of(call), "ABORTED")
        self.assertIn("the compiler died", call.details())

    def test_the_death_of_an_idle_helper_fails_nothing(self):
        self.open()
        os.kill(min(wait_until(lambda: helpers(self.server))), signal.SIGKILL)
        wait_until(lambda: not helpers(self.server))
        self.simulate(DECAY)

    def test_small_models_pass_large_ones_and_a_cancel_kills_the_helper(self):
        self.open("--workers", 1)
        call, helper = self.start_compiling()
        os.kill(helper, signal.SIGSTOP)  # It will never finish.
        queued = [self.simulation.Simulate(request(slow_to_compile(n))) for n in (1501, 1502, 1503)]
        self.simulate(DECAY)
        for each in (*queued, call):
            each.cancel()
        wait_until(lambda: self.logged("CANCELLED") == 4)
        self.assertNotIn(helper, helpers(self.server))

    def test_a_shared_compilation_outlives_the_request_that_began_it(self):
        self.open()
        first, helper = self.start_compiling()
        os.kill(helper, signal.SIGSTOP)
        second = self.simulation.Simulate(request(slow_to_compile(1500)))
        self.simulate(slow_to_compile(20))  # By its end, the second has joined the first.
        first.cancel()
        self.simulate(DECAY)
        os.kill(helper, signal.SIGCONT)
        self.assertEqual(self.code_of(second), "OK")

    def test_a_runaway_is_ended_by_the_limit(self):
        self.open("--max-compile-seconds", 0.05)
        self.assertIn(
            "--max-compile-seconds", self.simulate(slow_to_compile(1500), status=2).stderr
        )

    def test_a_killed_server_leaves_no_helper(self):
        self.open()
        _, helper = self.start_compiling()
        self.server.kill()
        wait_until(lambda: has_ended(helper))


class DepthTest(IsolationTest):
    def test_the_deepest_nesting_that_the_flags_allow_fits_whatever_ulimit_says(self):
        depth = 2000
        _, self.address = self.serve(
            *("--max-expression-depth", depth, "--max-component-depth", 48),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20)),
        )
        n = depth - 2
        functions = {"f0(a)": "a"} | {f"f{i}(a)": f"f{i - 1}(a)" for i in range(1, n)}
        for rate in ("-" * n + "1", "(" * n + "1" + ")" * n, "abs(" * n + "1" + ")" * n,
                     "1**" * n + "1", "[" * n + "1" + "][0]" * n, f"f{n - 1}(1)"):  # fmt: skip
            model = {"odes": {"x": rate}}
            for _ in range(46):
                model = {"children": {"c": model}}
            text = json.dumps(model | {"functions": functions, "simulation": {"t_end": 1}})
            with self.subTest(rate[:10]):
                _, x = table(self.simulate(text).stdout).values()
                self.assertAlmostEqual(x[-1], 1)


class MemoryTest(IsolationTest):
    def setUp(self):
        super().setUp()
        self.open("--max-memory-bytes", 64 << 20)

    def test_what_could_never_fit_is_refused_once(self):
        self.simulate(wide(10_000))
        for model in (wide(900_000), wide(900_000, terms=20)):
            self.assertIn("--max-memory-bytes", self.simulate(model, status=2).stderr)
        wait_until(lambda: self.logged("INVALID_ARGUMENT") == 2)
        self.assertEqual(self.logged("RESOURCE_EXHAUSTED"), 0)
        self.simulate(DECAY)

    def test_stalled_readers_fill_it_and_a_patient_client_gets_in_when_they_go(self):
        stalled = []
        with self.assertRaises(grpc.RpcError) as refusal:
            for _ in range(65):
                stalled.append(self.simulation.Simulate(request(ENDLESS, dt=0.01)))
                next(stalled[-1])
        self.assertEqual(refusal.exception.code().name, "RESOURCE_EXHAUSTED")
        self.assertIn("--max-memory-bytes", refusal.exception.details())
        patient = self.start("simulate", "lorenz", "-o", "run.csv", "--server", self.address)
        wait_until(lambda: self.logged("RESOURCE_EXHAUSTED") >= 3)
        for call in stalled:
            call.cancel()
        self.assertEqual(patient.wait(PATIENCE), 0)

    @MEASURES_MEMORY
    def test_uploads_fits_and_models_are_measured(self):
        t = np.arange(4_000_000) / 100
        np.save(self.folder / "long.npy", np.column_stack([t, np.sin(t), np.cos(t)]))
        self.write("long.yaml", "outputs:\n" + "".join(f"  y{i}: {i}*t\n" for i in range(500_000)))
        for command in (["fit", "long.npy"], ["check", "long.yaml"]):
            done = self.malkus(*command, "--server", self.address, status=2)
            self.assertIn("--max-memory-bytes", done.stderr)

        # Two bytes on the wire for each empty component.
        method = self.channel.unary_stream("/malkus.v1.SimulationService/Simulate")
        model = b"\x22\x00" * 1_500_000
        for _ in range(2):
            size = len(model)
            length = bytes(size >> 7 * i & 127 | (128 if i < 3 else 0) for i in range(4))
            model = b"\x0a" + length + model
        call = method(model)
        self.assertEqual(self.code_of(call), "INVALID_ARGUMENT")
        self.assertIn("--max-memory-bytes", call.details())

        status = Path(f"/proc/{self.server.pid}/status").read_text()
        self.assertLess(int(status.partition("VmHWM:")[2].split()[0]), 300_000)


class IdleClientTest(IsolationTest):
    def test_a_call_that_sends_nothing_loses_its_place(self):
        self.open("--max-idle-seconds", 0.3, "--max-requests", 1)
        over = threading.Event()
        self.addCleanup(over.set)
        call = stubs.Identification(self.channel).FitStream(iter(over.wait, True))
        self.assertEqual(self.code_of(call), "DEADLINE_EXCEEDED")
        self.assertIn("--max-idle-seconds", call.details())
        self.malkus("models", "--server", self.address)

    def test_a_call_that_reads_nothing_loses_its_place_and_ends_in_an_error(self):
        self.open("--max-idle-seconds", 0.3, "--max-requests", 1)
        call = self.simulation.Simulate(request(ENDLESS, dt=0.01))
        wait_until(lambda: self.logged("DEADLINE_EXCEEDED"))
        self.malkus("models", "--server", self.address)
        self.assertNotEqual(self.code_of(call), "OK")

    def test_a_slow_run_is_not_an_idle_client(self):
        self.open("--max-idle-seconds", 0.5)
        self.assertIn("--timeout", self.simulate(ENDLESS, "--timeout", 1.5, status=3).stderr)

    def test_keepalive_finds_a_dead_peer(self):
        self.open("--keepalive-seconds", 0.3)
        run = self.start("simulate", self.write("endless.yaml", ENDLESS), "--server", self.address)
        run.stdout.readline()
        run.send_signal(signal.SIGSTOP)  # Its socket stays open, and nothing answers.
        wait_until(lambda: self.logged("CANCELLED"))
