"""Exponents, bands, steps and a component's C."""

import math

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from package import PackageTest, malkus


class DynamicsTest(PackageTest):
    def test_exponents(self):
        saddle = malkus.Model(inputs={"k": 1}, odes={"x": "k*x", "y": "x - 2*y"})
        result = saddle.lyapunov(t_end=100, after=20, set={"k": 0.5})
        assert_allclose(result.exponents, [0.5, -2], atol=1e-6)
        self.assertAlmostEqual(result.dimension, 1.25, places=5)
        self.assertIsNone(saddle.lyapunov(t_end=10, count=1).dimension)
        with self.assertRaisesRegex(malkus.RequestError, "`count` must be from 1 to 2"):
            saddle.lyapunov(t_end=10, count=3)

    def test_a_sweep_with_bands_steps_and_exponents(self):
        lag = malkus.Model(inputs={"k": 1}, odes={"x": "k*(1 - x)"}, outputs={"one": 1})
        runs = {"vary": {"k": "lognormal:0:0.1"}, "draws": 20, "t_end": 30, "dt": 0.01}
        table = lag.sweep(**runs, reduce="rise,lyapunov", bands=[2.5, 50])
        self.assertEqual(table.columns[3:], ["x.rise", "one.rise", "lyapunov"])
        assert_allclose(table["lyapunov"], -table["k"], rtol=1e-6)
        assert_allclose(table["x.rise"], math.log(9) / table["k"], rtol=1e-4)
        self.assertTrue(np.isnan(table["one.rise"]).all())
        rows = -np.expm1(-np.outer(table["k"], table.bands["t"]))
        assert_allclose(table.bands["x.p2.5"], np.percentile(rows, 2.5, axis=0), atol=1e-7)
        assert_array_equal(table.bands.runs, 20)
        self.assertEqual(len(table.bands.plot("x").collections), 1)

    def test_a_failed_run_has_no_exponent(self):
        model = malkus.Model(inputs={"k": 1}, odes={"x": "k*x**2 - x"}, initial={"x": 1})
        with self.assertWarnsRegex(malkus.MalkusWarning, "1 of 2 runs failed"):
            table = model.sweep(vary={"k": [2, 0]}, t_end=10, reduce="lyapunov")
        assert_allclose(table["lyapunov"], [np.nan, -1], rtol=1e-6)

    def test_a_component_in_float(self):
        gain = malkus.Model(clock=0.1, outputs={"y": "2*u"})
        loop = malkus.Model(children={"gain": gain.use({"u": "sin(t)"})})
        files = loop.export("c", component="gain", float=True).files
        self.assertEqual(list(files), ["gain.h", "gain.c"])
        self.assertIn("2.0f * in->u", files["gain.c"])
        with self.assertRaisesRegex(malkus.RequestError, "`float` is only"):
            loop.export("c", float=True)
