"""The command `export --to fmu`. The tests in ../fmu import what it writes."""

import base64
import json
import zipfile

from harness import CommandLineTest

SOURCES = ["modelDescription.xml", "sources/lorenz.c"]


class FmuCommandTest(CommandLineTest):
    def export(self, *options, **env):
        run = self.malkus("export", "lorenz", "--to=fmu", "-o", "l.fmu", *options, env=env)
        with zipfile.ZipFile(self.folder / "l.fmu") as archive:
            self.assertIsNone(archive.testzip())
            # The standard allows only what version 2.0 of zip can read.
            self.assertLessEqual(max(each.extract_version for each in archive.infolist()), 20)
            return archive.namelist(), run.stderr

    def test_a_binary_is_added_where_there_is_a_compiler(self):
        scratch = self.folder / "scratch"
        scratch.mkdir()
        found = self.export(CFLAGS="-O0", TMPDIR=str(scratch))
        self.assertEqual(found, ([*SOURCES, "binaries/linux64/lorenz.so"], ""))
        self.assertEqual(list(scratch.glob("malkus-fmu*")), [])

    def test_it_says_why_there_is_no_binary(self):
        names, message = self.export("--fmi=3", CC=str(self.folder / "none").replace(" ", "_"))
        self.assertEqual(names, [*SOURCES, "sources/buildDescription.xml"])
        self.assertRegex(message, "no binary, since there is no C compiler")
        names, message = self.export(CC="false")
        self.assertEqual(names, SOURCES)
        self.assertRegex(message, r"no binary, since the C compiler \(false\) failed")

    def test_json_has_the_same_archive(self):
        self.export(CC="false")
        run = self.malkus("export", "lorenz", "--to=fmu", "--json", env={"CC": "false"})
        (file,) = json.loads(run.stdout)["files"]
        self.assertEqual((file["name"], file["encoding"]), ("lorenz.fmu", "base64"))
        self.assertEqual(base64.b64decode(file["content"]), (self.folder / "l.fmu").read_bytes())

    def test_refusals(self):
        self.write("typo.yaml", "odes: {x: -k*x}")
        self.write("huge.yaml", "children: {c: {replicate: 200000, odes: {x: 1}}}")
        for arguments, cause in {
            "lorenz --to=fmu": "needs -o FILE.fmu",
            "lorenz --to=fmu -o l.zip": "end it in .fmu",
            "lorenz --to=fmu -o l.fmu --fmi=1": "one of 2, 3",
            "lorenz --to=yaml --fmi=3": "--fmi has no effect",
            "lorenz --to=fmu -o l.fmu --seed=1": "draws nothing",
            "motor --to=fmu -o l.fmu --component=pid": "only to C",
            "typo.yaml --to=fmu -o l.fmu": "typo.yaml:1:12",
            "huge.yaml --to=fmu -o l.fmu": "at most 500000",
        }.items():
            with self.subTest(arguments):
                self.assertIn(cause, self.malkus("export", *arguments.split(), status=2).stderr)
        self.assertFalse((self.folder / "l.fmu").exists())
