#include "server/engine/solve/integrators/stiffness.h"

#include <algorithm>
#include <cmath>

namespace malkus::solve {

// The power method, on the state measured in tolerances. The first products only turn the vector
// towards the fastest modes, and an even number after them averages out a complex pair.
double SpectralRadius(Workspace& workspace, const Problem& problem) {
  constexpr int kWarmUp = 4;
  constexpr int kMeasured = 4;
  const codegen::Layout& layout = workspace.point().layout().state;
  const std::span<const double> state = workspace.point().state();
  double* const direction = workspace.At(workspace.program().direction);
  const double* const product = workspace.At(workspace.program().product);
  const auto tolerance = [&](std::int64_t i) { return problem.Tolerance(workspace.point(), i); };
  if (workspace.unknowns() != nullptr) workspace.unknowns()->Linearise();
  layout.ForEach([&](std::int64_t i) {
    const auto scrambled = static_cast<std::uint32_t>((i + 1) * (i + 1) * 2654435761U);
    direction[i] = (scrambled * 0x1p-31 - 1) * tolerance(i);
  });
  Unknowns* const unknowns = workspace.unknowns();
  double radius = 1;
  for (int round = 0; round < kWarmUp + kMeasured && radius > 0; ++round) {
    if (unknowns != nullptr) unknowns->FollowDirection();
    workspace.Call(workspace.program().kernels.jacobian_product);
    double growth = 0;
    layout.ForEach([&](std::int64_t i) {
      direction[i] = std::isfinite(product[i]) ? product[i] : 0;
      growth = std::max(growth, std::abs(direction[i]) / tolerance(i));
    });
    layout.ForEach([&](std::int64_t i) { direction[i] /= growth; });
    if (round >= kWarmUp || growth == 0) radius *= std::pow(growth, 1.0 / kMeasured);
  }
  std::fill_n(direction, state.size(), 0.0);
  if (unknowns != nullptr) unknowns->ClearDirection();
  return radius;
}

}  // namespace malkus::solve
