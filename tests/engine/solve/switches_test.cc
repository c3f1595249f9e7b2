#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using std::numbers::pi;

class Switching : public EverySolver {
 protected:
  static double Integral(const std::string& f, double t_end) {
    return Solve("odes: {x: '" + f + "'}", t_end, t_end).Last(1);
  }
};
FOR_EVERY_SOLVER(Switching);

TEST_P(Switching, TheDifferenceOfTwinArraysIsExactlyZero) {
  const Trajectory run = Solve(R"(
parameters: {u: [1, 2, 3, 4, 5], v: [1, 2, 3, 4, 5]}
odes: {n: sum(c != 0) + sum(d != 0), a: -0.7*a, b: -0.7*b, c: a - b, d: u*sin(t) - v*sin(t)}
initial: {a: u, b: u, c: 0*u, d: 0*u})",
                               5, 1, {.record = {"n"}});
  EXPECT_EQ(run.Last(1), 0);
}

TEST_P(Switching, AClampedValueThatStartsOnItsEdgeAndGoesOutStaysZero) {
  EXPECT_NEAR(Integral("if(clamp(-sin(t), 0, 1), 1, 0)", 5), 5 - pi, 100 * kAccuracy);
  EXPECT_NEAR(Integral("sin(t)*(sin(t) <= 0) != 0", 5), 5 - pi, 100 * kAccuracy);
}

TEST_P(Switching, TheLargestOfAnArrayMayStartLevelWithTheOthers) {
  EXPECT_NEAR(Integral("max([1, 30]*sin(t)**2)", pi), 15 * pi, 100 * kAccuracy);
}

TEST_P(Switching, AnUndefinedFactorInABranchNotTakenNeedsNoOtherSolver) {
  const Trajectory run = Solve(R"(
parameters: {w: [1, 2, 3, 4, 5], tau: 0}
odes: {y: -y, m: 'if(tau > 0, w*y/tau, 1)'}
initial: {y: 1, m: w})",
                               2, 1, {.record = {"m[4]"}});
  EXPECT_NEAR(run.Last(1), 7, kAccuracy);
  EXPECT_NE(run.statistics.solver, "taylor+cvode");
}

TEST_P(Switching, EveryJumpAndKinkIntegratesExactly) {
  EXPECT_NEAR(Integral("abs(sin(t))", 10 * pi) / 20, 1, kAccuracy);
  EXPECT_NEAR(Integral("sign(cos(t))", 2.25 * pi), pi / 4, kAccuracy);
  EXPECT_NEAR(Integral("floor(t**2)", 2), 5 - std::sqrt(2.0) - std::sqrt(3.0), kAccuracy);
  EXPECT_NEAR(Integral("ceil(-t)", 3.5), -4.5, kAccuracy);
  EXPECT_NEAR(Integral("mod(t, 0.7)", 7), 10 * 0.245, kAccuracy);
  EXPECT_NEAR(Integral("mod(t, -2)", 4), -4, kAccuracy);
  EXPECT_NEAR(Integral("clamp(t - 2, -1, 0.5)", 4), -0.625, kAccuracy);
  EXPECT_NEAR(Integral("max([t, 2 - t, 1.5])", 2), 3.25, kAccuracy);
  EXPECT_NEAR(Integral("min([t, 2 - t, 0.5])", 2), 0.75, kAccuracy);
  EXPECT_NEAR(Integral("atan2(sin(t), cos(t))", 4.5 * pi), pi * pi / 8, kAccuracy);
  EXPECT_NEAR(Integral("abs(abs(t - 2) - 1)", 4), 2, kAccuracy);
  EXPECT_NEAR(Integral("not (t > 1 or t < 0.25)", 4), 0.75, kAccuracy);
}

TEST_P(Switching, TablesBreakAtTheirPoints) {
  const Trajectory run = Solve(R"model(
tables:
  ramp: {x: [1, 2, 4], y: [1, 3, 0]}
  steps: {x: [1, 2, 2.001], y: [5, 1000, 0], interpolate: hold}
odes: {a: ramp(t), b: steps(t)})model",
                               6, 1, {.record = {"a", "b"}});
  EXPECT_NEAR(run.Last(1), 1 + 2 + 3, kAccuracy);
  EXPECT_NEAR(run.Last(2), 10 + 1, kAccuracy);
}

TEST_P(Switching, AGuardThatRestsOnItsBorderHasTheBordersValue) {
  EXPECT_EQ(Solve("odes: {y: 0, x: sign(y) + (y > 0) + (y != 0)}", 1, 1, {.record = {"x"}}).Last(1),
            0);
  EXPECT_NEAR(
      Solve("odes: {y: 0, x: Heaviside(y) + (y >= 0) + (y == 0)}", 1, 1, {.record = {"x"}}).Last(1),
      2.5, kAccuracy);
  EXPECT_NEAR(Integral("max(0, sin(t)) > 0", 4 * pi), 2 * pi, kAccuracy);
  EXPECT_NEAR(Integral("floor(min(t, 1))", 3), 2, kAccuracy);
}

TEST_P(Switching, TheFirstDerivativeThatIsNotZeroDecidesABorder) {
  EXPECT_NEAR(Integral("sign(t**3)", 1), 1, kAccuracy);
  EXPECT_NEAR(Integral("sign(cos(t) - 1)", 1), -1, kAccuracy);
  EXPECT_NEAR(Solve("odes: {a: -1, b: a, c: b, x: sign(c)}", 1, 1, {.record = {"x"}}).Last(1), -1,
              kAccuracy);
}

TEST_P(Switching, AGuardThatOnlyTouchesZeroChangesNothing) {
  // Rounding blurs a double root over a time of √ε.
  EXPECT_NEAR(Integral("(t - 1)**2 > 0", 2), 2, 1e-6);
  EXPECT_NEAR(Integral("abs((t - 1)**2)", 2), 2.0 / 3, kAccuracy);
  EXPECT_NEAR(Integral("abs((t - 1)**3)", 2), 0.5, kAccuracy);
}

TEST_P(Switching, ABriefExcursionOfAFastGuardIsFound) {
  // No state follows the sine, so nothing but the guard's own series can limit the step.
  EXPECT_NEAR(Integral("sin(50*t) > 0.9999", 2 * pi), 2 * std::acos(0.9999), 10 * kAccuracy);
}

TEST_P(Switching, ADipThatRoundingHidesFromAfarIsFound) {
  // The pulses are 2e-5 and 1e-4 wide, and doubles near 500 are 6e-14 apart.
  EXPECT_NEAR(Integral("if((t - 500)**2 < 1e-10, 5e4, 0)", 1000), 1, kAccuracy);
  EXPECT_NEAR(Integral("if((t - 500)*(t - 500.0001) < 0, 1e4, 0)", 1000), 1, kAccuracy);
  EXPECT_NEAR(Integral("exp(-(t - 500)**8)", 1000), 2 * std::tgamma(1.125), kAccuracy);
  EXPECT_NEAR(Integral("2**(-(t - 500)**2)", 1000), std::sqrt(pi / std::numbers::ln2), kAccuracy);
}

TEST_P(Switching, AGuardIsFollowedBeyondItsPoles) {
  EXPECT_NEAR(Integral("tan(t) > 1", 10 * pi), 2.5 * pi, kAccuracy);
  EXPECT_NEAR(Integral("1/(t - 1.3) > 2", 3), 0.5, kAccuracy);
  EXPECT_NEAR(Integral("1/(1 + (t - 20)**8) > 0.5", 40), 2, kAccuracy);
}

TEST_P(Switching, TheBranchNotTakenCannotPoison) {
  EXPECT_NEAR(Integral("if(t > 1, sqrt(t - 1), 0)", 2), 2.0 / 3, kAccuracy);
  EXPECT_NEAR(Integral("if(t < 1, sqrt(1 - t), 0)", 2), 2.0 / 3, kAccuracy);
  EXPECT_NEAR(Integral("t > 2 and log(t - 1.5) < 0", 4), 0.5, kAccuracy);
  EXPECT_NEAR(Integral("if(t != 0, sin(t)/t, 1)", pi), 1.851937051982466, kAccuracy);
  EXPECT_NEAR(Integral("if(t < 1, (1 - t)*log(1 - t), 0)", 2), -0.25, kAccuracy);
  EXPECT_NEAR(Integral("min(1, sqrt(t))", 2), 5.0 / 3, kAccuracy);
}

TEST_P(Switching, ARateThatIsUndefinedJustPastItsSwitchReachesIt) {
  const std::string sunlight = "if(sin(pi*t/43200) > 0, exp(-4/sin(pi*t/43200)), 0)";
  const auto system = testing::SystemFromYaml("odes: {dose: '" + sunlight + "'}");
  const Trajectory run =
      Simulate(system, {.t_end = 20 * 86400, .dt = 86400, .solver = GetParam().solver});
  ASSERT_EQ(run.t().size(), 21);
  EXPECT_NEAR(run.Last(1) / run.columns[1][1], 20, 1e-4);  // A thousand default tolerances.
}

// Brine of strength 0.3 runs into an empty tank, from t = 1, and out at half that rate.
TEST_P(Switching, AQuotientThatIsGuardedAtZeroMayStartThere) {
  for (const std::string flow : {"t > 1", "max(0, t - 1)**2", "1"}) {
    const Trajectory run = Solve(R"model(
inputs: [flow]
outputs: {strength: "if(volume > 0, salt/volume, 0)"}
odes: {volume: flow/2, salt: flow*(0.3 - strength/2)})model",
                                 4, 1, {.set = {{"flow", flow}}, .record = {"strength"}});
    EXPECT_EQ(run.columns[1][0], 0) << flow;
    EXPECT_NEAR(run.Last(1), 0.3, kAccuracy) << flow;
  }
}

TEST_P(Switching, ADrainedTankStaysEmptyUntilItIsRefilled) {
  const Trajectory run = Solve(R"model(
odes:
  level: if(t > 5, 1, 0) - sqrt(level)
initial: {level: 1})model",
                               8, 1);
  EXPECT_NEAR(run.columns[1][1], 0.25, kAccuracy);
  EXPECT_NEAR(run.columns[1][4], 0, 1e-12);
  const double s = std::sqrt(run.Last(1));
  EXPECT_NEAR(-2 * (s + std::log(1 - s)), 3, kAccuracy);
  // Two tanks level out, and a large one ends empty too.
  const Trajectory pair =
      Solve("{odes: {a: -sqrt(a - b), b: sqrt(a - b)}, initial: {a: 3, b: 1}}", 5, 1);
  EXPECT_NEAR(pair.Last(1), 2, kAccuracy);
  EXPECT_NEAR(Solve("{odes: {x: -1e3*sqrt(x)*(2 + sin(t))}, initial: {x: 1e7}}", 20, 1).Last(1), 0,
              1e-9);
}

// The level follows the square of the inflow, far below the tolerance, and is never negative.
TEST_P(Switching, ATankUnderADwindlingTrickleDoesNotFail) {
  const Trajectory run =
      Solve("{odes: {level: exp(-t) - sqrt(level), out: sqrt(level)}, initial: {level: 1}}", 100, 1,
            {.record = {"level", "out"}});
  EXPECT_NEAR(run.Last(1), 0, kAccuracy);
  EXPECT_NEAR(run.Last(2), 2, kAccuracy);
}

TEST_P(Switching, RandomPulseTrainsDeliverTheirDoses) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform;
  for (int trial = 0; trial < 20; ++trial) {
    std::string starts;
    std::string widths;
    double exact = 0;
    for (int i = 0; i < 7; ++i) {
      const double start = 100 * uniform(random);
      const double width = std::pow(10, -6 * uniform(random));
      starts += absl::StrFormat("%.17g,", start);
      widths += absl::StrFormat("%.17g,", width);
      // A dose of 1, spread over the width, decays at the rate 0.01 until t = 110.
      exact += std::exp(-0.01 * (110 - start)) * std::expm1(0.01 * width) / (0.01 * width);
    }
    starts.pop_back();
    widths.pop_back();
    const Trajectory run =
        Solve(R"model(
inputs: [on, width]
odes:
  x: sum(if(t >= on and t < on + width, 1/width, 0)) - 0.01*x)model",
              110, 110, {.set = {{"on", "[" + starts + "]"}, {"width", "[" + widths + "]"}}});
    EXPECT_NEAR(run.Last(1), exact, kAccuracy) << starts << " " << widths;
    EXPECT_EQ(run.statistics.switches, 14);
  }
}

// x'' = -a² x above zero and -b² x below: half a sine of each frequency in turn.
TEST_P(Switching, RandomBilinearOscillatorsMatchTheirExactSolutions) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> frequency(0.3, 4);
  for (int trial = 0; trial < 20; ++trial) {
    const double a = frequency(random);
    const double b = frequency(random);
    const Trajectory run =
        Solve(R"model(
inputs: [a, b]
odes: {x: v, v: "-if(x > 0, a, b)**2*x"}
initial: {v: 1})model",
              20, 0.1,
              {.set = {{"a", absl::StrFormat("%.17g", a)}, {"b", absl::StrFormat("%.17g", b)}},
               .record = {"x"}});
    const auto exact = [&](double t) {
      t = std::fmod(t, pi / a + pi / b);
      return t < pi / a ? std::sin(a * t) / a : -std::sin(b * (t - pi / a)) / b;
    };
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << a << " " << b;
  }
}

// Water enters at a constant rate whichever bucket is on top, so a lost or late crossing shows.
TEST_P(Switching, WheelsOfAnyCountKeepTheirWater) {
  for (const int buckets : {3, 4, 7, 33, 500}) {
    for (const double omega : {0.1, -0.3}) {
      const testing::Changes changes = {
          .set = {{"N", std::to_string(buckets)}},
          .init = {{"omega", std::to_string(omega)}, {"angle", omega > 0 ? "0" : "2.5"}},
          .record = {"water"}};
      const Trajectory run =
          Simulate(testing::SystemFromFile("examples/waterwheel.yaml", changes), Options(15, 0.5));
      ASSERT_EQ(run.t().size(), 31) << buckets;
      EXPECT_LT(run.ErrorAgainst(1, [](double t) { return -5 * std::expm1(-0.1 * t); }), kAccuracy)
          << buckets;
    }
  }
}

// x' = -x ± 1 changes sign at every whole t, so x(n) = -(-1)^n tanh(1/2) once it starts there. The
// cosine keeps the order up, and shows whether time is right after each switch.
TEST(Cvode, KeepsItsAccuracyAcrossRestarts) {
  const std::string start = ", initial: {x: -tanh(0.5)}";
  for (const std::string& model :
       {"{odes: {x: 'if(mod(t, 2) < 1, 1, -1) - x', y: cos(t)}" + start + "}",
        std::string("{odes: {x: u - x, y: cos(t), u: 0}, initial: {x: -tanh(0.5), u: 1}, "
                    "events: [{every: 1, set: {u: -u}}]}")}) {
    const Trajectory run = Simulate(testing::SystemFromYaml(model, {.record = {"x", "y"}}),
                                    {.t_end = 200, .dt = 1, .solver = Solver::kCvode});
    const auto x = [](double t) { return -std::cos(std::numbers::pi * t) * std::tanh(0.5); };
    EXPECT_LT(run.ErrorAgainst(1, x), 1e-6) << model;
    EXPECT_LT(run.ErrorAgainst(2, [](double t) { return std::sin(t); }), 1e-5) << model;
    EXPECT_LT(run.statistics.steps, 200 * 80) << model;  // It starts at order 1 each time.
  }
}

// Each beat sets off a pulse of area 1, far shorter than the steps that the cosine allows.
TEST_P(Switching, AQuickPulseJustAfterAnEventIsSeen) {
  for (const std::string pulse : {"1e3*exp(-1e3*age)", "1e6*age*exp(-1e3*age)",
                                  "2e8*age*exp(-1e8*age**2)", "2e8*age/(1 + 1e8*age**2)**2"}) {
    const Trajectory run =
        Solve("{odes: {x: " + pulse +
                  ", age: 1, y: cos(t)}, initial: {age: 1e3}, events: [{every: 3, set: {age: 0}}]}",
              11, 11, {.record = {"x"}});
    EXPECT_NEAR(run.Last(1), 3, kAccuracy) << pulse;
  }
}

TEST(Waterwheel, KeepsItsWaterOverTheFullRunAtDefaultTolerances) {
  const Trajectory run =
      Simulate(testing::SystemFromFile("examples/waterwheel.yaml", {.record = {"water"}}),
               {.t_end = 5000, .dt = 0.1});
  ASSERT_EQ(run.t().size(), 50001);
  EXPECT_EQ(run.statistics.solver, "taylor");
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return -5 * std::expm1(-0.1 * t); }), 1e-6);
  EXPECT_NEAR(static_cast<double>(run.statistics.switches), 6200, 310);  // Chaos moves it a little.
}

}  // namespace
}  // namespace malkus::solve
