#include "server/engine/solve/batch/batch.h"

#include <cmath>
#include <random>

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
  void Forget(std::size_t run) override {
    runs[run] = {};
    ++given_up;
  }
  void AddReduced(std::size_t /*run*/, Outputs /*outputs*/) override { ADD_FAILURE(); }
  void End(std::size_t run, const Statistics& statistics, const Failure* failure) override {
    runs[run].statistics = statistics;
    if (failure != nullptr) runs[run].failure = *failure;
    ++ends;
  }

  std::vector<Trajectory> runs;
  std::size_t ends = 0;
  std::size_t lanes = 0;
  std::size_t given_up = 0;
};

// Varies the model's parameter p, from 0 to 5 in steps of 0.1.
Batch::Plan PlanOf(std::string_view yaml) {
  Batch::Plan plan{testing::SystemFromYaml(yaml),
                   {.t_end = 5, .dt = 0.1, .rtol = 1e-10, .atol = 1e-12}};
  const auto& all = plan.system->parameters;
  plan.varied = {
      static_cast<int>(std::ranges::find(all, "p", &engine::Parameter::path) - all.begin())};
  return plan;
}

// With a deadline that has passed, so that the work is sliced as finely as it can be.
Recorder RunAll(const Batch::Plan& plan, const std::vector<double>& values) {
  static codegen::Cache cache;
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
  EXPECT_EQ(all.given_up, 0);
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

TEST(Batch, OneRunsValuesMayMakeASingularityRemovable) {
  Batch::Plan plan = PlanOf(
      "{inputs: {p: 41}, odes: {m: (v + p)/(1 - exp(-(v + 40)/10)), v: 0}, initial: {v: "
      "10 - p}, events: [{when: t > 1, set: {m: 0, v: -40}}]}");
  for (const bool one_by_one : {false, true}) {
    plan.one_by_one = one_by_one;
    const Recorder all = RunAll(plan, {41, 40, 39});
    EXPECT_TRUE(all.runs[0].failure && all.runs[2].failure);
    ASSERT_FALSE(all.runs[1].failure);
    EXPECT_EQ(all.runs[1].t().size(), 51);
    EXPECT_NEAR(all.runs[1].Last(1), 40, 1e-8);
  }
}

struct Hybrid {
  std::string name;
  std::string model;  // Its first column is compared.
  bool stays_in_lanes = true;
  double t_start = 0;
};

class LanesAgreeWithRuns : public ::testing::TestWithParam<Hybrid> {};

TEST_P(LanesAgreeWithRuns, InRowsCountsAndFailures) {
  for (const std::optional<double> atol : {std::optional(1e-12), std::optional<double>()}) {
    SCOPED_TRACE(atol.has_value());
    Batch::Plan plan = PlanOf("{inputs: {p: 1}, " + GetParam().model + "}");
    plan.options.atol = atol;
    plan.options.t_start = GetParam().t_start;
    plan.options.t_end += GetParam().t_start;
    const std::vector<double> values = Range(0.53, 0.1, 20);
    const Recorder in_lanes = RunAll(plan, values);
    ASSERT_GT(in_lanes.lanes, 1);
    EXPECT_EQ(in_lanes.given_up == 0, GetParam().stays_in_lanes) << in_lanes.given_up;
    EXPECT_EQ(RunAll(plan, {values[17]}).runs[0].columns, in_lanes.runs[17].columns);
    plan.one_by_one = true;
    const Recorder alone = RunAll(plan, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      SCOPED_TRACE(values[i]);
      const Trajectory& got = in_lanes.runs[i];
      const Trajectory& wanted = alone.runs[i];
      ASSERT_EQ(got.failure.has_value(), wanted.failure.has_value());
      if (wanted.columns.empty()) continue;
      ASSERT_THAT(got.t(), Pointwise(DoubleNear(1e-8), wanted.t()));
      ASSERT_THAT(got.columns[1], Pointwise(DoubleNear(1e-7), wanted.columns[1]));
      ASSERT_EQ(got.statistics.events, wanted.statistics.events);
      ASSERT_EQ(got.statistics.switches, wanted.statistics.switches);
      ASSERT_EQ(got.statistics.stopped, wanted.statistics.stopped);
      if (!wanted.failure) {
        ASSERT_EQ(got.statistics.rows, wanted.statistics.rows);
      }
    }
  }
}

const std::string kBall = "odes: {h: v, v: -p}, initial: {h: 2}, events: ";
const std::string kSwing = "a: 3*p*b, b: -3*p*a}, initial: {b: 1}";

INSTANTIATE_TEST_SUITE_P(
    Batch, LanesAgreeWithRuns,
    ::testing::ValuesIn(std::vector<Hybrid>{
        {"Step", "odes: {x: t < p}"},
        {"Kink", "odes: {x: 'min(x + 1, p)'}"},
        {"Stairs", "odes: {x: p*floor(t) - abs(x - 1)}"},
        {"Table", "odes: {x: p*u(t)}, tables: {u: {x: [0, 1, 3, 5], y: [0, 2, -1, 0]}}"},
        {"RepeatedTable",
         "odes: {x: 'u(mod(t, p))'}, tables: {u: {x: [0, 0.2, 3], y: [0, 2, -1]}}"},
        {"SquareWave", "odes: {x: sign(a), " + kSwing},
        {"NearGraze", "odes: {x: a > 0.99999, " + kSwing},
        {"Angle", "odes: {x: 'atan2(a, b)', " + kSwing},
        {"GuardedLogarithm", "odes: {x: 'if(a > 0.5, abs(log(a) + 0.3), 0)', " + kSwing},
        {"ThirdOrderStart", "odes: {x: abs(y), y: v, v: a, a: -p}"},
        {"RestOnBorder", "odes: {x: 'p*(y > 0) + 2*(y < 0) + 3', y: 0}"},
        {"Saturation", "odes: {x: 'if(x < 1, p, 0)'}"},
        {"SaturationPastBorder", "odes: {x: 'if(x > 1, 0, p)'}"},
        {"LimitedIntegrator",
         "odes: {x: 'if(x >= 0.5 and a > 0 or x <= 0 and a < 0, 0, 2*a)', " + kSwing},
        {"Lockdown",
         "odes: {i: b*s*i - i, s: -b*s*i, b: 0}, initial: {i: 0.01, s: 1, b: 4}, "
         "events: [{when: i > 0.05, set: {b: 2*p}}]"},
        {"TimesOnBeats",
         "odes: {x: -x, y: 0}, events: [{every: 0.1, set: {x: x + y}}, "
         "{when: t >= 100 + round(10*p)/10, set: {y: 1}}, {when: t >= 104.3, stop: true}]",
         true, 100},
        {"Ball", kBall + "[{when: h < 0, set: {v: -0.9*v}}]"},
        {"BallOnEquality", kBall + "[{when: h == 0, set: {v: -0.9*v}}]"},
        {"BallPutOnFloor", kBall + "[{when: h <= 0 and v < 0, set: {h: 0, v: -0.9*v}}]"},
        {"Counter", "odes: {n: 0, " + kSwing + ", events: [{when: a > 0, set: {n: n + 1}}]"},
        {"Band", "odes: {n: 0, " + kSwing + ", events: [{when: abs(a) < 0.2, set: {n: n + 1}}]"},
        {"Thermostat",
         "odes: {x: 'if(u > 0.5, 3*p, 0) - x', u: 0}, initial: {u: 1}, events: "
         "[{when: x > 1, set: {u: 0}}, {when: x < 0.8, set: {u: 1}}]"},
        {"Reset", "odes: {x: 3*p - x}, events: [{when: x >= 1, set: {x: 0}}]"},
        {"Doses",
         "odes: {x: -x}, events: [{every: p, set: {x: x + 1}}, {when: t >= 2, set: {x: 2*x}},"
         " {when: t == 0.1*3, set: {x: x + 3}}, {when: t > 0, set: {x: 7}}, "
         "{when: t >= 5, set: {x: -x}}]"},
        {"Cascade",
         "odes: {x: p, y: 0}, events: [{when: x > 1, set: {y: 1}}, "
         "{when: y > 0.5, set: {x: -1, y: 0}}]"},
        {"Stop", "odes: {x: p}, events: [{when: x > 4, stop: true}]"},
        {"StopOnARow", "odes: {x: p}, events: [{when: t >= 0.7, stop: true}]"},
        {"Sampled",
         "odes: {x: 'clamp(c.u, -0.7, 0.7)'}, children: {c: {clock: 0.3, inputs: [y, g], "
         "outputs: {u: g*(1 - y) + (t >= 0.9)}}}, directed_wires: [[x, c.y], [p, c.g]]"},
        {"DelayedSample",
         "odes: {x: 'delay(c.u, p, 0.2) + abs(delay(c.u, 0.8)) - start(x)'}, initial: {x: 0.4}, "
         "children: {c: {clock: 0.4, "
         "inputs: [y], outputs: {u: 0.5 - y/2}}}, directed_wires: [[x, c.y]]"},
        {"LongDelay",
         "odes: {x: 'delay(c.u, p, 0)'}, children: {c: {clock: 0.03, outputs: {u: t}}}", false},
        {"Balls",
         "odes: {x: sum(b.h)}, children: {b: {replicate: 3, forward: [p], inputs: [p], odes: {h: "
         "v, v: -p}, "
         "initial: {h: 2 + index}, events: [{when: h < 0, set: {v: -0.9*v}}]}}"},
        {"Buckets",
         "odes: {x: 'sum(b.m*cos(b.at))', angle: 1 + x/9}, children: {b: {replicate: 6, forward: "
         "[p, angle], "
         "inputs: [p, angle], outputs: {at: angle + 2*pi*index/count}, "
         "odes: {m: (cos(at) < -cos(pi/count)) - p*(1 + index/9)*m}}}"},
        {"Friction", "odes: {x: -p*sign(x)}, initial: {x: 2}", false},
        {"EmptyTank", "odes: {x: -p*sqrt(x)}, initial: {x: 2}", false},
        {"DeadBall", kBall + "[{when: h < 0, set: {v: 0}}]", false},
        {"DeadBallOnEquality", kBall + "[{when: h == 0, set: {v: 0}}]", false},
        {"BallJustInFloor",
         "odes: {h: v, v: -1}, initial: {h: 1 - 1e-12, v: -p}, "
         "events: [{when: h < 1, set: {v: -0.9*v}}]",
         false},
        {"Clamp", kBall + "[{when: h < 0, set: {h: 0}}]", false},
        {"Conflict",
         "odes: {x: p}, events: [{when: x > 1, set: {x: 0}}, {when: x > 1, set: {x: -1}}]", false},
    }),
    [](const auto& each) { return each.param.name; });

// The lanes have a maths library of their own.
TEST(Batch, FunctionsAreRightToAFewRoundings) {
  const std::vector<std::pair<std::string, long double (*)(long double)>> functions = {
      {"sin(p)", sinl},
      {"cos(p)", cosl},
      {"tan(p)", tanl},
      {"asin(p)", asinl},
      {"acos(p)", acosl},
      {"atan(p)", atanl},
      {"sinh(p)", sinhl},
      {"cosh(p)", coshl},
      {"tanh(p)", tanhl},
      {"asinh(p)", asinhl},
      {"acosh(p)", acoshl},
      {"atanh(p)", atanhl},
      {"exp(p)", expl},
      {"expm1(p)", expm1l},
      {"log(p)", logl},
      {"log10(p)", log10l},
      {"log1p(p)", log1pl},
      {"erf(p)", erfl},
      {"p**0.3", [](long double x) { return powl(x, 0.3); }},
      {"p**21", [](long double x) { return powl(x, 21); }},
      {"1.7**p", [](long double x) { return powl(1.7, x); }},
      {"atan2(p, -0.7)", [](long double x) { return atan2l(x, -0.7); }}};
  std::mt19937 random(1);
  std::vector<double> all = {0, 1, -1, 1e-310, 1e300, 700, -700, 1e8};
  for (const double decades : {1, 3, 12}) {
    for (int i = 0; i < 600; ++i)
      all.push_back((i % 2 == 0 ? 1 : -1) * std::pow(10, std::uniform_real_distribution(
                                                             -decades, decades * 2 / 3)(random)));
  }
  for (const auto& [formula, exact] : functions) {
    SCOPED_TRACE(formula);
    Batch::Plan plan = PlanOf("{inputs: {p: 0.5}, odes: {x: 0}, initial: {x: '" + formula + "'}}");
    plan.last_row_only = true;
    std::vector<double> values = all;
    std::erase_if(values, [&](double x) { return !(std::abs(exact(x)) < 1e305); });
    const Recorder runs = RunAll(plan, values);
    EXPECT_LE(runs.given_up, 1);  // An angle of 1e300.
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto wanted = static_cast<double>(exact(values[i]));
      ASSERT_NEAR(runs.runs[i].Last(1), wanted, 4 * 0x1p-52 * std::abs(wanted) + 1e-322)
          << values[i];
    }
  }
}

TEST(Batch, APowerOrALogarithmThatIsWholeComesOutWhole) {
  const Recorder all =
      RunAll(PlanOf("{inputs: {p: 1}, odes: {x: 0, y: 0}, initial: {x: 10**p, y: log10(10**p)}}"),
             Range(0, 1, 23));
  double power = 1;
  for (int n = 0; n < 23; ++n, power *= 10) {
    EXPECT_EQ(all.runs[n].Last(1), power);
    EXPECT_EQ(all.runs[n].Last(2), n);
  }
}

TEST(Batch, ABallThatComesToRestFailsInLanesToo) {
  const std::vector<double> values = Range(0, 0.01, 91);
  for (const std::string when : {"h < 0", "h == 0"}) {
    Batch::Plan plan = PlanOf(
        "{inputs: {p: 1}, odes: {h: v, v: -2, a: cos(50*t)}, initial: {h: 1}, "
        "events: [{when: " +
        when + ", set: {v: -p*v}}]}");
    for (const std::optional<double> atol : {std::optional(1e-12), std::optional<double>()}) {
      plan.options.atol = atol;
      const Recorder all = RunAll(plan, values);
      for (std::size_t i = 0; i < values.size(); ++i) {
        const double rest = (1 + values[i]) / (1 - values[i]);
        ASSERT_EQ(all.runs[i].failure.has_value(), rest < 5) << when << ", " << values[i];
        if (rest < 5) {
          EXPECT_NEAR(all.runs[i].failure->t, rest, 1e-2);
        }
      }
    }
  }
}

TEST(Batch, LanesWriteRowsAtGivenTimes) {
  Batch::Plan plan = PlanOf("{inputs: {p: 1}, odes: {x: -p*x}, initial: {x: 1}}");
  plan.options.times = {0, 0.01, 0.3, 0.31, 4};
  const Recorder all = RunAll(plan, {1, 2});
  EXPECT_GT(all.lanes, 1);
  EXPECT_EQ(all.given_up, 0);
  EXPECT_EQ(all.runs[1].t(), plan.options.times);
  EXPECT_LT(all.runs[1].ErrorAgainst(1, [](double t) { return std::exp(-2 * t); }), 1e-9);
}

TEST(Batch, LanesLeaveOutGivenTimesThatAreTooEarly) {
  Batch::Plan plan = PlanOf("{inputs: {p: 1}, odes: {x: p}}");
  plan.options.times = {0, 1, 2, 3, 4};
  plan.rows_from = 2.5;
  EXPECT_EQ(RunAll(plan, {1}).runs[0].t(), (std::vector<double>{3, 4}));
}

TEST(Batch, TheRootOfANegativeVariableAtRestFails) {
  const Recorder all = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: sqrt(y), y: 0}, initial: {y: 1}, "
                                     "events: [{when: t > 1, set: {y: p}}]}"),
                              {-1, 0, 4});
  ASSERT_TRUE(all.runs[0].failure);
  EXPECT_EQ(all.runs[0].failure->t, 1);
  EXPECT_NEAR(all.runs[1].Last(1), 1, 1e-9);
  EXPECT_NEAR(all.runs[2].Last(1), 9, 1e-9);
}

// Its guard begins with a slope near the least number.
TEST(Batch, TheFarTailOfAPulseIsNoCrossing) {
  Batch::Plan plan = PlanOf(
      "{inputs: {p: 1}, odes: {x: 1}, events: [{when: exp(-(t - p)**2) > 0.5, stop: true}]}");
  plan.options.t_end = 50;
  const std::vector<double> values = Range(26, 0.02, 100);
  const Recorder all = RunAll(plan, values);
  for (std::size_t i = 0; i < values.size(); ++i)
    EXPECT_NEAR(all.runs[i].Last(1), values[i] - std::sqrt(std::log(2)), 1e-7);
}

// The swings come ever faster, and would need some 1e28 steps.
TEST(Batch, LanesGiveUpAHopelessRun) {
  Batch::Plan plan = PlanOf("{inputs: {p: 1}, odes: {x: v, v: -sign(x) - p*v}, initial: {x: 1}}");
  plan.options.t_end = 100;
  plan.options.atol.reset();
  codegen::Cache cache;
  const std::unique_ptr<Batch> batch = *Batch::Create(plan, cache);
  Recorder recorder(1);
  batch->Start(1, {2});
  ASSERT_TRUE(batch->Compile().ok());
  for (int slices = 0; slices < 1000 && recorder.given_up == 0; ++slices)
    batch->Advance(recorder, {});
  EXPECT_EQ(recorder.given_up, 1);
}

TEST(Batch, VariedExponentsGoOneByOne) {
  const Recorder powers = RunAll(PlanOf("{inputs: {p: 1}, odes: {x: (1 + t)**p}}"), {2, 0.5});
  EXPECT_EQ(powers.lanes, 1);
  EXPECT_NEAR(powers.runs[0].Last(1), (216.0 - 1) / 3, 1e-7);
  EXPECT_NEAR(powers.runs[1].Last(1), (std::pow(6, 1.5) - 1) / 1.5, 1e-7);
}

}  // namespace
}  // namespace malkus::solve
