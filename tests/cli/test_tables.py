"""Tables of two arguments, and tables from data files."""

import json
import subprocess

import numpy as np
import yaml
from harness import CommandLineTest, table
from scipy.interpolate import RegularGridInterpolator

X, Y, Z = [0, 1, 3], [-1, 0.5], [[1, 2], [4, -1], [0, 7]]
GRID = {"x": X, "y": Y, "z": Z}
SPAN = {"t_end": 5, "dt": 0.25, "rtol": 1e-10}


def bilinear(x, y):
    return RegularGridInterpolator((X, Y), Z)((np.clip(x, 0, 3), np.clip(y, -1, 0.5)))


def held(x, y):
    i, j = (np.maximum(np.searchsorted(*each, side="right") - 1, 0) for each in ((X, x), (Y, y)))
    return np.array(Z)[i, j]


class GridTest(CommandLineTest):
    MODEL = json.dumps(
        {
            "tables": {"f": GRID, "g": GRID | {"interpolate": "hold"}},
            "odes": {"x": 1, "a": "f(x, 1 - t/2)", "b": "g(x, 1 - t/2)"},
            "initial": {"x": -0.9},
            "outputs": {"c": "f(x, 1 - t/2)", "d": "g(x, 1 - t/2)"},
            "simulation": SPAN,
        }
    )

    def assert_exact(self, text):
        run = table(text)
        t = run["t"]
        np.testing.assert_allclose(run["c"], bilinear(t - 0.9, 1 - t / 2), atol=1e-9)
        np.testing.assert_allclose(run["d"], held(t - 0.9, 1 - t / 2), atol=1e-9)
        # Between the borders both are at most quadratic, which two Gauss points integrate exactly.
        edges = np.unique([*t, 0.9, 1.9, 3.9])
        middle, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        for name, function in (("a", bilinear), ("b", held)):
            points = (middle + side * half / np.sqrt(3) for side in (-1, 1))
            areas = half * sum(function(s - 0.9, 1 - s / 2) for s in points)
            expected = np.cumsum([0, *areas])[np.searchsorted(edges, t)]
            np.testing.assert_allclose(run[name], expected, atol=1e-7)

    def test_values_and_integrals(self):
        for solver in ("auto", "cvode"):
            done = self.malkus("simulate", "-", f"--solver={solver}", stdin=self.MODEL)
            self.assert_exact(done.stdout)

    def test_exports(self):
        for form in ("yaml", "json"):
            exported = self.malkus("export", "-", f"--to={form}", stdin=self.MODEL).stdout
            self.assert_exact(self.malkus("simulate", "-", stdin=exported).stdout)
        latex = self.malkus("export", "-", "--to=latex", stdin=self.MODEL).stdout
        self.assertIn("bilinear", latex)
        self.assertEqual(latex.count(r"(\text{3, 0.5, 7})"), 2)
        self.malkus("export", "-", "--to=c", "-o", "c", stdin=self.MODEL)
        subprocess.run("cc -o run c/*.c -lm", shell=True, cwd=self.folder, check=True)
        self.assert_exact(subprocess.check_output([self.folder / "run"], text=True))

    def test_arrays_copies_and_single_points(self):
        model = {
            "tables": {"f": GRID, "one": {"x": [1], "y": [2], "z": [[5]]}},
            "children": {"c": {"replicate": 2, "outputs": {"s": "sum(f([1, 2], index - t))"}}},
            "outputs": {"a": "f([0.5, 2], t)", "b": "c.s", "k": "one(t, -t) + f(2, 0)"},
            "simulation": SPAN,
        }
        t, *columns = table(self.malkus("simulate", "-", stdin=json.dumps(model)).stdout).values()
        expected = [bilinear(x, t) for x in (0.5, 2)]
        expected += [bilinear(1, i - t) + bilinear(2, i - t) for i in (0, 1)]
        np.testing.assert_allclose(columns, [*expected, 5 + bilinear(2, 0 * t)], atol=1e-12)

    def test_faults(self):
        for change, call, words in [
            ({}, "f(t)", "f takes 2 arguments, not 1"),
            ({}, "f([1, 2], [1, 2, 3])", "but the second is an array of 3"),
            ({"z": Z[:2]}, "f(t, t)", "z needs a row for each x"),
            ({"z": [[1, 2], [3], [4, 5]]}, "f(t, t)", "row 1 of z has 1"),
            ({"z": [1, 2, 3]}, "f(t, t)", "each row of z must be a list"),
            ({"y": [1, 1]}, "f(t, t)", "y must be strictly ascending"),
            ({"columns": ["a", "b"]}, "f(t, t)", "needs a `file`"),
            ({"file": "a.csv"}, "f(t, t)", "not both"),
        ]:
            model = json.dumps({"tables": {"f": GRID | change}, "outputs": {"a": call}})
            message = self.malkus("check", "-", stdin=model, status=2).stderr
            self.assertRegex(message, rf"^<stdin>:1:\d+: .*{words}")
            self.assertEqual(message.count("error:"), 1, message)


class FileTest(CommandLineTest):
    def export(self, content, status=0, **keys):
        """Export a model whose import, in a folder, has the table."""
        (self.folder / "parts").mkdir(exist_ok=True)
        if content is not None:
            self.write("parts/f.csv", content)
        self.write("parts/part.yaml", yaml.dump({"tables": {"f": {"file": "f.csv", **keys}}}))
        self.write("m.yaml", "imports: {part: parts/part.yaml}")
        return self.malkus("export", "m.yaml", "--to=yaml", status=status)

    def numbers(self, content, **keys):
        return yaml.safe_load(self.export(content, **keys).stdout)["imports"]["part"]["tables"]["f"]

    def test_one_argument(self):
        for content, keys in [
            ("0,1\n2,3.5\n", {}),
            ("Pump curve\nflow [l/s];head [m];remark\n2;3,5;full\n0;1;shut\n", {}),
            ("a,b,c\n1,9,0\n3.5,9,2\n", {"columns": ["c", "a"]}),
        ]:
            self.assertEqual(self.numbers(content, **keys), {"x": [0, 2], "y": [1, 3.5]})

    def test_two_arguments(self):
        rows = [f"{x},{y},{Z[i][j]}" for j, y in enumerate(Y) for i, x in enumerate(X)]
        grid = ",-1,0.5\n0,1,2\n1,4,-1\n3,0,7\n"
        for content in ("speed,load,torque\n" + "\n".join(rows), grid, "speed/load" + grid):
            self.assertEqual(self.numbers(content), GRID)
        self.assertEqual(self.numbers(grid.replace("-1,0.5", "0,1")), GRID | {"y": [0, 1]})

    def test_a_run_reads_the_file(self):
        self.write("f.csv", "x,y\n0,0\n1,2\n")
        model = "{tables: {f: {file: f.csv}}, odes: {a: f(t)}, simulation: {t_end: 2, dt: 1}}"
        run = table(self.malkus("simulate", "-", stdin=model).stdout)
        np.testing.assert_allclose(run["a"], [0, 1, 3], atol=1e-12)

    def test_faults(self):
        for content, keys, words in [
            (None, {}, 'no file "parts/f.csv" came with the model'),
            ("", {}, "the file is empty"),
            ("x,y\n0,1\n1,\n2,3\n", {}, "parts/f.csv:3:2: this cell has no number"),
            ("x/y,1,2\n0,1,2\n1,3,4\nsum,4,6\n", {}, "parts/f.csv:4:1: this cell has no number"),
            ('x/y,1,2\n0,1,2\n"1,500",3,4\n', {}, "parts/f.csv:3:1: .* is ambiguous"),
            ("x,y\n0,1\n1,oops\n2,3\n", {}, "parts/f.csv:3:2: .* is not a number"),
            ("x,y\n0,1\n0,2\n", {}, "parts/f.csv:3: x = 0 has a value already, in line 2"),
            ("x,y,z\n0,0,1\n1,1,2\n", {}, "no value for x = 0 and y = 1"),
            ("a,b,c,d\n0,1,2,3\n", {}, "name them under `columns`"),
            ("speed,y\n0,1\n", {"columns": ["sped", "y"]}, 'did you mean "speed"'),
            ("x,y\n0,1\n", {"columns": ["x"]}, "names two columns"),
        ]:
            message = self.export(content, status=2, **keys).stderr
            self.assertRegex(message, rf"^parts/part.yaml:\d+:\d+: error: f: .*{words}")

    def test_files_count_against_the_limit(self):
        self.write("f.csv", "".join(f"{i},{i}\n" for i in range(1000)))
        model = json.dumps({"tables": {f"f{i}": {"file": "f.csv"} for i in range(10)}})
        _, address = self.serve("--max-model-bytes=30000")
        done = self.malkus("check", "-", "--server", address, stdin=model, status=2)
        self.assertIn("--max-model-bytes", done.stderr)
