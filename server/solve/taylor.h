#pragma once

#include <utility>

#include "server/solve/integrator.h"

namespace malkus::solve {

// The order at which a step's cost, which grows as its square, buys the most at this tolerance.
int TaylorOrderFor(double rtol);

// The method of that order is stable for h|λ| up to about this.
inline double StabilityLimit(int order) { return 0.37 * order + 1.4; }

// Advances y' = f(t, y) along the Taylor polynomial of y, of order P. The step h keeps
//
//   |y_k| h^k <= atol + rtol |y_0|   for k = P - 1 and P
//
// in every element. Because a series can mislead, the polynomial's slope at h is then compared with
// f there, and the step is shortened until they agree.
class TaylorIntegrator final : public Integrator {
 public:
  explicit TaylorIntegrator(Workspace workspace) : workspace_(std::move(workspace)) {}

  void Restart(double /*longest*/) override {}
  std::optional<double> Propose(double room, double next_row) override;
  std::optional<double> Advance(double h) override;
  Workspace& workspace() override { return workspace_; }

  // Whether the last step, of size h, was limited by stability rather than by accuracy.
  bool LooksStiff(double h, const Problem& problem) const;
  // The step that the series allow at the point, or 0.
  double StepAllowed();

 private:
  Workspace workspace_;
  double allowed_ = 0;   // By the series of the last step,
  double proposed_ = 0;  // and as offered.
  double ceiling_ = 0;   // For the next step. 0 before the first.
};

}  // namespace malkus::solve
