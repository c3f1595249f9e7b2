#include "server/engine/solve/run/run.h"

#include <cmath>
#include <stdexcept>

#include "server/engine/solve/run/driver.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Repeating : public EverySolver {};
FOR_EVERY_SOLVER(Repeating);

TEST_P(Repeating, NeitherSpacingNorChunksNorColumnsChangeABit) {
  for (const char* file : {"examples/waterwheel.yaml", "examples/published_surrogate.yaml"}) {
    const auto system = testing::SystemFromFile(file);
    const Trajectory fine = Simulate(system, Options(60, 0.1));
    EXPECT_EQ(InChunksOf(3, system, Options(60, 0.1)), fine.columns);
    const Trajectory coarse = Simulate(system, Options(60, 0.3));
    ASSERT_EQ(coarse.t().size(), 201);
    for (std::size_t c = 0; c < coarse.columns.size(); ++c) {
      for (std::size_t i = 0; i < 201; ++i) ASSERT_EQ(coarse.columns[c][i], fine.columns[c][3 * i]);
    }
  }
  const auto omega = [](const std::vector<std::string>& record) {
    return Simulate(testing::SystemFromFile("examples/waterwheel.yaml", {.record = record}),
                    Options(60, 1))
        .columns[1];
  };
  EXPECT_EQ(omega({"omega"}), omega({"omega", "buckets.m", "x_cm"}));
}

// Dense rows come from another kernel than sparse ones.
TEST(Run, DenseAndSparseRowsHaveTheSameBits) {
  const auto system = testing::SystemFromYaml(
      "{odes: {x: v, v: -sin(x)}, initial: {x: 1}, outputs: {y: exp(x)/(2 + cos(t))}}",
      {.record = {"x", "y"}});
  const Trajectory sparse = Simulate(system, {.t_start = 1, .t_end = 6, .dt = 0.1});
  const Trajectory dense = Simulate(system, {.t_start = 1, .t_end = 6, .dt = 1e-4});
  ASSERT_EQ(dense.t().size(), 50001);
  for (std::size_t column = 0; column < 3; ++column) {
    for (std::size_t row = 0; row <= 50; ++row) {
      EXPECT_EQ(dense.columns[column][1000 * row], sparse.columns[column][row]) << row;
    }
  }
}

std::vector<double> Times(double t_start, double t_end, std::optional<double> dt) {
  return Simulate(testing::SystemFromYaml("odes: {x: 1}"), {t_start, t_end, dt}).t();
}

TEST(Rows, LieOnTheGridAndEndAtTheEnd) {
  EXPECT_THAT(Times(0, 0.4, 0.1), ElementsAre(0, 0.1, 0.2, 0.3, 0.4));
  EXPECT_THAT(Times(0.1, 0.45, 0.1), ElementsAre(0.1, 0.2, 0.3, 0.4, 0.45));
  EXPECT_THAT(Times(-1, 1, 5), ElementsAre(-1, 1));
  EXPECT_THAT(Times(2, 2, 1), ElementsAre(2));
  EXPECT_THAT(Times(0, 1, 1.0 / 3), ElementsAre(0, 1.0 / 3, 2.0 / 3, 1));
  EXPECT_THAT(Times(0, 3 * 0.1, 0.1), ElementsAre(0, 0.1, 0.2, 3 * 0.1));
  EXPECT_THAT(Times(1700000000, 1700000000.3, 0.1),
              ElementsAre(1700000000, 1700000000.1, 1700000000.2, 1700000000.3));
  for (const double t_end : {1.4, M_PI, 1e-200, 1e24}) EXPECT_EQ(Times(0, t_end, {}).size(), 1001);
}

void ExpectRefusal(std::string_view yaml, const RunOptions& options, const std::string& words) {
  EXPECT_THAT([&] { Simulate(testing::SystemFromYaml(yaml), options); },
              ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
}

TEST(Options, ThatMakeNoSenseAreRefused) {
  const char* const model = "odes: {x: 1}";
  ExpectRefusal(model, {.t_start = 2, .t_end = 1}, "before t_start");
  ExpectRefusal(model, {.t_end = INFINITY}, "finite");
  ExpectRefusal(model, {.t_end = 1, .dt = 0}, "dt must be");
  ExpectRefusal(model, {.t_end = 1, .dt = 1e-300}, "too small");
  ExpectRefusal(model, {.t_end = 1, .rtol = NAN}, "rtol");
  ExpectRefusal(model, {.t_end = 1, .atol = 0}, "atol");
  ExpectRefusal("{inputs: {p: 1e-300}, odes: {x: 1}, events: [{every: p, stop: true}]}",
                {.t_end = 1}, "period of events[0]");
}

TEST(Checkpoint, ServesAnyLaterRunOfTheSameVariables) {
  const char* const model = "odes: {x: abs(t - 1)}";
  const Checkpoint good = Simulate(testing::SystemFromYaml(model), {.t_end = 2}).checkpoint;
  ExpectRefusal(model, {.t_end = 2, .checkpoint = good}, "after the checkpoint's time");
  // Other equations go on from the same state.
  const auto other = testing::SystemFromYaml("odes: {x: floor(t)}");
  EXPECT_NEAR(Simulate(other, {.t_end = 3, .checkpoint = good}).Last(1), 1 + 2, 1e-12);
}

TEST(Values, BelongToTheRunAndLeaveTheSystemAlone) {
  const auto system = testing::SystemFromYaml("{inputs: {k: 1}, odes: {x: -k*x}, initial: {x: k}}");
  RunOptions options{.t_end = 1};
  options.values.Set(*system, 0)[0] = 3;
  const Trajectory changed = Simulate(system, options);
  const Trajectory plain = Simulate(system, {.t_end = 1});
  EXPECT_NEAR(changed.Last(1), 3 * std::exp(-3), 1e-7);
  EXPECT_NEAR(plain.Last(1), std::exp(-1), 1e-7);
  EXPECT_TRUE(plain.statistics.cache_hit);
}

TEST(Driver, StopsWhenItsCallerHasSeenEnough) {
  codegen::Cache cache;
  const auto run = *Run::Create(testing::SystemFromYaml("{odes: {x: v, v: 1 - x}}"),
                                {.t_end = 1e12, .dt = 1}, cache);
  std::size_t seen = 0;
  EXPECT_TRUE(Drive(*run, {}, [&](const Rows& rows) { return (seen += rows.count()) < 100; }));
  EXPECT_GE(seen, 100);
  EXPECT_LT(run->t(), 1e6);
}

TEST(Slices, EndAtTheirDeadlineEvenWithNoRowDue) {
  codegen::Cache cache;
  const auto run = *Run::Create(testing::SystemFromFile("examples/published_surrogate.yaml"),
                                {.t_end = 1e12, .dt = 1e11}, cache);
  Rows rows(run->column_count(), 100);
  ASSERT_EQ(run->Advance(rows), Run::Progress::kNeedsCompilation);
  run->Compile();
  EXPECT_EQ(run->Advance(rows, std::chrono::steady_clock::now()), Run::Progress::kPaused);
  EXPECT_GT(run->t(), 0);
}

}  // namespace
}  // namespace malkus::solve
