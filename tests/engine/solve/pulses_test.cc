#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using std::numbers::pi;

class Pulses : public EverySolver {
 protected:
  static double Integral(const std::string& f, double t_end, const std::string& more = "") {
    return Solve("{odes: {q: '" + f + "'" + more + "}}", t_end, t_end, {.record = {"q"}}).Last(1);
  }
};
FOR_EVERY_SOLVER(Pulses);

// Each shape, as a function of x, with its area.
std::vector<std::pair<std::string, double>> Shapes() {
  return {{"exp(-x**2)**3", std::sqrt(pi / 3)},
          {"exp(-x**2)**6", std::sqrt(pi / 6)},
          {"exp(-x**2)**2.5", std::sqrt(pi / 2.5)},
          {"exp(-x**2)*exp(-(x - 1)**2)", std::sqrt(pi / 2) * std::exp(-0.5)},
          {"exp(69)*exp(-x**2 - 69)", std::sqrt(pi)},
          {"(1 + x**2)**-2.5", 4.0 / 3},
          {"1/(1 + x**8)", 2 * (pi / 8) / std::sin(pi / 8)},
          {"1/(1 + ((x**2)**4)**4)", 2 * (pi / 32) / std::sin(pi / 32)},
          {"1/cosh(x)", pi},
          {"erf(x) - erf(x - 2)", 4},
          {"(1 + tanh(x))*(1 - tanh(x))", 2},
          {"exp(-x**2)**3 > 0.5", 2 * std::sqrt(std::numbers::ln2 / 3)}};
}

TEST_P(Pulses, OfAnyShapeAreSeenWhereverTheyLie) {
  std::mt19937 random(3);
  std::uniform_real_distribution<double> uniform;
  for (const auto& [shape, area] : Shapes()) {
    const std::string yaml =
        "{inputs: [at, width], outputs: {x: (t - at)/width}, odes: {q: '(" + shape + ")/width'}}";
    for (int trial = 0; trial < 4; ++trial) {
      const double at = 100 + 800 * uniform(random);
      const double width = std::pow(10, -1 - 3 * uniform(random));
      const testing::Changes changes = {
          .set = {{"at", absl::StrFormat("%.17g", at)}, {"width", absl::StrFormat("%.17g", width)}},
          .record = {"q"}};
      EXPECT_NEAR(Solve(yaml, 1000, 1000, changes).Last(1) / area, 1, kAccuracy)
          << shape << " at " << at << ", " << width << " wide";
    }
  }
}

TEST_P(Pulses, AreSeenOnTopOfAnotherRateAndBesideAStiffOne) {
  const std::string bump = "100/(1 + (100*(t - 50))**4)";
  EXPECT_NEAR(Integral(bump, 1000, ", z: 1e3*(1 - z)"), pi / std::numbers::sqrt2, kAccuracy);
  EXPECT_NEAR(Integral("cos(t/10)/10 + 1e4*exp(-(1e4*(t - 50))**2)**3", 100),
              std::sin(10) + std::sqrt(pi / 3), kAccuracy);
}

TEST_P(Pulses, MayBeMadeOfRootsOrOfAVariable) {
  EXPECT_NEAR(Integral("sqrt((t - 49)**2 + 1e-20) - 2*sqrt((t - 50)**2 + 1e-20) + "
                       "sqrt((t - 51)**2 + 1e-20)",
                       1000),
              2, kAccuracy);
  EXPECT_NEAR(Integral("exp(-(clock - 50)**2)**3", 1e4, ", clock: 1"), std::sqrt(pi / 3),
              kAccuracy);
  EXPECT_NEAR(Integral("t**30*exp(-t)", 1e6) / std::tgamma(31), 1, kAccuracy);
}

TEST_P(Pulses, MayHaveAnExponentThatIsAnInput) {
  const Trajectory run =
      Solve("{inputs: {n: 100.5}, odes: {q: (0.5 + 0.5*cos(t - 3))**n}}", 20 * pi, 20 * pi);
  EXPECT_NEAR(run.Last(1), 20 * std::sqrt(pi) * std::exp(std::lgamma(101) - std::lgamma(101.5)),
              kAccuracy);
}

TEST_P(Pulses, EachCopyHasItsOwn) {
  const Trajectory run =
      Solve("children: {c: {replicate: 9, odes: {q: 100*exp(-(100*(t - 10 - 7*index))**2)**3}}}",
            1000, 1000);
  for (int i = 1; i <= 9; ++i) EXPECT_NEAR(run.Last(i), std::sqrt(pi / 3), kAccuracy) << i;
}

// With s' = -s⁴/(K⁴ + s⁴), K⁴/(3s³) - s grows as t does. The enzyme is there after 1e-4.
TEST_P(Pulses, AHillRateTurnsBeforeItsSubstrateRunsOut) {
  const double s = Solve("{odes: {e: 1e4*(1 - e), s: -e*s**4/(0.1**4 + s**4)}, initial: {s: 100}}",
                         300, 300, {.record = {"s"}})
                       .Last(1);
  EXPECT_NEAR((1e-4 / (3 * s * s * s) - s) / (200 - 1e-4), 1, kAccuracy);
}

}  // namespace
}  // namespace malkus::solve
