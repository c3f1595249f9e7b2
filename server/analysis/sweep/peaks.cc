#include "server/analysis/sweep/peaks.h"

#include <algorithm>
#include <cmath>

namespace malkus::sweep {
namespace {

// From one row to the next, the curvature near the peak of a sine with six rows a period falls to
// no less than 0, and with seven to a quarter. At a kink it is almost all in one or two rows.
constexpr double kLeastCurvatureRatio = 0.125;

// The height of the maximum near rows[peak], from three to five rows.
double PeakHeight(std::span<const PeakFinder::Sample> rows, std::size_t peak) {
  const std::size_t n = rows.size();
  const double spacing = rows[peak].t - rows[peak - 1].t;
  // Newton's divided differences, about the peak and in units of the spacing.
  std::array<double, 5> x{};
  std::array<double, 5> c{};
  for (std::size_t i = 0; i < n; ++i) {
    x[i] = (rows[i].t - rows[peak].t) / spacing;
    c[i] = rows[i].y - rows[peak].y;
  }
  for (std::size_t order = 1; order < n; ++order) {
    for (std::size_t i = n - 1; i >= order; --i) c[i] = (c[i] - c[i - 1]) / (x[i] - x[i - order]);
    if (order != 2) continue;
    const auto [sharpest, flattest] = std::ranges::minmax(std::span(c).subspan(2, n - 2));
    if (!(flattest < kLeastCurvatureRatio * sharpest)) return rows[peak].y;
  }

  // Newton's method on the slope. It starts within half a row, and doubles its digits each time.
  double height = 0;
  double at = 0;
  for (int iteration = 0; iteration < 5; ++iteration) {
    double value = c[n - 1];
    double slope = 0;
    double curvature = 0;
    for (std::size_t i = n - 1; i-- > 0;) {
      curvature = curvature * (at - x[i]) + 2 * slope;
      slope = slope * (at - x[i]) + value;
      value = value * (at - x[i]) + c[i];
    }
    height = std::max(height, value);
    if (!(curvature < 0)) break;
    at = std::clamp(at - slope / curvature, x[peak - 1], x[peak + 1]);
  }
  const double refined = rows[peak].y + height;
  return std::isfinite(refined) ? refined : rows[peak].y;
}

}  // namespace

void PeakFinder::Add(std::span<const double> t, std::span<const double> y) {
  for (std::size_t r = 0; r < y.size(); ++r) {
    const double before = rows_++ == 0 ? y[r] : window_[4].y;
    window_ = {window_[1], window_[2], window_[3], window_[4], {t[r], y[r]}};
    if (just_fell_) Keep(2);
    just_fell_ = rising_ && y[r] < before;
    if (y[r] != before) rising_ = y[r] > before;
  }
}

void PeakFinder::Keep(std::size_t later) {
  const std::size_t count = std::min<std::uint64_t>(rows_, 3 + later);
  const double height = PeakHeight(std::span(window_).last(count), count - 1 - later);
  if (kept_.size() < most_kept_) {
    kept_.push_back(height);
  } else {
    kept_[found_ % most_kept_] = height;
  }
  ++found_;
}

std::span<const double> PeakFinder::Finish() {
  if (just_fell_) Keep(1);
  if (omitted() > 0)
    std::ranges::rotate(kept_, kept_.begin() + static_cast<std::ptrdiff_t>(found_ % most_kept_));
  return kept_;
}

}  // namespace malkus::sweep
