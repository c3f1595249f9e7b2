"""Sweeps with a GPU, with none, and with a mock of NVIDIA's driver that gives up every run."""

import functools
import itertools
import json
import re
import subprocess
from pathlib import Path

import numpy as np
from harness import ENVIRONMENT, MALKUS, MEASURES_MEMORY, helpers, wait_until
from numpy.testing import assert_allclose
from over_http import HttpTest, source
from sweeping import DECAY, SPRING, column, rows_of

SWEEP = "/malkus.v1.SimulationService/Sweep"
MOCK = Path(MALKUS).parents[1] / "tests/mock_gpu"
FEW = "lorenz --vary rho=20:30:100 --t-end 1"
# Hours of a CPU's time, in runs that are each soon done.
MANY = "lorenz --vary rho=2:10:10000000 --t-end 500"
ALL_MOMENTS = "--reduce final,mean,std,min,max"
SAMPLED_MOTOR = """
inputs: {goal: 50}
children:
  noise: {use: std.white_noise, with: {period: 0.01, sigma: 0.2}}
  encoder: {use: std.quantizer, with: {u: motor.w + noise.y, step: 0.5}}
  pid:
    use: std.sampled_pid
    with: {u: goal - encoder.y, period: 0.01, kp: 0.3, ki: 2, kd: 0.003, low: -12, high: 12}
  motor:
    with: {v: pid.y}
    odes: {i: (v - 2*i - 0.1*w)/0.02, w: (0.1*i - 1e-4*w)/1e-3}
"""


@functools.cache
def lack_of_gpu():
    """Return why there is no GPU, or nothing."""
    command = [MALKUS, "sweep", *FEW.split(), "--device=gpu"]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    return done.stderr.strip() if "finds no GPU" in done.stderr else ""


def gpu_helpers(server):
    def name_of(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text().strip()
        except OSError:
            return ""

    return [pid for pid in helpers(server) if name_of(pid) == "malkus-gpu"]


class DeviceTest(HttpTest):
    """Its sweeps go to the server of `serve_http`."""

    def sweep(self, options, device, status=0, **more):
        """Return the command's outcome, with its --stats as `stats`."""
        flags = ["--device", device, "--stats", "--server", self.grpc]
        done = self.malkus("sweep", *options.split(), *flags, status=status, **more)
        done.stats = json.loads(done.stderr.splitlines()[-1]) if status == 0 else None
        return done

    def begin_sweep(self, options, device):
        return self.start("sweep", *options.split(), "--device", device, "--server", self.grpc)

    def agreeing(self, options, device="gpu", **more):
        """Return a sweep's outcome, which must be that of the CPU."""
        done, expected = (self.sweep(options, each, **more) for each in (device, "cpu"))
        self.assertGreater(expected.stdout.count(",ok"), 0)
        self.assert_same(done, expected)
        return done

    def assert_same(self, done, expected):
        for line, expected_line in zip(*(x.stdout.splitlines() for x in (done, expected))):
            self.assertEqual(line, expected_line)
        self.assertEqual(len(done.stdout), len(expected.stdout))
        for count in ("steps", "switches", "events", "rows"):
            self.assertEqual(done.stats[count], expected.stats[count], count)

    def assert_a_cancel_frees_the_gpu(self, options):
        sweep = self.begin_sweep(options, "gpu")
        wait_until(lambda: self.metrics()["malkus_gpu_seconds_total"] > 0.1)
        sweep.terminate()
        self.await_metric("malkus_requests_in_flight", 0)
        self.await_metric("malkus_memory_bytes", 0)
        self.assertEqual(self.metrics()["malkus_gpu_held"], 1)

    def assert_an_idle_gpu_is_given_back(self):
        server = self.serve_http("--gpu-idle-seconds=0.3")
        for _ in range(2):
            self.assertNotEqual(self.sweep(FEW, "gpu").stats["gpu"]["name"], "")
            wait_until(lambda: not gpu_helpers(server))
            self.assertEqual(self.metrics()["malkus_gpu_held"], 0)


class NoGpuTest(DeviceTest):
    def setUp(self):
        super().setUp()
        self.serve_http("--gpu=off", "--workers=1")

    def test_asking_for_one_is_an_error_that_leaves_no_file(self):
        done = self.sweep(f"{FEW} -o runs.csv", "gpu", status=3)
        self.assertEqual(done.stderr, "malkus: the server runs with --gpu off\n")
        self.assertEqual(list(self.folder.glob("runs*")), [])

    def test_the_statistics_name_the_cpu(self):
        self.assertNotIn("gpu", self.sweep(FEW, "cpu").stats)
        stats = self.agreeing(FEW, "auto").stats
        self.assertEqual((stats["device"], stats["gpu"]["runs"]), ("cpu", 0))
        self.assertEqual(stats["gpu"]["why_unused"], "the sweep is too small to gain from a GPU")

    def test_an_unknown_device_is_refused(self):
        self.assertIn("one of auto, cpu, gpu", self.sweep(FEW, "tpu", status=2).stderr)
        request = source(DECAY) | {"vary": [{"path": "k", "values": {"values": [1]}}], "device": 9}
        self.assertEqual(self.call(SWEEP, request).code, "invalid_argument")


class MockGpuTest(DeviceTest):
    def serve(self, *flags, **options):
        env = {"LD_LIBRARY_PATH": str(MOCK), "MOCK_GPU_STATE": str(self.folder / "state")}
        return super().serve(*flags, env=env, **options)

    def assert_same(self, done, expected):
        self.assert_close(done.stdout, expected.stdout)

    def assert_close(self, text, expected_text):
        """A real GPU gives up only what the lanes do. Here a single run's code replaces them."""
        rows, expected = rows_of(text), rows_of(expected_text)
        for name in expected[0].keys() - {"status"}:
            assert_allclose(column(rows, name), column(expected, name), rtol=1e-6, atol=1e-6)

    def first_rows(self, sweep, count):
        return list(itertools.islice(sweep.stdout, count))

    def test_runs_that_it_gives_up_are_done_again(self):
        self.serve_http("--workers=3")
        done = self.agreeing(f"lorenz --vary rho=normal:28:1 --draws 5000 --t-end 1 {ALL_MOMENTS}")
        gpu = done.stats["gpu"]
        self.assertEqual((gpu["name"], gpu["runs"], gpu["redone_runs"]), ("Mock GPU", 0, 5000))
        self.assertEqual(done.stats["device"], "cpu")
        self.assertIn("the GPU gave up 5000 of 5000 runs", done.stderr)

    def test_a_note_says_what_a_gpu_lacks(self):
        self.serve_http()
        for options, lack in (
            (f"{FEW} --solver cvode", "CVODE"),
            (f"{FEW} --trajectories rows", "trajectories"),
            ("lorenz --vary rho=20,28 --t-end 5 --reduce lyapunov", "Lyapunov"),
            ("waterwheel --vary N=5,6 --t-end 1", "changes the model's code"),
        ):
            with self.subTest(options):
                done = self.agreeing(options)
                self.assertRegex(done.stderr, f"note: the runs go on the CPU, because .*{lack}")
                self.assertIn(lack, done.stats["gpu"]["why_unused"])

    def test_a_driver_without_a_gpu_is_no_gpu(self):
        self.write("state", "absent")
        self.serve_http()
        for options in (FEW, f"{FEW} --solver cvode"):
            self.assertIn("finds no GPU: no CUDA-capable", self.sweep(options, "gpu", 3).stderr)

    def test_a_fault_fails_one_request_with_its_cause(self):
        self.serve_http()
        self.write("state", "faulty")
        self.assertIn(
            "the GPU failed: unspecified launch failure", self.sweep(FEW, "gpu", 1).stderr
        )
        self.write("state", "")
        self.assertEqual(self.agreeing(FEW).stats["gpu"]["redone_runs"], 100)
        self.assertEqual(self.metrics()["malkus_gpu_faults_total"], 1)

    def test_a_small_sweep_starts_no_driver(self):
        server = self.serve_http()
        self.sweep(FEW, "auto")
        self.sweep("lorenz --vary rho=20:30:40 --t-end 20000", "auto")
        self.assertEqual(gpu_helpers(server), [])

    def test_a_large_sweep_enlists_it_midway(self):
        self.serve_http("--workers=1")
        sweep, rows = self.begin_sweep(MANY, "auto"), []
        while self.metrics()["malkus_gpu_runs_total"] == 0:
            rows += self.first_rows(sweep, 100)
        rows += self.first_rows(sweep, 3000)
        sweep.kill()
        expected = self.first_rows(self.begin_sweep(MANY, "cpu"), len(rows))
        self.assert_close("".join(rows), "".join(expected))

    def test_the_cpu_passes_a_gpu_that_is_slow_or_full(self):
        request = source(DECAY) | {
            "options": {"t_end": 3000},
            "vary": [{"path": "k", "range": {"first": 1, "last": 2, "count": 10**7}}],
            "selection": {"count": 1000},
            "runs_to_follow": 10**7,
            "packed": True,
        }

        def gives(reason):
            # The GPU is tried only if it is ready before the sweep ends.
            request["selection"]["count"] += request["selection"]["count"] // 2
            outcome = self.call(SWEEP, request)
            self.assertEqual(outcome.code, "ok")
            return reason in outcome.messages[-1]["summary"]["gpu"]["whyUnused"]

        self.serve_http("--workers=1")
        for state, reason in (("full", "too little free memory"), ("stuck", "the CPU was faster")):
            self.write("state", state)
            wait_until(functools.partial(gives, reason))

    def test_a_full_gpu_is_an_error_if_it_was_asked_for(self):
        self.write("state", "full")
        self.serve_http()
        self.assertIn("the GPU has too little free memory", self.sweep(FEW, "gpu", 3).stderr)

    def test_a_cancel_frees_it(self):
        self.write("state", "stuck")
        self.serve_http()
        self.assert_a_cancel_frees_the_gpu(FEW)

    def test_an_idle_server_gives_it_back(self):
        self.assert_an_idle_gpu_is_given_back()

    def test_servers_that_have_one_share_a_sweep(self):
        addresses = [self.serve(log="a.log")[1], self.serve(log="b.log")[1]]
        addresses.append(self.serve("--gpu=off", log="c.log")[1])
        self.grpc = ",".join(addresses)
        done = self.agreeing("lorenz --vary rho=20:30:20000 --t-end 1")
        self.assertEqual(done.stats["gpu"]["redone_runs"], 20000)


class RealGpuTest(DeviceTest):
    def setUp(self):
        if lack_of_gpu():
            self.skipTest(lack_of_gpu())
        super().setUp()

    def all_on_gpu(self, options, **more):
        done = self.agreeing(options, **more)
        rows = rows_of(done.stdout)
        self.assertEqual(done.stats["device"], "gpu", done.stderr)
        self.assertEqual(done.stats["gpu"]["runs"], len(rows), done.stderr)
        return rows

    def test_it_solves_what_has_a_formula(self):
        self.serve_http()
        rows = self.all_on_gpu(f"- --vary k=0.1:3:500 --vary-init x=1,2 {ALL_MOMENTS}", stdin=DECAY)
        exact = column(rows, "x.init") * np.exp(-np.outer(np.linspace(0, 1, 5), column(rows, "k")))
        for name in ("mean", "std", "min", "max"):
            assert_allclose(column(rows, f"x.{name}"), getattr(np, name)(exact, axis=0), rtol=1e-7)
        assert_allclose(column(rows, "x.final"), exact[-1], rtol=1e-7)

    def test_it_gives_the_bits_of_the_cpu(self):
        self.serve_http()
        for options in (
            "lorenz --vary rho=1:200:300000 --t-end 2 --record x",
            f"lorenz --vary rho=normal:28:1 --draws 3000 --shard 1/3 --after 10 {ALL_MOMENTS}",
            "waterwheel --vary k=0.06:0.14:500 --t-end 300",
            "bouncing_ball --vary restitution=0.5:0.9:500 --record t,height --reduce final,mean",
            "- --vary goal=20:60:500 --t-end 2 --dt 0.01 --record motor.w --reduce final,std",
            "motor --vary goal=20:60:100 --reduce final,std",
        ):
            with self.subTest(options):
                self.all_on_gpu(options, stdin=SAMPLED_MOTOR)

    def test_steps_maxima_and_bands_are_those_of_the_cpu(self):
        self.serve_http()
        options = "- --vary w=1:2:100 --dt 0.02"
        for more in ("--reduce overshoot,rise,settling", "--maxima m.csv", "--bands 5,95 b.csv"):
            with self.subTest(more):
                files = []
                for device in ("cpu", "gpu"):
                    done = self.sweep(f"{options} {more}", device, stdin=SPRING)
                    self.assertEqual(done.stats["device"], device)
                    files.append([done.stdout, *map(self.read, re.findall(r"\w\.csv", more))])
                self.assertTrue(files[0] == files[1])

    def test_stiff_and_failing_runs_are_done_again(self):
        self.serve_http()
        stiff = "{inputs: {k: 1}, odes: {x: -k*(x - cos(t))}, simulation: {t_end: 100}}"
        done = self.agreeing("- --vary k=log:0.1:1e8:200", stdin=stiff)
        self.assertEqual(done.stats["solver"], "taylor+cvode")
        self.assertTrue(0 < done.stats["gpu"]["redone_runs"] < 200, done.stderr)
        # x = 1/(1/x0 - t) has its pole before t = 1 if x0 > 1.
        done = self.agreeing("- --vary-init x=0.05:1.95:20 --t-end 1", stdin="odes: {x: x*x}")
        self.assertEqual(done.stdout.count("failed at"), 10)
        self.assertEqual((done.stats["gpu"]["runs"], done.stats["gpu"]["redone_runs"]), (10, 10))

    def test_it_is_chosen_for_many_long_runs_and_not_for_few(self):
        self.serve_http("--workers=1")
        options = "lorenz --vary rho=20:30:{} --t-end {} --record x"
        few = self.sweep(options.format(16, 100_000), "auto")
        self.assertEqual((few.stats["device"], few.stats["gpu"]["name"]), ("cpu", ""))
        many, asked = (self.sweep(options.format(100_000, 2000), x) for x in ("auto", "gpu"))
        self.assertEqual(many.stats["device"], "gpu")
        self.assertTrue(many.stdout == asked.stdout)

    def test_an_endless_sweep_lets_others_pass_and_can_be_cancelled(self):
        self.serve_http()
        endless = "lorenz --vary rho=20:30:100000 --t-end 1e7 --dt 1e4"
        self.assert_a_cancel_frees_the_gpu(endless)
        before = self.metrics()["malkus_gpu_seconds_total"]
        other = self.begin_sweep(endless, "gpu")
        wait_until(lambda: self.metrics()["malkus_gpu_seconds_total"] > before)
        self.all_on_gpu(FEW)
        self.assertIsNone(other.poll())

    def test_an_idle_server_gives_it_back(self):
        self.assert_an_idle_gpu_is_given_back()

    @MEASURES_MEMORY
    def test_more_runs_need_no_more_memory(self):
        server = self.serve_http("--workers=2")
        peaks = []
        for count in (3_000_000, 10_000_000):
            self.sweep(f"- --vary k=1:2:{count} -o /dev/null", "gpu", stdin=DECAY)
            texts = (Path(f"/proc/{x}/status").read_text() for x in [server.pid, *helpers(server)])
            peaks.append(sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts))
        # The further runs' values and results alone would take 100 MB in each process.
        self.assertLess(peaks[1] - peaks[0], 50_000)
