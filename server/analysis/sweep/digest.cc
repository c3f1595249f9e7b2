#include "server/analysis/sweep/digest.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

namespace malkus::sweep {
namespace {

// Knots are about this angle apart at most, where the share of the values below one is
// (1 - cos angle)/2. That is 0.8 % of them at the median, and 0.3 % at the 5th percentile.
constexpr double kWidestAngle = std::numbers::pi / 200;

}  // namespace

// A known knot's rank grows by an exact count. Only that of a new one is an estimate.
void Digest::Add(std::span<const double> values) {
  const std::vector<Knot> known = std::exchange(knots_, {});
  is_new_.clear();
  auto next = known.begin();
  double taken = 0;
  const auto put = [&](double value, double rank, bool is_new) {
    knots_.push_back({value, rank + taken});
    is_new_.push_back(is_new);
  };
  for (const double value : values) {
    for (; next != known.end() && next->value <= value; ++next) put(next->value, next->rank, false);
    double below = next == known.end() ? count_ : 0;
    if (next != known.begin() && next != known.end()) {
      const Knot& last = next[-1];
      const double share =
          static_cast<double>((0.0L + value - last.value) / (0.0L + next->value - last.value));
      below = std::lerp(last.rank + 1, next->rank, share);
    }
    put(value, below, true);
    ++taken;
  }
  for (; next != known.end(); ++next) put(next->value, next->rank, false);
  count_ += taken;
}

// Known knots stay unless they crowd, and new ones only fill the gaps that have grown too wide.
void Digest::Compress() {
  if (knots_.size() < 2) return;
  const auto angle = [&](std::size_t i) {
    return std::acos(1 - 2 * knots_[i].rank / (count_ - 1));
  };
  std::vector<std::size_t> known;
  for (std::size_t i = 0; i < knots_.size(); ++i) {
    if (is_new_[i] && i > 0 && i + 1 < knots_.size()) continue;
    if (known.size() >= 2 && angle(i) - angle(known.end()[-2]) < 0.75 * kWidestAngle)
      known.pop_back();
    known.push_back(i);
  }
  std::vector<Knot> kept = {knots_[0]};
  for (std::size_t k = 1; k < known.size(); ++k) {
    const double end = angle(known[k]);
    double last = angle(known[k - 1]);
    for (std::size_t i = known[k - 1] + 1; i < known[k] && end - last > kWidestAngle; ++i) {
      if (angle(i) - last < kWidestAngle / 2) continue;
      kept.push_back(knots_[i]);
      last = angle(i);
    }
    kept.push_back(knots_[known[k]]);
  }
  kept.shrink_to_fit();
  knots_ = std::move(kept);
  is_new_ = std::vector<bool>();
}

double Digest::Percentile(double percent) const {
  const double rank = percent / 100 * (count_ - 1);
  const auto above = std::ranges::upper_bound(knots_, rank, {}, &Knot::rank);
  const Knot& below = above[-1];
  if (above == knots_.end()) return below.value;
  return std::lerp(below.value, above->value, (rank - below.rank) / (above->rank - below.rank));
}

}  // namespace malkus::sweep
