#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "server/engine/codegen/kernels/program.h"
#include "server/engine/solve/state/workspace.h"
#include "server/engine/solve/switches/switches.h"

namespace malkus::codegen {

// A compiled system at some point, beside the plain evaluator of its rates as written.
class Comparison {
 public:
  static constexpr int kOrder = 6;

  Comparison(std::shared_ptr<const engine::System> system, unsigned seed, int order = kOrder)
      : problem_(std::move(system), *solve::Grid::Make(0.25, 1, 1), {.rtol = 1e-8, .atol = 1e-10}),
        program_(*Compile(problem_.structure(), {order})),
        point_(program_->system.point, problem_.first_floor()),
        workspace_(program_, problem_, point_) {
    for (std::size_t i = 0; i < point_.state().size(); ++i) {
      point_.state()[i] = std::sin(static_cast<double>(seed + 3 * i));
    }
    solve::Switches(program_->system, problem_, point_).Place(workspace_);
  }

  solve::Workspace& workspace() { return workspace_; }
  const Program& program() const { return *program_; }
  solve::Point& point() { return point_; }

  std::vector<double> PlainRates() const { return problem_.RatesAsWritten(point_); }

  // If every coefficient is right, the polynomial's slope misses the rate by a term of order h^P.
  void ExpectSeriesSolvesTheEquations() {
    workspace_.Expand();
    double h = std::min(0.1, workspace_.Radius(0.1));
    while (workspace_.has_guards() && !workspace_.Screen(h) && h > 1e-6) h /= 2;
    ASSERT_GT(h, 1e-4) << "in so short a step, rounding would hide a wrong coefficient";
    // Halving h divides it by 2^6, where a wrong coefficient would give 2^5 at most.
    EXPECT_LT(Defect(h / 2), Defect(h) / 45 + 1e-13);

    workspace_.Probe();
    EXPECT_LE(workspace_.Check(), 1);
    const std::vector<double> plain = PlainRates();
    point_.layout().state.ForEach([&](std::int64_t i) {
      EXPECT_NEAR(workspace_.At(program_->rates)[i], plain[i], 1e-11 * (1 + std::abs(plain[i])));
    });
  }

 private:
  double Defect(double h) {
    workspace_.Advance(h);
    point_.elapsed() = h;
    const std::vector<double> plain = PlainRates();
    double sum = 0;
    point_.layout().state.ForEach([&](std::int64_t i) {
      double slope = 0;
      for (int k = kOrder; k >= 1; --k) slope = slope * h + k * workspace_.view().Coefficient(k, i);
      sum += std::abs(slope - plain[i]);
    });
    return sum;
  }

  solve::Problem problem_;
  std::shared_ptr<const Program> program_;
  solve::Point point_;
  solve::Workspace workspace_;
};

}  // namespace malkus::codegen
