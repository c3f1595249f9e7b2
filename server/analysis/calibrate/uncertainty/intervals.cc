#include "server/analysis/calibrate/uncertainty/intervals.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/calibrate/search/descent.h"

namespace malkus::calibrate {
namespace {

// A model may be far from linear over an interval that is this share of the value.
constexpr double kWideShare = 0.3;
// The linear end stands if the profile there says so to within this share, and a profiled end is
// found to within that one.
constexpr double kLinearEnough = 0.15;
constexpr double kFoundEnough = 0.002;
// A profile that has not risen enough at so many times the value, or the half-width, never will.
constexpr double kFarthest = 100;
constexpr int kPointsOfProfile = 30;

// One side of one quantity's profile.
class Profile {
 public:
  Profile(Simulator& simulator, const Fit& optimum, const Covariance& covariance, Index j, int side)
      : simulator_(simulator),
        problem_(simulator.problem()),
        j_(j),
        side_(side),
        origin_(optimum.values[j]),
        least_(SumOfSquares(problem_, optimum)),
        entry_(covariance.entries[j]),
        follows_(covariance.follows.col(j)),
        inside_(optimum) {}

  // Nothing if it stays flat.
  std::optional<double> End(double first_tolerance) {
    const Quantity& quantity = problem_.quantities[j_];
    const double room = side_ * ((side_ < 0 ? quantity.lower : quantity.upper) - origin_);
    const double farthest = kFarthest * std::max(std::abs(origin_), entry_.half_width);
    // Heights are roots of the rise, and 1 at the end, so they are nearly linear in the distance.
    double near = 0;
    double near_height = 0;
    double far = std::numeric_limits<double>::infinity();
    double far_height = far;
    double distance = std::min(entry_.half_width, room);
    for (int point = 0; point < kPointsOfProfile; ++point) {
      const double height = HeightAt(origin_ + side_ * distance);
      if (std::abs(height - 1) <= (point == 0 ? first_tolerance : kFoundEnough)) break;
      (height < 1 ? near : far) = distance;
      (height < 1 ? near_height : far_height) = height;
      if (near == room || far - near <= kFoundEnough * near) break;
      if (near >= farthest) return std::nullopt;
      if (std::isinf(far)) {
        distance = std::min(room, near * std::clamp(1.1 / height, 1.1, 4.0));
      } else {
        const double share =
            std::isinf(far_height) ? 0.5 : (1 - near_height) / (far_height - near_height);
        distance = std::lerp(near, far,
                             std::clamp(share, point < 4 ? 0.02 : 0.25, point < 4 ? 0.98 : 0.75));
      }
    }
    return std::clamp(origin_ + side_ * distance, quantity.lower, quantity.upper);
  }

 private:
  // Infinite where the model fails.
  double HeightAt(double value) {
    std::optional<Fit> best;
    // The others either follow as the linear model says, or stay.
    for (const double share : {1.0, 0.0}) {
      Fit fit = inside_;
      fit.values += share * (value - fit.values[j_]) * follows_;
      fit.values[j_] = value;
      for (Index i = 0; const Quantity& each : problem_.quantities) {
        fit.values[i] = std::clamp(fit.values[i], each.lower, each.upper);
        ++i;
      }
      if (Refresh(simulator_, fit) || (best && Height(*best) <= Height(fit))) continue;
      best = std::move(fit);
      if (Height(*best) < 2) break;
    }
    if (!best) return std::numeric_limits<double>::infinity();
    Descent descent{std::vector(follows_.size(), false), 1e-3, 40};
    descent.fixed[j_] = true;
    Descend(simulator_, Coordinates(simulator_, *best, /*keeps_signs=*/false), descent, *best);
    const double height = Height(*best);
    if (height < 1) {
      if (value != inside_.values[j_])
        follows_ = (best->values - inside_.values) / (value - inside_.values[j_]);
      inside_ = *std::move(best);
    }
    return height;
  }

  double Height(const Fit& fit) const {
    const double rise = SumOfSquares(problem_, fit) - least_;
    return std::sqrt(std::max(rise, 0.0)) * entry_.textbook / entry_.half_width;
  }

  Simulator& simulator_;
  const Problem& problem_;
  Index j_;
  double side_;
  double origin_;
  double least_;
  Covariance::Entry entry_;
  VectorXd follows_;
  Fit inside_;  // The farthest point that is known to lie inside.
};

}  // namespace

Uncertainty UncertaintyOf(Simulator& simulator, const Fit& fit, Profiles profiles) {
  using enum Interval::Standing;
  const std::vector<Quantity>& quantities = simulator.problem().quantities;
  std::vector<bool> is_at_bound;
  for (Index j = 0; const Quantity& each : quantities) {
    is_at_bound.push_back(fit.values[j] == each.lower || fit.values[j] == each.upper);
    ++j;
  }
  Uncertainty result{CovarianceOf(simulator, fit, is_at_bound)};
  std::vector<Index> profiled;
  for (Index j = 0; const Covariance::Entry& each : result.covariance.entries) {
    const double value = fit.values[j];
    if (each.is_redundant || is_at_bound[j] || !std::isfinite(each.half_width)) {
      result.intervals.push_back({is_at_bound[j] && !each.is_redundant ? kAtBound : kUndetermined});
    } else {
      result.intervals.push_back({kDetermined,
                                  std::max(value - each.half_width, quantities[j].lower),
                                  std::min(value + each.half_width, quantities[j].upper)});
      const bool is_wide = each.half_width > kWideShare * std::abs(value);
      if (profiles == Profiles::kAll || (profiles == Profiles::kWhereNeeded && is_wide))
        profiled.push_back(j);
    }
    ++j;
  }
  simulator.executor().ForEach(2 * static_cast<int>(profiled.size()), [&](int job) {
    const Index j = profiled[job / 2];
    const int side = job % 2 == 0 ? -1 : 1;
    (side < 0 ? result.intervals[j].low : result.intervals[j].high) =
        Profile(simulator, fit, result.covariance, j, side)
            .End(profiles == Profiles::kAll ? kFoundEnough : kLinearEnough);
  });
  for (const Index j : profiled) {
    Interval& interval = result.intervals[j];
    // Within bounds that the data do not narrow, they have determined nothing.
    const bool fills_bounds =
        interval.low == quantities[j].lower && interval.high == quantities[j].upper;
    if (fills_bounds) interval = {};
    if (!interval.low || !interval.high) interval.standing = kUndetermined;
  }
  return result;
}

}  // namespace malkus::calibrate
