#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

class Sliding : public EverySolver {};
FOR_EVERY_SOLVER(Sliding);

// Pushed by a force t against a friction of 1, a block breaks away at t = 1.
TEST_P(Sliding, ABlockSticksUntilTheForceExceedsFriction) {
  const Trajectory run = Solve("{outputs: {friction: -sign(v)}, odes: {v: t + friction}}", 3, 0.125,
                               {.record = {"v", "friction"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t < 1 ? 0 : (t - 1) * (t - 1) / 2; }),
            kAccuracy);
  EXPECT_LT(run.ErrorAgainst(2, [](double t) { return -std::min(t, 1.0); }), kAccuracy);
}

TEST_P(Sliding, ABlockBreaksAwayOnTimeThoughItsFrictionHasNoSeries) {
  const Trajectory run = Solve("odes: {v: t - sign(v)*(1 + sqrt(abs(v)))}", 3, 0.01);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t < 1 ? 0 : (t - 1) * (t - 1) / 4; }),
            kAccuracy);
}

TEST_P(Sliding, SoDoesOneOnAMovingBelt) {
  const Trajectory run =
      Solve("{odes: {v: t - sign(v - 0.2)*(1 + sqrt(abs(v - 0.2)))}, initial: {v: 0.2}}", 3, 0.01);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return 0.2 + (t < 1 ? 0 : (t - 1) * (t - 1) / 4); }),
            kAccuracy);
}

// Friction is at most 1, so the spring pulls the block off the belt at x = 1.
TEST_P(Sliding, StribeckFrictionHoldsNoMoreThanItsPeak) {
  const Trajectory run = Solve(R"model(
odes: {x: v, v: -x - sign(v - 0.2)*(0.5 + 0.5*exp(-sqrt(abs(v - 0.2)/0.1)))}
initial: {v: 0.2})model",
                               20, 0.5, {.record = {"v"}});
  EXPECT_NEAR(run.columns[1][10], 0.2, kAccuracy);
  EXPECT_LT(run.columns[1][11], 0.1);
}

TEST_P(Sliding, EachBlockOfARowSticksAndSlipsByItself) {
  const Trajectory run = Solve(R"model(
children:
  blocks:
    replicate: 11
    odes:
      v: if(t > 4, t - 4, 0) - (1 + index/4)*sign(v)
    initial: {v: 2 - index/3})model",
                               8, 0.125);
  for (int i = 0; i < 11; ++i) {
    const double friction = 1 + i / 4.0;
    const double start = 2 - i / 3.0;
    const auto exact = [&](double t) {
      const double coasting = std::copysign(std::max(0.0, std::abs(start) - friction * t), start);
      return coasting + std::pow(std::max(0.0, t - 4 - friction), 2) / 2;
    };
    EXPECT_LT(run.ErrorAgainst(1 + i, exact), kAccuracy) << i;
  }
}

// The top block rides on the lower, which friction with the floor holds until t = 2. They then
// move as one until the friction between them, 3, is exceeded at t = 4.
TEST_P(Sliding, StackedBlocksShareTheirForces) {
  const Trajectory run = Solve(R"model(
outputs: {between: 3*sign(top - low)}
odes: {top: t - between, low: between - 2*sign(low)})model",
                               6, 0.125, {.record = {"top", "low"}});
  const auto together = [](double t) { return t < 2 ? 0 : (t - 2) * (t - 2) / 4; };
  EXPECT_LT(run.ErrorAgainst(
                1, [&](double t) { return t < 4 ? together(t) : 1 + ((t - 3) * (t - 3) - 1) / 2; }),
            kAccuracy);
  EXPECT_LT(run.ErrorAgainst(2, [&](double t) { return t < 4 ? together(t) : t - 3; }), kAccuracy);
}

TEST_P(Sliding, AThermostatHoldsItsSetPointAndUsesTheEnergyThatItLoses) {
  const Trajectory run = Solve(R"model(
outputs: {power: "if(temperature < 1, 2, 0)"}
odes: {temperature: power - temperature, energy: power})model",
                               5, 0.25, {.record = {"temperature", "energy"}});
  const double reached = std::numbers::ln2;
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::min(1.0, -2 * std::expm1(-t)); }),
            kAccuracy);
  EXPECT_NEAR(run.Last(2), 2 * reached + (5 - reached), kAccuracy);
}

// Filippov mixes the rates, not the switch's value: u is ±1 in turn, so u**2 is 1 throughout.
TEST_P(Sliding, RatesThatAreNotLinearInTheSwitchAreMixedAsAWhole) {
  const Trajectory run = Solve(R"model(
outputs: {u: sign(x)}
odes: {x: 0.5 - u, a: u**2, b: exp(u)})model",
                               2, 1, {.record = {"a", "b"}});
  EXPECT_NEAR(run.Last(1), 2, kAccuracy);
  EXPECT_NEAR(run.Last(2), 2 * (0.75 * std::exp(1) + 0.25 * std::exp(-1)), kAccuracy);
}

TEST_P(Sliding, ASaturatedControllerFollowsItsSurface) {
  const Trajectory run = Solve(R"model(
odes:
  x: v
  v: clamp(-v - 5*sign(x + v), -2, 2)
initial: {x: 1, v: -1})model",
                               5, 0.25, {.record = {"x"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::exp(-t); }), kAccuracy);
}

TEST_P(Sliding, TheStateFollowsACurvedAndMovingSurface) {
  const Trajectory circle = Solve(R"model(
outputs: {push: -sign(x**2 + y**2 - 1)}
odes: {x: -y + (push + 0.3)*x, y: x + (push + 0.3)*y}
initial: {x: 1})model",
                                  20, 0.25, {.record = {"x"}});
  EXPECT_LT(circle.ErrorAgainst(1, [](double t) { return std::cos(t); }), kAccuracy);
  const Trajectory tracking = Solve("odes: {x: -2*sign(x - sin(t))}", 20, 0.25);
  EXPECT_LT(tracking.ErrorAgainst(1, [](double t) { return std::sin(t); }), kAccuracy);
}

TEST_P(Sliding, AQuantisedFeedbackRestsBetweenTwoLevels) {
  const Trajectory run = Solve("odes: {x: 1.5 - floor(x)}", 5, 1);
  EXPECT_NEAR(run.Last(1), 2, kAccuracy);
}

TEST_P(Sliding, AKickOrAJumpOfTheSurfaceEndsIt) {
  const Trajectory kicked = Solve(R"model(
odes: {x: v, v: -sign(v) - 0.1*abs(v)*0}
events: [{every: 3, set: {v: v + 1}}])model",
                                  11, 1, {.record = {"x"}});
  EXPECT_NEAR(kicked.Last(1), 1.5, kAccuracy);
  const Trajectory belt = Solve("odes: {v: '-sign(v - if(t > 2, 1, 0))'}", 5, 0.25);
  EXPECT_LT(belt.ErrorAgainst(1, [](double t) { return std::clamp(t - 2, 0.0, 1.0); }), kAccuracy);
}

// The block reverses at t = π, 2π and 3π, and sticks at 4π.
TEST_P(Sliding, ComingToRestIsNoCrossingForAnEvent) {
  const Trajectory run = Solve(R"model(
odes: {x: v, v: -x - 0.12*sign(v), forwards: 0, backwards: 0, halts: 0}
initial: {x: 1}
events:
  - {when: v > 0, set: {forwards: forwards + 1}}
  - {when: v < 0, set: {backwards: backwards + 1}}
  - {when: v == 0, set: {halts: halts + 1}})model",
                               20, 20, {.record = {"forwards", "backwards", "halts"}});
  EXPECT_EQ(run.Last(1), 2);
  EXPECT_EQ(run.Last(2), 2);
  EXPECT_EQ(run.Last(3), 4);
}

TEST_P(Sliding, OneSurfaceMayBeWrittenInSeveralWays) {
  const Trajectory run = Solve(R"model(
odes:
  v: 0.5 - (v > 0) + (0 > v) - sign(-2*v)*-1 - v*abs(v)
initial: {v: 0.01})model",
                               5, 1);
  EXPECT_NEAR(run.Last(1), 0, kAccuracy);
  EXPECT_LT(run.statistics.steps, 1000);
}

}  // namespace
}  // namespace malkus::solve
