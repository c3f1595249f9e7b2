#include "server/engine/solve/integrators/taylor.h"

namespace malkus::solve {

double TaylorIntegrator::StepAllowed(double expected) {
  workspace_.Expand();
  return StepSizes::Allowed(workspace_.Radius(expected), workspace_.point().elapsed());
}

double TaylorIntegrator::AdvanceLess(double t, double h, double error) {
  while ((h = sizes_.Shorten(h, t, error, workspace_.table().order)) > 0) {
    error = ErrorOfStep(t, h);
    if (error <= 1) return h;
  }
  workspace_.Retreat();
  return 0;
}

}  // namespace malkus::solve
