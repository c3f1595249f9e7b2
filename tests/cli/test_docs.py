"""The examples in the README and in the manual of the command line work as they are written."""

import re
import shlex

from harness import ROOT, CommandLineTest, table


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


class DocsTest(CommandLineTest):
    def test_commands(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for page in ("README.md", "docs/command-line.md", "docs/sweeps.md"):
            commands = re.findall(r"^malkus (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
            self.assertGreaterEqual(len(commands), 3)
            for command in commands:
                self.malkus(*shlex.split(command, comments=True))

    def test_the_model_in_the_readme_bounces(self):
        (model,) = blocks("README.md", "yaml")
        rows = table(self.malkus("simulate", "-", stdin=model).stdout)
        self.assertGreater(rows["height"].min(), -1e-9)
        self.assertAlmostEqual(rows["height"][rows["t"] > 0.5].max(), 0.8**2, places=4)

    def test_links_lead_somewhere(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
            prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
            for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
                with self.subTest(page=page.name):
                    self.assertTrue((page.parent / target).exists(), target)
