#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using std::numbers::pi;

class Smooth : public EverySolver {};
FOR_EVERY_SOLVER(Smooth);

TEST_P(Smooth, FallingObjectFollowsTanh) {
  const Trajectory run =
      Simulate(testing::SystemFromFile("examples/falling_object.yaml"), Options(10, 0.1));
  const double mu = 1.1 * 1 * 0.2 / (2 * 2);
  const double terminal = std::sqrt(9.81 / mu);
  EXPECT_LT(run.ErrorAgainst(1, [&](double t) { return terminal * std::tanh(mu * terminal * t); }),
            kAccuracy);
}

TEST_P(Smooth, SeparatedGrowthIsExponential) {
  const Trajectory run =
      Simulate(testing::SystemFromFile("examples/separated_growth.yaml"), Options(10, 0.1));
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::exp(0.1 * t); }), kAccuracy);
}

// With y' = f'(u) u', y follows f(u), which the column `f` computes with no series at all.
TEST_P(Smooth, EveryFunctionIntegratesToItself) {
  const std::vector<std::pair<std::string, std::string>> functions = {
      {"sin(u)", "cos(u)"},
      {"cos(u)", "-sin(u)"},
      {"log(cos(u))", "-tan(u)"},
      {"u*asin(u) + sqrt(1 - u**2)", "asin(u)"},
      {"u*acos(u) - sqrt(1 - u**2)", "acos(u)"},
      {"u*atan(u) - log(1 + u**2)/2", "atan(u)"},
      {"u*atan(u) - log(1 + u**2)/2", "atan2(u*(2 + u), 2 + u)"},
      {"cosh(u)", "sinh(u)"},
      {"sinh(u)", "cosh(u)"},
      {"log(cosh(u))", "tanh(u)"},
      {"u*asinh(u) - sqrt(1 + u**2)", "asinh(u)"},
      {"(u + 1)*acosh(u + 1) - sqrt(u*(u + 2))", "acosh(u + 1)"},
      {"u*atanh(u) + log(1 - u**2)/2", "atanh(u)"},
      {"exp(u)", "exp(u)"},
      {"u*log(u) - u", "log(u)"},
      {"(u*log(u) - u)/log(10)", "log10(u)"},
      {"2/3*u**1.5", "sqrt(u)"},
      {"expm1(u) - u", "expm1(u)"},
      {"(1 + u)*log1p(u) - u", "log1p(u)"},
      {"u*erf(u) + exp(-u**2)/sqrt(pi)", "erf(u)"},
      {"-1/u", "1/u**2"},
      {"u**-1.3/-1.3", "1/u**2.3"},
      {"u**u", "u**u*(1 + log(u))"},
      {"2**u/log(2)", "2**u"}};
  for (const auto& [f, slope] : functions) {
    const Trajectory run = Solve(absl::StrFormat(R"model(
outputs: {u: 0.5 + 0.3*sin(t), f: "%s"}
odes: {y: "(%s)*0.3*cos(t)"})model",
                                                 f, slope),
                                 6, 0.25, {.record = {"y", "f"}});
    for (std::size_t i = 0; i < run.t().size(); ++i) {
      ASSERT_NEAR(run.columns[1][i], run.columns[2][i] - run.columns[2][0], kAccuracy) << slope;
    }
  }
}

TEST_P(Smooth, KeplerOrbitKeepsItsEnergyAndMomentum) {
  const Trajectory run = Solve(R"model(
outputs:
  r: sqrt(x**2 + y**2)
  energy: (u**2 + v**2)/2 - 1/r
  momentum: x*v - y*u
odes: {x: u, y: v, u: -x/r**3, v: -y/r**3}
initial: {x: 0.5, v: sqrt(3)})model",
                               10 * pi, 0.1, {.record = {"energy", "momentum", "x"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double) { return -0.5; }), kAccuracy);
  EXPECT_LT(run.ErrorAgainst(2, [](double) { return std::sqrt(3.0) / 2; }), kAccuracy);
  EXPECT_NEAR(run.Last(3), 0.5, kAccuracy);  // The period is 2π.
}

TEST_P(Smooth, ErrorFallsWithTheTolerance) {
  const auto system = testing::SystemFromYaml("{odes: {x: v, v: -x}, initial: {x: 1}}");
  double before = INFINITY;
  for (const double tolerance : {1e-4, 1e-6, 1e-8, 1e-10, 1e-12}) {
    RunOptions options = Options(20, 0.1);
    options.atol = options.rtol = tolerance;
    const double error =
        Simulate(system, options).ErrorAgainst(1, [](double t) { return std::cos(t); });
    EXPECT_LT(error, before / 10);
    EXPECT_LT(error, 1000 * tolerance);
    before = error;
  }
}

TEST_P(Smooth, SeriesThatVanishAtTheStartAreNotTakenAsFinished) {
  EXPECT_NEAR(Solve("odes: {x: t**20}", 1.5, 0.5).Last(1) / (std::pow(1.5, 21) / 21), 1, kAccuracy);
  // The mean of sin(t)**40 is C(40, 20)/2**40.
  EXPECT_NEAR(Solve("odes: {x: sin(t)**40}", 3 * pi, 1).Last(1), 3 * pi * 137846528820 / 0x1p40,
              kAccuracy);
  const Trajectory chain = Solve("odes: {a: 1, b: a**8, c: b**3 - 0*c}", 2, 0.5, {.record = {"c"}});
  EXPECT_NEAR(chain.Last(1) / (std::pow(2, 28) / 28 / 729), 1, kAccuracy);
}

TEST_P(Smooth, NarrowSmoothPulsesAfterAQuietStretchAreSeen) {
  EXPECT_NEAR(Solve("odes: {x: exp(-((t - 73)/0.001)**2)/0.001}", 200, 50).Last(1), std::sqrt(pi),
              kAccuracy);
  EXPECT_NEAR(Solve("odes: {x: tanh((t - 73)/0.001) - tanh((t - 73.5)/0.001)}", 200, 50).Last(1), 1,
              kAccuracy);
  EXPECT_NEAR(
      Solve("odes: {x: 1/(1 + exp(-1e3*(t - 73))) - 1/(1 + exp(-1e3*(t - 74)))}", 200, 50).Last(1),
      1, kAccuracy);
}

TEST_P(Smooth, APulseWhoseDenominatorOverflowsIsSeen) {
  EXPECT_NEAR(Solve("odes: {x: 1000/cosh(1000*(t - 5))**2}", 10, 5).Last(1), 2, kAccuracy);
}

TEST_P(Smooth, PulsesMadeOfSteepPowersAreSeen) {
  double mean = 1;  // Of sin(t)**1000, by Wallis' product.
  for (int n = 2; n <= 1000; n += 2) mean *= (n - 1.0) / n;
  EXPECT_NEAR(Solve("odes: {x: sin(t)**1000}", 10 * pi, 10).Last(1), 10 * pi * mean, kAccuracy);
  EXPECT_NEAR(Solve("odes: {x: 100/(1 + (100*(t - 73))**20)}", 200, 50).Last(1),
              2 * (pi / 20) / std::sin(pi / 20), kAccuracy);
}

TEST_P(Smooth, StartsWhereARootHasNoSeries) {
  EXPECT_LT(Solve("odes: {x: sqrt(t)}", 4, 0.5)
                .ErrorAgainst(1, [](double t) { return 2 * std::pow(t, 1.5) / 3; }),
            kAccuracy);
  // A filling tank: t = -2 (s + log(1 - s)), with s = sqrt(x).
  const double s = std::sqrt(Solve("odes: {x: 1 - sqrt(x)}", 3, 1).Last(1));
  EXPECT_NEAR(-2 * (s + std::log(1 - s)), 3, kAccuracy);
}

TEST_P(Smooth, ARemovableSingularityIsPassed) {
  // Twice the sine integral of π, and the integral of x/(1 - exp(-x)) - x/2, which is even.
  EXPECT_NEAR(Solve("odes: {y: sin(t - pi)/(t - pi)}", 2 * pi, 1).Last(1), 2 * 1.851937051982466,
              kAccuracy);
  EXPECT_NEAR(Solve("{odes: {x: 1, y: x/(1 - exp(-x))}, initial: {x: -1}}", 2, 2, {.record = {"y"}})
                  .Last(1),
              2 * (1 + 1.0 / 36 - 1.0 / 3600 + 1.0 / 211680 - 1.0 / 10886400), kAccuracy);
}

TEST_P(Smooth, SpeedStaysPositiveWhenTheVelocityPassesZero) {
  const Trajectory run = Solve(R"model(
odes: {u: -1, v: 0, path: sqrt(u**2 + v**2)}
initial: {u: 1})model",
                               3, 0.5, {.record = {"path"}});
  EXPECT_NEAR(run.Last(1), 2.5, kAccuracy);
}

TEST_P(Smooth, AWholeExponentThatIsAParameterAllowsANegativeBase) {
  const Trajectory run = Solve("{inputs: {n: 3}, odes: {x: (t - 1)**n}}", 3, 0.5);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return (std::pow(t - 1, 4) - 1) / 4; }), kAccuracy);
}

// Enough equations to make the expansion loop over its orders. x_i = 1/(1 + i t).
TEST_P(Smooth, LargeIrregularModelMatchesItsClosedForm) {
  std::string yaml = "odes:\n";
  std::string initial = "initial:\n";
  for (int i = 1; i <= 150; ++i) {
    yaml += absl::StrFormat("  x%d: -%d*x%d**2*exp(log(x%d))/x%d + 0*abs(x%d)\n", i, i, i, i, i, i);
    initial += absl::StrFormat("  x%d: 1\n", i);
  }
  const Trajectory run = Solve(yaml + initial, 2, 0.1, {.record = {"x1", "x77", "x150"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return 1 / (1 + t); }), kAccuracy);
  EXPECT_LT(run.ErrorAgainst(2, [](double t) { return 1 / (1 + 77 * t); }), kAccuracy);
  EXPECT_LT(run.ErrorAgainst(3, [](double t) { return 1 / (1 + 150 * t); }), kAccuracy);
}

// With x_i = a_i/(1 + a_i t), the product of neighbours integrates in closed form. Both an odd and
// an even order are tried, since long arrays compute the sums of two orders at once.
TEST_P(Smooth, LongArraysMatchTheirClosedForm) {
  const auto system = testing::SystemFromYaml(R"model(
children:
  c:
    replicate: 301
    inputs: [next]
    with: {next: "roll(c.x, -1)"}
    odes: {x: -x**2, y: x*next}
    initial: {x: 1 + index/300})model",
                                              {.record = {"c.y"}});
  for (const double rtol : {1e-10, 1e-11}) {
    RunOptions options = Options(3, 3);
    options.rtol = rtol;
    const Trajectory run = Simulate(system, options);
    for (int i = 0; i <= 300; ++i) {
      const double a = 1 + i / 300.0;
      const double b = 1 + (i + 1) % 301 / 300.0;
      EXPECT_NEAR(run.Last(1 + i), a * b / (a - b) * std::log((1 + 3 * a) / (1 + 3 * b)), kAccuracy)
          << i;
    }
  }
}

TEST_P(Smooth, AModelWithNoVariablesGivesItsOutputs) {
  const Trajectory run = Solve("outputs: {y: 'if(t >= 0.3, sin(t), 2)'}", 1, 0.1);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t >= 0.3 ? std::sin(t) : 2; }), 1e-15);
}

TEST_P(Smooth, AUnixTimestampCostsNoAccuracy) {
  RunOptions options = Options(1700000010, 0.5);
  options.t_start = 1700000000;
  const Trajectory run = Simulate(testing::SystemFromYaml(R"model(
odes:
  x: cos(3*(t - 1700000000))
  y: if(t > 1700000002.5, 1, 0)
  z: mod(t, 2)
  w: cos(t))model",
                                                          {.record = {"x", "y", "z", "w"}}),
                                  options);
  ASSERT_FALSE(run.failure);
  EXPECT_NEAR(run.Last(1), std::sin(30.0) / 3, kAccuracy);
  EXPECT_NEAR(run.Last(2), 7.5, kAccuracy);
  EXPECT_NEAR(run.Last(3), 10, kAccuracy);
  EXPECT_NEAR(run.Last(4), std::sin(1700000010.0) - std::sin(1700000000.0), kAccuracy);
  EXPECT_LT(run.statistics.steps, 5000);  // Noise in the time would force tiny steps.
}

}  // namespace
}  // namespace malkus::solve
