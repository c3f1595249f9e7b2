#include "server/solve/step_sizes.h"

namespace malkus::solve {

int TaylorOrderFor(double rtol) {
  // Jorba and Zou (2005) find -ln(tol)/2 + 1 best when arithmetic is all that a step costs.
  return std::clamp(static_cast<int>(std::ceil(2 - std::log(rtol) / 2)), 6, codegen::kHighestOrder);
}

double StepSizes::Shorten(double h, double t, double error, int order) {
  const double factor = std::isnan(error) ? 0 : expr::RoughRoot(order + 1)(error);
  return ceiling_ = Allowed((t + h * std::clamp(0.8 * factor, 0.1, 0.6)) - t, t);
}

// A stiff mode hovers at the stability limit z = h|λ|, with its last terms at the tolerance and
// none above e^z/√z of it. A step limited by accuracy has middle terms near 1/√rtol tolerances, far
// more.
bool StepSizes::LooksStiff(double h, const TableView& table, const Problem& problem) const {
  if (h <= allowed_ / kStepGrowth) return false;
  const int order = table.layout.order;
  const double z = StabilityLimit(order);
  const double most = 0.5 * std::exp(z) / std::sqrt(z);
  for (const int k : {order / 2, order / 2 + 1}) {
    const double power = std::pow(allowed_, k);
    for (const codegen::Block& block : table.layout.states.blocks) {
      for (std::int64_t i = block.offset; i < block.offset + block.count(); ++i) {
        const double tolerance = problem.Tolerance(std::abs(table.At(0, i)));
        if (!(std::abs(table.Coefficient(k, i)) * power <= most * tolerance)) return false;
      }
    }
  }
  return true;
}

}  // namespace malkus::solve
