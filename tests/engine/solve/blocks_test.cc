#include <cmath>

#include "server/engine/solve/run/coupling.h"
#include "server/engine/solve/run/run.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// Not a whole number of blocks.
constexpr int kBalls = 150;

// Ball i falls for 1 + i/150, and keeps its energy.
std::string Balls(const std::string& more_events = "", const std::string& rest = "") {
  return R"(
children:
  balls:
    replicate: 150
    odes: {h: v, v: -2}
    initial: {h: (1 + index/count)**2}
    events:
      - {when: h < 0, set: {v: -v}}
      )" +
         more_events + "\n" + rest;
}

double Height(int ball, double t) {
  const double fall = 1 + ball / double{kBalls};
  return fall * fall - std::pow(std::remainder(t, 2 * fall), 2);
}

int Bounces(double t) {
  int count = 0;
  for (int i = 0; i < kBalls; ++i)
    count += static_cast<int>((t / (1 + i / double{kBalls}) + 1) / 2);
  return count;
}

class InBlocks : public EverySolver {
 protected:
  static void ExpectHeights(const Trajectory& run) {
    for (int i = 0; i < kBalls; ++i) {
      ASSERT_LT(run.ErrorAgainst(1 + i, [&](double t) { return Height(i, t); }), kAccuracy) << i;
    }
  }
};
FOR_EVERY_SOLVER(InBlocks);

TEST(Copies, AreSolvedApartOnlyIfNoneActsOnAnother) {
  const auto copies = [](const std::string& force, const std::string& rest = "") {
    return IndependentCopies(*testing::SystemFromYaml(
        "children: {b: {replicate: 9, with: {f: '" + force +
        "'}, odes: {h: v, v: f}, events: [{when: h < 0, set: {v: -v}}]}}\n" + rest));
  };
  EXPECT_EQ(copies("sin(t) - index/sum(index)"), 9);
  EXPECT_EQ(copies("x", "odes: {x: y, y: -sin(x)}"), 9);
  EXPECT_EQ(copies("x", "odes: {x: y, y: z, z: sin(t) - x}"), 9);
  EXPECT_EQ(copies("mean(b.h)"), 0);
  EXPECT_EQ(copies("roll(b.h, 1)"), 0);
  EXPECT_EQ(copies("b.h[2]"), 0);
  EXPECT_EQ(copies("-1", "odes: {x: sum(b.h)}"), 0);
  EXPECT_EQ(copies("-1", "events: [{when: min(b.h) > 3, stop: true}]"), 0);
  // A forced pendulum may be chaotic.
  EXPECT_EQ(copies("x", "odes: {x: y, y: sin(t) - sin(x)}"), 0);
}

TEST_P(InBlocks, EachCopyKeepsItsOwnCourseAndColumnsMayReadThemAll) {
  const auto system =
      testing::SystemFromYaml(Balls("",
                                    "odes: {clock: 1}\n"
                                    "events: [{every: 3, set: {clock: 0}}]\n"
                                    "outputs: {mean: mean(balls.h), top: max(balls.h) + clock,\n"
                                    "  late: 'if(t > 20, sum(log(-balls.h)), 7)'}"),
                              {.record = {"balls.h", "mean", "top", "late", "balls.h[140]"}});
  const Trajectory run = Simulate(system, Options(9.9, 0.3));
  ASSERT_FALSE(run.failure) << run.failure->cause;
  ExpectHeights(run);
  for (std::size_t row = 0; row < run.t().size(); ++row) {
    double sum = 0;
    double top = 0;
    for (int i = 0; i < kBalls; ++i) {
      sum += run.columns[1 + i][row];
      top = std::max(top, run.columns[1 + i][row]);
    }
    EXPECT_NEAR(run.columns[kBalls + 1][row], sum / kBalls, 1e-14);
    EXPECT_NEAR(run.columns[kBalls + 2][row], top + 0.3 * (row % 10), kAccuracy);
    EXPECT_EQ(run.columns[kBalls + 3][row], 7);
  }
  EXPECT_EQ(run.columns[kBalls + 4], run.columns[141]);
  EXPECT_EQ(run.statistics.events, Bounces(9.9) + 3);
  EXPECT_EQ(run.statistics.rows, 34);
}

TEST_P(InBlocks, AColumnMayRaiseANegativeSumToAWholeParameter) {
  const std::string rest = "parameters: {n: 3}\noutputs: {y: mean(balls.v)**n}";
  EXPECT_NEAR(Solve(Balls("", rest), 0.75, 0.75, {.record = {"y"}}).Last(1), -3.375, kAccuracy);
}

TEST_P(InBlocks, NeitherSpacingNorChunksNorColumnsChangeABit) {
  const auto all = testing::SystemFromYaml(Balls(), {.record = {"balls.h"}});
  const Trajectory fine = Simulate(all, Options(6, 0.1));
  EXPECT_EQ(InChunksOf(1, all, Options(6, 0.1)), fine.columns);
  const Trajectory one = Solve(Balls(), 6, 0.3, {.record = {"balls.h[77]"}});
  for (int i = 0; i <= 20; ++i) EXPECT_EQ(one.columns[1][i], fine.columns[78][3 * i]);
}

TEST_P(InBlocks, OneCopyStopsThemAllAndACheckpointGoesOnFromThere) {
  const auto system = testing::SystemFromYaml(Balls("- {when: h < 0 and index == 100, stop: true}"),
                                              {.record = {"balls.h"}});
  RunOptions options = Options(7.1, 0.25);
  std::int64_t events = 0;
  for (const double end : {5.0 / 3, 5.0, 7.1}) {
    const Trajectory part = Simulate(system, options);
    ASSERT_FALSE(part.failure) << part.failure->cause;
    EXPECT_NEAR(part.t().back(), end, kAccuracy);
    EXPECT_EQ(part.statistics.stopped, end < 7);
    ExpectHeights(part);
    events += part.statistics.events;
    options.checkpoint = part.checkpoint;
  }
  EXPECT_EQ(events, Bounces(7.1) + 2);
}

TEST_P(InBlocks, ATimedStopFindsEveryCopyInMidStep) {
  const Trajectory run = Solve(R"(
children:
  cells:
    replicate: 150
    odes: {x: -x}
    initial: {x: 1}
    events: [{when: t >= 3 - index/count, stop: true}])",
                               5, 5);
  const double end = 3 - 149.0 / 150;
  EXPECT_THAT(run.t(), Pointwise(DoubleNear(1e-15), {0.0, end}));
  for (int i = 1; i <= 150; ++i) EXPECT_NEAR(run.Last(i), std::exp(-end), kAccuracy);
}

TEST_P(InBlocks, TheEarliestFailureEndsTheRunAndNamesItsCopy) {
  // Ball 3 fails later, but in an earlier block and before the same row.
  const Trajectory late = Fail(
      Balls("- {when: t > 9 - index/1000 and (index == 3 or index == 149), set: {v: log(-h)}}"), 10,
      2);
  EXPECT_NEAR(late.failure->t, 8.851, 1e-12);
  EXPECT_EQ(late.failure->path, "balls.v[149]");
  EXPECT_THAT(late.failure->cause, HasSubstr("in balls.events[1][149]"));
  EXPECT_EQ(late.t().size(), 5);

  const Trajectory column = Fail(Balls("", "outputs: {y: log(min(balls.h) + 0.3 - t)}"), 10, 0.5);
  EXPECT_EQ(column.failure->t, 1);
  EXPECT_EQ(column.failure->path, "y");
  EXPECT_THAT(column.failure->cause, HasSubstr("is -0.7"));
}

TEST_P(InBlocks, SwitchesAtOneInstantCountOnce) {
  const Trajectory run = Solve(R"(
children:
  cells:
    replicate: 150
    odes: {x: 'if(t < 1, 1, 2) + abs(t - 2 - floor(index/50))'}
    events: [{when: x > 1000, set: {x: 0}}])",
                               5, 5);
  EXPECT_EQ(run.statistics.switches, 4);
}

TEST(Slices, OfBlocksEndAtTheirDeadline) {
  codegen::Cache cache;
  const auto run =
      *Run::Create(testing::SystemFromYaml(Balls()), {.t_end = 1e12, .dt = 1e11}, cache);
  Rows rows(run->column_count(), 10);
  ASSERT_EQ(run->Advance(rows), Run::Progress::kNeedsCompilation);
  run->Compile();
  for (int slice = 0; slice < 200; ++slice) {
    ASSERT_EQ(run->Advance(rows, std::chrono::steady_clock::now()), Run::Progress::kPaused);
  }
  EXPECT_GT(run->t(), 1);
}

}  // namespace
}  // namespace malkus::solve
