"""A lumped model takes one course, whether or not its elements are asked for."""

import numpy as np
from harness import CommandLineTest, table
from numpy.testing import assert_allclose, assert_array_equal

# Each store obeys m' = (t > c) - k*m.
STORES = """{inputs: {k: 0.7, c: "range(8)/2"}, odes: {m: (t > c) - k*m, y: sum(c*m)},
  initial: {m: c}, outputs: {share: m/sum(m)}, simulation: {t_end: 6, dt: 0.25}}"""


def elements(columns, name, count):
    return np.array([columns[f"{name}[{i}]"] for i in range(count)])


class ElementsTest(CommandLineTest):
    def simulate(self, *options, **more):
        return table(self.malkus("simulate", *options, **more).stdout)

    def test_recording_the_buckets_changes_no_bit_of_the_chaos(self):
        plain = self.simulate("waterwheel", "--dt=5")
        record = "--record=buckets.m,omega,x_cm,buckets.theta,y_cm"
        ring = self.simulate("waterwheel", "--dt=5", record)
        for name in ("omega", "x_cm", "y_cm"):
            assert_array_equal(ring[name], plain[name])
        m, theta = (
            elements(ring, "buckets.m", 20)[:, 1:],
            elements(ring, "buckets.theta", 20)[:, 1:],
        )
        assert_allclose((m * np.sin(theta)).sum(0) / m.sum(0), plain["x_cm"][1:], atol=1e-5)

    def test_nor_does_saving_a_checkpoint(self):
        plain = self.simulate("waterwheel", "--dt=5")
        saving = self.simulate("waterwheel", "--dt=5", "--save-checkpoint=end")
        assert_array_equal(saving["omega"], plain["omega"])
        after = self.simulate("waterwheel", "--resume=end", "--t-end=5000.001", "--dt=0.001")
        for name in ("omega", "x_cm", "y_cm"):
            assert_allclose(after[name][0], plain[name][-1], atol=1e-3)

    def test_the_elements_are_right_under_each_solver(self):
        c = np.arange(8)[:, None] / 2
        for solver in ("auto", "cvode"):
            got = self.simulate("-", "--record=m,y,share", f"--solver={solver}", stdin=STORES)
            t = got["t"]
            exact = c * np.exp(-0.7 * t) - np.expm1(-0.7 * np.maximum(t - c, 0)) / 0.7
            assert_allclose(elements(got, "m", 8), exact, atol=1e-6)
            assert_allclose(elements(got, "share", 8), exact / exact.sum(0), atol=1e-6)
