#include "server/analysis/sweep/step_response.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace malkus::sweep {
namespace {

constexpr double kRiseFrom = 0.1;
constexpr double kRiseTo = 0.9;
constexpr double kSettledWithin = 0.02;
// A signal that comes back to within this share of its excursion has made no step.
constexpr double kLeastStep = 1e-6;
// A signal has settled if it stays in the band for this share of the time that it took to get
// there, which is 5.7 time constants of a lag in all. Or else the last tenth of its run is so flat.
constexpr double kLeastStay = 0.5;
constexpr double kFlatWithin = 1e-3;
// Half of the rows make four times the error, so a measure that they change by less than this share
// is right to about 1 %. An overshoot may also change by so many percent of the step.
constexpr double kResolvedWithin = 0.03;
constexpr double kNegligibleOvershoot = 0.05;

// Takes the signal to be straight between its rows.
StepResponse MeasureStep(std::span<const double> t, std::span<const double> y, bool must_settle) {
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
  const double arrival = passing(settled, border);
  const auto is_flat = [&](double value) {
    return std::abs((value - y.back()) / step) <= kFlatWithin;
  };
  if (must_settle && t.back() - arrival < kLeastStay * (arrival - first_passing(kRiseFrom)) &&
      !std::ranges::all_of(y.last(y.size() / 10 + 2), is_flat))
    return {};
  return {.overshoot = 100 * std::abs(((step > 0 ? greatest : least) - y.back()) / step),
          .rise = first_passing(kRiseTo) - first_passing(kRiseFrom),
          .settling = arrival - t.front()};
}

// The first and last values, and every second one from `first` on.
std::vector<double> EverySecond(std::span<const double> all, std::size_t first) {
  std::vector<double> half = {all.front()};
  for (std::size_t row = first; row + 1 < all.size(); row += 2) half.push_back(all[row]);
  half.push_back(all.back());
  return half;
}

}  // namespace

StepResponse StepResponseOf(std::span<const double> t, std::span<const double> y) {
  StepResponse step = MeasureStep(t, y, /*must_settle=*/true);
  if (std::isnan(step.rise)) return {};
  const auto confirm = [](double& fine, double coarse, double slack) {
    if (!(std::abs(fine - coarse) <= kResolvedWithin * fine + slack)) fine = NAN;
  };
  for (const std::size_t first : {1, 2}) {
    const StepResponse coarse = MeasureStep(EverySecond(t, first), EverySecond(y, first), false);
    confirm(step.overshoot, coarse.overshoot, kNegligibleOvershoot);
    confirm(step.rise, coarse.rise, 0);
    confirm(step.settling, coarse.settling, 0);
  }
  // Rows that miss the rise can miss a whole peak.
  if (std::isnan(step.rise)) step.overshoot = NAN;
  return step;
}

}  // namespace malkus::sweep
