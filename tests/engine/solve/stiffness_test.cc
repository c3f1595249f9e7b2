#include <cmath>
#include <numbers>

#include "server/engine/codegen/kernels/program.h"
#include "tests/engine/solve/simulate.h"

namespace malkus::solve {
namespace {

class Stiff : public EverySolver {};
FOR_EVERY_SOLVER(Stiff);

// Prothero and Robinson's problem, whose solution is cos(t) for any rate.
TEST_P(Stiff, StiffFromTheStart) {
  const Trajectory run = Solve("{odes: {x: -1e8*(x - cos(t)) - sin(t)}, initial: {x: 1}}", 10, 0.5);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::cos(t); }), kAccuracy);
  EXPECT_LT(run.statistics.steps, 5000);  // An explicit method needs 2e8.
}

TEST_P(Stiff, StiffOnlyMidway) {
  const Trajectory run = Solve(R"model(
odes:
  x: -if(t > 3 and t < 6, 1e8, 1)*(x - cos(t)) - sin(t)
initial: {x: 1})model",
                               100, 0.5);
  EXPECT_LT(run.ErrorAgainst(1, [](double t) { return std::cos(t); }), kAccuracy);
  // The Taylor method takes over again, with steps a tenth as many as CVODE's.
  const bool automatic = GetParam().solver == Solver::kAuto;
  EXPECT_EQ(run.statistics.solver, automatic ? "taylor+cvode" : "cvode");
  EXPECT_LT(run.statistics.steps, automatic ? 1500 : 10000);
}

TEST_P(Stiff, StiffAgainAfterEverySwitch) {
  const Trajectory run =
      Solve("odes: {q: '1e7*(if(mod(t, 2) < 1, 1, 0) - q)', s: q}", 100, 50, {.record = {"s"}});
  EXPECT_NEAR(run.Last(1) / 50, 1, kAccuracy);
  // An explicit method needs 2e8. With no atol, CVODE alone follows each of 50 decays to 1e-300.
  const bool to_the_end = GetParam().solver == Solver::kCvode && !GetParam().atol;
  EXPECT_LT(run.statistics.steps, 100 * 1500 + (to_the_end ? 50 * 30000 : 0));
}

// Any stable method ends at x = 1. The area, ∫ x (1 - x) dx, needs the transient's whole course.
TEST_P(Stiff, AFastTransientLateInARunIsResolved) {
  const Trajectory run = Solve("odes: {x: '1e13*(if(t > 1e5, 1, 0) - x)', area: 1e13*x*(1 - x)**2}",
                               2e5, 5e4, {.record = {"x", "area"}});
  EXPECT_NEAR(run.Last(1), 1, kAccuracy);
  EXPECT_NEAR(run.Last(2), 1.0 / 6, kAccuracy);
}

// For large μ the period tends to (3 - 2 ln 2) μ + 7.014 μ^(-1/3), to within ln(μ)/μ.
TEST_P(Stiff, VanDerPolHasItsAsymptoticPeriod) {
  const Trajectory run = Solve(R"model(
odes: {x: v, v: 1e4*(1 - x**2)*v - x, last: 0, period: 0}
initial: {x: 2}
events: [{when: x > 0, set: {last: t, period: t - last}}])model",
                               5e4, 1e4, {.record = {"period"}});
  EXPECT_NEAR(run.Last(1), (3 - 2 * std::numbers::ln2) * 1e4 + 7.0143 / std::cbrt(1e4), 2e-3);
}

// The mean couples every cell.
constexpr std::string_view kRing = R"model(
inputs: {N: 16}
children:
  cells:
    replicate: N
    with: {left: "roll(cells.u, 1)", right: "roll(cells.u, -1)", mean_u: mean(cells.u)}
    odes: {u: count**2*(left - 2*u + right) - mean_u}
    initial: {u: 1 + cos(2*pi*index/count)})model";

codegen::JacobianPlan JacobianOfRing(int cells) {
  const auto system = testing::SystemFromYaml(kRing, {.set = {{"N", std::to_string(cells)}}});
  return codegen::Compile(codegen::StructureOf(*system, 0), {}).value()->jacobian;
}

TEST(Stiffness, ALargeRingHasASparseJacobianThatLeavesOutTheMean) {
  EXPECT_TRUE(JacobianOfRing(200).dense);
  const codegen::JacobianPlan large = JacobianOfRing(3000);
  EXPECT_FALSE(large.dense);
  EXPECT_EQ(large.rows.size(), 3 * 3000);
  EXPECT_EQ(large.groups.size(), 3);
}

// One Fourier mode of a ring decays at the rate 4 N² sin²(π/N).
TEST_P(Stiff, ARingIsSolvedWithADenseJacobianAndWithASparseOne) {
  for (const int cells : {200, 3000}) {
    const Trajectory run =
        Solve(kRing, 0.1, 0.01, {.set = {{"N", std::to_string(cells)}}, .record = {"cells.u[0]"}});
    const double rate = std::pow(2 * cells * std::sin(std::numbers::pi / cells), 2);
    EXPECT_LT(run.ErrorAgainst(1, [&](double t) { return std::exp(-t) + std::exp(-rate * t); }),
              kAccuracy);
    EXPECT_THAT(run.statistics.solver, ::testing::HasSubstr("cvode")) << cells;
    EXPECT_LT(run.statistics.steps, 1500) << cells;  // The Taylor method needs 2,300 and 500,000.
  }
}

TEST_P(Stiff, ASubstrateIsUsedUpButNoMore) {
  for (const std::string km : {"1e-5", "1e-7", "1e-9", "1e-11"}) {
    const auto system =
        testing::SystemFromYaml("{odes: {s: -s/(" + km + " + s)}, initial: {s: 100}}");
    const Trajectory run = Simulate(
        system, {.t_end = 200, .dt = 100, .atol = GetParam().atol, .solver = GetParam().solver});
    ASSERT_FALSE(run.failure) << km << ": " << run.failure->cause;
    EXPECT_NEAR(run.Last(1), 0, 1e-9) << km;
  }
}

TEST(Stiffness, AChaoticRunStaysWithTaylorSeries) {
  const Trajectory run = Simulate(testing::SystemFromFile("examples/published_surrogate.yaml"),
                                  {.t_end = 5000, .dt = 10});
  EXPECT_EQ(run.t().back(), 5000);
  EXPECT_EQ(run.statistics.solver, "taylor");
}

}  // namespace
}  // namespace malkus::solve
