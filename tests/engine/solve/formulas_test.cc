#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::HasSubstr;

class Formulas : public EverySolver {
 protected:
  // y' = slope(u) u' must follow integral(u), and the recorded slope must be finite.
  static void ExpectIntegral(std::string_view slope, const std::function<double(double)>& integral,
                             std::string_view rate_of_u, double start, double t_end) {
    const Trajectory run = Solve(absl::StrFormat(R"model(
parameters: {k: 2, n: 150}
outputs: {f: "%s"}
odes: {u: "%s", y: "f*(%s)"}
initial: {u: %.17g})model",
                                                 slope, rate_of_u, rate_of_u, start),
                                 t_end, t_end / 8, {.record = {"u", "y", "f"}});
    for (std::size_t i = 0; i < run.t().size(); ++i) {
      const double wanted = integral(run.columns[1][i]) - integral(start);
      ASSERT_NEAR(run.columns[2][i], wanted, kAccuracy * std::max(1.0, std::abs(wanted)))
          << slope << " with u' = " << rate_of_u << " from " << start;
    }
  }
};
FOR_EVERY_SOLVER(Formulas);

TEST_P(Formulas, AStateMayPassStartOnOrSettleOnARemovableSingularity) {
  const std::vector<std::pair<const char*, std::function<double(double)>>> cases = {
      {"(cos(u) - sin(u)/u)/u", [](double u) { return u == 0 ? 1 : std::sin(u) / u; }},
      {"(exp(k*u) - 1 - k*u*exp(k*u))/(exp(k*u) - 1)**2",
       [](double u) { return u == 0 ? 0.5 : u / std::expm1(2 * u); }},
      {"1/tanh(u) - 1/u", [](double u) { return u == 0 ? 0 : std::log(std::sinh(u) / u); }},
      {"((u + 1)**2 - 1)/u", [](double u) { return u * u / 2 + 2 * u; }}};
  for (const auto& [slope, integral] : cases) {
    ExpectIntegral(slope, integral, "1", -1, 2);
    ExpectIntegral(slope, integral, "1", 0, 2);
    ExpectIntegral(slope, integral, "-u", 1, 80);
  }
}

TEST_P(Formulas, GatesAreClampedAtTheirSingularVoltages) {
  const Trajectory run = Solve(R"model(
parameters: {half: [-40, -55], rest: -40}
functions: {"alpha(v, h)": "0.1*(v - h)/(1 - exp(-(v - h)/10))"}
odes: {V: 2*(half - V), m: "alpha(V, half)*(1 - m) - 4*m"}
initial: {V: [-65, -55], m: "alpha(rest, half)/5"})model",
                               50, 5, {.record = {"m"}});
  EXPECT_NEAR(run.columns[1][0], 0.2, 1e-15);
  EXPECT_NEAR(run.Last(1), 0.2, kAccuracy);
  EXPECT_NEAR(run.Last(2), 0.2, kAccuracy);
}

TEST_P(Formulas, EqualRateConstantsGiveTheLimit) {
  const Trajectory run = Solve(R"model(
parameters: {a: 0.3, b: 0.3}
outputs: {c: (exp(-a*t) - exp(-b*t))/(b - a)}
odes: {area: c})model",
                               20, 1);
  EXPECT_LT(
      run.ErrorAgainst(1, [](double t) { return (1 - (1 + 0.3 * t) * std::exp(-0.3 * t)) / 0.09; }),
      kAccuracy);
  EXPECT_LT(run.ErrorAgainst(2, [](double t) { return t * std::exp(-0.3 * t); }), 1e-14);
}

TEST_P(Formulas, XLogXIsZeroAtZero) {
  const auto integral = [](double u) { return u <= 0 ? 0 : u * u * (2 * std::log(u) - 1) / 4; };
  ExpectIntegral("u*log(u)", integral, "1", 0, 2);
  ExpectIntegral("u*log(u)", integral, "-20*u", 1, 50);
  EXPECT_EQ(Solve("odes: {x: 0.5*x*log(3/x)}", 10, 1).Last(1), 0);
  EXPECT_THAT(Fail("{odes: {x: -1, y: x*log(x)}, initial: {x: 1}}", 2).failure->cause,
              HasSubstr("log(x), in the rate of y, is undefined"));
}

TEST_P(Formulas, PolesAndTrueOverflowsAreReportedAsWritten) {
  const auto cause = [](std::string_view rate) {
    return Fail(absl::StrFormat("odes: {x: 0, u: 1, y: \"%s\"}", rate), 1000, 100).failure->cause;
  };
  EXPECT_THAT(cause("sin(x)/x**2"), HasSubstr("sin(x)/x**2, in the rate of y, is undefined"));
  EXPECT_THAT(cause("0*(u/x)"), HasSubstr("u/x, in the rate of y, is undefined"));
  EXPECT_THAT(cause("log(1 + exp(u + 800)) + sin(x)/x + log(x - 1)"),
              HasSubstr("log(x - 1), in the rate of y, is undefined"));
  EXPECT_THAT(cause("exp(2*u)/(1 + exp(u))"), HasSubstr("y grows without bound"));
}

TEST_P(Formulas, OverflowThatCancelsDoesNoHarm) {
  const auto softplus = [](double u) {
    return std::max(u, 0.0) + std::log1p(std::exp(-std::abs(u)));
  };
  const std::vector<std::pair<const char*, std::function<double(double)>>> cases = {
      {"exp(u)/(1 + exp(u))", softplus},
      {"1/(1 + exp(-u))", softplus},
      {"(exp([u, 0])/sum(exp([u, 0])))[0]", softplus},
      {"sinh(u)/cosh(u)", [=](double u) { return softplus(2 * u) - u; }},
      {"1/cosh(u)**2", [](double u) { return std::tanh(u); }},
      {"log(1 + exp(u)) - log(1 + exp(-u))", [](double u) { return u * u / 2; }},
      {"exp(u + k)*exp(-u)", [](double u) { return std::exp(2) * u; }},
      {"exp(u - exp(u))", [](double u) { return -std::exp(-std::exp(u)); }}};
  for (const auto& [slope, integral] : cases) ExpectIntegral(slope, integral, "1", -1000, 2400);
  ExpectIntegral(
      "u**n/(k**n + u**n)/u", [=](double u) { return softplus(150 * std::log(u / 2)) / 150; }, "u",
      1e-3, 20);
}

// The command is limited, with z = 0, until t = 2 ln 1.5, and then slides along the limit until
// t = 2 ln 4. Until then x = 1.2 (1 - exp(-t/2)). The loop then settles at x = z = 1.
TEST_P(Formulas, AnIntegratorResumesWhenItsCommandLeavesTheLimit) {
  for (const double side : {1, -1}) {
    for (const char* limited :
         {"raw != u", "not u == raw", "abs(u) < abs(raw)", "abs(raw - u) > 0", "e*(raw - u) > 0",
          "u >= most or u <= -most", "not abs(u) < most", "sign(raw - u)**2",
          "raw != if(raw > most, most, if(raw < -most, -most, raw))"}) {
      const Trajectory run = Solve(absl::StrFormat(R"model(
parameters: {most: 1.2, goal: %g}
outputs: {e: goal - x, raw: 2*e + z, u: "clamp(raw, -most, most)"}
odes: {x: (u - x)/2, z: "if(%s, 0, 3*e)"})model",
                                                   side, limited),
                                   40, 0.5);
      EXPECT_NEAR(run.columns[2][1], 0, kAccuracy) << limited;
      EXPECT_NEAR(side * run.columns[2][4], 1.6 - 2.4 * std::exp(-1), kAccuracy) << limited;
      EXPECT_NEAR(side * run.Last(1), 1, kAccuracy) << limited;
    }
  }
}

TEST_P(Formulas, AnEqualityAcrossAKinkTurnsOnAndOff) {
  // sin t is beyond ±1/2 for two thirds of the time, in two stretches a period.
  const Trajectory run =
      Solve(R"model(
outputs: {x: sin(t), u: "clamp(x, -0.5, 0.5)"}
odes: {limited: x != u, positive: x == abs(x), entries: 0, exits: 0}
events:
  - {when: x != u, set: {entries: entries + 1}}
  - {when: u == x, set: {exits: exits + 1}})model",
            6 * std::numbers::pi, 1, {.record = {"limited", "positive", "entries", "exits"}});
  EXPECT_NEAR(run.Last(1), 4 * std::numbers::pi, kAccuracy);
  EXPECT_NEAR(run.Last(2), 3 * std::numbers::pi, kAccuracy);
  EXPECT_EQ(run.Last(3), 6);
  EXPECT_EQ(run.Last(4), 6);
}

// A push of t/2 against a friction of 1: the block stops, sticks, and breaks away at t = 2.
TEST_P(Formulas, FrictionSticksHoweverItsSignIsWritten) {
  for (const char* friction :
       {"-mu*g*v/abs(v)", "-abs(v)/v", "-1/abs(v)*v", "(w - v)/abs(v - w)", "-v/sqrt(v**2)"}) {
    const Trajectory run = Solve(absl::StrFormat(R"model(
parameters: {mu: 0.1, g: 10, w: 0}
outputs: {f: "%s"}
odes: {v: t/2 + f}
initial: {v: [0.5, 0]})model",
                                                 friction),
                                 4, 0.5);
    for (const int block : {1, 2}) {
      EXPECT_NEAR(run.columns[block][3], 0, kAccuracy) << friction;
      EXPECT_NEAR(run.columns[block + 2][3], -0.75, kAccuracy) << friction;
      EXPECT_NEAR(run.Last(block), 1, kAccuracy) << friction;
    }
  }
}

TEST_P(Formulas, WholeElementsOfAnExponentAllowANegativeBase) {
  const std::vector<double> n = {0, 1, 2, 3, 11};
  const Trajectory run =
      Solve("{parameters: {n: [0, 1, 2, 3, 11]}, odes: {y: (t - 1)**n, z: (t - 3)**-n}}", 2, 0.25);
  for (int i = 0; i < 5; ++i) {
    const double p = n[i] + 1;
    EXPECT_LT(run.ErrorAgainst(
                  1 + i, [=](double t) { return (std::pow(t - 1, p) - std::pow(-1, p)) / p; }),
              kAccuracy);
    EXPECT_NEAR(run.Last(6 + i),
                i == 1 ? -std::log(3) : (std::pow(-1, 2 - p) - std::pow(-3, 2 - p)) / (2 - p),
                kAccuracy);
  }
}

TEST_P(Formulas, FractionalElementsOfAnExponentAreRoots) {
  const Trajectory run = Solve(R"model(
parameters: {n: [1.5, 2, 3.3]}
odes: {c: -1000*c, y: 1000*c**n, z: t**n}
initial: {c: [1, -1, 1]})model",
                               2, 1, {.record = {"y", "z"}});
  for (int i = 0; const double n : {1.5, 2.0, 3.3}) {
    EXPECT_NEAR(run.Last(1 + i), 1 / n, kAccuracy);
    EXPECT_NEAR(run.Last(4 + i++), std::pow(2, n + 1) / (n + 1), kAccuracy);
  }
  EXPECT_THAT(Fail("odes: {y: '(1 - t)**[2, 2.5]'}", 2).failure->cause, HasSubstr("is undefined"));
}

TEST_P(Formulas, RoundJumpsAtTheHalves) {
  const Trajectory run = Solve("{outputs: {r: round(t - 3)}, odes: {y: r**2}}", 6, 0.5);
  EXPECT_NEAR(run.Last(1), 9 + 2 * (4 + 1), kAccuracy);
  EXPECT_EQ(run.columns[2][1], -3);
  EXPECT_EQ(run.columns[2][11], 3);
}

}  // namespace
}  // namespace malkus::solve
