#include <cmath>
#include <numbers>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Failing : public EverySolver {
 protected:
  // A singularity's time is as uncertain as the solution that leads to it.
  static void ExpectFailure(std::string_view yaml, double t, const std::string& path,
                            const ::testing::Matcher<std::string>& cause, double within = 1e-6) {
    const Trajectory run = Fail(yaml, 10);
    EXPECT_NEAR(run.failure->t, t, within) << yaml;
    EXPECT_EQ(run.failure->path, path) << yaml;
    EXPECT_THAT(run.failure->cause, cause);
    // The rows so far were delivered.
    EXPECT_GE(run.t().size(), std::ceil((t - within) / 0.25)) << yaml;
    EXPECT_LE(run.t().size(), std::floor((t + within) / 0.25) + 1) << yaml;
  }
};
FOR_EVERY_SOLVER(Failing);

TEST_P(Failing, ALongArrayIsCheckedAsAScalarIs) {
  const std::string copies = "children: {c: {replicate: 300, initial: {x: 1}, odes: {x: ";
  // The series of t**9 looks finished at 0, and that of the other runs through x = 0.
  const Trajectory flat = Solve(copies + "x*t**9}}}", 1, 1, {.record = {"c.x[299]"}});
  EXPECT_NEAR(flat.Last(1), std::exp(0.1), kAccuracy);
  const Trajectory turning = Solve(copies + "-x/(1e-7 + x)}}}", 2, 1, {.record = {"c.x[299]"}});
  EXPECT_NEAR(turning.Last(1), 0, kAccuracy);
}

TEST_P(Failing, AStallInARunOfSubnormalLengthIsExplained) {
  const Trajectory run = Fail("{odes: {x: -1e308*x}, initial: {x: 1}}", 1e-300, 1e-301);
  EXPECT_EQ(run.failure->path, "x");
}

TEST_P(Failing, BlowUpNamesTheVariable) {
  ExpectFailure("{odes: {calm: -calm, x: x**2}, initial: {x: 0.9}}", 1 / 0.9, "x",
                HasSubstr("x grows without bound"));
  ExpectFailure("{odes: {x: 100*x}, initial: {x: 1}}", 7.05, "x",
                HasSubstr("x grows without bound"), 0.06);
  ExpectFailure(R"model(
children:
  cells: {replicate: 6, odes: {u: u**2}, initial: {u: "if(index == 4, 0.9, 0.1)"}})model",
                1 / 0.9, "cells.u[4]", HasSubstr("cells.u[4] grows"));
}

TEST_P(Failing, APoleInTheRateIsNotSteppedOver) {
  ExpectFailure("odes: {x: 1/(1.1 - t)}", 1.1, "x", HasSubstr("x"));
  ExpectFailure("odes: {x: tan(t)}", std::numbers::pi / 2, "x", HasSubstr("x"));
  ExpectFailure("odes: {clock: 1, x: 1/(2 - clock**2)}", std::numbers::sqrt2, "x", HasSubstr("x"));
  ExpectFailure("{odes: {x: -1/x}, initial: {x: 1.5}}", 1.125, "x", HasSubstr("x"));
}

TEST_P(Failing, APoleIsNotPassedAtALooseToleranceEither) {
  for (const std::string pole : {"0", "3"}) {
    const auto system = testing::SystemFromYaml("{odes: {x: -1/(x - " + pole +
                                                ")}, initial: {x: 1.5 + " + pole + "}}");
    for (const double tolerance : {1e-4, 1e-5, 1e-6, 1e-8}) {
      RunOptions options = Options(2, 0.25);
      options.atol = options.rtol = tolerance;
      const Trajectory run = Simulate(system, options);
      ASSERT_TRUE(run.failure) << pole << " " << tolerance;
      EXPECT_NEAR(run.failure->t, 1.125, 1000 * tolerance);
    }
  }
}

TEST_P(Failing, ADomainErrorNamesTheExpression) {
  ExpectFailure("{outputs: {flow: sqrt(h)}, odes: {h: -1, y: flow}, initial: {h: 1.1}}", 1.1,
                "flow", AllOf(HasSubstr("sqrt(h)"), HasSubstr("negative")));
  ExpectFailure("{odes: {h: -1, y: log(h)}, initial: {h: 1.1}}", 1.1, "y",
                AllOf(HasSubstr("log(h)"), HasSubstr("the rate of y")));
  ExpectFailure("odes: {y: asin(t/1.1)}", 1.1, "y", HasSubstr("asin("));
  ExpectFailure("odes: {x: 1/1.1, y: asin(x)}", 1.1, "y", HasSubstr("x is 1.00000"));
  ExpectFailure("{odes: {h: 1, y: h**1.5}, initial: {h: -1}}", 0, "y", HasSubstr("h**1.5"));
  ExpectFailure("{inputs: {m: 0}, odes: {v: 1/m}}", 0, "v", HasSubstr("m is 0"));
  ExpectFailure("odes: {y: log(1.1 - t) < 0}", 1.1, "y", HasSubstr("log("));
  ExpectFailure("odes: {y: 'Piecewise((1, t < 1.1))'}", 1.1, "y", HasSubstr("Piecewise"));
}

TEST_P(Failing, AColumnThatIsNotFiniteIsNeverDelivered) {
  ExpectFailure("{outputs: {y: log(1.6 - x)}, odes: {x: 1}}", 1.75, "y", HasSubstr("log(1.6 - x)"));
  ExpectFailure("{outputs: {y: 'sqrt([2, 1.6] - x)'}, odes: {x: 1}}", 1.75, "y[1]",
                HasSubstr("sqrt("));
  ExpectFailure("outputs: {y: 1/(t - 10)}", 10, "y", HasSubstr("undefined"));
}

// Rows are computed in batches, and the first bad one lies anywhere in its batch.
TEST_P(Failing, DenseRowsEndJustBeforeTheFirstBadOne) {
  for (const int rows : {1000, 1013, 1063}) {
    const std::string last = std::to_string(rows - 0.5);
    const Trajectory run = Fail(
        "{odes: {x: 1}, outputs: {y: log(" + last + " - 1e4*t)}, simulation: {record: [x, y]}}", 1,
        1e-4);
    EXPECT_EQ(run.t().size(), rows);
    EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t; }), kAccuracy);
  }
}

TEST_P(Failing, BouncesThatPileUpEndTheRunAtTheirLimit) {
  for (const double restitution : {0.001, 0.5, 0.8}) {
    for (const std::string floor : {"0", "100"}) {
      ExpectFailure("{odes: {h: v, v: -2}, initial: {h: 1.1 + " + floor +
                        "}, events: [{when: h < " + floor + ", set: {v: -v*" +
                        std::to_string(restitution) + "}}]}",
                    std::sqrt(1.1) * (1 + restitution) / (1 - restitution), "events[0]",
                    HasSubstr("pile up"), 1e-2);
    }
  }
}

// The time stands still after some 50 halvings, and the doubles underflow only after 500.
TEST_P(Failing, APileUpIsNotFollowedFarOnceTheTimeStandsStill) {
  const Trajectory ball = Fail(
      "{odes: {h: v, v: -9.81}, initial: {h: 1}, events: [{when: h < 0, set: {v: -0.5*v}}]}", 20);
  // Bounces as low as atol take a time of about its square root.
  EXPECT_NEAR(ball.failure->t, 3 * std::sqrt(2 / 9.81), 1e-5);
  EXPECT_THAT(ball.failure->cause, HasSubstr("Add an event"));
  EXPECT_LT(ball.statistics.events, 100);
  const Trajectory spiral =
      Fail("{odes: {x: -sign(x) + 2*sign(y), y: -2*sign(x) - sign(y)}, initial: {x: 1, y: 1}}", 20);
  EXPECT_NEAR(spiral.failure->t, 1, 1e-6);
  EXPECT_THAT(spiral.failure->cause, HasSubstr("switches back and forth"));
  EXPECT_LT(spiral.statistics.steps, 1000);
}

TEST_P(Failing, EventsThatFireEachOtherForEverEndTheRun) {
  const Trajectory run = Fail(R"model(
odes: {x: 0}
events:
  - {when: t > 1, set: {x: 1}}
  - {when: x > 0, set: {x: -1}}
  - {when: x < 0, set: {x: 1}})model",
                              2);
  EXPECT_NEAR(run.failure->t, 1, 1e-15);
  EXPECT_THAT(run.failure->cause, HasSubstr("pile up"));
}

TEST_P(Failing, EventsThatDisagreeOrSetNoNumberEndTheRun) {
  ExpectFailure("{odes: {x: 0}, events: [{every: 1.1, set: {x: 1}}, {when: t > 1.1, set: {x: 2}}]}",
                1.1, "x", AllOf(HasSubstr("events[0]"), HasSubstr("events[1]")));
  ExpectFailure("{odes: {x: 0}, events: [{every: 1.1, set: {x: 1/x}}]}", 1.1, "x",
                HasSubstr("x is 0"));
}

// The twisting controller reaches the origin in finite time, by infinitely many switches: each half
// turn scales time by 1/√3, and the first lasts √2 + √2/3. A solver may stop there, or stay there.
TEST_P(Failing, SwitchesThatPileUpEndTheRunOrComeToRest) {
  const Trajectory run =
      Simulate(testing::SystemFromYaml("{odes: {x: v, v: -2*sign(x) - sign(v)}, initial: {x: 1}}"),
               Options(100, 1));
  if (!run.failure) {
    EXPECT_LT(std::abs(run.Last(1)) + std::abs(run.Last(2)), kAccuracy);
    return;
  }
  EXPECT_THAT(run.failure->cause, HasSubstr("switches back and forth"));
  EXPECT_NEAR(run.failure->t, 4 * std::numbers::sqrt2 / 3 / (1 - std::numbers::inv_sqrt3), 1e-3);
}

}  // namespace
}  // namespace malkus::solve
