#include "server/engine/solve/integrators/step_sizes.h"

#include "server/engine/solve/integrators/stiffness.h"

namespace malkus::solve {

double StepSizes::Shorten(double h, double t, double error, int order) {
  const double factor = std::isnan(error) ? 0 : expr::RoughRoot(order + 1)(error);
  return ceiling_ = Allowed((t + h * std::clamp(0.8 * factor, 0.1, 0.6)) - t, t);
}

// A stiff mode hovers at the stability limit z = h|λ|, with its last terms at the tolerance and
// none above e^z/√z of it. A step limited by accuracy has middle terms near 1/√rtol tolerances, far
// more. At the edge of a root, rounding alone can hold the state still in steps of no length.
bool StepSizes::LooksStiff(double h, double time_left, const TableView& table, const double* floors,
                           double rtol) const {
  const auto terms_stay_below = [&](double tolerances, int k, double step) {
    const double power = std::pow(step, k);
    for (const codegen::Block& block : table.layout.states.blocks) {
      for (std::int64_t i = block.offset; i < block.offset + block.count(); ++i) {
        const double tolerance = floors[i] + rtol * std::abs(table.At(0, i));
        if (!(std::abs(table.Coefficient(k, i)) * power <= tolerances * tolerance)) return false;
      }
    }
    return true;
  };
  if (time_left > codegen::kStepsAtRest * h && terms_stay_below(1, 1, h)) return true;
  const int order = table.layout.order;
  const double z = StabilityLimit(order);
  const double most = 0.5 * std::exp(z) / std::sqrt(z);
  return time_left > codegen::kStepsWorthSaving * h && h > allowed_ / kStepGrowth &&
         terms_stay_below(most, order / 2, allowed_) &&
         terms_stay_below(most, order / 2 + 1, allowed_);
}

}  // namespace malkus::solve
