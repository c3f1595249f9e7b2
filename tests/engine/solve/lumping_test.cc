#include "server/engine/system/lumping.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/system/tangents.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

using SystemPointer = std::shared_ptr<const engine::System>;

// The longest array that the rates compute, or 0.
int LongestMovingArray(const engine::System& system) {
  int longest = 0;
  const std::vector<expr::NodeId> rates = OfEachVariable(system, &engine::Variable::rate);
  for (const expr::NodeId id : expr::NodesNeededBy(system.graph, rates)) {
    if (system.graph[id].varies) longest = std::max(longest, system.graph.size(id));
  }
  return longest;
}

bool BecomesScalars(const SystemPointer& system, std::vector<int> varied = {}) {
  const SystemPointer lumped = engine::Lump(*system, {}, varied, 0);
  return lumped != nullptr && LongestMovingArray(*lumped) == 0;
}

int ParameterOf(const SystemPointer& system, const std::string& path) {
  const auto found = std::ranges::find(system->parameters, path, &engine::Parameter::path);
  if (found == system->parameters.end()) throw std::invalid_argument(path);
  return static_cast<int>(found - system->parameters.begin());
}

void ExpectSameRows(const Trajectory& lumped, const Trajectory& plain) {
  ASSERT_FALSE(plain.failure) << plain.failure->cause;
  ASSERT_FALSE(lumped.failure) << lumped.failure->cause;
  ASSERT_EQ(lumped.t(), plain.t());
  for (std::size_t c = 1; c < plain.columns.size(); ++c) {
    for (std::size_t i = 0; i < plain.t().size(); ++i) {
      ASSERT_NEAR(lumped.columns[c][i], plain.columns[c][i],
                  1e-7 * std::max(1.0, std::abs(plain.columns[c][i])))
          << "column " << c << " at t = " << plain.t()[i];
    }
  }
}

// The run of the lumped form, which must agree with that of the system as written.
Trajectory Compare(const SystemPointer& system, const RunOptions& options) {
  const Trajectory plain = Simulate(system, options);
  Trajectory lumped = SimulateLumped(system, options);
  ExpectSameRows(lumped, plain);
  return lumped;
}

Trajectory ExpectScalars(const std::string& yaml, const RunOptions& options) {
  SCOPED_TRACE(yaml);
  const SystemPointer system = testing::SystemFromYaml(yaml, {.record = {"x", "shown"}});
  EXPECT_TRUE(BecomesScalars(system));
  return Compare(system, options);
}

const RunOptions kTight{.t_end = 8, .dt = 0.25, .rtol = 1e-11, .atol = 1e-13};

SystemPointer WheelWith(const std::string& from, const std::string& to,
                        testing::Changes changes = {}) {
  std::string text = testing::ReadFile("examples/waterwheel.yaml");
  EXPECT_EQ(absl::StrReplaceAll({{from, to}}, &text), 1);
  changes.record = {"omega", "water", "moment_x", "y_cm"};
  return testing::SystemFromYaml(text, changes);
}

constexpr char kIsTop[] = "cos(theta) < -cos(pi/count)";
const RunOptions kTurn{.t_end = 25, .dt = 1, .rtol = 1e-11, .atol = 1e-13};

TEST(Lumping, RewordedWheelsHaveOneSwitchAndTheSameRows) {
  const Trajectory plain = Simulate(WheelWith(kIsTop, kIsTop), kTurn);
  for (const char* is_top : {
           kIsTop,
           "cos(theta - pi) >= cos(pi/count)",
           "abs(mod(theta, 2*pi) - pi) < pi/count",
           "mod(theta - pi + pi/count, 2*pi) < 2*pi/count",
           "mod(theta, 2*pi) > pi - pi/count and mod(theta, 2*pi) <= pi + pi/count",
           "Heaviside(-cos(theta) - cos(pi/count))",
           "not (abs(sin(theta)) > sin(pi/count) or cos(theta) > 0)",
           "abs(sin((theta - pi)/2)) < sin(pi/count/2)",
           "mod(floor(theta*count/(2*pi) + 0.5), count) == count/2",
           "index == mod(floor((pi - wheel_angle)*count/(2*pi) + 0.5), count)",
           "abs(theta - pi - 2*pi*round((theta - pi)/(2*pi))) < pi/count",
           "abs(atan2(sin(theta - pi), cos(theta - pi))) < pi/count",
           "(acos(cos(theta)) - pi)**2 < (pi/count)**2",
           "sin(wheel_angle)*sin(2*pi*index/count) - cos(wheel_angle)*cos(2*pi*index/count) > "
           "cos(pi/count)",
       }) {
    SCOPED_TRACE(is_top);
    const SystemPointer system = WheelWith(kIsTop, is_top);
    EXPECT_TRUE(BecomesScalars(system));
    const Trajectory lumped = SimulateLumped(system, kTurn);
    ExpectSameRows(lumped, plain);
    EXPECT_EQ(lumped.statistics.switches, plain.statistics.switches);
  }
}

TEST(Lumping, OtherWheelsAgreeWithTheirPlainForms) {
  for (const SystemPointer& system : {
           WheelWith("inflow*is_top - k*m", "if(is_top, inflow - k*m, -k*m)"),
           WheelWith("inflow*is_top - k*m", "(is_top and t < 9)*inflow - k*(1.5 + sin(t))*m"),
           WheelWith(kIsTop, "max(0, -cos(theta) - 0.8)"),
           WheelWith(kIsTop, "cos(theta) < -0.97"),
           WheelWith(kIsTop, "max(0, 1 - abs(mod(theta, 2*pi) - pi)*count/(2*pi))"),
           WheelWith("2*pi*index/count", "2*pi*(index/count)**1.1"),
           WheelWith(kIsTop, kIsTop, {.set = {{"N", "21"}}}),
           WheelWith(kIsTop, kIsTop, {.set = {{"N", "2000"}}}),
       }) {
    EXPECT_TRUE(BecomesScalars(system));
    Compare(system, {.t_end = 12, .dt = 1, .rtol = 1e-11, .atol = 1e-13});
  }
}

TEST(Lumping, AnArrayThatStaysHasOneSwitch) {
  for (const char* top : {kIsTop, "abs(sin(theta)) < 0.2", "mod(-theta, 2*pi) < 0.4"}) {
    std::string text = testing::ReadFile("examples/waterwheel.yaml");
    absl::StrReplaceAll({{kIsTop, top}, {"- k*m", "- k*(1 + index/count)*m"}}, &text);
    const SystemPointer system = testing::SystemFromYaml(text, {.record = {"omega", "buckets.m"}});
    const codegen::SmoothSystem smooth = codegen::Smooth(
        codegen::StructureOf(*engine::Lump(*system, {}, {}, 0), 0), /*sliding=*/false);
    EXPECT_LE(smooth.point.guards.element_count(), 2);
    Compare(system, kTurn);
  }
  Compare(testing::SystemFromYaml(R"y(
outputs: {c: range(6), force: sign(x - c)}
odes: {x: 1.3 - sum(force), m: force - m**3}
initial: {x: 0, m: zeros(6)})y"),
          kTight);
}

TEST(Lumping, SensitivitiesAreThoseOfThePlainForm) {
  const SystemPointer system = WheelWith(kIsTop, kIsTop);
  const auto with = std::make_shared<const engine::System>(engine::WithTangents(
      *system, {{"k", ParameterOf(system, "k")}, {"q0", ParameterOf(system, "q0")}}));
  Compare(with, {.t_end = 15, .dt = 1, .rtol = 1e-11, .atol = 1e-13});
}

TEST(Lumping, AWheelAtRestBetweenTwoBucketsStaysDry) {
  const SystemPointer system =
      WheelWith(kIsTop, kIsTop, {.set = {{"N", "21"}}, .init = {{"omega", "0"}}});
  EXPECT_TRUE(BecomesScalars(system));
  EXPECT_EQ(Compare(system, kTurn).Last(2), 0);
}

TEST(Lumping, HoldsForAnyValuesOfTheVariedParameters) {
  const SystemPointer system = WheelWith(kIsTop, kIsTop);
  const std::vector<int> varied = {ParameterOf(system, "k"), ParameterOf(system, "q0")};
  const SystemPointer lumped = engine::Lump(*system, {}, varied, 0);
  ASSERT_EQ(LongestMovingArray(*lumped), 0);
  RunOptions options = kTurn;
  options.values.Set(*system, varied[0])[0] = 0.13;
  options.values.Set(*system, varied[1])[0] = 0.7;
  ExpectSameRows(Simulate(lumped, options), Simulate(system, options));

  const SystemPointer wide = WheelWith(kIsTop, "cos(theta) < -k");
  EXPECT_TRUE(BecomesScalars(wide));
  EXPECT_FALSE(BecomesScalars(wide, {ParameterOf(wide, "k")}));
}

class Lumped : public EverySolver {};
FOR_EVERY_SOLVER(Lumped);

TEST_P(Lumped, CoupledArraysWithEventsAndSingleElements) {
  ExpectScalars(R"y(
outputs: {c: range(12)/12, shown: "p[3] + mean(v)"}
odes:
  x: sum(c*p) - x
  p: v
  v: -(2 + x**2)*p - 0.1*v + sin(t + c)
initial: {p: cos(c), v: zeros(12)}
events: [{every: 1.3, set: {v: 0.5*v + x*c}}])y",
                Options(8, 0.25));
}

TEST_P(Lumped, SlidesAlongABorderAndShowsTheForceThatHolds) {
  for (const char* force : {"sign(x - c)", "2*(x > c) - 1", "2*(x >= c) - 1"}) {
    const Trajectory run = ExpectScalars(absl::StrCat(R"y(
outputs: {c: range(6), shown: "sum()y",
                                                      force, R"y()"}
odes: {x: 1.3 - shown}
initial: {x: -0.5})y"),
                                         Options(8, 0.25));
    EXPECT_NEAR(run.Last(1), 3, kAccuracy);
    EXPECT_NEAR(run.Last(2), 1.3, kAccuracy);
  }
}

TEST(Lumping, AValueAtRestOnABorderIsOnItsOwnSide) {
  for (const auto& [test, count] : {std::pair("y > c", 2),
                                    {"y >= c", 3},
                                    {"y == c", 1},
                                    {"y > c and y < c + 2", 1},
                                    {"mod(c - y, 3) < 1", 2}}) {
    // One is a variable, and the other is constant between its jumps.
    for (const char* y : {"z", "floor(z + 0.5)"}) {
      const Trajectory run = ExpectScalars(
          absl::StrCat("outputs: {c: range(6), y: ", y, ", shown: 'sum(", test, R"y()'}
odes: {x: shown, z: 0}
initial: {z: 2})y"),
          kTight);
      EXPECT_NEAR(run.Last(1), 8 * count, 1e-12) << test;
    }
  }
}

TEST(Lumping, ARoundedBorderKeepsItsOwnValue) {
  const std::string angles = "outputs: {c: 2*pi*range(6)/6, shown: sum(m), f: cos(x + c) > 0.5}\n";
  const Trajectory rests =
      ExpectScalars(angles + "odes: {x: 0, m: f}\ninitial: {m: zeros(6)}", kTight);
  EXPECT_NEAR(rests.Last(2), 8, 1e-12);
  // A row that lies on a border is computed as it was written.
  Compare(testing::SystemFromYaml(R"y(
outputs: {f: sign(sin(x - range(6))), shown: sum(f)}
odes: {x: 1, m: f}
initial: {m: zeros(6)})y",
                                  {.record = {"shown"}}),
          {.t_end = 0.5, .dt = 0.25});
}

TEST(Lumping, SlidesAlongAnyBorderOfAPeriod) {
  for (const auto& [start, next] :
       {std::pair("0.1", 0.125), {"0.2", 0.25}, {"0.4", 0.5}, {"0.7", 1}}) {
    const SystemPointer system = testing::SystemFromYaml(R"y(
inputs: {c: [0, 0.125, 0.25, 0.5]}
odes: {x: "0.5 - sum(mod(x - c, 1) < 0.0625)"})y",
                                                         {.init = {{"x", start}}});
    const Trajectory run = SimulateLumped(system, kTight);
    ASSERT_FALSE(run.failure) << run.failure->cause;
    EXPECT_NEAR(run.Last(1), next, 1e-10);
  }
}

TEST(Lumping, ALimitThatHoldsAValueOnABorderIsSeen) {
  const SystemPointer system = testing::SystemFromYaml(R"y(
outputs: {f: "clamp(x, 0, 1) < range(6)"}
odes: {x: -sum(f), m: f - m}
initial: {m: zeros(6)})y",
                                                       {.record = {"x"}});
  EXPECT_NEAR(SimulateLumped(system, kTight).Last(1), -40, 1e-9);
}

TEST(Lumping, ABranchThatNoElementTakesIsIgnored) {
  ExpectScalars(R"y(
outputs: {c: 1 + range(6), shown: "sum(if(z > c, log(z), 0))"}
odes: {x: shown, z: 1}
initial: {z: -2.1})y",
                kTight);
}

TEST(Lumping, LeavesArraysWhoseElementsMatter) {
  for (const auto& [rate, shown] : {std::pair("-c*m", "sum(m)"),
                                    {"-m*m", "sum(m)"},
                                    {"-m", "max(m)"},
                                    {"-m", "sum(m*m)"},
                                    {"-m", "m"},
                                    {"roll(m, 1)", "sum(c*m)"}}) {
    const SystemPointer system =
        testing::SystemFromYaml(absl::StrCat("{outputs: {c: range(9), shown: '", shown,
                                             "'}, odes: {m: '", rate, "'}, initial: {m: c}}"),
                                {.record = {"shown"}});
    EXPECT_EQ(engine::Lump(*system, {}, {}, 0), nullptr) << rate << " " << shown;
  }
}

TEST(Lumping, AFailureNamesTheElement) {
  const SystemPointer system = testing::SystemFromYaml(R"y(
outputs: {c: range(6), shown: sum(m)}
odes: {m: c*log(h) - m, h: -1}
initial: {m: c, h: 1})y",
                                                       {.record = {"shown"}});
  ASSERT_TRUE(BecomesScalars(system));
  const Trajectory run = SimulateLumped(system, {.t_end = 2});
  ASSERT_TRUE(run.failure);
  EXPECT_NEAR(run.failure->t, 1, 1e-6);
  EXPECT_THAT(run.failure->cause, ::testing::HasSubstr("log(h), in the rate of m, is undefined"));
}

// A scalar that swings over uneven borders, and drives an array of stores.
TEST(Lumping, RandomThresholdModelsAgreeWithTheirPlainForms) {
  std::mt19937 random(23);
  const auto pick = [&](std::vector<std::string> from) { return from[random() % from.size()]; };
  const auto numbers = [&] {
    std::vector<double> list(7);
    for (double& each : list) each = static_cast<double>(random() % 4001) / 1000 - 2;
    return "[" + absl::StrJoin(list, ", ") + "]";
  };
  for (int trial = 0; trial < 12; ++trial) {
    const std::vector<std::string> forms =
        trial % 2 == 0
            ? std::vector<std::string>{"(x > c)",     "(2*x <= c + d)",      "max(0, x - c)",
                                       "sign(c - x)", "clamp(d*x, -1, 0.5)", "(abs(x - c) < 0.4)",
                                       "abs(x - d)"}
            : std::vector<std::string>{"(sin(3*x + c) > 0.4*d)", "abs(cos(1.5*x - c))",
                                       "(mod(c - 3*x, 2*pi) < 2)", "min(0.2*d, sin(d - 3*x))"};
    const std::string first = pick(forms);
    const std::string inflow =
        absl::StrCat(first, trial % 2 == 0 ? pick({" + d*", " - v*", " + c*"}) + pick(forms) : "");
    const std::string c = numbers();
    const std::string d = numbers();
    ExpectScalars(absl::StrCat("inputs: {c: ", c, ", d: ", d, "}\noutputs: {shown: sum(d*m)}\n",
                               "odes:\n  x: v\n  v: -x + 0.02*shown - 0.01*sum(m)\n  m: ", inflow,
                               " - (1 + 0.1*v**2)*m\ninitial: {x: 0.1234, v: 2.5, m: c}"),
                  kTight);
  }
}

}  // namespace
}  // namespace malkus::solve
