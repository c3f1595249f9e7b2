"""The manual's commands work as they are written, and its links lead somewhere."""

import re
import shlex
import subprocess

from harness import ROOT, CommandLineTest, table, wait_until
from manual import blocks, examples, run_script, shows

WORKED_PAGES = (
    "README.md",
    "docs/blocks.md",
    "docs/calibration.md",
    "docs/chaos.md",
    "docs/command-line.md",
    "docs/control.md",
    "docs/data-files.md",
    "docs/equations.md",
    "docs/identification.md",
    "docs/loops.md",
    "docs/model-format.md",
    "docs/numerics.md",
    "docs/petab.md",
    "docs/predictive-control.md",
    "docs/psymple.md",
    "docs/sbml.md",
    "docs/sensitivities.md",
    "docs/sweeps.md",
)


class DocsTest(CommandLineTest):
    def test_worked_examples_print_what_is_shown(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for page in WORKED_PAGES:
            with self.subTest(page=page):
                self.assertGreater(self.follow(page), 0)

    def follow(self, page):
        """Save the page's files and run its commands. Return how many outputs were compared."""
        compared = 0
        for language, code, companion in examples(page):
            if language == "sh" and not code.startswith("./dev "):
                output = run_script(f"exec 2>&1\n{code}", self.folder)
                if companion:
                    self.assertTrue(shows(companion, output), f"{code}printed:\n{output}")
                    compared += 1
            elif companion:
                self.write(companion, code)
        return compared

    def test_the_commands_that_start_a_server(self):
        start, use = blocks("docs/server.md", "sh")[0].splitlines()
        program, flag, listen, *flags = shlex.split(start)
        self.assertEqual((program, flag), ("malkus-server", "--listen"))
        _, address = self.serve(*flags)
        setting, _, *arguments = shlex.split(use.replace(listen, address))
        self.malkus(*arguments, env=dict([setting.split("=")]))
        wait_until(lambda: "method=Simulate status=OK" in self.read("server.log"))

    def test_the_commands_that_open_a_server_to_other_machines(self):
        section = blocks("docs/server.md", "sh", "Opening it to other machines")
        make, start, use = (block.replace("lab.example.com", "localhost") for block in section)
        run_script(make, self.folder)
        _, address = self.serve(*shlex.split(start)[3:])  # On loopback, in place of its --listen.
        self.assertIn(
            "lorenz", run_script(use.replace("50051", address.split(":")[1]), self.folder)
        )

    def test_shards_are_joined_in_order_where_a_comma_groups_digits(self):
        (self.folder / "locales").mkdir()
        made = subprocess.run(
            ["localedef", "-i", "en_US", "-f", "ISO-8859-1", self.folder / "locales/en_US"],
            capture_output=True,
        )
        if made.returncode != 0:
            self.skipTest("Debian's package `locales` is not installed")
        sweep = ["sweep", "lorenz", "--vary", "rho=200:1:24", "--t-end", 1]
        for i in range(3):
            self.malkus(*sweep, "--shard", f"{i}/3", "-o", f"shard-{i}.csv")
        join = blocks("docs/operations.md", "sh", "A sweep as a Job")[1]
        run_script(join, self.folder, LOCPATH=str(self.folder / "locales"), LC_ALL="en_US")
        self.assertEqual(self.read("runs.csv"), self.malkus(*sweep).stdout)

    def test_the_model_in_the_readme_bounces(self):
        (model,) = blocks("README.md", "yaml")
        rows = table(self.malkus("simulate", "-", stdin=model).stdout)
        self.assertGreater(rows["height"].min(), -1e-9)
        self.assertAlmostEqual(rows["height"][rows["t"] > 0.5].max(), 0.8**2, places=4)

    def test_links_lead_somewhere(self):
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
            prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
            for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                        anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
                        self.assertIn(anchor, anchors)

    def test_the_readme_lists_every_page(self):
        for page in ROOT.glob("docs/*.md"):
            self.assertIn(f"](docs/{page.name})", (ROOT / "README.md").read_text())
