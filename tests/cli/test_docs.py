"""The manual's commands work as they are written, and its links lead somewhere."""

import re
import shlex

from harness import ROOT, CommandLineTest, table, wait_until
from manual import blocks


class DocsTest(CommandLineTest):
    def test_commands(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for page in ("README.md", "docs/command-line.md", "docs/sweeps.md"):
            commands = re.findall(r"^malkus (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
            self.assertGreaterEqual(len(commands), 3)
            for command in commands:
                self.malkus(*shlex.split(command, comments=True))

    def test_the_commands_that_make_surrogates(self):
        commands = "".join(blocks("docs/identification.md", "sh")).splitlines()
        self.assertTrue(commands)
        for command in commands:
            self.assertIn("verdict: ", self.malkus(*shlex.split(command)[1:]).stdout)

    def test_the_commands_that_start_a_server(self):
        start, use = blocks("docs/server.md", "sh")[0].splitlines()
        program, flag, listen, *flags = shlex.split(start)
        self.assertEqual((program, flag), ("malkus-server", "--listen"))
        _, address = self.serve(*flags)
        setting, _, *arguments = shlex.split(use.replace(listen, address))
        self.malkus(*arguments, env=dict([setting.split("=")]))
        wait_until(lambda: "method=Simulate status=OK" in self.read("server.log"))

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
