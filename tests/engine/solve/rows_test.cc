#include <cmath>
#include <numbers>
#include <stdexcept>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using std::numbers::pi;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

class ChosenRows : public EverySolver {
 protected:
  static Trajectory At(std::string_view yaml, std::vector<double> times, double t_start = 0) {
    RunOptions options = Options(0, 1);
    options.t_start = t_start;
    options.times = std::move(times);
    return Simulate(testing::SystemFromYaml(yaml), options);
  }
  static Trajectory When(std::string_view yaml, const std::string& condition, double t_end) {
    return Solve(yaml, t_end, 1, {.rows_when = condition});
  }
};
FOR_EVERY_SOLVER(ChosenRows);

constexpr char kOscillator[] = "{odes: {x: v, v: -x}, initial: {x: 1}}";

TEST_P(ChosenRows, LieAtTheGivenTimes) {
  for (const std::vector<double>& times :
       {std::vector<double>{0}, {7}, {0, 1e-9, 0.1, 0.1001, 0.1002, 3, 30.5}}) {
    const Trajectory run = At(kOscillator, times);
    EXPECT_EQ(run.t(), times);
    EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::cos(t); }), kAccuracy);
  }
}

TEST_P(ChosenRows, HoldTheStateAfterAnEventAtTheirTime) {
  const char* const counter = "{odes: {n: 0}, events: [{every: 0.1, set: {n: n + 1}}]}";
  EXPECT_THAT(At(counter, {0.05, 0.3, 0.35, 0.7}).columns[1], ElementsAre(0, 3, 3, 7));
  EXPECT_THAT(At(counter, {1700000000.1, 1700000000.3, 1700000000.6}, 1.7e9).columns[1],
              ElementsAre(1, 3, 6));
}

TEST_P(ChosenRows, AreJoinedFromBlocks) {
  const Trajectory run = At(R"model(
children:
  c: {replicate: 200, odes: {x: 1}, events: [{when: x > 1 + index/200, set: {x: 0}}]})model",
                            {0.25, 1.75});
  EXPECT_THAT(run.columns[1], Pointwise(DoubleNear(kAccuracy), {0.25, 0.75}));
  EXPECT_THAT(run.columns[200], Pointwise(DoubleNear(kAccuracy), {0.25, 1.75}));
}

TEST_P(ChosenRows, MustRiseFromTheStart) {
  const auto refuses = [](const std::vector<double>& times, const std::string& words) {
    EXPECT_THAT([&] { At(kOscillator, times); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
  };
  refuses({1, 3, 2}, "2 follows 3");
  refuses({1, 1}, "1 follows 1");
  refuses({-1, 1}, "t = -1");
  refuses({NAN, 1}, "cannot lie");
}

TEST_P(ChosenRows, LieWhereAConditionTurnsTrue) {
  const Trajectory run = When(kOscillator, "x > 0", 20);
  EXPECT_THAT(run.t(), Pointwise(DoubleNear(kAccuracy), {1.5 * pi, 3.5 * pi, 5.5 * pi}));
  EXPECT_THAT(run.columns[2], Pointwise(DoubleNear(kAccuracy), {1, 1, 1}));
  EXPECT_EQ(run.statistics.events, 0);
  EXPECT_EQ(run.statistics.rows, 3);
  EXPECT_THAT(When(kOscillator, "x > 2", 20).t(), ElementsAre());
  EXPECT_THAT(When(kOscillator, "t >= 20", 20).t(), ElementsAre(20));
}

TEST_P(ChosenRows, FollowTheEventsOfTheirInstant) {
  const Trajectory run =
      When("{odes: {h: v, v: -2}, initial: {h: 1}, events: [{when: h < 0, set: {v: -v/2}}]}",
           "h < 0", 2.2);
  EXPECT_THAT(run.t(), Pointwise(DoubleNear(kAccuracy), {1, 2}));
  EXPECT_THAT(run.columns[2], Pointwise(DoubleNear(kAccuracy), {1.0, 0.5}));
}

TEST(Rows, OneThatHasWaitedIsExplainedByItsOwnState) {
  const Trajectory run = Simulate(
      testing::SystemFromYaml("{odes: {x: v, v: -x}, initial: {x: 1}, outputs: {y: log(x)}}",
                              {.record = {"y"}}),
      {.t_end = 100, .dt = 0.5});
  ASSERT_TRUE(run.failure);
  EXPECT_EQ(run.t().back(), 1.5);
  EXPECT_EQ(run.failure->t, 2);
  EXPECT_EQ(run.failure->cause, "log(x), in y, is undefined: x is -0.416147");
}

TEST(Rows, HaveTheSinesOfAnglesOfAnySize) {
  const Trajectory run =
      Simulate(testing::SystemFromYaml(
                   "{odes: {x: 0, y: cos(x), z: 1e8}, initial: {x: 1e15}, outputs: {s: sin(z)}}",
                   {.record = {"y", "z", "s"}}),
               {.t_end = 30, .dt = 1});
  EXPECT_NEAR(run.Last(1), 30 * std::cos(1e15), 1e-12);
  for (std::size_t i = 0; i < run.t().size(); ++i)
    EXPECT_NEAR(run.columns[3][i], std::sin(run.columns[2][i]), 1e-15) << i;
}

}  // namespace
}  // namespace malkus::solve
