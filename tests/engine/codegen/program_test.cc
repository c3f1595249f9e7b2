#include "server/engine/codegen/kernels/program.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/engine/codegen/comparison.h"
#include "tests/engine/codegen/random_graph.h"

namespace malkus::codegen {
namespace {

using Kinds = RandomGraph::Kinds;

std::shared_ptr<const engine::System> RandomSystem(unsigned seed, int nodes, Kinds kinds) {
  auto system = std::make_shared<engine::System>();
  Graph& graph = system->graph;
  const int length = 1 + static_cast<int>(seed * 5 % 19);
  system->parameters.push_back({"p", {0.7}});
  std::vector<NodeId> leaves = {graph.Parameter(0), graph.Time()};
  for (const int size : {length, kScalar, length, kScalar}) {
    leaves.push_back(graph.State(static_cast<int>(system->variables.size()), size));
    system->variables.push_back({.size = size});
  }
  RandomGraph random(graph, leaves, length, seed);
  random.Grow(nodes, kinds);
  for (engine::Variable& each : system->variables) {
    each.rate = random.Pick(each.size);
    for (int i = 0; i < nodes / 20; ++i)
      each.rate = 0.5 * (Expr{&graph, each.rate} + random.Pick(each.size));
  }
  return system;
}

TEST(Program, RewrittenAndFrozenRatesAreThoseAsWritten) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    Comparison at(RandomSystem(seed, 40, Kinds::kMod), seed, 0);
    at.workspace().Call(at.program().kernels.rates);
    const std::vector<double> plain = at.PlainRates();
    at.point().layout().state.ForEach([&](std::int64_t i) {
      EXPECT_NEAR(at.workspace().At(at.program().rates)[i], plain[i], 1e-11) << seed;
    });
  }
}

void ExpectRandomSeriesSolves(unsigned seed, int nodes, bool looped) {
  SCOPED_TRACE(seed);
  Comparison at(RandomSystem(seed, nodes, Kinds::kSmooth), seed, Comparison::kOrder);
  ASSERT_EQ(at.program().table.looped, looped);
  at.ExpectSeriesSolvesTheEquations();
}

TEST(Program, UnrolledSeriesSolveTheEquations) {
  for (unsigned seed = 0; seed < 20; ++seed) ExpectRandomSeriesSolves(seed, 8, false);
}

TEST(Program, LoopedSeriesSolveTheEquations) {
  for (const unsigned seed : {20, 21, 23, 24, 25, 26}) ExpectRandomSeriesSolves(seed, 200, true);
}

TEST(Program, JacobianMatchesFiniteDifferencesAndItsPattern) {
  int sparse = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    Comparison at(RandomSystem(seed, 6, Kinds::kSmooth), seed, 0);
    const JacobianPlan& plan = at.program().jacobian;
    sparse += plan.dense ? 0 : 1;
    std::vector<std::int64_t> offsets;
    at.point().layout().state.ForEach([&](std::int64_t i) { offsets.push_back(i); });
    for (std::size_t column = 0; column < offsets.size(); ++column) {
      double& direction = at.workspace().At(at.program().direction)[offsets[column]];
      direction = 1;
      at.workspace().Call(at.program().kernels.jacobian_product);
      direction = 0;
      // Central differences over 1e-5 are good to about 1e-9.
      double& x = at.point().state()[offsets[column]];
      x += 1e-5;
      const std::vector<double> above = at.PlainRates();
      x -= 2e-5;
      const std::vector<double> below = at.PlainRates();
      x += 1e-5;
      for (std::int64_t row = 0; row < std::ssize(offsets); ++row) {
        const double slope = at.workspace().At(at.program().product)[offsets[row]];
        ASSERT_NEAR(slope, (above[offsets[row]] - below[offsets[row]]) / 2e-5, 1e-6) << seed;
        ASSERT_TRUE(plan.dense || slope == 0 ||
                    std::binary_search(plan.rows.begin() + plan.column_starts[column],
                                       plan.rows.begin() + plan.column_starts[column + 1], row));
      }
    }
  }
  EXPECT_GT(sparse, 5);
}

}  // namespace
}  // namespace malkus::codegen
