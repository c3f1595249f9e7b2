"""The package has all of the product, and its docstrings and its page tell the truth."""

import contextlib
import doctest
import importlib
import inspect
import io
import pkgutil
import re
import warnings
from importlib.util import find_spec

from package import ROOT, PackageTest, malkus

# Results are objects with methods for these, and `connect` takes the rest.
NO_KEYWORDS = {"help", "output", "json", "stats", "plot", "against", "report", "simulations"}
NO_KEYWORDS |= {"server", "tls", "tls_ca", "tls_cert", "tls_key"}


class ReferenceTest(PackageTest):
    def test_every_command_is_a_method_and_every_option_a_keyword(self):
        listed = self.malkus("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        for command in (line.split()[0] for line in listed.splitlines()):
            with self.subTest(command):
                method = getattr(malkus.Model, command, None) or getattr(malkus, command)
                if command in ("serve", "demo"):  # They pass theirs on to the programs.
                    continue
                help_text = self.malkus(command, "--help").stdout
                flags = re.findall(r"(?m)^  (?:-\w,)?--([\w-]+)", help_text)
                options = {flag.replace("-", "_") for flag in flags} - NO_KEYWORDS
                # The command line knows these only to say that they have no effect.
                options -= {"t_end", "dt", "record"} if command == "calibrate" else set()
                self.assertEqual(options - set(inspect.signature(method).parameters), set())

    def test_the_docstrings_examples(self):
        warnings.simplefilter("ignore", malkus.MalkusWarning)
        names = [each.name for each in pkgutil.walk_packages(malkus.__path__, "malkus.")]
        runner, report = doctest.DocTestRunner(), io.StringIO()
        for module in map(importlib.import_module, ["malkus", *names]):
            for test in doctest.DocTestFinder().find(module, extraglobs={"malkus": malkus}):
                if find_spec("control") or "to_control" not in test.name:
                    runner.run(test, out=report.write)
        self.assertEqual(runner.failures, 0, report.getvalue())
        self.assertGreater(runner.tries, 50)

    def test_every_command_shows_an_example(self):
        for kind in (malkus.Model, malkus.Server, malkus.Live, malkus.Run):
            for name, method in inspect.getmembers(kind, inspect.isfunction):
                if not name.startswith("_") and name not in ("close", "keys"):
                    self.assertIn(">>> ", method.__doc__, name)

    def test_the_manuals_examples(self):
        from manual import shows

        warnings.simplefilter("ignore", malkus.MalkusWarning)
        for page in ("README.md", "docs/python.md"):
            names = {}
            pattern = r"```python\n(.*?)```\n(?:```\n(.*?)```\n)?"
            examples = re.findall(pattern, (ROOT / page).read_text(), re.DOTALL)
            self.assertGreater(len(examples), 0)
            for code, shown in examples:
                with self.subTest(code), contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(code, names)
                    self.assertTrue(shows(shown, output.getvalue()), output.getvalue())

    def test_names_stay_text_in_what_a_notebook_shows(self):
        warnings.simplefilter("ignore", malkus.MalkusWarning)
        line = malkus.Model(inputs={"r": 1}, odes={"x": "r"})
        heading = r"<b>$\oops{$"
        data = {"t": [0, 1, 2], heading: [0, 1.1, 1.9]}
        result = line.calibrate(data, estimate="r", observe={heading: "x"})
        result.warnings.append(heading)
        self.assertNotIn("<b>", result._repr_html_())
        result.plot().figure.savefig("plot.png")

    def test_a_plot_of_a_long_run_keeps_its_peaks(self):
        pulse = malkus.Model(outputs={"y": "exp(-(1e4*(t - 0.31416))**2) - (t == 0.75)"})
        run = pulse.simulate(t_end=1, dt=1e-5)
        (line,) = run.plot().lines
        self.assertLess(len(line.get_ydata()), len(run) / 10)
        self.assertEqual((max(line.get_ydata()), min(line.get_ydata())), (1, run["y"].min()))

    def test_a_part_shows_its_equations_although_its_inputs_are_open(self):
        self.assertRegex(malkus.Model(odes={"v": "-c*v**2"})._repr_latex_(), r"\\frac.* = -c")
        with self.assertWarnsRegex(malkus.MalkusWarning, "<model>:3:"):
            self.assertIsNone(malkus.Model(odes={"v": "1 +"})._repr_latex_())
