"""Exported C and `linearize` get the rewritten formulas, and people see them as written."""

import json
import math

import numpy as np
from test_export_c import ExportedTest

GATE = "0.1*(V + 40)/(1 - exp(-(V + 40)/10))"


class FormulasTest(ExportedTest):
    def test_exported_c_gives_the_limits(self):
        model = {
            "outputs": {"u": "400*(t - 2)", "gate": GATE, "raw": "2*sin(t)"},
            "odes": {
                "V": "-10*(V + 40)",
                "m": "gate*(1 - m) - 4*m",
                "ramp": "log(1 + exp(u))/400",
                "limited": "raw != clamp(raw, -1, 1)",
                "steps": "round(t - 2.25) + expm1(t) - log1p(t)",
            },
            "initial": {"V": -65},
        }
        options = ["--t-end=6", "--dt=0.5", "--rtol=1e-10", "--atol=1e-12"]
        rows = self.assert_as_on_server(model, *options)
        got = [rows[name][-1] for name in ("gate", "m", "ramp", "limited")]
        np.testing.assert_allclose(got, [1, 0.2, 8, 4 * math.pi / 3], rtol=1e-5)

    def linearize(self, model, *options):
        done = self.malkus(
            "linearize", "-", "--json", self.server, *options, stdin=json.dumps(model)
        )
        return json.loads(done.stdout)

    def test_an_equilibrium_may_lie_on_a_removable_singularity(self):
        result = self.linearize({"odes": {"V": "-40 - V", "m": f"{GATE}*(1 - m) - 4*m"}})
        np.testing.assert_allclose(result["a"], [[-1, 0], [0.05 * 0.8, -5]], rtol=1e-12)

    def test_an_input_at_zero_keeps_its_slope(self):
        model = {"inputs": {"u": 0}, "odes": {"x": "(u + 2*x)/x - x"}, "initial": {"x": 1}}
        np.testing.assert_allclose(self.linearize(model, "--inputs=u")["b"], [[0.5]], rtol=1e-12)

    def test_a_listing_shows_the_formula_as_written(self):
        model = self.write("model.json", json.dumps({"odes": {"V": GATE}}))
        self.assertIn(GATE, self.malkus("check", model, self.server).stdout)

    def test_a_function_of_the_model_hides_a_new_built_in(self):
        model = {"functions": {"round(x)": "floor(x)"}, "outputs": {"log1p": "round(2.75 + t)"}}
        rows = self.assert_as_on_server({**model, "odes": {"x": "log1p"}}, "--t-end=0.2")
        self.assertEqual(rows["log1p"][0], 2)
