#include <cmath>

#include "absl/strings/str_format.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::HasSubstr;

class Barrier : public EverySolver {
 protected:
  // `gap` is how far the body is from its border. Bounces that pile up are lost in the tolerance
  // about √tolerance before their limit, which is why `t` is not known better.
  static void ExpectEnd(const std::string& model, const std::string& gap, double t,
                        const std::string& path = "events[0]") {
    SCOPED_TRACE(model);
    const Trajectory run = Fail(
        "{" + model + ", outputs: {gap: '" + gap + "'}, simulation: {record: [gap]}}", 10, 1e-3);
    EXPECT_NEAR(run.failure->t, t, 1e-2);
    EXPECT_EQ(run.failure->path, path);
    EXPECT_THAT(run.failure->cause, HasSubstr("pile up"));
    for (const double each : run.columns[1]) ASSERT_GT(each, -1e-9);
  }

  // It falls 1 in the first unit of time.
  static std::string Ball(const std::string& start, const std::string& event) {
    return "odes: {h: v, v: -2}, initial: {" + start + "}, events: [{" + event + "}]";
  }
};
FOR_EVERY_SOLVER(Barrier);

TEST_P(Barrier, ABallThatComesToRestEndsTheRunHoweverItsFloorIsWritten) {
  for (const std::string floor : {"0", "100"}) {
    for (const std::string when : {"h < f", "h <= f", "h == f", "h < f and v < 0", "not h > f",
                                   "v <= 0 and h <= f", "h < f or h > 200"}) {
      const auto ball = [&](const std::string& start, const std::string& set) {
        return "parameters: {f: " + floor + "}, " +
               Ball(start, "when: " + when + ", set: {" + set + "}");
      };
      ExpectEnd(ball("h: f + 1", "v: 0"), "h - f", 1);
      ExpectEnd(ball("h: f + 1", "v: 0, h: f"), "h - f", 1);
      ExpectEnd(ball("h: f + 1", "v: -0.5*v"), "h - f", 3);
      ExpectEnd(ball("h: f + 1", "v: 0.8*abs(v)"), "h - f", 9);
      ExpectEnd(ball("h: f", "v: -0.5*v"), "h - f", 0);
      ExpectEnd(ball("h: f, v: -2", "v: -0.5*v"), "h - f", 2);
      ExpectEnd(ball("h: f, v: 1", "v: -0.5*v"), "h - f", 2);
    }
  }
}

TEST_P(Barrier, AnEventThatABounceSetsOffDoesNotKeepTheBallUp) {
  ExpectEnd(
      "odes: {h: v, v: -2, n: 0}, initial: {h: 1}, events: [{when: h <= 0, set: {v: 0, n: n + 1}}, "
      "{when: 'mod(n, 2) == 1', set: {n: n + 1}}]",
      "h", 1);
}

TEST_P(Barrier, AFloorMayMoveOrCurve) {
  ExpectEnd(Ball("h: 1, v: 3", "when: h < 3*t, set: {v: 3}"), "h - 3*t", 1);
  ExpectEnd(Ball("h: 1, v: 3", "when: h < 3*t, set: {v: 3 - 0.5*(v - 3)}"), "h - 3*t", 3);
  ExpectEnd(Ball("h: 1 + sin(1)", "when: h < sin(t), set: {v: cos(t)}"), "h - sin(t)", 1);
  // The rebound is 1, and the floor rises at 1.5.
  ExpectEnd(Ball("h: 2.5", "when: h < 1.5*t, set: {v: -0.5*v}"), "h - 1.5*t", 1);
  // Dropped in a bowl of radius 1, it loses the speed across the wall.
  ExpectEnd(R"(odes: {x: u, y: v, u: 0, v: -2}, initial: {x: 0.6, y: 0.2}, events: [{
    when: x**2 + y**2 > 1, set: {u: u - (u*x + v*y)*x, v: v - (u*x + v*y)*y}}])",
            "1 - x**2 - y**2", 1);
}

TEST_P(Barrier, TwoBodiesAndAPendulumsStop) {
  const std::string bodies = "odes: {a: u, b: v, u: 2, v: 0}, initial: {b: 1}, events: ";
  ExpectEnd(bodies + "[{when: a > b, set: {u: (u + v)/2, v: (u + v)/2}}]", "b - a", 1);
  ExpectEnd(
      bodies + "[{when: a >= b, set: {u: (u + 3*v)/4}}, {when: b <= a, set: {v: (3*u + v)/4}}]",
      "b - a", 3);
  ExpectEnd("odes: {a: w, w: -sin(a)}, initial: {a: 0.5}, events: [{when: a < 0.5, set: {w: -w}}]",
            "a - 0.5", 0);
}

TEST_P(Barrier, TheCopyThatLandsFirstIsNamed) {
  ExpectEnd("children: {balls: {replicate: 9, " +
                Ball("h: 1 + abs(index - 6)", "when: h < 0, set: {v: 0}") + "}}",
            "min(balls.h)", 1, "balls.events[0][6]");
}

TEST_P(Barrier, AClampEndsTheRunAndItsAdviceWorks) {
  const std::string model = "odes: {x: t - 2, n: 0}, initial: {x: 1.5}, events: ";
  ExpectEnd(model + "[{when: x < 0, set: {x: 0}}]", "x", 1);
  ExpectEnd(model + "[{when: x <= 0, set: {x: 0, n: n + 1}}]", "x", 1);
  EXPECT_THAT(Fail("{" + model + "[{when: x < 0, set: {x: 0}}]}", 4).failure->cause,
              HasSubstr("if(x > 0, rate, max(rate, 0))"));
  EXPECT_NEAR(
      Solve("{odes: {x: 'if(x > 0, t - 2, max(t - 2, 0))'}, initial: {x: 1.5}}", 4, 1).Last(1), 2,
      kAccuracy);
}

TEST_P(Barrier, ABodyThatIsHeldRestsUntilItIsPushed) {
  const std::string rest =
      "initial: {h: 1, free: 1}, events: [{when: h < 0, set: {v: 0, free: 0}}]";
  const Trajectory held =
      Solve("{odes: {h: v, v: -2*free, free: 0}, " + rest + "}", 10, 1, {.record = {"h"}});
  EXPECT_NEAR(held.Last(1), 0, 1e-12);
  EXPECT_EQ(held.statistics.events, 1);
  ExpectEnd("odes: {h: v, v: '-2*free - max(t - 5, 0)', free: 0}, " + rest, "h", 5);
}

TEST_P(Barrier, ABodyThatRidesOnItsFloorMayDriftByTheSolversError) {
  const Trajectory run = Solve(R"(
odes: {h: v, v: 'if(free, -2, -sin(t))', free: 0}
initial: {h: 1 + sin(1), free: 1}
events: [{when: h < sin(t), set: {v: cos(t), free: 0}}])",
                               50, 1, {.record = {"h"}});
  EXPECT_NEAR(run.Last(1), std::sin(50), 10 * kAccuracy);  // An error in v adds up in h.
}

TEST_P(Barrier, ACradlePassesTheBlowOnThroughBallsThatTouch) {
  for (const std::string is : {">", ">="}) {
    const Trajectory run = Solve(absl::StrFormat(R"(
odes: {a: u, b: v, c: w, u: 0, v: 0, w: 0}
initial: {a: -1, u: 1}
events:
  - {when: a %s b, set: {u: v, v: u}}
  - {when: b %s c, set: {v: w, w: v}}
  - {when: c > 1, set: {w: -w}})",
                                                 is, is),
                                 4, 1, {.record = {"a", "b", "c"}});
    EXPECT_NEAR(run.Last(1), -1, kAccuracy) << is;
    EXPECT_NEAR(run.Last(2), 0, kAccuracy) << is;
    EXPECT_NEAR(run.Last(3), 0, kAccuracy) << is;
  }
}

TEST_P(Barrier, AResumedRunKeepsItsFloor) {
  const auto system = testing::SystemFromYaml("{" + Ball("h: 1", "when: h < 0, set: {v: 0}") + "}");
  RunOptions options = Options(10, 0.3);
  options.checkpoint =
      Simulate(
          testing::SystemFromYaml("{" + Ball("h: 1", "when: h < 0, set: {v: 0}, stop: true") + "}"),
          options)
          .checkpoint;
  const Trajectory run = Simulate(system, options);
  ASSERT_TRUE(run.failure);
  EXPECT_NEAR(run.failure->t, 1, 1e-4);
  EXPECT_TRUE(run.t().empty());
}

TEST_P(Barrier, AnEventThatDoesNotTurnTheBodyBackFiresOnceAndLetsItPass) {
  const auto height = [](const std::string& set) {
    const Trajectory run = Solve(
        "{odes: {h: v, v: -g, g: 0, n: 0}, initial: {h: 1, g: 2}, events: "
        "[{when: h < 0, set: {" +
            set + "}}]}",
        2, 1, {.record = {"h"}});
    EXPECT_EQ(run.statistics.events, 1) << set;
    return run.Last(1);
  };
  EXPECT_NEAR(height("n: n + 1"), -3, kAccuracy);
  EXPECT_NEAR(height("v: v/2"), -2, kAccuracy);
  EXPECT_NEAR(height("v: -0.5"), -1.5, kAccuracy);
  EXPECT_NEAR(height("v: v + 1.5"), -1.5, kAccuracy);
  EXPECT_NEAR(height("g: -1"), -1.5, kAccuracy);
  EXPECT_NEAR(height("h: 0, g: 0"), -2, kAccuracy);
}

TEST_P(Barrier, AThermostatLetsASummerWarmTheRoom) {
  const Trajectory run = Solve(R"(
odes: {x: 'if(t < 2, 2*on - 1, 1)', on: 0}
initial: {on: 1}
events: [{when: x > 1, set: {on: 0}}])",
                               5, 1, {.record = {"x"}});
  EXPECT_NEAR(run.Last(1), 3, kAccuracy);
}

}  // namespace
}  // namespace malkus::solve
