#include "server/solve/taylor.h"

namespace malkus::solve {

double TaylorIntegrator::StepAllowed() {
  workspace_.Expand();
  return StepSizes::Allowed(workspace_.Radius(), workspace_.point().elapsed());
}

std::optional<double> TaylorIntegrator::Propose(double room, double /*next_row*/) {
  workspace_.Expand();
  const double h = sizes_.Propose(workspace_.Radius(), workspace_.point().elapsed(), room);
  return h > 0 ? std::optional(h) : std::nullopt;
}

std::optional<double> TaylorIntegrator::Advance(double h) {
  const double t = workspace_.point().elapsed();
  sizes_.Try(h);
  while (h > 0) {
    workspace_.Advance(h);
    workspace_.point().elapsed() = t + h;
    workspace_.Probe();
    const double error = workspace_.Check();
    if (error <= 1) return h;
    h = sizes_.Shorten(h, t, error, workspace_.table().order);
  }
  workspace_.Retreat();
  return std::nullopt;
}

}  // namespace malkus::solve
