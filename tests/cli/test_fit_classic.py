"""The classic fit on hard data. tests/cases/sindy compares it with PySINDy."""

from fractions import Fraction

import numpy as np
from fitting import LORENZ, FittingTest, rows_of


def exact_least_squares(columns, target):
    """Solve the normal equations in rational numbers, where conditioning costs nothing."""
    columns = [[Fraction(value) for value in column] for column in [*columns, target]]
    rows = [[sum(p * q for p, q in zip(a, b)) for b in columns] for a in columns[:-1]]
    for i, pivot in enumerate(rows):
        for row in rows:
            if row is not pivot:
                ratio = row[i] / pivot[i]
                row[:] = [p - ratio * q for p, q in zip(row, pivot)]
    return [float(row[-1] / row[i]) for i, row in enumerate(rows)]


class ClassicFitTest(FittingTest):
    def test_columns_of_any_scale_and_offset_keep_their_digits(self):
        t = np.arange(300) / 32
        # The columns go from well conditioned, through refinement, to an orthogonal factor.
        for offset, scale in [(0, 1e-9), (0, 1e9), (4, 1), (10, 1e6), (100, 1)]:
            x = scale * (offset + np.sin(t) + 0.3 * np.cos(2.7 * t))
            powers = [[Fraction(value) ** n for value in x] for n in range(4)]
            wanted = exact_least_squares(powers, np.gradient(x, t, edge_order=2))
            result = self.fit(self.save(np.c_[t, x], "t,x"), "--threshold=0", "--degree=3")
            expected = {"x": dict(zip(["1", "x", "x**2", "x**3"], wanted))}
            # A stable method loses the digits of the condition number. A'A loses twice as many.
            library = np.vander(x, 4)
            condition = np.linalg.cond(library / np.linalg.norm(library, axis=0))
            with self.subTest(offset=offset, scale=scale):
                self.assert_equations(result, expected, 1000 * np.finfo(float).eps * condition)

    def test_a_large_library_matches_plain_least_squares(self):
        random = np.random.RandomState(0)
        t, x = np.cumsum(random.uniform(0.5, 1.5, 900)), random.standard_normal((900, 5))
        names = dict(zip("abcde", x.T), t=t, sin=np.sin)
        result = self.fit(
            self.save(np.c_[t, x], "t,a,b,c,d,e"), "--threshold=0", "--degree=4", "--terms=sin(a*t)"
        )
        terms = list(result["equations"]["c"])
        self.assertEqual(len(terms), 127)
        library = np.column_stack([eval(term, names) * np.ones(900) for term in terms])
        wanted = np.linalg.lstsq(library, np.gradient(x[:, 2], t, edge_order=2), rcond=None)[0]
        np.testing.assert_allclose(list(result["equations"]["c"].values()), wanted, atol=1e-11)

    def test_collinear_terms_share_a_coefficient_and_are_explained(self):
        t = np.arange(400) / 1000
        data = self.save(np.c_[t, np.exp(-5 * t), 2 * np.exp(-5 * t)], "t,x,u")
        result = self.fit(data, "--inputs=u", "--threshold=0.5", "--degree=1", "--ridge=0")
        # Of all a*x + b*u with a + 2 b = -5, this is the shortest.
        self.assert_equations(result, {"x": {"x": -1, "u": -2}}, 1e-4)
        self.assertIn("collinear in these data (u = 2*x)", result["warnings"][0])

    def test_fixed_and_excluded_terms(self):
        data = self.save(rows_of("lorenz"))
        result = self.fit(data, "--threshold=0.5", "--fix=y:z*x=-1", "--exclude=x:y")
        self.assertEqual(result["equations"]["y"]["x*z"], -1)
        self.assertEqual(set(result["equations"]["y"]), set(LORENZ["y"]))
        self.assertNotIn("y", result["equations"]["x"])
