"""The API over Connect, gRPC-Web and plain JSON gives what it gives over gRPC."""

import base64
import io
import json
import math
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import DECAY, ENDLESS, ENVIRONMENT, PATIENCE, ROOT, wait_until
from mock_proxy import MockProxy
from over_http import (
    CHECK_MODEL,
    CONNECT,
    FIT,
    GRPC_WEB,
    LIST_MODELS,
    PLAIN,
    SIMULATE,
    STREAM_TYPES,
    TORRENT,
    UNARY_TYPES,
    HttpTest,
    envelope,
    frames,
    methods,
    rows_of,
    source,
    unpadded,
)

BUF = ROOT / ".ci/node_modules/.bin/buf"
WHEEL = {"model": {"builtin": "waterwheel"}, "options": {"t_end": 100, "dt": 0.01}}
BLOW_UP = "{odes: {x: x**2}, initial: {x: 1}, simulation: {t_end: 2, dt: 0.125}}"


class HttpApiTest(HttpTest):
    def setUp(self):
        super().setUp()
        self.serve_http()

    def buf_curl(self, protocol, path, request):
        native = protocol == "grpc"
        command = [BUF, "curl", "--schema", ROOT / "proto", "--protocol", protocol]
        command += ["--http2-prior-knowledge"] if native else []
        command += [
            "-d",
            json.dumps(request),
            ("http://" + self.grpc if native else self.url) + path,
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        error = json.loads(done.stderr or "{}")
        for detail in error.get("details", []):
            detail.pop("debug", None)  # Connect alone has it.
        return json.loads("[" + re.sub(r"^}\n{", "},{", done.stdout, flags=re.M) + "]"), error

    def test_every_protocol_gives_the_rows_of_grpc(self):
        native = rows_of(self.buf_curl("grpc", SIMULATE, WHEEL)[0])
        self.assertEqual(len(native), 10_001)
        for protocol in ("connect", "grpcweb"):
            messages, errors = self.buf_curl(protocol, SIMULATE, WHEEL)
            self.assertTrue(rows_of(messages) == native and not errors, (protocol, errors))
        for content_type in STREAM_TYPES:
            outcome = self.call(SIMULATE, WHEEL, content_type)
            self.assertTrue(outcome.code == "ok" and rows_of(outcome.messages) == native)

    def test_a_stock_client_gets_the_unary_answers_and_errors_of_grpc(self):
        for path, request in ((LIST_MODELS, {}), (SIMULATE, source("odes: {x: 100% ünknown}"))):
            native = self.buf_curl("grpc", path, request)
            self.assertIn("waterwheel" if path == LIST_MODELS else "v1.Problems", str(native))
            for protocol in ("connect", "grpcweb"):
                self.assertEqual(self.buf_curl(protocol, path, request), native)

    def test_every_rpc_is_reached(self):
        for method in methods():
            for content_type in STREAM_TYPES if method.streams_responses else UNARY_TYPES:
                outcome = self.call(method.path, {}, content_type)
                expected = (
                    ["unimplemented"] if method.streams_requests else ["ok", "invalid_argument"]
                )
                self.assertIn(outcome.code, expected, (method, outcome))

    def test_grpc_web_text_is_base64_that_may_be_padded_midway(self):
        def answer(content_type, body):
            return self.fetch(LIST_MODELS, {"Content-Type": content_type}, "POST", body).read()

        request = envelope(b"")
        text = answer(
            "application/grpc-web-text", b"".join(map(base64.b64encode, (request[:1], request[1:])))
        )
        binary = b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", text)))
        self.assertEqual(binary, answer("application/grpc-web", request))
        self.assertEqual(list(frames(io.BytesIO(binary)))[1], (0x80, b"grpc-status: 0\r\n"))

    def test_a_fit_of_json_columns(self):
        times = [i / 100 for i in range(500)]
        columns = [
            {"name": "t", "values": times},
            {"name": "x", "values": [math.exp(-2 * t) for t in times]},
        ]
        (response,) = self.call(FIT, {"data": [{"columns": {"columns": columns}}]}).messages
        (term,) = response["result"]["equations"][0]["terms"]
        self.assertEqual(term["name"], "x")
        self.assertAlmostEqual(term["coefficient"], -2, places=4)

    def test_a_failed_run_delivers_its_rows_and_then_its_details(self):
        for content_type in STREAM_TYPES:
            outcome = self.call(SIMULATE, source(BLOW_UP), content_type)
            self.assertEqual(outcome.code, "aborted")
            self.assertEqual(
                [t for t, _ in rows_of(outcome.messages)][:8], [i / 8 for i in range(8)]
            )
            if content_type == GRPC_WEB:
                self.assertIn(b"malkus.v1.RunFailure", outcome.error["status"])
                continue
            (detail,) = outcome.error["details"]
            self.assertEqual(detail["type"], "malkus.v1.RunFailure")
            self.assertAlmostEqual(detail["debug"]["t"], 1, places=5)
            self.assertIn(detail["debug"]["cause"].encode(), unpadded(detail["value"]))

    def test_curl_never_takes_a_failure_for_a_success(self):
        for model, status in ((DECAY, 0), ("odes: {x: y}", 22), (BLOW_UP, 18)):
            command = [
                "curl",
                "--noproxy",
                "*",
                "--fail-with-body",
                "--json",
                json.dumps(source(model)),
            ]
            done = subprocess.run([*command, self.url + SIMULATE], capture_output=True)
            self.assertEqual(done.returncode, status, done)

    def test_faulty_json_is_refused_and_never_read_as_something_else(self):
        column = b'{"data": [{"columns": {"columns": [{"name": "[null", "values": %b}]}}]}'
        for path, body, words in (
            (SIMULATE, b'{"options": {"tend": 1}}', "tend"),
            (SIMULATE, b'{"options": {"t_end": "soon"}}', "soon"),
            (SIMULATE, b'{"model": ', "SimulateRequest"),
            (SIMULATE, b"{} {}", "SimulateRequest"),
            (SIMULATE, b"[]", "SimulateRequest"),
            (SIMULATE, b"null", "SimulateRequest"),
            (SIMULATE, b'{"model": {"builtin": "\xff"}}', "UTF-8"),
            (SIMULATE, b'{"' + b"x" * 100_000 + b'": 1}', "[...]"),
            (SIMULATE, b'{"model":' * 100_000, "nested"),
            (FIT, column % b"[1,\n null, 3]", "line 2, column 2"),
            (FIT, column % (b"[" + b"1" * 100_000 + b"]"), "too long"),
            (CHECK_MODEL, b'{"model": {"text": {"file": {"content": "odes: {}"}}}}', "base64"),
            (FIT, column % b"[[1, 2], [3]]", "cannot hold a list"),
        ):
            with self.subTest(body[:50]):
                outcome = self.call(path, body)
                self.assertEqual((outcome.http_status, outcome.code), (400, "invalid_argument"))
                self.assertIn(words, outcome.error["message"])
                self.assertLess(len(outcome.error["message"]), 1000)

    def test_json_reads_the_same_wherever_its_blocks_end(self):
        text = rb'{"model": {"builtin": "lorenz"}, "pace": null, "return_checkpoint": false, '
        text += rb'"options": {"t_start": -1.25e-1, "t_end": 0.125, "dt": "0.25", '
        text += rb'"overrides": {"record": ["\u007a"]}}}'
        whole = rows_of(self.call(SIMULATE, text).messages)
        self.assertEqual([(row[0], len(row)) for row in whole], [(-0.125, 2), (0.125, 2)])
        for cut in range(len(text)):
            outcome = self.call(SIMULATE, b" " * (2**14 - cut) + text)
            self.assertEqual(rows_of(outcome.messages), whole, outcome)

    def test_faulty_framing_and_headers(self):
        good = envelope(b"{}")
        for body, headers, code in (
            (b"", {}, "invalid_argument"),
            (b"{}", {}, "invalid_argument"),
            (good[:-1], {}, "invalid_argument"),
            (good + good, {}, "invalid_argument"),
            (b"\1" + good[1:], {}, "invalid_argument"),
            (good, {"Connect-Content-Encoding": "gzip"}, "unimplemented"),
            (good, {"Connect-Protocol-Version": "2"}, "invalid_argument"),
            (good, {"Connect-Timeout-Ms": "-1"}, "invalid_argument"),
        ):
            response = self.fetch(SIMULATE, {"Content-Type": CONNECT, **headers}, "POST", body)
            ((flags, end),) = frames(response)
            error = json.loads(end)["error"]
            self.assertEqual((flags, error["code"]), (2, code), error)
            self.assertRegex(error["message"], "envelope|connect-")
        damaged = self.fetch(
            CHECK_MODEL, {"Content-Type": "application/proto"}, "POST", b"\x0a\x7f"
        )
        self.assertEqual(damaged.status, 400)
        self.assertEqual(
            self.fetch(LIST_MODELS, {"Content-Type": CONNECT}, "POST", good).status, 415
        )
        self.assertEqual(self.fetch(LIST_MODELS).status, 405)
        self.assertEqual(self.fetch(LIST_MODELS + "s", {}, "POST").status, 404)

    def test_deadlines(self):
        for content_type in STREAM_TYPES:
            name, soon, never = (
                ("Grpc-Timeout", "100m", "99999999H")
                if content_type == GRPC_WEB
                else ("Connect-Timeout-Ms", "100", "9999999999")
            )
            late = self.call(SIMULATE, source(ENDLESS), content_type, {name: soon})
            self.assertEqual(late.code, "deadline_exceeded")
            self.assertEqual(
                self.call(SIMULATE, source(DECAY), content_type, {name: never}).code, "ok"
            )
        self.await_metric("malkus_requests_in_flight", 0)

    def test_a_closed_connection_stops_the_run(self):
        requests = (source(ENDLESS), source(TORRENT), source(DECAY) | {"pace": 1e-6})
        for content_type in STREAM_TYPES:
            responses = [self.begin(SIMULATE, request, content_type) for request in requests]
            self.await_metric("malkus_requests_in_flight", 3)
            for response in responses:
                response.close()
            self.await_metric("malkus_requests_in_flight", 0)
        self.await_metric('malkus_requests_total{method="Simulate",status="CANCELLED"}', 9)

    def test_a_run_waits_for_its_reader(self):
        response = self.begin(SIMULATE, source(TORRENT), CONNECT)
        self.call(SIMULATE, WHEEL)  # Time enough for a run with no brake to make many megabytes.
        self.await_metric('malkus_busy_workers{pool="workers"}', 0)
        response.close()
        line = wait_until(
            lambda: re.search(r"CANCELLED.* bytes_sent=(\d+)", self.read("server.log"))
        )
        self.assertLess(int(line[1]), 4 << 20)

    def test_many_streams_at_once_give_the_same_rows(self):
        request = WHEEL | {"options": {"t_end": 10}}
        alone = rows_of(self.call(SIMULATE, request).messages)
        self.assertEqual(alone[-1][0], 10)
        with ThreadPoolExecutor(30) as pool:
            for outcome in pool.map(
                lambda kind: self.call(SIMULATE, request, kind), STREAM_TYPES * 20
            ):
                self.assertTrue(outcome.code == "ok" and rows_of(outcome.messages) == alone)

    def test_one_connection_takes_many_requests_in_any_form(self):
        connection = self.connect()
        body = json.dumps(source(DECAY)).encode()
        for sent in (body, iter([body[:9], body[9:]]), body):
            connection.request("POST", SIMULATE, sent, {"Content-Type": PLAIN + "; charset=utf-8"})
            self.assertIn(b"summary", connection.getresponse().read())
        self.assertEqual(self.metrics()["malkus_http_connections"], 1)

        head = f"POST {SIMULATE} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {PLAIN}\r\n"
        head += f"Content-Length: {len(body)}\r\n"
        polite = self.raw(f"{head}Expect: 100-continue\r\n\r\n".encode())
        self.assertEqual(polite.recv(100), b"HTTP/1.1 100 Continue\r\n\r\n")
        polite.sendall(body + b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        polite.sendall(head.replace("1.1", "1.0").encode() + b"\r\n" + body)
        with polite.makefile("rb") as file:
            _, chunked, bare, old = file.read().split(b"HTTP/1.1 200 OK\r\n")
        self.assertTrue(chunked.endswith(b"}\n\r\n0\r\n\r\n"), chunked)
        self.assertTrue(bare.endswith(b"\r\n\r\n") and b"content-length: 8" in bare, bare)
        self.assertTrue(old.endswith(b"}\n") and b"chunked" not in old, old)

    def test_the_examples_in_the_manual(self):
        self.malkus("simulate", "lorenz", "--dt", 0.01, "-o", "lorenz.csv")
        manual = (ROOT / "docs/api.md").read_text()
        examples = re.findall(r"```sh\n([^`]*\bcurl [^`]*)```\s+```\n(.*?)```", manual, re.S)
        self.assertGreaterEqual(len(examples), 4)
        proxy = self.enterContext(MockProxy())
        for command, shown in examples:
            done = subprocess.run(
                [
                    "bash",
                    "-eo",
                    "pipefail",
                    "-c",
                    command.replace("http://127.0.0.1:8080", self.url),
                ],
                cwd=self.folder,
                env=ENVIRONMENT | proxy.environment(),
                capture_output=True,
                text=True,
                timeout=PATIENCE,
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertRegex(done.stdout, "(?s)" + re.escape(shown).replace("…", ".*"))
