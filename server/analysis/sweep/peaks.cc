#include "server/analysis/sweep/peaks.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/sweep/peak_height.h"

namespace malkus::sweep {

void PeakFinder::Add(std::span<const double> t, std::span<const double> y) {
  for (std::size_t r = 0; r < y.size(); ++r) {
    const double before = rows_++ == 0 ? y[r] : window_[4].y;
    window_ = {window_[1], window_[2], window_[3], window_[4], {t[r], y[r]}};
    if (just_fell_) Offer(2);
    Follow(before);
    just_fell_ = rising_ && y[r] < before;
    if (y[r] != before) rising_ = y[r] > before;
  }
}

double PeakFinder::Ripple() const {
  return peak::kRippleInTolerances * (tolerances_.rtol * size_ + tolerances_.atol);
}

void PeakFinder::Offer(std::size_t later) {
  const double y = window_[4 - later].y;
  if (candidate_ ? y <= candidate_->y : y - valley_ <= Ripple()) return;
  std::array<double, 5> times{};
  std::array<double, 5> values{};
  for (std::size_t i = 0; i < 3 + later; ++i) {
    times[i] = window_[i + 2 - later].t;
    values[i] = window_[i + 2 - later].y;
  }
  candidate_ = {y, peak::Height(times, values, rows_ >= 3 + later, later == 2)};
}

void PeakFinder::Follow(double y) {
  size_ = std::max(size_, std::abs(y));
  valley_ = std::min(valley_, y);
  if (!candidate_ || candidate_->y - y <= Ripple()) return;
  if (kept_.size() < most_kept_) {
    kept_.push_back(candidate_->height);
  } else {
    kept_[found_ % most_kept_] = candidate_->height;
  }
  ++found_;
  candidate_.reset();
  valley_ = y;
}

std::span<const double> PeakFinder::Finish() {
  if (just_fell_) Offer(1);
  Follow(window_[4].y);
  if (omitted() > 0)
    std::ranges::rotate(kept_, kept_.begin() + static_cast<std::ptrdiff_t>(found_ % most_kept_));
  return kept_;
}

}  // namespace malkus::sweep
