#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

class Singular : public EverySolver {};
FOR_EVERY_SOLVER(Singular);

TEST_P(Singular, APuckStopsAndStaysHoweverItsFrictionIsWritten) {
  for (const std::string odes :
       {"odes: {x: u, u: -u/sqrt(u**2 + v**2), v: -v/sqrt(u**2 + v**2)}",
        "odes: {x: u, u: -2/sqrt(u*u + v*v)*u/2, v: -v*(u**2 + v**2)**-0.5}",
        "odes: {x: u, u: -u/s, v: -v/s}, outputs: {s: 'sqrt(dot([u, v], [u, v]))'}"}) {
    const Trajectory run = Solve("{initial: {u: 3, v: 4}, " + odes + "}", 20, 1, {.record = {"x"}});
    const auto exact = [](double t) { return t < 5 ? 3 * t - 0.3 * t * t : 7.5; };
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << odes;
  }
}

// Pushed sideways by half its friction, it gets v²/(2 (1 - 1/16)) far.
TEST_P(Singular, APuckOnASlopeCurvesToRestAndIsHeldThere) {
  const Trajectory run = Solve(R"model(
outputs: {speed: sqrt(u**2 + v**2), friction: -u/speed}
odes: {y: v, u: 0.5 + friction, v: -v/speed}
initial: {v: 4})model",
                               100, 10, {.record = {"y", "friction"}});
  EXPECT_NEAR(run.Last(1), 8 * 16 / 15.0, kAccuracy);
  EXPECT_NEAR(run.Last(2), -0.5, kAccuracy);
}

TEST_P(Singular, APuckBreaksAwayWhenTheForceExceedsFriction) {
  const std::string speed = "outputs: {s: sqrt(u**2 + v**2)}\n";
  const Trajectory ramp = Solve(speed + "odes: {u: 0.6*t - u/s, v: 0.8*t - v/s}", 3, 0.125);
  EXPECT_LT(ramp.ErrorAgainst(1, [](double t) { return 0.3 * std::pow(std::max(0.0, t - 1), 2); }),
            kAccuracy);
  EXPECT_NEAR(Solve(speed + "odes: {u: 3 - u/s, v: 4 - v/s}", 3, 3).Last(3), 12, kAccuracy);
  // Along a line it must do what sign() does.
  const Trajectory plane = Solve(speed + "odes: {x: s, u: 0.72*sin(t) - u/s, v: 0.96*sin(t) - v/s}",
                                 20, 20, {.record = {"x"}});
  const Trajectory line =
      Solve("odes: {x: abs(w), w: 1.2*sin(t) - sign(w)}", 20, 20, {.record = {"x"}});
  EXPECT_NEAR(plane.Last(1), line.Last(1), kAccuracy);
}

TEST_P(Singular, APuckRidesOnAMovingTable) {
  const Trajectory run = Solve(R"model(
outputs: {slip: sqrt((u - sin(t))**2 + (v - 1)**2)}
odes: {u: 2*(sin(t) - u)/slip, v: 2*(1 - v)/slip})model",
                               20, 20, {.record = {"u", "v"}});
  EXPECT_NEAR(run.Last(1), std::sin(20), kAccuracy);
  EXPECT_NEAR(run.Last(2), 1, kAccuracy);
}

// Each component slows at 1/√2.
TEST_P(Singular, APuckStopsThoughItsSlipSaturates) {
  const Trajectory run = Solve(R"model(
outputs: {s: sqrt(tanh(u)**2 + tanh(v)**2)}
odes: {x: u, u: -tanh(u)/s, v: -tanh(v)/s}
initial: {u: 20, v: 20})model",
                               50, 50, {.record = {"x"}});
  EXPECT_NEAR(run.Last(1) / (200 * std::sqrt(2)), 1, kAccuracy);
}

TEST_P(Singular, AFallIntoACentreOfAttractionIsNoDirection) {
  const Trajectory run = Fail(R"model(
outputs: {r: sqrt(x**2 + y**2)}
odes: {x: u, y: v, u: -x/r/r/r, v: -y/r/r/r}
initial: {x: 0.6, y: 0.8})model",
                              2);
  EXPECT_NEAR(run.failure->t, std::acos(-1) / std::sqrt(8), 1e-6);
}

TEST_P(Singular, PressuresEqualiseAndStaySo) {
  for (const std::string flow : {"sign(d)*sqrt(abs(d))", "if(d > 0, sqrt(d), -sqrt(-d))",
                                 "sqrt(max(d, 0))", "sign(d)*abs(d)**0.54"}) {
    const Trajectory run = Solve("functions: {'flow(d)': '" + flow + R"model('}
odes: {a: -40*flow(a - b), b: 40*flow(a - b) - 25*flow(b - 101325)}
initial: {a: 300000, b: 101325})model",
                                 1000, 100);
    EXPECT_NEAR(run.Last(1) / 101325, 1, kAccuracy) << flow;
    EXPECT_NEAR(run.Last(2) / 101325, 1, kAccuracy) << flow;
    EXPECT_LT(run.statistics.steps, 5000) << flow;
  }
}

TEST_P(Singular, ARootOfWhatRisesFromZeroFeedsAnotherVariable) {
  for (const double p : {0.5, 1.0 / 6}) {
    const Trajectory run =
        Solve(absl::StrFormat("odes: {b: a**%.17g, a: 1}", p), 1, 1, {.record = {"b"}});
    EXPECT_NEAR(run.Last(1), 1 / (1 + p), kAccuracy) << p;
  }
}

// Whatever has come in is in the tanks or has gone out.
TEST_P(Singular, TanksFollowAnInflowThatTouchesZeroOrFades) {
  const std::vector<std::pair<std::string, double>> inflows = {
      {"1", 300},
      {"sin(t)**2", 150 - std::sin(600) / 4},
      {"1 + sin(t)", 301 - std::cos(300)},
      {"max(0, sin(pi*t/15))", 300 / std::acos(-1)},
      {"exp(-t)", 1}};
  for (const auto& [inflow, volume] : inflows) {
    const Trajectory run = Solve("{odes: {a: '" + inflow + R"model( - 5*sqrt(a)',
  b: 5*sqrt(a) - 4*sqrt(b/2), out: 4*sqrt(b/2)}, outputs: {all: a + b + out}})model",
                                 300, 300, {.record = {"all", "a"}});
    EXPECT_NEAR(run.Last(1) / volume, 1, kAccuracy) << inflow;
    EXPECT_LT(run.Last(2), 0.17) << inflow;  // An inflow of 2 holds it at 0.16.
  }
}

// At t = 1 each x is a tenth of its layer below zero. Events make the solver take the copies in
// blocks, and join their columns afterwards.
TEST_P(Singular, ARecordedRootIsZeroWithinItsLayerAndUndefinedBelow) {
  for (const std::string events : {"[]", "[{when: x > 5 + index, set: {x: 0}}]"}) {
    for (const std::string base : {"c.x[7]", "mean(c.x)", "min(c.x)", "line(max(c.x))"}) {
      SCOPED_TRACE(base + " with " + events);
      const Trajectory run = Fail(absl::StrFormat(R"model(
tables: {line: {x: [-2, 2], y: [-2, 2]}}
children: {c: {replicate: 150, odes: {x: -1}, initial: {x: 1 - 1e-11}, events: %s}}
outputs: {y: 'sqrt(%s)'}
simulation: {record: [y]})model",
                                                  events, base),
                                  2);
      EXPECT_EQ(run.failure->t, 1.25);
      EXPECT_NEAR(run.columns[1][3], 0.5, kAccuracy);
      EXPECT_EQ(run.Last(1), 0);
    }
  }
}

TEST_P(Singular, ALevelDrainsByAnyPowerOfItself) {
  for (const std::string power : {"0.7", "0.7 + 0*t", "if(t < 20, 0.7, 2)"}) {
    const Trajectory run = Solve("{odes: {x: '-x**(" + power + ")'}, initial: {x: 1}}", 10, 0.5);
    const auto exact = [](double t) { return std::pow(std::max(0.0, 1 - 0.3 * t), 1 / 0.3); };
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << power;
  }
  EXPECT_NEAR(Solve("odes: {x: t**t}", 1, 1).Last(1), 0.7834305107121344, kAccuracy);
  // An exponent that varies may be whole, and then allows a negative base.
  EXPECT_NEAR(Solve("odes: {x: '(t - 3)**if(t < 1, 3, 2)'}", 2, 1).Last(1), -65.0 / 4 + 7.0 / 3,
              kAccuracy);
}

}  // namespace
}  // namespace malkus::solve
