"""The Debian package and the client library, in containers that have no checkout to build in."""

import shutil

from containers import ContainerTest, await_health, run
from harness import ROOT, table
from manual import client_project


class PackageTest(ContainerTest):
    def assert_the_project_runs(self, image: str, finding: str, *options: str) -> None:
        for name, text in client_project(finding).items():
            self.write(name, text)
        run("podman", "run", "-d", "--name=m", "--network=host", "--env=MALKUS_HTTP=off",
            "--env=MALKUS_ADMIN=127.0.0.1:8081", "malkus", "--listen=127.0.0.1:50051")  # fmt: skip
        await_health("m")
        script = """cmake -B /build -DMALKUS_GIT_URL=file:///project/malkus >&2
                    cmake --build /build --parallel "$(nproc)" >&2
                    /build/speeds"""
        options += (f"--volume={self.folder}:/project", "--workdir=/project", "--network=host")
        speeds = run("podman", "run", "--rm", *options, image, "sh", "-ec", script, timeout=1200)
        rows = table(self.malkus("simulate", "waterwheel", "--t-end=100", "--record=omega").stdout)
        self.assertEqual(speeds.stdout.split(), [f"{omega:g}" for omega in rows["omega"]])

    def test_the_demo_runs_from_any_folder(self) -> None:
        script = (
            """mkdir '/tmp/any folder'; cd '/tmp/any folder'; malkus demo >&2; ls malkus-demo"""
        )
        done = run("podman", "run", "--rm", "--user=nobody", "test-installed", "sh", "-ec", script)
        self.assertIn("report.html", done.stdout.split())

    def test_the_shells_find_their_completion(self) -> None:
        files = run("podman", "run", "--rm", "test-installed", "dpkg", "--listfiles", "malkus")
        for name in (
            "bash-completion/completions/malkus",
            "fish/vendor_completions.d/malkus.fish",
            "zsh/vendor-completions/_malkus",
        ):
            self.assertIn(f"/usr/share/{name}", files.stdout.split())

    def test_find_package(self) -> None:
        self.assert_the_project_runs("test-installed", "find")

    def test_fetch_content_needs_nothing_of_the_server(self) -> None:
        packages = run("podman", "run", "--rm", "test-fetching", "dpkg-query", "--show").stdout
        self.assertNotRegex(packages, "llvm|sundials|nodejs|eigen|python3")

        # The working tree, with what is not yet committed.
        clone = self.folder / "malkus"
        listed = run(
            "git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        )
        for name in listed.stdout.split("\0"):
            if (ROOT / name).is_file():
                (clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, clone / name)
        self.shell("""cd malkus; git init -q -b main; git add .
                      git -c user.name=test -c user.email=test@localhost commit -qm Test""")

        cache = "/var/cache/malkus-deploy-test/ccache"
        run("mkdir", "-p", cache)
        options = [f"--volume={cache}:/ccache", "--env=CCACHE_DIR=/ccache"]
        options += ["--env=CMAKE_CXX_COMPILER_LAUNCHER=ccache"]
        self.assert_the_project_runs("test-fetching", "fetch", *options)
