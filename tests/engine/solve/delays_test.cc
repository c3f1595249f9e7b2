#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::HasSubstr;

class Delayed : public EverySolver {
 protected:
  static Trajectory Expect(const std::string& model, double t_end, const std::string& column,
                           const std::function<double(double)>& exact) {
    const Trajectory run = Solve("{" + model + "}", t_end, t_end / 41, {.record = {column}});
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << model;
    return run;
  }
};
FOR_EVERY_SOLVER(Delayed);

// Of x' = -x(t - lag) with x = 1 up to the start, by the method of steps.
double ByTheMethodOfSteps(double t, double lag) {
  double sum = 1;
  for (int k = 1; k < 100 && t > (k - 1) * lag; ++k)
    sum += std::pow((k - 1) * lag - t, k) / std::tgamma(k + 1);
  return sum;
}

TEST_P(Delayed, ALagMayBeLongerOrFarShorterThanAStep) {
  for (const std::string lag : {"1", "0.1", "1e-3", "1e-9", "0"}) {
    const Trajectory run =
        Expect("inputs: {lag: " + lag + "}, odes: {x: '-delay(x, lag)'}, initial: {x: 1}", 5, "x",
               [&](double t) { return ByTheMethodOfSteps(t, std::stod(lag)); });
    EXPECT_LT(run.statistics.steps, 1500) << lag;
  }
}

TEST_P(Delayed, ALagMayVaryAndVanish) {
  Expect("outputs: {y: 'delay(sin(t), 1 + 0.9*sin(5*t))'}", 20, "y",
         [](double t) { return std::sin(std::max(0.0, t - 1 - 0.9 * std::sin(5 * t))); });
  Expect("odes: {x: 'cos(t) + delay(x, 1 + x**2) - sin(max(0, t - 1 - x**2))'}", 5, "x",
         [](double t) { return std::sin(t); });
  Expect("odes: {x: 'delay(x, t/2)'}, initial: {x: 1}", 2, "x", [](double t) {
    double sum = 0;
    for (int k = 0; k < 20; ++k)
      sum += std::pow(t, k) / std::tgamma(k + 1) / std::exp2(k * (k - 1) / 2);
    return sum;
  });
  Expect("outputs: {y: 'delay(sin(t), if(t < 3000, 1, 2500))'}", 3100, "y",
         [](double t) { return std::sin(std::max(0.0, t - (t < 3000 ? 1 : 2500))); });
}

TEST_P(Delayed, AnOutputMayFeedItselfThroughAShortLag) {
  Expect("outputs: {y: 'sin(t) - 0.9*delay(y, 1e-3)'}", 10, "y", [](double t) {
    double sum = 0;
    for (int k = 0; k * 1e-3 < t && k < 400; ++k) sum += std::pow(-0.9, k) * std::sin(t - k * 1e-3);
    return sum;
  });
}

TEST_P(Delayed, ASignalMayHaveAnInfiniteSlope) {
  for (const std::string lag : {"0.5", "4", "1e-6"}) {
    Expect("odes: {x: 'delay(sqrt(abs(1 - t)), " + lag + ", 0) + delay(sqrt(t), " + lag + ")'}", 12,
           "x", [&](double t) {
             const double u = std::max(0.0, t - std::stod(lag));
             return (1 + (u - 1) * std::sqrt(std::abs(u - 1)) + u * std::sqrt(u)) / 1.5;
           });
  }
  Expect("odes: {x: 'delay(sqrt(abs(sin(t))), 0.5) - sqrt(abs(sin(max(0, t - 0.5))))'}", 30, "x",
         [](double) { return 0; });
}

TEST_P(Delayed, ASmallJumpOfALargeSignalStaysSharp) {
  const Trajectory run = Solve(
      "{outputs: {y: '1000*(delay(1e5 + t + 0.001*(t > 1), 2) - 1e5 - max(0, t - 2))'}}", 5, 0.07);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t > 3 ? 1 : 0; }), 1e-6);
}

TEST_P(Delayed, ASignalThatHasGrownKeepsItsSmallPast) {
  const Trajectory run =
      Solve("{odes: {x: t**3}, outputs: {y: 'delay(x, 1000)'}}", 1001, 1001, {.record = {"y"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return t > 1000 ? 0.25 : 0; }), kAccuracy);
}

TEST_P(Delayed, ManyLoopsEachFindTheirValueBeforeTheStart) {
  Expect("outputs: {y: '1 + range(100) - 1.5*delay(y + zeros(100), 1)', s: sum(y)}", 0.9, "s",
         [](double) { return 5050 / 2.5; });
}

TEST_P(Delayed, WhatIsBriefStillArrives) {
  Expect("odes: {x: 'delay(1e6*(t >= 2 and t < 2.000001), 5.25)'}", 12, "x",
         [](double t) { return t > 7.25 ? 1 : 0; });
  for (const std::string lag : {"5", "1e-3", "2 + cos(t - 5)**4"}) {
    const Trajectory run =
        Solve("odes: {x: 'delay(100*exp(-((t - 2)/0.01)**2), " + lag + ")'}", 20, 20);
    // The last is at its longest as the pulse arrives, which stretches it by a trifle.
    EXPECT_NEAR(run.Last(1), std::sqrt(std::numbers::pi), lag.size() > 4 ? 1e-2 : kAccuracy) << lag;
  }
  Expect("odes: {n: 0}, events: [{when: 'delay(t > 1 and t < 1.000001, 2)', set: {n: n + 1}}]", 5,
         "n", [](double t) { return t > 3 ? 1 : 0; });
}

TEST_P(Delayed, FrictionSticksBehindADelay) {
  Expect("odes: {v: 'delay(2*(t > 1), 1) - sign(v)'}, initial: {v: 1}", 5, "v",
         [](double t) { return std::max(1 - t, 0.0) + std::max(t - 2, 0.0); });
}

TEST_P(Delayed, ASignalMayDependOnItsOwnPast) {
  Expect("outputs: {y: '1 + 0.5*delay(y, 1, 0)'}", 10, "y",
         [](double t) { return 2 - std::exp2(-std::floor(t)); });
  Expect("outputs: {y: '1 + 3*delay(y, 1)'}", 3, "y", [](double) { return -0.5; });
  EXPECT_THAT(Fail("outputs: {y: '1 + delay(y, 1)'}", 3).failure->cause,
              HasSubstr("third argument"));
  Expect("odes: {x: 1}, initial: {x: 2}, outputs: {y: start(x*cos(t))}", 5, "y",
         [](double) { return 2; });
}

TEST_P(Delayed, EachCopyHasItsOwnLag) {
  Expect("children: {c: {replicate: 9, odes: {x: '-delay(x, 0.5 + index/8)'}, initial: {x: 1}}}", 5,
         "c.x[4]", [](double t) { return ByTheMethodOfSteps(t, 1); });
}

TEST_P(Delayed, ALagThatTurnsNegativeEndsTheRun) {
  const Trajectory run = Fail("{odes: {x: 'delay(x, 1 - t)'}, initial: {x: 1}}", 5);
  EXPECT_NEAR(run.failure->t, 1, 1e-6);
  EXPECT_THAT(run.failure->cause, HasSubstr("negative"));
}

TEST_P(Delayed, NeitherStepsNorHistoryGrowWithTheRun) {
  const auto system = testing::SystemFromYaml(R"model(odes:
  x: cos(t) + delay(x, 1, sin(t - 1)) - sin(t - 1) + sin(t - 2**0.5) - delay(x, 2**0.5, sin(t - 2**0.5)) + 3*(sin(t) - x))model");
  const Trajectory brief = Simulate(system, Options(40, 1));
  const Trajectory lasting = Simulate(system, Options(400, 1));
  EXPECT_LT(lasting.ErrorAgainst(1, [](double t) { return std::sin(t); }), kAccuracy);
  EXPECT_LT(lasting.statistics.steps, 15 * brief.statistics.steps);
  EXPECT_LT(lasting.checkpoint.histories[0].size(), 3 * brief.checkpoint.histories[0].size());
}

TEST_P(Delayed, ACheckpointKeepsTheHistory) {
  const auto system = testing::SystemFromYaml("{odes: {x: '-delay(x, 1)'}, initial: {x: 1}}");
  for (const double pause : {0.0, 0.5, 1.0, 2.7}) {
    RunOptions options = Options(pause, 0.1);
    options.checkpoint = Simulate(system, options).checkpoint;
    options.t_end = 5;
    EXPECT_NEAR(Simulate(system, options).Last(1), ByTheMethodOfSteps(5, 1), kAccuracy) << pause;
  }
}

}  // namespace
}  // namespace malkus::solve
