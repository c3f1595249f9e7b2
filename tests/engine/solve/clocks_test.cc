#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <string>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::HasSubstr;

class Sampled : public EverySolver {
 protected:
  static void Expect(const std::string& model, const std::string& column,
                     const std::function<double(double)>& exact) {
    const Trajectory run = Solve("{" + model + "}", 5, 0.05, {.record = {column}});
    EXPECT_LT(run.ErrorAgainst(1, exact), kAccuracy) << model;
  }
};
FOR_EVERY_SOLVER(Sampled);

double TicksBy(double t, double period) { return std::floor(t / period + 1e-9); }

TEST_P(Sampled, AVariableReadsItsValueOfThisTickAndARowComesAfterIt) {
  Expect("clock: 0.1, updates: {k: k + 1}", "k", [](double t) { return TicksBy(t, 0.1); });
  Expect("clock: {period: 1, offset: 0.5}, outputs: {y: 1 + t}", "y",
         [](double t) { return t < 0.5 ? 0 : 1.5 + TicksBy(t - 0.5, 1); });
  Expect("children: {a: {replicate: 3, clock: 0.1*(index + 1), updates: {k: k + 1}}}", "a.k[2]",
         [](double t) { return TicksBy(t, 0.3); });
}

TEST_P(Sampled, AHeldInputDrivesAPlantExactly) {
  Expect(
      "odes: {x: c.u}, initial: {x: 1}, children: {c: {clock: 0.5, with: {x: x}, outputs: {u: "
      "-x}}}",
      "x",
      [](double t) { return std::exp2(-TicksBy(t, 0.5)) * (1 - (t - 0.5 * TicksBy(t, 0.5))); });
}

TEST_P(Sampled, ValuesPassAlongWiresWithinATick) {
  const auto slow = [](double t) { return 0.3 * TicksBy(t, 0.3); };
  const std::string reader =
      "children: {b: {clock: 0.3, with: {u: w}, outputs: {y: u}}, a: {clock: 0.1, outputs: {y: "
      "t}}}, ";
  Expect(reader + "outputs: {w: a.y}", "b.y", slow);
  Expect(reader + "unknowns: [w], equations: [exp(w) + w = exp(a.y) + a.y]", "b.y", slow);
}

TEST_P(Sampled, ALoopIsSolvedAtEachTick) {
  const auto tick = [](double t) { return TicksBy(t, 1); };
  Expect("children: {a: {clock: 1, with: {u: y}, outputs: {v: 4*t - 3*u}}}, outputs: {y: a.v}", "y",
         tick);
  Expect("clock: 1, unknowns: [z], equations: [z**3 + z = k**3 + k], updates: {k: k + 1}", "z",
         tick);
}

TEST_P(Sampled, ATickSetsOffEventsAndSwitches) {
  const std::string clock = "children: {a: {clock: 1, outputs: {v: t}}}, ";
  Expect(clock + "odes: {n: 0}, events: [{when: a.v > 2.5, set: {n: 1}}]", "n",
         [](double t) { return t >= 3; });
  Expect(clock + "odes: {v: a.v - 2.5*sign(v)}", "v",
         [](double t) { return 0.5 * std::max(t - 3, 0.0) + std::max(t - 4, 0.0); });
}

TEST_P(Sampled, ASampleThatIsNoNumberEndsTheRun) {
  const Trajectory run = Fail("{clock: 1, outputs: {y: log(2 - t)}}", 5);
  EXPECT_EQ(run.failure->t, 2);
  EXPECT_THAT(run.failure->cause, HasSubstr("log(2 - t), in y"));
}

TEST(Clocks, TickAtTheTimesAsWritten) {
  const auto step = testing::SystemFromYaml("{clock: 0.1, outputs: {y: t >= 0.8}}");
  EXPECT_EQ(Simulate(step, {.t_start = 0.7, .t_end = 0.8}).Last(1), 1);
  // A checkpoint takes the run to its billionth tick.
  const auto system = testing::SystemFromYaml(
      "{children: {b: {clock: 0.3, with: {u: a.y}, outputs: {y: t - u}}, a: {clock: 0.1, outputs: "
      "{y: t}}}}",
      {.record = {"a.y", "b.y"}});
  RunOptions options{.t_end = 1e8 + 3, .dt = 0.1, .checkpoint = Simulate(system, {}).checkpoint};
  options.checkpoint->elapsed = 1e8;
  const Trajectory late = Simulate(system, options);
  ASSERT_EQ(late.t().size(), 30);
  EXPECT_EQ(late.columns[1], late.t());
  EXPECT_THAT(late.columns[2], ::testing::Each(0));
}

std::vector<double> Draws(const std::string& model, const std::string& column,
                          std::uint64_t seed = 0) {
  return Simulate(testing::SystemFromYaml(model, {.record = {column}}),
                  {.t_end = 40'000, .dt = 1, .seed = seed})
      .columns[1];
}

double MeanProduct(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(b.begin(), b.end(), a.begin(), 0.0) / static_cast<double>(b.size());
}

// The standard error of each mean is 0.005 to 0.007.
TEST(Noise, IsNormalAndIndependentAcrossTicksCopiesPathsAndSeeds) {
  const std::string copies =
      "a: {replicate: 2, clock: 1, outputs: {y: random_normal(), z: random_normal()}}";
  const std::string model = "children: {" + copies + "}";
  const std::vector<double> y = Draws(model, "a.y[0]");
  EXPECT_NEAR(MeanProduct(y, std::vector(y.size(), 1.0)), 0, 0.02);
  EXPECT_NEAR(MeanProduct(y, y), 1, 0.03);
  EXPECT_NEAR(std::ranges::count_if(y, [](double x) { return x > 1.96; }), 1000, 125);
  EXPECT_NEAR(MeanProduct(y, std::span(y).subspan(1)), 0, 0.02);
  for (const auto& other :
       {Draws(model, "a.y[1]"), Draws(model, "a.z[0]"), Draws(model, "a.y[0]", 1ULL << 40)})
    EXPECT_NEAR(MeanProduct(y, other), 0, 0.02);
  EXPECT_EQ(Draws("children: {b: {clock: 0.7, outputs: {y: random_uniform()}}, " + copies + "}",
                  "a.y[0]"),
            y);
}

TEST(Noise, AnEventDrawsAnewEachTime) {
  const std::vector<double> u =
      Draws("{odes: {u: 0}, events: [{every: 1, set: {u: random_uniform()}}]}", "u");
  EXPECT_NEAR(MeanProduct(u, u), 1.0 / 3, 0.006);
  EXPECT_NEAR(MeanProduct(u, std::span(u).subspan(1)), 0.25, 0.006);
}

TEST(Noise, ARunThatContinuesDrawsWhatOneRunWould) {
  const auto system =
      testing::SystemFromYaml("{clock: 1, updates: {walk: walk + random_normal()}}");
  for (const double pause : {0.0, 3.0, 3.5}) {
    const RunOptions rest{.t_end = 9, .checkpoint = Simulate(system, {.t_end = pause}).checkpoint};
    EXPECT_EQ(Simulate(system, rest).Last(1), Simulate(system, {.t_end = 9}).Last(1)) << pause;
  }
}

}  // namespace
}  // namespace malkus::solve
