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
  // These two are inline, so that a step's length passes from kernel to kernel with no detour.
  [[gnu::always_inline]] std::optional<double> Propose(double room, double /*next_row*/) override {
    workspace_.Expand();
    const double t = workspace_.point().elapsed();
    const double h = sizes_.Propose(workspace_.Radius(sizes_.Expected(room)), t, room);
    if (h == 0) return std::nullopt;
    if (workspace_.IsPlainlyResolved(h)) return h;
    const double resolved = workspace_.SearchResolvedPart(h, codegen::Slot::kDoubtOfRates);
    return resolved == h ? h : (t + resolved) - t;
  }
  [[gnu::always_inline]] std::optional<double> Advance(double h) override {
    const double t = workspace_.point().elapsed();
    sizes_.Try(h);
    const double error = ErrorOfStep(t, h);
    if (!(error <= 1)) h = AdvanceLess(t, h, error);
    if (h == 0) return std::nullopt;
    return h;
  }
  Workspace& workspace() override { return workspace_; }

  bool LooksStiff(double h, const Problem& problem) const {
    return sizes_.LooksStiff(h, problem.grid().span - workspace_.point().elapsed(),
                             workspace_.view(), workspace_.point().floors().data(), problem.rtol());
  }
  // The step that the series allow at the point, or 0.
  double StepAllowed(double expected);
  StepSizes& sizes() { return sizes_; }

 private:
  [[gnu::always_inline]] double ErrorOfStep(double t, double h) {
    workspace_.Advance(h);
    workspace_.point().elapsed() = t + h;
    workspace_.Probe();
    return workspace_.Check();
  }
  // 0 if no step passes the check.
  double AdvanceLess(double t, double h, double error);

  Workspace workspace_;
  StepSizes sizes_;
};

}  // namespace malkus::solve
