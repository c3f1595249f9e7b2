#include <cmath>
#include <numbers>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

class Eventful : public EverySolver {
 protected:
  // The times t = 0, 1, ..., 4 show how often the event has fired by then.
  static std::vector<double> Count(const std::string& trigger) {
    return Solve("{odes: {n: 0}, events: [{" + trigger + ", set: {n: n + 1}}]}", 4, 1).columns[1];
  }
};
FOR_EVERY_SOLVER(Eventful);

TEST_P(Eventful, AGuardWithAKinkElsewhereFiresWithTheOthers) {
  const Trajectory run = Solve(R"(
odes: {a: 0, b: 0}
events: [{when: t > 1, set: {a: 5}}, {when: abs(t) > 1, set: {b: a + 1}}])",
                               2, 1);
  EXPECT_EQ(run.Last(1), 5);
  EXPECT_EQ(run.Last(2), 1);
}

TEST_P(Eventful, AGuardThatTurnsBackAtAKinkHasNotCrossed) {
  const auto count = [](const std::string& when) {
    return Solve("{odes: {n: 0}, events: [{when: '" + when + "', set: {n: n + 1}}]}", 8, 1).Last(1);
  };
  // cos(2t) has five zeros before t = 8, and falls through three of them.
  EXPECT_EQ(count("mod(abs(cos(2*t)), 1.5) > 0.3"), 5);
  EXPECT_EQ(count("abs(cos(2*t)) < 0"), 0);
  EXPECT_EQ(count("max(cos(2*t), 0) <= 0"), 3);
  EXPECT_EQ(count("min(cos(2*t), 3*cos(2*t)) < 0"), 3);
}

TEST_P(Eventful, AConditionFiresAsItTurnsTrueAndItsRowHoldsTheStateAfter) {
  EXPECT_THAT(Count("when: t > 0"), ElementsAre(1, 1, 1, 1, 1));
  EXPECT_THAT(Count("when: t >= 0"), ElementsAre(0, 0, 0, 0, 0));
  EXPECT_THAT(Count("when: t == 2"), ElementsAre(0, 0, 1, 1, 1));
  EXPECT_THAT(Count("when: t > 2"), ElementsAre(0, 0, 1, 1, 1));
  EXPECT_THAT(Count("when: t >= 4"), ElementsAre(0, 0, 0, 0, 1));
  EXPECT_THAT(Count("when: t < 2"), ElementsAre(0, 0, 0, 0, 0));
  EXPECT_THAT(Count("when: t > 1.5 and t < 1.500001"), ElementsAre(0, 0, 1, 1, 1));
  EXPECT_THAT(Count("when: sin(2*pi*t) < -0.5"), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(Count("when: 'mod(t, 1) < 0.5'"), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(Count("when: 'mod(t, 2) == 0'"), ElementsAre(0, 0, 1, 1, 2));
}

TEST_P(Eventful, APeriodicEventKeepsItsBeat) {
  EXPECT_THAT(Count("every: 0.1"), ElementsAre(0, 10, 20, 30, 40));
  EXPECT_THAT(Count("every: 1/3"), ElementsAre(0, 3, 6, 9, 12));
  EXPECT_THAT(Count("every: 5"), ElementsAre(0, 0, 0, 0, 0));
}

TEST_P(Eventful, EventsOfOneInstantAllReadTheStateBeforeIt) {
  const Trajectory run = Solve(R"model(
odes: {a: 0, b: 0, c: 0, d: 0}
initial: {a: 1, b: 2, c: 3, d: 4}
events:
  - {every: 0.3, set: {a: b}}
  - {when: t >= 0.1*3, set: {b: c}}
  - {when: t > 0.3, set: {c: d}}
  - {when: t == 0.3, set: {d: a}})model",
                               0.5, 0.5, {.record = {"a", "b", "c", "d"}});
  EXPECT_THAT((std::vector{run.Last(1), run.Last(2), run.Last(3), run.Last(4)}),
              ElementsAre(2, 3, 4, 1));
}

TEST_P(Eventful, ASetMayFireAnotherEventAtTheSameInstant) {
  const Trajectory run = Solve(R"model(
odes: {a: 0, b: 1, c: 0}
events:
  - {when: b == 7, set: {c: t}}
  - {when: a > 0.5, set: {b: 7}}
  - {when: t > 1.5, set: {a: 1}})model",
                               2, 1, {.record = {"c"}});
  EXPECT_NEAR(run.Last(1), 1.5, 1e-15);
  EXPECT_EQ(run.statistics.events, 3);
}

TEST_P(Eventful, ABallBouncesOnceALandingHoweverItsFloorIsWritten) {
  for (const std::string event :
       {"{when: h < 5, set: {v: -0.9*v}}", "{when: h <= 5, set: {v: -0.9*v, h: 5}}",
        "{when: h == 5, set: {v: -0.9*v}}", "{when: h <= 5 and v < 0, set: {v: -0.9*v}}",
        "{when: h**2 < 25, set: {v: 0.9*abs(v)}}"}) {
    const Trajectory run = Solve("{odes: {h: v, v: -2}, initial: {h: 6}, events: [" + event + "]}",
                                 5, 1, {.record = {"h"}});
    // It lands at t = 1, 2.8 and 4.42, and last leaves at 2 * 0.9**3.
    EXPECT_NEAR(run.Last(1), 5 + 1.458 * 0.58 - 0.58 * 0.58, kAccuracy) << event;
    EXPECT_EQ(run.statistics.events, 3) << event;
  }
}

TEST_P(Eventful, EachCopyHasItsOwnEvents) {
  const Trajectory run = Solve(R"model(
children:
  cells:
    replicate: 5
    odes: {v: 1 + index, spikes: 0, ticks: 0}
    events:
      - {when: v > 1, set: {v: 0, spikes: spikes + 1}}
      - {every: 1 + index, set: {ticks: ticks + 1}})model",
                               6.1, 6.1, {.record = {"cells.spikes", "cells.ticks"}});
  std::vector<double> last;
  for (int c = 1; c <= 10; ++c) last.push_back(run.Last(c));
  EXPECT_THAT(last, ElementsAre(6, 12, 18, 24, 30, 6, 3, 2, 1, 1));
}

TEST_P(Eventful, StopEndsTheRunWithARowAtThatInstant) {
  const Trajectory run = Solve(R"model(
odes: {x: -x}
initial: {x: 1}
events: [{when: x < 0.5, stop: true, set: {x: 2*x}}])model",
                               5, 0.25);
  EXPECT_THAT(run.t(), Pointwise(DoubleNear(kAccuracy), {0.0, 0.25, 0.5, std::numbers::ln2}));
  EXPECT_NEAR(run.Last(1), 1, kAccuracy);
  EXPECT_TRUE(run.statistics.stopped);
  EXPECT_THAT(Solve("{odes: {x: 1}, events: [{when: t >= 0.3, stop: true}]}", 1, 0.1).t(),
              ElementsAre(0, 0.1, 0.2, 0.3));
}

TEST_P(Eventful, AStateSetOntoABorderTakesTheBordersValue) {
  const Trajectory run = Solve(R"model(
odes: {on: 0, x: on > 0}
initial: {on: 1}
events: [{when: t > 1, set: {on: 0}}])model",
                               3, 1, {.record = {"x"}});
  EXPECT_NEAR(run.Last(1), 1, kAccuracy);
}

TEST_P(Eventful, ACheckpointContinuesTheRunOnItsBeat) {
  const auto system = testing::SystemFromYaml(R"model(
odes: {x: v, v: -4*x - 0.5*sign(v), n: 0}
initial: {x: 1}
events:
  - {every: 2.5, set: {v: v + 1}}
  - {when: t > 5, set: {n: n + 1}}
  - {when: x < 0, set: {n: n + 10}})model");
  const Trajectory whole = Simulate(system, Options(12, 0.25));
  Trajectory joined{.columns = std::vector<std::vector<double>>(4)};
  RunOptions options = Options(0, 0.25);
  for (const double t_end : {0.0, 2.5, 4.75, 5.0, 7.25, 12.0}) {
    options.t_end = t_end;
    const Trajectory part = Simulate(system, options);
    options.checkpoint = part.checkpoint;
    for (int c = 0; c < 4; ++c) {
      joined.columns[c].insert(joined.columns[c].end(), part.columns[c].begin(),
                               part.columns[c].end());
    }
  }
  EXPECT_EQ(joined.t(), whole.t());
  for (int c = 1; c < 4; ++c)
    EXPECT_THAT(joined.columns[c], Pointwise(DoubleNear(kAccuracy), whole.columns[c]));
}

TEST_P(Eventful, ARunContinuedFromAStopDoesNotStopAgainAtOnce) {
  const auto system = testing::SystemFromYaml(
      "{odes: {x: v, v: -x}, initial: {x: 1}, events: [{when: x < 0, stop: true}]}");
  RunOptions options = Options(20, 1);
  for (const double turns : {0.5, 2.5, 4.5}) {
    const Trajectory part = Simulate(system, options);
    EXPECT_NEAR(part.t().back(), turns * std::numbers::pi, kAccuracy);
    options.checkpoint = part.checkpoint;
  }
}

}  // namespace
}  // namespace malkus::solve
