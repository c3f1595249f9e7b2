#include "server/engine/solve/batch/batch.h"

#include <cmath>

#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

class Recorder final : public Batch::Observer {
 public:
  explicit Recorder(std::size_t count) : runs(count) {}

  void Add(std::size_t run, const Rows& rows) override {
    runs[run].columns.resize(rows.columns());
    for (std::size_t c = 0; c < rows.columns(); ++c) {
      std::ranges::copy(rows.column(c), std::back_inserter(runs[run].columns[c]));
    }
  }
  void End(std::size_t run, const Statistics& statistics, const Failure* failure) override {
    runs[run].statistics = statistics;
    if (failure != nullptr) runs[run].failure = *failure;
    ++ends;
  }

  std::vector<Trajectory> runs;
  std::size_t ends = 0;
  std::size_t lanes = 0;
  std::size_t programs = 0;  // 1 if the runs never left their lanes.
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
  codegen::Cache cache;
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
  recorder.programs = cache.size();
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
  EXPECT_EQ(all.programs, 1);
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
TEST(Batch, WhatIsNotPlainIsDoneAsARunWouldDoIt) {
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
    plan.one_by_one = true;
    const Recorder alone = RunAll(plan, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Trajectory& got = in_lanes.runs[i];
      const Trajectory& wanted = alone.runs[i];
      ASSERT_EQ(got.failure.has_value(), wanted.failure.has_value()) << values[i];
      EXPECT_EQ(got.statistics.solver, wanted.statistics.solver);
      if (wanted.failure) {
        EXPECT_EQ(got.failure->path, wanted.failure->path);
        EXPECT_NEAR(got.failure->t, wanted.failure->t, 1e-8);
      } else {
        EXPECT_NEAR(got.Last(1), wanted.Last(1), 1e-8) << values[i];
      }
    }
  }
}

TEST(Batch, ASigmoidDoesNotOverflowInLanes) {
  const std::vector<double> values = {0.5, 2, 400};
  const Recorder all =
      RunAll(PlanOf("{inputs: {p: 1}, odes: {x: exp(p*t)/(1 + exp(p*t))}}"), values);
  EXPECT_GT(all.lanes, 1);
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

// The steps between two switches or events are long enough to go back to the lanes.
TEST(Batch, LanesShareSwitchedRunsWithTheirRuns) {
  const char* const fast = "a: 40*b, b: -40*a}, initial: {a: 1";
  const std::vector<std::pair<std::string, std::string>> models = {
      {"x: t < p", "}"},
      {"x: 'min(x + 1, p)'", "}"},
      {"x: p*floor(t) - abs(x - 1)", "}"},
      {"x: -p*sign(x)", ", x: 2}"},
      {"x: -p*sqrt(x)", ", x: 2}"},
      {"x: p*u(t)", "}, tables: {u: {x: [0, 1, 3, 5], y: [0, 2, -1, 0]}}"},
      {"x: v, v: -p", ", x: 2}, events: [{when: x < 0, set: {v: -0.9*v}}]"},
      {"x: -x", "}, events: [{every: p, set: {x: x + 1}}, {when: t >= 2, set: {x: 2*x}}]"},
      {"x: p", "}, events: [{when: x > 4, stop: true}]"}};
  for (const auto& [rates, rest] : models) {
    for (const std::optional<double> atol : {std::optional(1e-12), std::optional<double>()}) {
      SCOPED_TRACE(rates);
      Batch::Plan plan = PlanOf("{inputs: {p: 1}, odes: {" + rates + ", " + fast + rest + "}");
      plan.options.atol = atol;
      const std::vector<double> values = Range(0.53, 0.1, 20);
      const Recorder in_lanes = RunAll(plan, values);
      ASSERT_GT(in_lanes.lanes, 1);
      EXPECT_EQ(RunAll(plan, {values[17]}).runs[0].columns, in_lanes.runs[17].columns);
      plan.one_by_one = true;
      const Recorder alone = RunAll(plan, values);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Trajectory& got = in_lanes.runs[i];
        const Trajectory& wanted = alone.runs[i];
        ASSERT_FALSE(got.failure) << got.failure->cause;
        ASSERT_EQ(got.t().size(), wanted.t().size());
        EXPECT_EQ(got.statistics.events, wanted.statistics.events);
        EXPECT_EQ(got.statistics.switches, wanted.statistics.switches);
        EXPECT_EQ(got.statistics.rows, wanted.statistics.rows);
        EXPECT_THAT(got.columns[1], Pointwise(DoubleNear(1e-7), wanted.columns[1])) << values[i];
      }
    }
  }
}

TEST(Batch, ABallThatComesToRestFailsInLanesToo) {
  const Recorder all = RunAll(PlanOf("{inputs: {p: 1}, odes: {h: v, v: -2, a: cos(50*t)}, initial: "
                                     "{h: 1}, events: [{when: h < 0, set: {v: -p*v}}]}"),
                              {0, 0.5, 0.9});
  for (const int i : {0, 1}) {
    ASSERT_TRUE(all.runs[i].failure);
    EXPECT_NEAR(all.runs[i].failure->t, 1 + 2 * i, 1e-2);
  }
  EXPECT_FALSE(all.runs[2].failure);
}

TEST(Batch, LanesWriteRowsAtGivenTimes) {
  Batch::Plan plan = PlanOf("{inputs: {p: 1}, odes: {x: -p*x}, initial: {x: 1}}");
  plan.options.times = {0.01, 0.3, 0.31, 4};
  const Recorder all = RunAll(plan, {1, 2});
  EXPECT_EQ(all.programs, 1);
  EXPECT_EQ(all.runs[1].t(), plan.options.times);
  EXPECT_LT(all.runs[1].ErrorAgainst(1, [](double t) { return std::exp(-2 * t); }), 1e-9);
}

TEST(Batch, VariedExponentsGoOneByOne) {
  const Recorder powers = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: (1 + t)**p}}"), {2, 0.5});
  EXPECT_EQ(powers.lanes, 1);
  EXPECT_NEAR(powers.runs[0].Last(1), (216.0 - 1) / 3, 1e-7);
  EXPECT_NEAR(powers.runs[1].Last(1), (std::pow(6, 1.5) - 1) / 1.5, 1e-7);
}

}  // namespace
}  // namespace malkus::solve
