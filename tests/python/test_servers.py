"""The private server's life, other servers, threads and processes."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from package import DECAY, PackageTest, harness, malkus

ENDLESS = 'malkus.Model(odes={"x": "v", "v": "-x"}, initial={"x": 1})'


def descendants(pid):
    children = harness.helpers(type("Process", (), {"pid": pid}))
    return [each for child in children for each in (child, *descendants(child))]


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


class PrivateServerTest(PackageTest):
    def test_none_outlives_the_interpreter(self):
        code = f"""
            import malkus, os, sys, threading, time
            live = {ENDLESS}.live()
            public = malkus.serve()
            if (child := os.fork()) == 0:
                os.close(1), os.close(2), time.sleep(60), os._exit(0)
            print(child, flush=True)
            sys.stdin.read()
        """
        for end in (lambda process: process.stdin.close(), subprocess.Popen.kill):
            process = self.start_python(code)
            orphan = int(process.stdout.readline())
            self.addCleanup(os.kill, orphan, signal.SIGKILL)
            started = [pid for pid in descendants(process.pid) if pid != orphan]
            self.assertEqual(list(map(name_of, started)).count("malkus-server"), 2)
            end(process)
            process.wait(harness.PATIENCE)
            harness.wait_until(lambda started=started: all(map(harness.has_ended, started)))

    def test_a_second_interpreter_compiles_nothing(self):
        code = "import malkus; print(malkus.load('lorenz').simulate(t_end=1).statistics.cache_hit)"
        variables = {"MALKUS_CACHE_DIR": "", "XDG_CACHE_HOME": str(self.folder / "caches")}
        self.assertEqual([self.python(code, **variables) for _ in "12"], ["False\n", "True\n"])

    def test_threads_share_one_that_outlives_them(self):
        code = """
            import malkus, os
            from concurrent.futures import ThreadPoolExecutor
            model = malkus.Model(inputs={"k": 1}, odes={"x": "k"})
            def final(k):
                return int(model.simulate(times=[1], set={"k": k})["x"][0])
            with ThreadPoolExecutor(8) as pool:
                assert list(pool.map(final, range(64))) == list(range(64))
            assert model.simulate(t_end=1).statistics.cache_hit
            print(flush=True), input()
        """
        process = self.start_python(code)
        self.assertEqual(process.stdout.readline(), "\n")
        self.assertEqual(list(map(name_of, harness.helpers(process))), ["malkus-server"])

    def test_one_that_dies_is_reported_and_replaced(self):
        pieces = DECAY.chunks(t_end=1, dt=1e-9)
        next(pieces)
        (server,) = (pid for pid in descendants(os.getpid()) if name_of(pid) == "malkus-server")
        os.kill(server, signal.SIGKILL)
        with self.assertRaisesRegex(malkus.ServerError, "has died: Killed"):
            list(pieces)
        self.assertEqual(len(DECAY.simulate(t_end=1, dt=1)), 2)

    def test_it_admits_no_other_user(self):
        if os.geteuid() != 0:
            self.skipTest("only root can be another user")
        (address,) = DECAY._connection.addresses()
        code = f"""
            import os, socket, sys
            os.setuid(int(os.environ["AS"]))
            with socket.socket(socket.AF_UNIX) as client:
                client.connect("\\0{address.partition(":")[2]}")
                print(len(client.recv(99)) > 0)
        """
        # A server that takes the connection sends its settings at once.
        self.assertEqual([self.python(code, AS=x) for x in ("0", "65534")], ["True\n", "False\n"])

    def test_what_keeps_it_from_starting_is_said(self):
        code = """
            import malkus
            try:
                malkus.models()
            except malkus.Error as error:
                print(error)
        """
        self.assertIn("--workers", self.python(code, MALKUS_WORKERS="many"))
        self.assertRegex(self.python(code, PATH=""), r"not on PATH.*\./dev wheel.*MALKUS_SERVER")

    def test_ctrl_c_stops_the_work_and_not_the_server(self):
        code = f"""
            import malkus, sys
            model = {ENDLESS}
            live = model.live()
            for work in (
                lambda: model.simulate(t_end=1e11, dt=1e10),
                lambda: model.sweep(vary_init={{"x": [1, 2]}}, t_end=1e11),
                lambda: model.live().step(1e11),
            ):
                try:
                    print("working", flush=True), work()
                except KeyboardInterrupt as error:
                    kept = error  # As a notebook does.
                    print(live.step(1)["t"], flush=True), input()
        """
        process = self.start_python(code)

        def ticks():
            return sum(harness.helpers(process).values())

        def is_idle():
            before = ticks()
            subprocess.run(["sleep", "0.2"], check=True)
            return ticks() == before

        for step in (1, 2, 3):
            self.assertEqual(process.stdout.readline(), "working\n")
            start = ticks()
            harness.wait_until(lambda start=start: ticks() > start + 15)
            os.killpg(process.pid, signal.SIGINT)
            self.assertEqual(float(process.stdout.readline()), step)
            harness.wait_until(is_idle)
            print(file=process.stdin, flush=True)


class ProcessesTest(PackageTest):
    def test_workers_of_every_kind_while_the_parent_is_busy(self):
        self.write("token", "sesame")
        _, address = self.serve("--token-file=token")
        code = f"""
            import malkus, multiprocessing, os, sys, threading

            def work(model, k):
                with model.live(set={{"k": k}}) as live:
                    assert abs(live.step(1)["x"] * (1 - k) - 1) < 1e-6
                return model.simulate(t_end=1, dt=1e-5, set={{"k": k}})

            def keep_busy():
                while not done.is_set():
                    models[0].simulate(t_end=0.1)

            if __name__ == "__main__":
                model = malkus.Model(inputs={{"k": 0}}, odes={{"x": "k*x**2"}}, initial={{"x": 1}})
                models = [model, malkus.connect("{address}", token="sesame").load(model)]
                live, done = model.live(), threading.Event()
                thread = threading.Thread(target=keep_busy)
                thread.start()
                for method in ("fork", "spawn"):
                    with multiprocessing.get_context(method).Pool(2) as pool:
                        runs = pool.starmap(work, [(each, k) for each in models for k in (-1, 0.5)])
                        print([round(float(run["x"][-1]), 6) for run in runs])
                        try:
                            pool.apply(model.simulate, [], dict(t_end=2, dt=0.3, set=dict(k=1)))
                        except malkus.RunError as error:
                            print(len(error.rows), flush=True)
                done.set(), thread.join()
                if os.fork() == 0:
                    sys.exit(len(model.simulate(t_end=1, dt=0.5)))
                print(os.waitstatus_to_exitcode(os.wait()[1]), live.step(1))
        """
        expected = "[0.5, 2.0, 0.5, 2.0]\n4\n" * 2 + "3 {'t': 1.0, 'x': 1.0}\n"
        self.assertEqual(self.python(code), expected)

    def test_the_optional_packages_are_optional(self):
        code = """
            import sys
            sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "sympy", "control", "yaml"]))
            import malkus
            assert not {"numpy", "grpc"} & sys.modules.keys()
            run = malkus.load("lorenz").simulate(t_end=10, dt=0.005)
            fit = malkus.fit(run)
            assert run._repr_png_() is None and fit.verdict in fit._repr_html_()
            for method in (run.to_pandas, run.plot, fit.model.linearize().to_control):
                try:
                    method()
                except ImportError as error:
                    print(str(error).split()[-1])
        """
        self.assertEqual(self.python(code).split(), ["pandas", "matplotlib", "control"])


class RemoteTest(PackageTest):
    def test_tls_and_a_token_which_no_pickle_holds(self):
        self.certify("ca")
        self.certify("server", "ca")
        self.certify("client", "ca")
        self.write("token", "sesame\n")
        flags = (
            "--tls-cert=server.pem --tls-key=server.key --tls-client-ca=ca.pem --token-file=token"
        )
        _, address = self.serve(*flags.split())
        tls = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
        stored = pickle.dumps(malkus.connect(address, token="sesame", **tls).load(DECAY))
        assert_allclose(pickle.loads(stored).simulate(times=[1])["x"], np.exp(-1))
        self.assertNotRegex(stored, b"sesame|PRIVATE")
        for options, code in [(tls, "UNAUTHENTICATED"), ({"token": "sesame"}, "UNAVAILABLE")]:
            with self.assertRaises(malkus.ServerError) as caught:
                malkus.connect(address, **options).models()
            self.assertEqual(caught.exception.code, code)

    def test_the_variables_name_the_server_and_no_proxy_is_used_for_this_machine(self):
        self.write("token", "sesame")
        _, address = self.serve("--token-file=token")
        with socket.create_server(("127.0.0.1", 0)) as proxy:
            url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
            variables = {"MALKUS_SERVER": address, "MALKUS_TOKEN": "sesame", "PATH": ""}
            variables |= {"grpc_proxy": url, "no_grpc_proxy": "", "no_proxy": ""}
            code = "import malkus; print('lorenz' in malkus.models(timeout=20))"
            self.assertEqual(self.python(code, **variables), "True\n")

    def test_a_server_that_is_down_and_then_up(self):
        server, address = self.serve()
        remote = malkus.connect(address)
        remote.models()
        server.kill()
        server.wait()
        with self.assertRaisesRegex(malkus.ServerError, f"the server at {address} is unavailable"):
            remote.models()
        self.serve(listen=address)
        self.assertIn("lorenz", remote.models())

    def test_a_busy_server_is_tried_again(self):
        _, address = self.serve("--max-requests=1")
        model = malkus.connect(address).load(DECAY)
        with ThreadPoolExecutor(1) as pool:
            with model.live():
                waiting = pool.submit(model.simulate, times=[1])
                harness.wait_until(lambda: "RESOURCE_EXHAUSTED" in self.read("server.log"))
            assert_allclose(waiting.result()["x"], np.exp(-1))

    def test_limits_and_mistakes(self):
        with malkus.serve(max_request_bytes=100_000, http="off") as server:
            model = server.load(DECAY)
            with self.assertRaisesRegex(malkus.RequestError, "--max-request-bytes"):
                model.simulate(times=np.arange(50_000))
            with self.assertRaisesRegex(malkus.ServerError, r"gave up after 0.2 s"):
                model.simulate(t_end=1e3, pace=1, timeout=0.2)
        with self.assertRaisesRegex(malkus.RequestError, "no gRPC address"):
            malkus.connect("http://127.0.0.1:8080")
        with self.assertRaisesRegex(malkus.RequestError, "--wrokers"):
            malkus.serve(wrokers=1)

    def test_python_m_malkus_is_the_command_line(self):
        done = subprocess.run([sys.executable, "-m", "malkus", "--version"], capture_output=True)
        self.assertEqual(done.stdout.split(), [b"malkus", malkus.__version__.encode()])
