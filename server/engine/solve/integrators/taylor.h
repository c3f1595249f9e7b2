#pragma once

#include <utility>

#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/integrators/step_sizes.h"

namespace malkus::solve {

// Advances y' = f(t, y) along the Taylor polynomial of y, of order P. The step h keeps
//
//   |y_k| h^k <= floor + rtol |y|   for k = P - 1 and P
//
// in every element. Because a series can mislead, the polynomial's slope at h is then compared with
// f there, and the step is shortened until they agree.
class TaylorIntegrator final : public Integrator {
 public:
  explicit TaylorIntegrator(Workspace workspace) : workspace_(std::move(workspace)) {}

  void Restart() override {}
  std::optional<double> Propose(double room, double next_row) override;
  std::optional<double> Advance(double h) override;
  Workspace& workspace() override { return workspace_; }

  bool LooksStiff(double h, const Problem& problem) const {
    return sizes_.LooksStiff(h, problem.grid().span - workspace_.point().elapsed(),
                             workspace_.view(), workspace_.point().floors().data(), problem.rtol());
  }
  // The step that the series allow at the point, or 0.
  double StepAllowed(double expected);
  StepSizes& sizes() { return sizes_; }

 private:
  Workspace workspace_;
  StepSizes sizes_;
};

}  // namespace malkus::solve
