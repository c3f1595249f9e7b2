"""The lint's `buf breaking` lets the released API grow, and refuses what would break a client."""

import shutil
import subprocess

from harness import PATIENCE, ROOT, CommandLineTest

BUF = ROOT / ".ci/node_modules/.bin/buf"


class SchemaTest(CommandLineTest):
    def check(self, old: str, new: str) -> subprocess.CompletedProcess[str]:
        """Compare the protos, with one edit, to the released schema."""
        shutil.copytree(ROOT / "proto", self.folder / "proto", dirs_exist_ok=True)
        text = self.read("proto/malkus/v1/simulation.proto")
        self.assertIn(old, text)
        self.write("proto/malkus/v1/simulation.proto", text.replace(old, new, 1))
        command = [BUF, "breaking", "proto", "--against", "proto/released.binpb"]
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE
        )

    def test_a_new_field_passes(self) -> None:
        done = self.check("message SimulateRequest {", "message SimulateRequest { bool new = 999;")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_breaking_changes_fail(self) -> None:
        for old, new, complaint in (
            ("rpc ListModels(", "rpc ListBuiltins(", 'RPC "ListModels"'),
            (" model = 1;", " source = 1;", 'changed name from "model"'),
            (" model = 1;", " model = 999;", 'field "1" with name "model"'),
        ):
            done = self.check(old, new)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(complaint, done.stdout)
