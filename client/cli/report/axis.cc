#include "client/cli/report/axis.h"

#include <algorithm>
#include <cmath>

#include "client/cli/io/text.h"

namespace malkus::cli {
namespace {

// Values beyond this are drawn as if they were this, or the length of a range could overflow.
constexpr double kLargest = 1e307;

// 1, 2 or 5 times a power of ten, near `rough`.
double RoundStep(double rough) {
  const double power = std::pow(10.0, std::floor(std::log10(rough)));
  const double lead = rough / power;
  return power * (lead < 1.5 ? 1 : lead < 3.5 ? 2 : lead < 7.5 ? 5 : 10);
}

}  // namespace

Axis::Axis(Range range, double margin, double from, double to, bool logarithmic)
    : logarithmic_(logarithmic), range_(range), from_(from), to_(to) {
  if (logarithmic) range_ = {std::log10(range.low), std::log10(range.high)};
  if (!std::isfinite(range_.low) || !std::isfinite(range_.high)) range_ = {0, 1};
  range_ = {std::clamp(range_.low, -kLargest, kLargest),
            std::clamp(range_.high, -kLargest, kLargest)};
  // A constant, or one that varies only by rounding, is drawn as a level line.
  const double size = std::max(std::abs(range_.low), std::abs(range_.high));
  const double length = range_.high - range_.low;
  const bool level = length <= 1e-13 * size || length < 1e-300;
  const double extra = !level ? margin * length : size > 1e-290 ? 0.1 * size : 1;
  range_ = {range_.low - extra, range_.high + extra};
  if (logarithmic) range_.high = std::min(range_.high, 308.25);  // The largest double.
}

double Axis::Pixel(double value) const {
  if (!std::isfinite(value)) return value;
  return Place(logarithmic_ ? std::log10(value) : std::clamp(value, -kLargest, kLargest));
}

double Axis::Place(double scaled) const {
  return from_ + (scaled - range_.low) / (range_.high - range_.low) * (to_ - from_);
}

std::vector<Axis::Tick> Axis::Ticks(double pixels_apart) const {
  const double count = std::max(std::abs(to_ - from_) / pixels_apart, 2.5);
  double step = RoundStep((range_.high - range_.low) / count);
  if (logarithmic_ && range_.high - range_.low >= 2) step = std::max(step, 1.0);
  // Enough digits to tell neighbours apart, and to write a number below a million in full.
  const double size = std::max(std::abs(range_.low), std::abs(range_.high));
  const int digits = std::max(static_cast<int>(std::ceil(std::log10(size / step))) + 1, 6);

  std::vector<Tick> ticks;
  const double first = std::ceil(range_.low / step - 1e-9);
  for (int i = 0; (first + i) * step <= range_.high + 1e-9 * step; ++i) {
    const double value = (first + i) * step + 0.0;  // The sum turns -0 into 0.
    const std::string label =
        logarithmic_ ? ShortNumber(std::pow(10.0, value), 3) : ShortNumber(value, digits);
    ticks.push_back({Place(value), label});
  }
  return ticks;
}

}  // namespace malkus::cli
