#include "server/engine/solve/batch/batch.h"

#include <cmath>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

class Recorder final : public Batch::Observer {
 public:
  explicit Recorder(std::size_t count) : runs(count) {}

  void Add(std::size_t run, const Rows& rows) override {
    runs[run].columns.resize(rows.columns());
    for (std::size_t c = 0; c < rows.columns(); ++c) {
      std::ranges::copy(rows.column(c), std::back_inserter(runs[run].columns[c]));
    }
  }
  void Restart(std::size_t run) override {
    runs[run] = {};
    ++restarts;
  }
  void End(std::size_t run, const Statistics& statistics, const Failure* failure) override {
    runs[run].statistics = statistics;
    if (failure != nullptr) runs[run].failure = *failure;
    ++ends;
  }

  std::vector<Trajectory> runs;
  int restarts = 0;
  std::size_t ends = 0;
  std::size_t lanes = 0;
};

// Varies the model's parameter p, from 0 to 5 in steps of 0.1.
Batch::Plan PlanOf(std::string_view yaml) {
  Batch::Plan plan{testing::SystemFromYaml(yaml),
                   {.t_end = 5, .dt = 0.1, .rtol = 1e-10, .atol = 1e-12}};
  const auto& all = plan.system->parameters;
  plan.varied = {
      {static_cast<int>(std::ranges::find(all, "p", &engine::Parameter::path) - all.begin())}};
  return plan;
}

// With a deadline that has passed, so that the work is sliced as finely as it can be.
Recorder RunAll(const Batch::Plan& plan, const std::vector<double>& values) {
  static codegen::Cache& cache = *new codegen::Cache;
  const std::unique_ptr<Batch> batch = *Batch::Create(plan, cache);
  Recorder recorder(values.size());
  recorder.lanes = batch->lanes();
  batch->Start(values.size(), values);
  for (Run::Progress progress{}; progress != Run::Progress::kFinished;) {
    progress = batch->Advance(recorder, {});
    if (progress == Run::Progress::kNeedsCompilation) {
      EXPECT_TRUE(batch->Compile().ok());
    }
  }
  EXPECT_EQ(recorder.ends, values.size());
  return recorder;
}

std::vector<double> Range(double from, double step, int count) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = from + i * step;
  return values;
}

TEST(Batch, LanesFollowAClosedForm) {
  const std::vector<double> values = Range(0.5, 0.1, 45);
  const Recorder all = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: v, v: -p**2*x, y: exp(-p*t)}, "
                                     "initial: {x: 1/p}}"),
                              values);
  EXPECT_GT(all.lanes, 1);
  EXPECT_EQ(all.restarts, 0);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double p = values[i];
    ASSERT_EQ(all.runs[i].t().size(), 51);
    EXPECT_EQ(all.runs[i].t()[3], 0.3);
    EXPECT_LT(all.runs[i].ErrorAgainst(1, [p](double t) { return std::cos(p * t) / p; }), 1e-8);
    EXPECT_LT(all.runs[i].ErrorAgainst(3, [p](double t) { return -std::expm1(-p * t) / p; }), 1e-8);
  }
}

TEST(Batch, NoBitDependsOnTheOtherRunsOrOnTheRowsAskedFor) {
  Batch::Plan plan =
      PlanOf("{inputs: {p: 1}, odes: {x: v, v: -p*sin(x) + cos(t)*sqrt(2 + x*v/9)}}");
  const std::vector<double> values = Range(0.5, 0.3, 40);
  const Recorder all = RunAll(plan, values);
  EXPECT_EQ(RunAll(plan, {values[21]}).runs[0].columns, all.runs[21].columns);
  plan.rows_from = 3;
  EXPECT_EQ(RunAll(plan, values).runs[39].columns[1].end()[-21], all.runs[39].columns[1][30]);
  plan.last_row_only = true;
  EXPECT_EQ(RunAll(plan, values).runs[39].Last(1), all.runs[39].Last(1));
}

// In each model some values of p are plain, and others meet what lanes cannot do.
TEST(Batch, WhatLanesGiveUpIsDoneAsARunWouldDoIt) {
  const std::vector<std::pair<std::string, std::vector<double>>> cases = {
      {"odes: {x: p*x**2}, initial: {x: 1}", {-1, 0.1, 1}},
      {"odes: {x: -p*sqrt(x)}, initial: {x: 1}", {0.1, 1, 2}},
      {"odes: {x: -p*(x - cos(t))}", {1, 1e7}},
      {"odes: {x: exp(-1e4*(t - p)**2)}", {2.5, 40}},
      {"odes: {x: -x}, initial: {x: log(p)}", {2, -1}},
      {"odes: {x: 1}, outputs: {y: 'if(x < 2, 1/p, 0)'}", {0, 1}},
      {"odes: {x: 1}, outputs: {y: log((x - p)**2 - 0.5)}", {2, 9}}};
  for (const auto& [text, values] : cases) {
    SCOPED_TRACE(text);
    Batch::Plan plan = PlanOf("{inputs: {p: 1}, " + text + "}");
    plan.last_row_only = true;
    const Recorder in_lanes = RunAll(plan, values);
    EXPECT_GT(in_lanes.lanes, 1);
    EXPECT_LT(in_lanes.restarts, values.size());
    plan.one_by_one = true;
    const Recorder alone = RunAll(plan, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Trajectory& got = in_lanes.runs[i];
      const Trajectory& wanted = alone.runs[i];
      ASSERT_EQ(got.failure.has_value(), wanted.failure.has_value()) << values[i];
      EXPECT_EQ(got.statistics.solver, wanted.statistics.solver);
      if (wanted.failure) {
        EXPECT_EQ(got.failure->cause, wanted.failure->cause);
      } else {
        EXPECT_NEAR(got.Last(1), wanted.Last(1), 1e-8) << values[i];
      }
    }
  }
}

TEST(Batch, ASigmoidStaysInLanesUntilItOverflows) {
  const std::vector<double> values = {0.5, 2, 400};
  const Recorder all =
      RunAll(PlanOf("{inputs: {p: 1}, odes: {x: exp(p*t)/(1 + exp(p*t))}}"), values);
  EXPECT_GT(all.lanes, 1);
  EXPECT_EQ(all.restarts, 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double p = values[i];
    EXPECT_NEAR(all.runs[i].Last(1), 5 + std::log((1 + std::exp(-5 * p)) / 2) / p, 1e-8);
  }
}

TEST(Batch, ARunMayLieOnARemovableSingularity) {
  const Recorder all = RunAll(
      PlanOf("{inputs: {p: 1}, odes: {x: (exp(-0.3*t) - exp(-p*t))/(p - 0.3)}}"), {0.3, 0.1 + 0.2});
  for (const Trajectory& run : all.runs)
    EXPECT_NEAR(run.Last(1), (1 - 2.5 * std::exp(-1.5)) / 0.09, 1e-8);
}

TEST(Batch, SwitchesAndVariedExponentsGoOneByOne) {
  const Recorder ramps = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: t < p}}"), {1, 2.25});
  EXPECT_EQ(ramps.lanes, 1);
  EXPECT_NEAR(ramps.runs[1].Last(1), 2.25, 1e-12);
  const Recorder powers = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: (1 + t)**p}}"), {2, 0.5});
  EXPECT_NEAR(powers.runs[0].Last(1), (216.0 - 1) / 3, 1e-7);
  EXPECT_NEAR(powers.runs[1].Last(1), (std::pow(6, 1.5) - 1) / 1.5, 1e-7);
}

}  // namespace
}  // namespace malkus::solve
