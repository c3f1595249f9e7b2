#include "server/analysis/sweep/step_response.h"

#include <algorithm>
#include <cstddef>

namespace malkus::sweep {
namespace {

constexpr double kRiseFrom = 0.1;
constexpr double kRiseTo = 0.9;
constexpr double kSettledWithin = 0.02;
// A signal that comes back to within this share of its excursion has made no step.
constexpr double kLeastStep = 1e-6;

}  // namespace

StepResponse StepResponseOf(std::span<const double> t, std::span<const double> y) {
  const double step = y.back() - y.front();
  const auto [least, greatest] = std::ranges::minmax(y);
  if (!(std::abs(step) > kLeastStep * (greatest - least))) return {};
  const auto share = [&](std::size_t row) { return (y[row] - y.front()) / step; };
  // When the signal passes that level, on its way to the row.
  const auto passing = [&](std::size_t row, double level) {
    return std::lerp(t[row - 1], t[row], (level - share(row - 1)) / (share(row) - share(row - 1)));
  };
  const auto first_passing = [&](double level) {
    std::size_t row = 1;
    while (share(row) < level) ++row;
    return passing(row, level);
  };
  std::size_t settled = y.size() - 1;
  while (std::abs(share(settled - 1) - 1) <= kSettledWithin) --settled;
  const double border = 1 + std::copysign(kSettledWithin, share(settled - 1) - 1);
  return {.overshoot = 100 * std::abs(((step > 0 ? greatest : least) - y.back()) / step),
          .rise = first_passing(kRiseTo) - first_passing(kRiseFrom),
          .settling = passing(settled, border) - t.front()};
}

}  // namespace malkus::sweep
