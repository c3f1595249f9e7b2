"""deploy/compose: the servers, Prometheus, its rules and the Grafana dashboard."""

import json
import re
import shlex
import urllib.parse
from typing import Any

from containers import ContainerTest, await_health, get, inspect, log_of, run
from harness import ROOT, wait_until

FOLDER = ROOT / "deploy/compose"
SERVERS = ["malkus-server-1", "malkus-replica-1", "malkus-replica-2"]


def ask_prometheus(path: str, **parameters: str) -> Any:
    url = f"http://127.0.0.1:9090/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
    return json.loads(get(url))["data"]


def series(query: str) -> list[Any]:
    return ask_prometheus("query", query=query)["result"]


class ComposeTest(ContainerTest):
    def compose(self, script: str) -> str:
        return self.shell(f"export COMPOSE_FILE=deploy/compose/compose.yaml\n{script}")

    def test_the_rules(self) -> None:
        mounts = [f"--volume={ROOT}/{f}:/{f}:ro" for f in ("deploy", "tests/deploy")]
        promtool = ["podman", "run", "--rm", *mounts, "--user=0", "--entrypoint=promtool"]
        promtool += ["test-prometheus"]
        run(*promtool, "check", "config", "/deploy/compose/prometheus/prometheus.yml")
        run(*promtool, "test", "rules", "/tests/deploy/alerts_test.yml")
        for alert in re.findall(r"alert: (\w+)", (FOLDER / "prometheus/alerts.yml").read_text()):
            self.assertIn(
                f"alertname: {alert}\n", (ROOT / "tests/deploy/alerts_test.yml").read_text()
            )
            self.assertIn(f"`{alert}`", (ROOT / "docs/operations.md").read_text())

    def test_a_sweep_spreads_over_three_replicas(self) -> None:
        up, use, scale, sweep, down = self.manual("Compose")
        self.addCleanup(self.compose, "docker compose down --volumes --timeout 0")
        self.shell(up)
        await_health(SERVERS[0])
        self.assertIn("waterwheel", self.compose(use))
        token = run("podman", "exec", SERVERS[0], "cat", "/etc/malkus/token").stdout
        self.assertRegex(token, "^[0-9a-f]{64}$")
        self.malkus("models", "--server=127.0.0.1:50051", status=3)

        self.compose(scale)
        for server in SERVERS:
            await_health(server)
            self.assertTrue(inspect(server)["HostConfig"]["ReadonlyRootfs"])
        self.compose(sweep)
        for server in SERVERS:
            calls = [json.loads(line) for line in log_of(server).splitlines()]
            self.assertGreater(
                sum(c["solve_seconds"] for c in calls if c.get("method") == "Sweep"), 0
            )
        words = shlex.split(sweep.replace("\\\n", ""))
        alone = self.malkus(
            *words[words.index("sweep") : words.index(">")],
            "--server=127.0.0.1:50051",
            env={"MALKUS_TOKEN": token},
        )
        self.assertGreater(alone.stdout.count(",ok,"), 1000)
        self.assertTrue(self.read("runs.csv") == alone.stdout)

        self.check_monitoring(token)
        self.compose(down)
        self.assertEqual(run("podman", "ps", "--all", "--quiet").stdout, "")

    def check_monitoring(self, token: str) -> None:
        # A failure, for the panel that shows only those.
        env = {"MALKUS_TOKEN": token, "MALKUS_SERVER": "127.0.0.1:50051"}
        self.malkus("simulate", "lorenz", "--set=nothing=1", status=2, env=env)
        wait_until(lambda: len(series('malkus_serving{job="malkus"} == 1')) == len(SERVERS))

        dashboard = (FOLDER / "grafana-dashboard.json").read_text()
        for panel in json.loads(dashboard)["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
                with self.subTest(query=query):
                    wait_until(lambda query=query: series(query))

        rules = ask_prometheus("rules")["groups"][0]["rules"]
        self.assertEqual({rule["health"] for rule in rules}, {"ok"})
        self.assertNotIn("firing", {rule["state"] for rule in rules})
        used = re.findall(
            r"\b(?:malkus|process)_\w+", dashboard + "".join(r["query"] for r in rules)
        )
        self.assertLessEqual(set(used), set(ask_prometheus("label/__name__/values")))
