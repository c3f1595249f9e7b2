#include "server/engine/solve/integrators/taylor.h"

namespace malkus::solve {

double TaylorIntegrator::StepAllowed(double expected) {
  workspace_.Expand();
  return StepSizes::Allowed(workspace_.Radius(expected), workspace_.point().elapsed());
}

std::optional<double> TaylorIntegrator::Propose(double room, double /*next_row*/) {
  workspace_.Expand();
  const double t = workspace_.point().elapsed();
  const double h = sizes_.Propose(workspace_.Radius(sizes_.Expected(room)), t, room);
  if (h == 0) return std::nullopt;
  const double resolved = workspace_.ResolvedPart(h, codegen::Slot::kDoubtOfRates);
  return resolved == h ? h : (t + resolved) - t;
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
