#include "server/analysis/lyapunov/growth.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace malkus::lyapunov {
namespace {

// Fewer make the errors themselves uncertain, and more make neighbours correlated.
constexpr int kBatches = 16;

bool MayBeZero(const Exponent& each) { return std::abs(each.value) <= 3 * each.std_error; }

}  // namespace

Spectrum SpectrumOf(const std::vector<Growth>& marks, double from) {
  const Growth& first = *std::ranges::lower_bound(marks, from, {}, &Growth::t);
  const Growth& last = marks.back();
  const double span = last.t - first.t;
  std::vector<const Growth*> ends = {&first};
  for (const Growth& mark : marks) {
    if (mark.t - ends.back()->t >= 0.99 * span / kBatches || &mark == &last) ends.push_back(&mark);
  }
  Spectrum spectrum{first.t, last.t};
  for (std::size_t j = 0; j < last.logarithms.size(); ++j) {
    const double mean = (last.logarithms[j] - first.logarithms[j]) / span;
    double variance = 0;
    for (std::size_t b = 1; b < ends.size(); ++b) {
      const double length = ends[b]->t - ends[b - 1]->t;
      const double own = (ends[b]->logarithms[j] - ends[b - 1]->logarithms[j]) / length;
      variance += length / span * (own - mean) * (own - mean);
    }
    spectrum.exponents.push_back(
        {mean, std::sqrt(variance / std::max(static_cast<double>(ends.size()) - 2, 1.0))});
  }
  std::ranges::sort(spectrum.exponents, std::greater(), &Exponent::value);
  return spectrum;
}

std::optional<double> Spectrum::Doubt() const {
  double smallest = HUGE_VAL;
  for (const Exponent& each : exponents) {
    if (!MayBeZero(each)) smallest = std::min(smallest, std::abs(each.value));
  }
  if (std::isinf(smallest)) return std::nullopt;
  double doubt = 0;
  for (const Exponent& each : exponents)
    doubt =
        std::max(doubt, each.std_error / (MayBeZero(each) ? smallest / 3 : std::abs(each.value)));
  return doubt;
}

std::optional<double> Spectrum::Dimension(bool is_complete) const {
  double sum = 0;
  double count = 0;
  for (const Exponent& each : exponents) {
    const double value = MayBeZero(each) ? 0 : each.value;
    if (sum + value < 0) return count - sum / value;
    sum += value;
    ++count;
  }
  return is_complete ? std::optional(count) : std::nullopt;
}

}  // namespace malkus::lyapunov
