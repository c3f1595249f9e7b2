"""Runs containers, and the commands of docs/operations.md, with the harness of tests/cli."""

import json
import subprocess
import urllib.request
from typing import Any

from harness import ENVIRONMENT, ROOT, CommandLineTest, wait_until
from manual import blocks, run_script

CONFINED = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL"]
CONFINED += ["--security-opt=no-new-privileges"]
Done = subprocess.CompletedProcess[str]


def run(*command: object, status: int | None = 0, timeout: int = 300, **options: Any) -> Done:
    """Run a command, which must end with that status unless it is None."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert status in (None, done.returncode), (
        f"{command} ended with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    )
    return done


def inspect(name: str) -> dict[str, Any]:
    return json.loads(run("podman", "inspect", "--type=container", name).stdout)[0]


def log_of(name: str) -> str:
    return run("podman", "logs", name).stderr


def is_healthy(name: str) -> bool:
    """Run the image's health check, for which Podman has no timer without systemd."""
    return run("podman", "healthcheck", "run", name, status=None).returncode == 0


def await_health(name: str) -> None:
    def ready() -> bool:
        assert inspect(name)["State"]["Running"], log_of(name)
        return is_healthy(name)

    wait_until(ready)


def get(url: str, token: str = "") -> str:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=30) as response:
        return response.read().decode()


class ContainerTest(CommandLineTest):
    def setUp(self) -> None:
        super().setUp()
        self.folder.chmod(0o755)
        (self.folder / "deploy").symlink_to(ROOT / "deploy")
        self.addCleanup(run, "podman", "rm", "--all", "--force", "--time=0")
        self.env = ENVIRONMENT | {
            "HOME": str(self.folder),
            "PROMETHEUS_IMAGE": "localhost/test-prometheus",
        }

    def shell(self, script: str) -> str:
        return run_script(script, self.folder, **self.env)

    def manual(self, section: str) -> list[str]:
        return blocks("docs/operations.md", "sh", section)
