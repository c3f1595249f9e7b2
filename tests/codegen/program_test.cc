#include "server/codegen/program.h"

#include <gtest/gtest.h>

#include <cmath>

#include "server/solve/switches.h"
#include "server/solve/workspace.h"
#include "tests/codegen/random_graph.h"

namespace malkus::codegen {
namespace {

using Kinds = RandomGraph::Kinds;

std::shared_ptr<const model::System> RandomSystem(unsigned seed, int nodes, Kinds kinds) {
  auto system = std::make_shared<model::System>();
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
  for (model::Variable& each : system->variables) {
    each.rate = random.Pick(each.size);
    for (int i = 0; i < nodes / 20; ++i)
      each.rate = 0.5 * (Expr{&graph, each.rate} + random.Pick(each.size));
  }
  return system;
}

// A compiled random system at some point, beside the plain evaluator of its rates as written.
class Comparison {
 public:
  Comparison(unsigned seed, int nodes, Kinds kinds, int order)
      : problem_(RandomSystem(seed, nodes, kinds), *solve::Grid::Make(0.25, 1, 1), 1e-8, 1e-10),
        program_(*Compile(problem_.structure(), {order})),
        point_(program_->system.point),
        workspace_(program_, problem_, point_) {
    for (std::size_t i = 0; i < point_.state().size(); ++i)
      point_.state()[i] = std::sin(static_cast<double>(seed + 3 * i));
    solve::Switches(program_->system, problem_, point_).Place(workspace_);
  }

  solve::Workspace& workspace() { return workspace_; }
  const Program& program() const { return *program_; }
  solve::Point& point() { return point_; }

  std::vector<double> PlainRates() const { return problem_.RatesAsWritten(point_); }

 private:
  solve::Problem problem_;
  std::shared_ptr<const Program> program_;
  solve::Point point_;
  solve::Workspace workspace_;
};

TEST(Program, RewrittenAndFrozenRatesAreThoseAsWritten) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    Comparison at(seed, 40, Kinds::kMod, 0);
    at.workspace().Call(at.program().kernels.rates);
    const std::vector<double> plain = at.PlainRates();
    at.point().layout().state.ForEach([&](std::int64_t i) {
      EXPECT_NEAR(at.workspace().At(at.program().rates)[i], plain[i], 1e-11) << seed;
    });
  }
}

// If every coefficient is right, the polynomial's slope misses the rate by a term of order h^P.
void ExpectSeriesSolvesTheEquations(unsigned seed, int nodes, bool looped) {
  constexpr int kOrder = 6;
  Comparison at(seed, nodes, Kinds::kSmooth, kOrder);
  ASSERT_EQ(at.program().table.looped, looped);
  solve::Workspace& workspace = at.workspace();
  workspace.Expand();
  const auto defect = [&](double h) {
    workspace.Advance(h);
    at.point().elapsed() = h;
    const std::vector<double> plain = at.PlainRates();
    double largest = 0;
    at.point().layout().state.ForEach([&](std::int64_t i) {
      double slope = 0;
      for (int k = kOrder; k >= 1; --k) slope = slope * h + k * workspace.Row(k)[i];
      largest += std::abs(slope - plain[i]);
    });
    return largest;
  };
  // Halving h divides it by 2^6, where a wrong coefficient would give 2^5 at most.
  const double h = std::min(0.1, workspace.Radius());
  EXPECT_LT(defect(h / 2), defect(h) / 45 + 1e-13) << seed;
}

TEST(Program, UnrolledSeriesSolveTheEquations) {
  for (unsigned seed = 0; seed < 20; ++seed) ExpectSeriesSolvesTheEquations(seed, 8, false);
}

TEST(Program, LoopedSeriesSolveTheEquations) {
  for (unsigned seed = 20; seed < 26; ++seed) ExpectSeriesSolvesTheEquations(seed, 200, true);
}

TEST(Program, JacobianMatchesFiniteDifferencesAndItsPattern) {
  int sparse = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    Comparison at(seed, 6, Kinds::kSmooth, 0);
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
