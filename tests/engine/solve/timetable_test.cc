#include <cmath>

#include "absl/strings/str_cat.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Timed : public EverySolver {
 protected:
  static std::string Counter(const std::string& when) {
    return "{parameters: {c: 2, zero: 0, times: [3, 1, 2.5]}, odes: {n: 0, x: 1}, events: [{when: "
           "'" +
           when + "', set: {n: n + 1}}], simulation: {record: [n]}}";
  }
  static std::size_t Guards(const std::string& when) {
    const auto system = testing::SystemFromYaml(Counter(when));
    return codegen::Smooth(codegen::StructureOf(*system, 0), false).switches.size();
  }
};
FOR_EVERY_SOLVER(Timed);

// A variable that keeps time has guards, so the two ways check each other.
TEST_P(Timed, AConditionOnTimeNeedsNoGuardAndFiresAsOneOnAClockDoes) {
  for (const std::string when :
       {"t >= c", "c < t", "t == c", "t != c", "t != 0", "t <= c", "t > 0", "t >= 0", "t == 0",
        "(1 - t)/2 < -1", "3*t > t + 5", "zero*t > 1", "t >= times", "t == times", "t > -1",
        "t > 1 and t < 2 or not t < 3", "t >= c and t <= c", "t > c and t < c",
        "t == 1 or t == 3"}) {
    EXPECT_EQ(Guards(when), 0) << when;
    std::string clocked = when;
    for (std::size_t i = 0; i < clocked.size(); ++i) {
      const bool alone = (i == 0 || !std::isalpha(when[i - 1])) && !std::isalpha(when[i + 1]);
      if (when[i] == 't' && alone) clocked[i] = 'x';
    }
    EXPECT_EQ(Solve(Counter(when), 3.75, 0.75).Last(1), Solve(Counter(clocked), 3.75, 0.75).Last(1))
        << when;
  }
}

TEST_P(Timed, TimeAndStateMayShareACondition) {
  EXPECT_EQ(Guards("t >= times and x > 1.5"), 1);
  EXPECT_THAT(Solve(Counter("t >= times and x > 1.5"), 4, 1).columns[1],
              ElementsAre(0, 0, 1, 3, 3));
  EXPECT_THAT(Solve(Counter("t > 2 and log(x - 1) > 0.5"), 4, 1).columns[1],
              ElementsAre(0, 0, 0, 1, 1));
  EXPECT_THAT(Solve(Counter("t <= 0 and x > 0"), 2, 1).columns[1], ElementsAre(0, 0, 0));
}

TEST_P(Timed, ATimeThatIsNoNumberEndsTheRun) {
  EXPECT_THAT(Fail(Counter("t > sqrt(-c)"), 4).failure->cause, HasSubstr("sqrt("));
}

TEST_P(Timed, ALongListOfDosesAddsUp) {
  constexpr int kDoses = 2000;
  std::string model = "odes: {x: -x}\nevents:\n";
  for (int i = kDoses; i > 0; --i)
    absl::StrAppend(&model, "  - {when: t >= ", i, ", set: {x: x + 1}}\n");
  const Trajectory run = Solve(model, kDoses, 100);
  EXPECT_EQ(run.statistics.events, kDoses);
  EXPECT_NEAR(run.Last(1), 1 / (1 - std::exp(-1)), kAccuracy);
}

TEST_P(Timed, EachTimeOfAnArraySetsItsOwnValue) {
  const Trajectory run = Solve(R"(
parameters: {times: [3, 1, 2], doses: [100, 1, 10]}
tables: {gain: {x: [1, 2, 3], y: [1, 2, 3], interpolate: hold}}
odes: {x: 0}
events: [{when: t >= times, set: {x: x + doses*gain(t)}}])",
                               3, 1);
  EXPECT_THAT(run.columns[1], ElementsAre(0, 1, 21, 321));
}

TEST_P(Timed, TimesCountFromAnyStart) {
  const auto counts = [](double t_start, double dt, const std::string& when) {
    RunOptions options = Options(t_start + 3 * dt, dt);
    options.t_start = t_start;
    return Simulate(testing::SystemFromYaml(Counter(when)), options).columns[1];
  };
  EXPECT_THAT(counts(100, 0.1, "t >= 100.2"), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(counts(100, 0.1, "t == 100.3"), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(counts(-2, 1, "t > -2 and t < -1.5 or t >= 0"), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(counts(1.7e9, 1, "t - 1.7e9 > times"), ElementsAre(0, 1, 1, 3));
}

TEST_P(Timed, AnEventAtACheckpointsOwnTimeFiresOnce) {
  const auto system = testing::SystemFromYaml(R"(
odes: {n: 0}
events:
  - {when: t > 0, set: {n: n + 1}, stop: true}
  - {when: t > 1, set: {n: n + 10}}
  - {when: t == 2, set: {n: n + 100}, stop: true})");
  RunOptions options = Options(0, 1);
  std::vector<double> counts;
  for (const double t_end : {0, 1, 1, 3, 3}) {
    options.t_end = t_end;
    const Trajectory part = Simulate(system, options);
    options.checkpoint = part.checkpoint;
    counts.push_back(part.Last(1));
  }
  EXPECT_THAT(counts, ElementsAre(0, 1, 11, 111, 111));
}

}  // namespace
}  // namespace malkus::solve
