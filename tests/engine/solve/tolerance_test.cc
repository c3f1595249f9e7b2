// What must hold with no atol, at the default rtol.
#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

class Default : public ::testing::TestWithParam<Solver> {
 protected:
  // CVODE takes twenty steps to each factor e, and loses about a tolerance in each.
  static constexpr double kAccuracy = 1e-4;

  static Trajectory Solve(std::string_view yaml, double t_end,
                          const testing::Changes& changes = {}) {
    Trajectory run =
        Simulate(testing::SystemFromYaml(yaml, changes), {.t_end = t_end, .solver = GetParam()});
    EXPECT_FALSE(run.failure) << run.failure->cause << "\n" << yaml;
    return run;
  }
};
INSTANTIATE_TEST_SUITE_P(, Default, ::testing::Values(Solver::kAuto, Solver::kCvode),
                         [](const auto& each) { return each.index == 0 ? "Auto" : "Cvode"; });

// The same model, with time and each variable counted in other units. Its columns are the variables
// in the old ones.
std::shared_ptr<const engine::System> InOtherUnits(engine::System system, double time,
                                                   std::span<const double> scales) {
  expr::Graph& graph = system.graph;
  expr::NodeMap old_units;
  const auto times = [&](double factor, expr::NodeId id) {
    return (factor * expr::Expr{&graph, id}).id;
  };
  const auto converted = [&](expr::NodeId id) { return expr::Substitute(graph, id, old_units); };
  old_units[graph.Time()] = times(1 / time, graph.Time());
  system.columns.clear();
  for (int i = 0; const engine::Variable& each : system.variables) {
    const expr::NodeId state = graph.State(i, each.size);
    system.columns.push_back({each.path, old_units[state] = times(1 / scales[i++], state)});
  }
  for (int i = 0; engine::Variable & each : system.variables) {
    each.rate = times(scales[i] / time, converted(each.rate));
    each.initial = times(scales[i++], each.initial);
  }
  for (engine::Event& event : system.events) {
    if (event.when != expr::kNoNode) event.when = converted(event.when);
    if (event.every != expr::kNoNode) event.every = times(time, event.every);
    for (engine::Assignment& each : event.set) {
      each.value = times(scales[each.variable], converted(each.value));
    }
  }
  return std::make_shared<const engine::System>(std::move(system));
}

TEST_P(Default, TheAnswerDoesNotDependOnTheUnits) {
  struct Case {
    std::string file;
    double t_end;
    std::vector<std::pair<std::string, std::string>> init;
  };
  const auto in = [](const std::string& name) { return "tests/cases/" + name + "/model.yaml"; };
  const std::vector<Case> models = {
      {"examples/waterwheel.yaml", 15},
      {"examples/lorenz.yaml", 3},
      {"examples/stiff_reaction.yaml", 1000},
      {"examples/bouncing_ball.yaml", 3},
      {"examples/pid_control.yaml", 12},
      {in("composite/bridge_rectifier"), 0.06},
      {in("composite/enzyme_feedback"), 20, {{"enzyme", "0.2"}, {"substrate", "2"}}},
      {in("composite/oral_dose"), 24, {{"gut.stomach", "500"}}},
      {in("composite/plankton_web"),
       120,
       {{"nutrient", "4"}, {"algae", "0.3"}, {"grazers", "0.2"}, {"fish", "0.1"}}},
      {in("composite/seir_two_towns"),
       200,
       {{"north.sus", "9990"}, {"south.sus", "25000"}, {"ill_north", "10"}}},
      {in("solver/coulomb_friction"), 20},
      {in("solver/emptying_tank"), 20},
      {in("solver/heat_ring"), 1.4},
      {in("solver/short_pulse"), 100}};
  std::mt19937 random(4);
  const auto unit = [&] {
    return std::pow(10, std::uniform_real_distribution(-15.0, 15.0)(random));
  };
  for (const auto& [file, t_end, init] : models) {
    const engine::System system = *testing::SystemFromFile(file, {.init = init});
    std::vector<double> scales(system.variables.size(), 1);
    // No row lies on a jump, which rounding could put on either side.
    const double dt = t_end / (7 * std::numbers::pi);
    const Trajectory exact = Simulate(InOtherUnits(system, 1, scales),
                                      {.t_end = t_end, .dt = dt, .rtol = 1e-12, .atol = 1e-18});
    ASSERT_FALSE(exact.failure) << file;
    for (int trial = 0; trial < 3; ++trial) {
      std::ranges::generate(scales, unit);
      const double time = unit();
      SCOPED_TRACE(absl::StrFormat("%s, with time in units of %g", file, time));
      const Trajectory run =
          Simulate(InOtherUnits(system, time, scales),
                   {.t_end = t_end * time, .dt = dt * time, .solver = GetParam()});
      ASSERT_FALSE(run.failure) << run.failure->cause;
      ASSERT_EQ(run.t().size(), exact.t().size());
      for (std::size_t c = 1; c < exact.columns.size(); ++c) {
        const auto [low, high] = std::ranges::minmax(exact.columns[c]);
        const double margin = kAccuracy * std::max(-low, high);
        ASSERT_THAT(run.columns[c],
                    ::testing::Pointwise(::testing::DoubleNear(margin), exact.columns[c]))
            << c;
      }
    }
  }
}

TEST_P(Default, APicofaradChargesToItsSupply) {
  const Trajectory run =
      Solve("{odes: {q: (5 - q/1e-12)/1e3}, outputs: {V: q/1e-12}}", 1e-6, {.record = {"V"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return -5 * std::expm1(-1e9 * t); }), 1e-6);
}

TEST_P(Default, AVariableGrowsBackFromAnyDepth) {
  EXPECT_NEAR(Solve("{odes: {x: 'if(t < 460, -1, 1)*x'}, initial: {x: 1}}", 920).Last(1), 1,
              kAccuracy);
  EXPECT_NEAR(Solve("{odes: {x: 'if(t < 460, -1, 1)*abs(x)'}, initial: {x: 1}}", 920).Last(1), 1,
              kAccuracy);
  // Sprayed down to 1e-30, a logistic population is half grown after log(1e30).
  EXPECT_NEAR(Solve("{odes: {x: x*(1 - x)}, initial: {x: 1}, "
                    "events: [{when: t > 5, set: {x: 1e-30*x}}]}",
                    5 + 30 * std::numbers::ln10)
                  .Last(1),
              0.5, kAccuracy);
  // An oscillation that dies away to exp(-50) is back at its start after a slow Hopf bifurcation.
  EXPECT_NEAR(
      Solve("{odes: {x: (t/100 - 1)*x - y, y: (t/100 - 1)*y + x}, initial: {x: 1}}", 200).Last(1),
      std::cos(200), kAccuracy);
}

// Without its peak, a variable would count as one that has had no size yet, and be held to 1e-100.
// The copies with an event run in blocks.
TEST_P(Default, AVariableGrowsBackFromACheckpointAtAnyDepth) {
  const std::string decay = "odes: {x: 'if(t < 300, -1, 1)*x'}, initial: {x: 1}";
  for (const std::string& yaml :
       {"{" + decay + "}", "children: {c: {replicate: 128, " + decay +
                               ", events: [{when: x > 2 + index, set: {x: 0}}]}}"}) {
    const auto system = testing::SystemFromYaml(yaml);
    RunOptions options = {.t_end = 280, .solver = GetParam()};
    options.checkpoint = Simulate(system, options).checkpoint;
    options.t_end = 600;
    const Trajectory run = Simulate(system, options);
    EXPECT_NEAR(run.columns.back().back(), 1, kAccuracy) << yaml;
  }
}

// The value is SciPy's, from the equation of log(I).
TEST_P(Default, AnEpidemicThatWasSuppressedHasNotYetComeBack) {
  const Trajectory run = Solve(R"model(
outputs: {beta: "if(t > 20 and t < 200, 0.05, 0.5)"}
odes: {S: -beta*S*I, I: beta*S*I - 0.2*I}
initial: {S: 1, I: 1e-6})model",
                               300, {.record = {"S"}});
  EXPECT_NEAR(run.Last(1), 0.98654, 1e-5);
}

TEST_P(Default, ATinySeedGrowsBesideAStiffVariable) {
  const Trajectory run = Solve(R"model(
outputs: {r2: x**2 + y**2}
odes: {z: -1e5*(z - 1), x: (0.1*z - r2)*x - y, y: (0.1*z - r2)*y + x}
initial: {x: 1e-10})model",
                               300, {.record = {"r2"}});
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return 0.1 / (1 + 1e19 * std::exp(-0.2 * t)); }),
            0.1 * kAccuracy);
}

TEST_P(Default, AChainStartsFromZeroLateInARun) {
  std::string yaml = "odes:\n  x0: (t > 1000) - x0\n";
  double exact = 1;
  for (int i = 0; i < 30; ++i) {
    if (i > 0) absl::StrAppendFormat(&yaml, "  x%d: x%d - x%d\n", i, i - 1, i);
    exact -= std::exp(i * std::log(30) - 30 - std::lgamma(i + 1));
  }
  EXPECT_NEAR(Solve(yaml, 1030, {.record = {"x29"}}).Last(1), exact, 1e-6);
  EXPECT_NEAR(Solve("odes: {x: 'max(t - 5, 0)**20'}", 6).Last(1), 1.0 / 21, 1e-7);
}

// Each half wave begins where the rounding of the time is all of the rate, and the lags have
// decayed to 1e-140 or were never fed. They pass on its whole area.
TEST_P(Default, LagsStartAgainFromNextToNothing) {
  for (const std::string rate : {"1", "30", "100", "1000"}) {
    const Trajectory run = Solve("{inputs: {k: " + rate + R"model(}, odes: {area: c,
  a: "k*(max(0, sin(t - 1) - 0.5) - a)*(t < 40) - k*a*(t >= 40)", b: k*(a - b), c: k*(b - c)}})model",
                                 80, {.record = {"area"}});
    const double wave = std::sqrt(3.0) - std::numbers::pi / 3;
    const double last =
        std::cos(std::numbers::pi / 6) - std::cos(39) - (39 - 73 * std::numbers::pi / 6) / 2;
    EXPECT_NEAR(run.Last(1), 6 * wave + last, 1e-5) << rate;
  }
}

// A solver that asked for rtol of these would never end.
TEST_P(Default, RoundingNoiseIsNotFollowed) {
  for (const std::string model :
       {"odes: {x: sin(t)**2 + cos(t)**2 - 1}",
        "odes: {x: a - b, a: 0.1*3*(t > 1) - a, b: 0.3*(t > 1) - b}",
        "{odes: {x: -((x + 101325) - 101325)}, initial: {x: 1}}", "odes: {x: 1 - y - x, y: x}"}) {
    const Trajectory run = Solve(model, 100, {.record = {"x"}});
    EXPECT_NEAR(run.Last(1), 0, 1e-8) << model;
    EXPECT_LT(run.statistics.steps, 2000) << model;
  }
}

// Relative to itself, the tail ahead of the front would take 50,000 steps.
TEST_P(Default, TheTailOfAFieldIsNotFollowed) {
  const Trajectory run = Solve(R"model(
children:
  c:
    replicate: 500
    with: {left: "roll(c.u, 1)", right: "roll(c.u, -1)"}
    odes: {u: count**2*(left - 2*u + right)}
    initial: {u: 1e-20*count*(index == 0)})model",
                               1, {.record = {"c.u[100]"}});
  EXPECT_NEAR(run.Last(1) / 1e-20, 1, 1e-6);
  EXPECT_LT(run.statistics.steps, 5000);
}

TEST_P(Default, AStatedAtolIsAllThatASmallVariableIsHeldTo) {
  const auto system = testing::SystemFromYaml("{odes: {x: -x}, initial: {x: 1}}");
  const Trajectory relative = Simulate(system, {.t_end = 200, .solver = GetParam()});
  const Trajectory stated = Simulate(system, {.t_end = 200, .atol = 1e-6, .solver = GetParam()});
  EXPECT_NEAR(relative.Last(1) / std::exp(-200), 1, kAccuracy);
  EXPECT_LT(stated.ErrorAgainst(1, [](double t) { return std::exp(-t); }), 1e-5);
  EXPECT_LT(4 * stated.statistics.steps, relative.statistics.steps);
}

}  // namespace
}  // namespace malkus::solve
