"""The HTTP addresses as an operator meets them: flags, health, metrics and draining."""

import re
import signal
import socket
import time
from email.utils import formatdate

from harness import DECAY, ENDLESS, PATIENCE, ROOT, wait_until
from over_http import (
    LIST_MODELS,
    SIMULATE,
    STREAM_TYPES,
    TORRENT,
    HttpTest,
    read_outcome,
    rows_of,
    source,
)


class HttpOperationsTest(HttpTest):
    def test_refused_flags(self):
        self.serve_http()
        taken = self.url.removeprefix("http://")
        for flags, words in (
            (["--http", taken], "--http: cannot listen"),
            (["--admin", taken], "--admin: cannot listen"),
            (["--http", "0.0.0.0:0"], "--allow-anonymous"),
            (["--http", "unix:socket"], "HOST:PORT"),
            (["--admin", "9090"], "--admin"),
            (["--allow-origin", "*"], "--allow-origin"),
            (["--allow-origin", "https://*.example.com"], "--allow-origin"),
            (["--allow-origin", "https://example.com/page"], "--allow-origin"),
            (["--http-timeout-seconds", "0"], "--http-timeout-seconds"),
        ):
            with self.subTest(flags):
                env = {"MALKUS_LISTEN": "127.0.0.1:0", "MALKUS_HTTP": "off"}
                self.assertIn(words, self.malkus("serve", *flags, status=2, env=env).stderr)

    def test_a_private_server_opens_no_port(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            self.malkus("models", env={"MALKUS_HTTP": address, "MALKUS_ADMIN": address})

    def test_the_admin_address_has_only_health_and_metrics(self):
        self.serve_http("--token-file", self.write("token", "sesame"))
        self.assertEqual(self.fetch("/healthz", url=self.admin_url).read(), b"SERVING\n")
        self.assertEqual(self.metrics()["malkus_serving"], 1)
        for path in ("/", LIST_MODELS):
            self.assertEqual(self.fetch(path, url=self.admin_url).status, 404)

    def test_every_response_has_a_date(self):
        before = int(time.time())
        self.serve_http()
        responses = [self.fetch(path) for path in ("/healthz", "/absent", LIST_MODELS)]
        responses += [
            self.fetch("/metrics", url=self.admin_url),
            self.begin(SIMULATE, source(DECAY)),
        ]
        responses.append(self.response_on(self.raw(b"no request\r\n\r\n")))
        dates = [formatdate(t, usegmt=True) for t in range(before, int(time.time()) + 1)]
        for response in responses:
            self.assertIn(response.headers["Date"], dates)

    def test_a_target_may_be_a_whole_url_whose_host_replaces_the_header(self):
        self.serve_http()
        for target, host, status in (
            (f"{self.url}/healthz", "localhost", 200),
            ("HTTP://LocalHost/healthz?next=http://other.test/", "other.test", 200),
            ("https://[::1]:8080/metrics", "localhost", 200),
            ("http://localhost?/healthz", "localhost", self.fetch("/").status),
            ("http://other.test/healthz", "localhost", 403),
            ("http://other.test@localhost/healthz", "localhost", 400),
            ("http:///healthz", "localhost", 400),
            ("ftp://localhost/healthz", "localhost", 404),
        ):
            self.assertEqual(self.fetch(target, {"Host": host}).status, status, target)
        self.assertEqual(self.call(self.url + LIST_MODELS, {}).code, "ok")

    def test_the_page_is_open_and_confined(self):
        self.serve_http("--token-file", self.write("token", "sesame"))
        page = self.fetch("/?model=lorenz")
        if page.status == 404:
            self.skipTest("the server was built without the dashboard")
        policy = page.headers["Content-Security-Policy"]
        self.assertIn("default-src 'none'", policy)
        self.assertIn("frame-ancestors 'none'", policy)
        self.assertNotRegex(policy, r"unsafe|\*|:")
        self.assertEqual(page.headers["X-Content-Type-Options"], "nosniff")
        script = "/" + re.findall(r'<script[^>]* src="\W*([^"]+)"', page.read().decode())[0]
        first = self.fetch(script)
        self.assertEqual(first.headers.get_content_type(), "text/javascript")
        self.assertEqual(len(first.read()), int(first.headers["Content-Length"]))
        for tag, status in ((first.headers["ETag"], 304), (page.headers["ETag"], 200)):
            self.assertEqual(self.fetch(script, {"If-None-Match": tag}).status, status)

    def test_metrics_count_calls_of_every_kind(self):
        self.serve_http("--workers", 3)
        self.malkus("--server", self.grpc, "simulate", "-", stdin=DECAY)
        self.call(SIMULATE, source(DECAY))
        self.call(SIMULATE, source("odes: {x: secret}"))
        self.call(SIMULATE, b'{"secret": 1}')
        self.fetch("/secret")
        self.await_metric('malkus_request_duration_seconds_count{method="Simulate"}', 4)
        self.await_metric("malkus_requests_in_flight", 0)
        metrics = self.metrics()
        for name, value in {
            'malkus_requests_total{method="Simulate",status="OK"}': 2,
            'malkus_requests_total{method="Simulate",status="INVALID_ARGUMENT"}': 2,
            'malkus_requests_total{method="Fit",status="OK"}': 0,
            'malkus_http_responses_total{code="404"}': 1,
            'malkus_workers{pool="workers"}': 3,
            "malkus_cache_misses_total": 1,
        }.items():
            self.assertEqual(metrics[name], value, name)
        for name in (
            "malkus_cache_hits_total",
            "malkus_cache_bytes",
            "process_resident_memory_bytes",
        ):
            self.assertGreater(metrics[name], 0, name)
        self.assertNotIn("secret", str(metrics))

    def test_metrics_show_a_queue(self):
        self.serve_http("--workers", 1)
        for _ in range(3):
            self.begin(SIMULATE, source(ENDLESS))
        self.await_metric('malkus_queue_depth{pool="workers"}', 2)
        self.await_metric('malkus_busy_workers{pool="workers"}', 1)

    def test_the_manual_lists_the_metrics(self):
        self.serve_http()
        self.fetch("/healthz")
        served = re.findall(r"# TYPE (\w+)", self.fetch("/metrics").read().decode())
        listed = re.findall(r"`((?:malkus|process)_\w+)", (ROOT / "docs/server.md").read_text())
        self.assertEqual(set(served), set(listed))

    def test_draining_lets_a_stream_finish(self):
        server = self.serve_http()
        self.raw()  # An idle connection does not hold the server up.
        kept = self.raw(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.response_on(kept).read()
        request = source(DECAY) | {"options": {"dt": 5e-6}}
        running = {kind: self.begin(SIMULATE, request, kind) for kind in STREAM_TYPES}
        server.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in self.read("server.log"))
        self.assertEqual(kept.recv(1), b"")  # So its client connects anew, to another server.
        late = self.raw(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertEqual(self.response_on(late).headers["Connection"], "close")
        for url in (self.url, self.admin_url):
            self.assertEqual(self.fetch("/healthz", url=url).status, 503)
        refused = self.call(LIST_MODELS, {})
        self.assertEqual((refused.http_status, refused.code), (503, "unavailable"))
        for kind, response in running.items():
            outcome = read_outcome(response, kind)
            self.assertEqual((outcome.code, len(rows_of(outcome.messages))), ("ok", 200_001))
        self.assertEqual(server.wait(PATIENCE), 0)

    def test_a_stream_that_outlasts_the_grace_period_ends_in_an_error(self):
        server = self.serve_http("--drain-seconds", 0.1)
        self.begin(SIMULATE, source(TORRENT))  # Never read, and yet the server stops.
        request = source(DECAY) | {"pace": 1e-6}
        running = {kind: self.begin(SIMULATE, request, kind) for kind in STREAM_TYPES}
        server.send_signal(signal.SIGTERM)
        for kind, response in running.items():
            self.assertEqual(read_outcome(response, kind).code, "unavailable")
        self.assertEqual(server.wait(PATIENCE), 0)
