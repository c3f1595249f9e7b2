"""What the HTTP address refuses: strangers, other sites, and slow, large or faulty requests."""

import json
import re
import resource
import select
import ssl
from urllib.parse import urlsplit

from harness import DECAY, MEASURES_MEMORY, PATIENCE, wait_until
from over_http import (
    CHECK_MODEL,
    CONNECT,
    FIT,
    LIST_MODELS,
    PLAIN,
    SIMULATE,
    STREAM_TYPES,
    TORRENT,
    UNARY_TYPES,
    HttpTest,
    methods,
    rows_of,
    source,
)

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
SLOW_JSON = b'{"model": {"text": {"imports": [%b{}]}}}' % (b"{}," * 5_000_000)


def upload_head(length: int) -> bytes:
    head = f"POST {CHECK_MODEL} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {PLAIN}\r\n"
    return f"{head}Content-Length: {length}\r\n\r\n".encode()


class HttpCredentialsTest(HttpTest):
    def test_a_token_guards_every_rpc_and_the_metrics(self):
        self.serve_http("--token-file", self.write("token", "open sesame\n"))
        good = {"Authorization": "bearer open sesame"}
        wrong = ("Bearer open barley", "Bearer ", "Basic open sesame", "open sesame", "Bearer \xe9")
        for headers in ({}, *({"Authorization": value} for value in wrong)):
            for method in methods():
                for content_type in STREAM_TYPES if method.streams_responses else UNARY_TYPES:
                    with self.begin(method.path, {}, content_type, headers) as response:
                        self.assertRegex(response.read(), b"unauthenticated|grpc-status: 16\r")
            refused = self.fetch("/metrics", headers)
            self.assertEqual((refused.status, refused.headers["WWW-Authenticate"]), (401, "Bearer"))
        self.assertEqual(self.call(SIMULATE, source(DECAY), CONNECT, good).code, "ok")
        self.assertEqual(self.fetch("/metrics", good).status, 200)
        self.assertEqual(self.fetch("/healthz").status, 200)
        self.assertIn("method=Simulate status=UNAUTHENTICATED", self.read("server.log"))
        self.assertNotIn("open", self.read("server.log"))
        # A stranger's body is not waited for.
        self.assertEqual(self.response_on(self.raw(upload_head(1000))).status, 401)

    def test_a_server_with_no_token_ignores_any(self):
        self.serve_http()
        self.assertEqual(self.call(LIST_MODELS, {}, PLAIN, {"Authorization": "\xe9\t."}).code, "ok")

    def trust(self, identity=None):
        self.tls = ssl.create_default_context(cafile=self.folder / "authority.pem")
        if identity:
            self.tls.load_cert_chain(
                self.folder / f"{identity}.pem", self.folder / f"{identity}.key"
            )

    def serve_tls(self, *flags):
        self.certify("authority")
        self.certify("server", "authority")
        self.serve_http("--tls-cert", "server.pem", "--tls-key", "server.key", *flags)
        self.trust()

    def test_tls(self):
        self.serve_tls("--http-timeout-seconds", 1)
        silent = self.raw()
        long_run = source(DECAY) | {"options": {"dt": 1e-5}}
        self.assertEqual(len(rows_of(self.call(SIMULATE, long_run).messages)), 100_001)
        self.begin(SIMULATE, source(TORRENT)).close()
        self.await_metric('malkus_requests_total{method="Simulate",status="CANCELLED"}', 1)
        with self.assertRaises(OSError):
            self.fetch("/healthz", url=self.url.replace("https", "http"))
        for scheme, status in (("https", 200), ("http", 403)):
            origin = {"Origin": self.url.replace("https", scheme)}
            self.assertEqual(self.call(LIST_MODELS, {}, PLAIN, origin).http_status, status)
        self.assertEqual(silent.recv(1), b"")

    def test_mutual_tls(self):
        self.serve_tls("--tls-client-ca", "authority.pem")
        self.certify("stranger")
        self.certify("member", "authority")
        self.certify("expired", "authority", days=-1)
        self.certify("outsider", "stranger")
        for identity in (None, "expired", "outsider"):
            self.trust(identity)
            for path in ("/metrics", *(method.path for method in methods())):
                with self.subTest(identity, path=path), self.assertRaises(OSError):
                    self.begin(path, {})
        self.assertNotIn("method=", self.read("server.log"))
        self.trust("member")
        self.assertEqual(self.call(SIMULATE, source(DECAY)).code, "ok")
        self.assertEqual(self.fetch("/metrics").status, 200)

    def test_a_certificate_that_expires_during_a_connection(self):
        self.serve_tls("--tls-client-ca", "authority.pem")
        self.certify("member", "authority")
        self.shorten_certificate("member", "authority", seconds=3)
        self.trust("member")
        connection = self.connect()

        def refusal():
            connection.request("POST", CHECK_MODEL, "{}", {"Content-Type": PLAIN})
            response = connection.getresponse()
            body = response.read()
            return response.status != 200 and (response.status, body)

        self.assertFalse(refusal())
        self.assertEqual(wait_until(refusal), (401, b"the client's certificate has expired\n"))


class OtherSitesTest(HttpTest):
    def test_only_named_origins_may_call(self):
        self.serve_http("--allow-origin", "HTTPS://Friend.test:443/,http://localhost:5173")
        asking = {"Access-Control-Request-Headers": "authorization,content-type"}
        for origin in ("https://friend.test", "http://localhost:5173"):
            preflight = self.fetch(SIMULATE, {"Origin": origin, **asking}, "OPTIONS")
            self.assertEqual(preflight.status, 204)
            self.assertIn("authorization", preflight.headers["Access-Control-Allow-Headers"])
            calls = [
                self.begin(SIMULATE, body, PLAIN, {"Origin": origin})
                for body in (source(DECAY), b"?")
            ]
            for response in (preflight, *calls):
                self.assertEqual(response.headers["Access-Control-Allow-Origin"], origin)
        for origin in (
            "https://friend.test.other.test",
            "http://friend.test",
            "null",
            self.admin_url,
        ):
            for response in (
                self.fetch(SIMULATE, {"Origin": origin, **asking}, "OPTIONS"),
                self.fetch("/metrics", {"Origin": origin}),
                self.begin(LIST_MODELS, {}, PLAIN, {"Origin": origin}),
            ):
                self.assertEqual(response.status, 403)
                self.assertNotIn("Access-Control-Allow-Origin", response.headers)
        self.assertNotIn("ListModels", self.read("server.log"))
        self.assertEqual(self.call(LIST_MODELS, {}, PLAIN, {"Origin": self.url}).code, "ok")

    def test_no_request_that_needs_no_preflight_is_a_call(self):
        self.serve_http()
        for content_type in (
            "",
            "text/plain",
            "text/plain; application/json",
            "application/json, text/plain",
            "application/x-www-form-urlencoded",
            "multipart/form-data",
        ):
            response = self.fetch(LIST_MODELS, {"Content-Type": content_type}, "POST", b"{}")
            self.assertEqual(response.status, 415)
            self.assertIn(b"curl --json", response.read())

    def test_on_loopback_the_host_must_be_this_machine(self):
        self.serve_http("--allow-origin", "https://friend.test")
        for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8080", "friend.test"):
            self.assertEqual(self.fetch("/metrics", {"Host": host}).status, 200, host)
        for host in (
            "other.test",
            "localhost.other.test:80",
            "127.0.0.1.other.test",
            "notlocalhost",
        ):
            for url in (self.url, self.admin_url):
                self.assertEqual(self.fetch("/metrics", {"Host": host}, url=url).status, 403, host)
            rebound = {"Host": host, "Origin": "http://" + host}
            self.assertEqual(self.call(LIST_MODELS, {}, PLAIN, rebound).http_status, 403)


class HttpLimitsTest(HttpTest):
    def test_faulty_http_is_refused_and_ends_the_connection(self):
        self.serve_http()
        chunked = upload_head(0).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
        for sent, status in (
            (b"hello\r\n\r\n", 400),
            (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
            (b"GET /healthz HTTP/1.1\r\n\r\n", 400),
            (HEALTH + b"Host: localhost\r\n\r\n", 400),
            (HEALTH + b"Content-Length: -1\r\n\r\n", 400),
            (HEALTH + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
            (HEALTH + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
            (HEALTH + b"Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", 400),
            (HEALTH + b"Transfer-Encoding: gzip\r\n\r\n", 400),
            (HEALTH + b"Cookie: " + b"x" * 100_000, 431),
            (HEALTH + b"A: b\r\n" * 10_000 + b"\r\n", 431),
            (b"GET /" + b"x" * 100_000, 431),
            (chunked + b"zz\r\n", 400),
            (chunked + b"1;" + b"x" * 100_000, 431),
        ):
            with self.subTest(sent[:80]):
                connection = self.raw(sent)
                response = self.response_on(connection)
                self.assertEqual(response.status, status)
                response.read()
                self.assertEqual(connection.recv(1), b"")
        for path in ("/../dev", "/%2e%2e/dev", "//etc/passwd", "/<script>"):
            response = self.fetch(path)
            self.assertEqual(response.status, 404)
            self.assertNotIn(path.encode(), response.read())

    def test_the_size_limit(self):
        self.serve_http("--max-request-bytes", 1000)
        for content_type in STREAM_TYPES:
            for size, code in (
                (1000, "ok"),
                (1001, "invalid_argument"),
                (9_000_000, "invalid_argument"),
            ):
                outcome = self.call(
                    SIMULATE, json.dumps(source(DECAY)).encode().ljust(size), content_type
                )
                self.assertEqual(outcome.code, code)
            self.assertIn("--max-request-bytes", outcome.error["message"])
        polite = self.raw(upload_head(1 << 60)[:-2] + b"Expect: 100-continue\r\n\r\n")
        self.assertEqual(polite.recv(12), b"HTTP/1.1 413")
        connection = self.connect()
        connection.request("POST", CHECK_MODEL, iter([b" " * 600] * 2), {"Content-Type": PLAIN})
        self.assertEqual(connection.getresponse().status, 413)

    def test_slow_requests_time_out_and_slow_answers_do_not(self):
        self.serve_http("--http-timeout-seconds", 0.2)
        silent, idle = self.raw(), self.raw(HEALTH + b"\r\n")
        for start in (HEALTH + b"Cookie: ", upload_head(1_000_000)):
            trickle = self.raw(start)
            for _ in range(PATIENCE * 20):
                if select.select([trickle], [], [], 0.05)[0]:
                    break
                trickle.sendall(b"x")
            self.assertEqual(self.response_on(trickle).status, 408)
        self.assertEqual(self.call(SIMULATE, source(DECAY) | {"pace": 1}).code, "ok")
        self.response_on(idle).read()
        self.assertEqual((silent.recv(1), idle.recv(1)), (b"", b""))

    def test_a_reader_that_has_stalled_is_dropped(self):
        self.serve_http("--http-timeout-seconds", 0.05)
        body = json.dumps(source(TORRENT)).encode()
        self.raw(upload_head(len(body)).replace(CHECK_MODEL.encode(), SIMULATE.encode()) + body)
        wait_until(lambda: re.search("method=Simulate status=CANCELLED", self.read("server.log")))

    def test_idle_connections_give_way_and_busy_ones_do_not(self):
        self.serve_http("--max-http-connections", 3, "--http-timeout-seconds", 600)
        idle = [self.raw(HEALTH) for _ in range(20)]
        busy = [self.begin(SIMULATE, source(TORRENT)) for _ in range(3)]
        for connection in idle:
            with self.assertRaises(ConnectionError):
                self.response_on(connection)
        with self.assertRaises(ConnectionError):
            self.fetch("/healthz")
        self.assertEqual(self.metrics()["malkus_requests_in_flight"], 3)
        busy[0].close()
        self.await_metric("malkus_http_connections", 2)
        self.assertEqual(self.fetch("/healthz").status, 200)

    def test_bodies_share_the_memory_budget(self):
        self.serve_http("--max-memory-bytes", 32 << 20, "--http-timeout-seconds", 600)
        size = 20 << 20
        promises = [self.raw(upload_head(size)) for _ in range(5)]
        promises[0].sendall(b" " * (size - 1))
        wait_until(lambda: self.metrics()["malkus_memory_bytes"] > 0.99 * size)
        self.assertEqual(self.call(CHECK_MODEL, b" " * size).code, "resource_exhausted")
        self.assertEqual(self.call(SIMULATE, source(DECAY)).code, "ok")
        promises[0].close()
        self.await_metric("malkus_memory_bytes", 0)

    def test_converting_json_is_charged_too(self):
        self.serve_http("--max-memory-bytes", 8 << 20)
        body = b'{"data": [{"columns": {"columns": [{"values": [%b0]}]}}]}' % (b"0," * 1_000_000)
        self.assertIn("--max-memory-bytes", self.call(FIT, body).error["message"])
        self.await_metric("malkus_memory_bytes", 0)

    @MEASURES_MEMORY
    def test_large_conversions_hold_up_no_other_and_stop_with_their_clients(self):
        self.serve_http()
        uploads = [self.raw(upload_head(len(SLOW_JSON)) + SLOW_JSON) for _ in range(3)]
        wait_until(lambda: self.metrics()["malkus_memory_bytes"] > 3 * len(SLOW_JSON))
        for size in (0, 100_000, 1_100_000):
            self.assertEqual(self.call(LIST_MODELS, b"{}".ljust(size)).code, "ok")
        for upload in uploads:
            upload.close()
        self.await_metric('malkus_requests_total{method="CheckModel",status="CANCELLED"}', 3)
        self.await_metric("malkus_memory_bytes", 0)

    def test_a_conversion_stops_at_its_deadline(self):
        self.serve_http()
        late = self.call(CHECK_MODEL, SLOW_JSON, PLAIN, {"Connect-Timeout-Ms": "100"})
        self.assertEqual((late.http_status, late.code), (504, "deadline_exceeded"))
        self.await_metric("malkus_memory_bytes", 0)

    def test_idle_connections_leave_files_for_grpc(self):
        server = self.start(
            "serve",
            *("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128)),
        )
        self.url = server.stderr.readline().split()[-1]
        self.port = urlsplit(self.url).port
        address = re.findall(r"listening on (\S+)", server.stderr.readline())[0]
        for _ in range(200):
            self.raw()
        self.assertEqual(self.fetch("/healthz").status, 200)
        self.malkus("--server", address, "simulate", "-", stdin=DECAY)

    @MEASURES_MEMORY
    def test_a_long_stream_needs_little_memory(self):
        self.serve_http("--max-memory-bytes", 8 << 20)
        # ModelSource.builtin, and RunOptions.dt = 2**-10, in Protobuf's binary form.
        request = b"\x0a\x0c\x1a\x0awaterwheel" + b"\x12\x09\x19" + bytes(6) + b"\x50\x3f"
        response = self.begin(SIMULATE, request, "application/grpc-web")
        size, end = 0, b""
        while block := response.read(1 << 20):
            size, end = size + len(block), (end + block)[-100:]
        self.assertGreater(size, 100 << 20)
        self.assertTrue(end.endswith(b"grpc-status: 0\r\n"), end)

    def test_a_full_server_says_so(self):
        self.serve_http("--max-requests", 1)
        self.begin(SIMULATE, source(TORRENT))
        outcome = self.call(LIST_MODELS, {})
        self.assertEqual((outcome.http_status, outcome.code), (429, "resource_exhausted"))
