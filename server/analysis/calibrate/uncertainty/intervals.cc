#include "server/analysis/calibrate/uncertainty/intervals.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "server/analysis/calibrate/search/descent.h"
#include "server/analysis/calibrate/search/weights.h"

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

// It rises as the square of the distance from the optimum, in standard errors.
double Deviance(const Problem& problem, const Fit& fit) {
  return problem.is_stated() ? 2 * NegativeLogPosterior(problem, fit) : SumOfSquares(problem, fit);
}

// On a logarithmic scale a bound stands for zero or infinity, so it is no end of an interval.
std::optional<double> EndWithinBounds(const Quantity& quantity, double scaled) {
  const auto& [name, guess, lower, upper, is_start, scale, prior, draws] = quantity;
  if (scale == Scale::kLinear) return std::clamp(scaled, lower, upper);
  if (scaled <= OnScale(scale, lower) || scaled >= OnScale(scale, upper)) return std::nullopt;
  return OffScale(scale, scaled);
}

// One side of one quantity's profile.
class Profile {
 public:
  Profile(Simulator& simulator, const Fit& optimum, const Covariance& covariance, Index j, int side)
      : simulator_(simulator),
        problem_(simulator.problem()),
        j_(j),
        side_(side),
        origin_(ScaledOf(optimum, j)),
        least_(Deviance(problem_, optimum)),
        entry_(covariance.entries[j]),
        follows_(covariance.follows.col(j)),
        inside_(optimum) {
    const auto slope = [&](Index i) { return SlopeOfScale(ScaleOf(i), optimum.values[i]); };
    width_ = entry_.half_width * slope(j);
    for (Index i = 0; i < follows_.size(); ++i) follows_[i] *= slope(i) / slope(j);
  }

  // Nothing if it stays flat.
  std::optional<double> End(double first_tolerance) {
    const Quantity& quantity = problem_.quantities[j_];
    const bool is_linear = quantity.scale == Scale::kLinear;
    const double bound = OnScale(quantity.scale, side_ < 0 ? quantity.lower : quantity.upper);
    const double room = side_ * (bound - origin_);
    if (room == 0) return std::nullopt;
    // A factor of e, or the value itself, is as far as a linear model can be trusted.
    const double unit = is_linear ? std::abs(origin_ != 0 ? origin_ : std::min(room, 1.0))
                                  : OnScale(quantity.scale, std::numbers::e);
    const double first = !(width_ > 0) ? unit : is_linear ? width_ : std::min(width_, unit);
    const double farthest = kFarthest * std::max(is_linear ? std::abs(origin_) : unit, first);
    // Heights are roots of the rise, and 1 at the end, so they are nearly linear in the distance.
    double near = 0;
    double near_height = 0;
    double far = std::numeric_limits<double>::infinity();
    double far_height = far;
    double distance = std::min(first, room);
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
    return EndWithinBounds(quantity, distance == room ? bound : origin_ + side_ * distance);
  }

 private:
  Scale ScaleOf(Index i) const { return problem_.quantities[i].scale; }
  double ScaledOf(const Fit& fit, Index i) const { return OnScale(ScaleOf(i), fit.values[i]); }

  // Infinite where the model fails.
  double HeightAt(double value) {
    const double way = value - ScaledOf(inside_, j_);
    std::optional<Fit> best;
    // The others either follow as the linear model says, or stay.
    for (const double share : {1.0, 0.0}) {
      Fit fit = inside_;
      for (Index i = 0; const Quantity& each : problem_.quantities) {
        const double scaled = i == j_ ? value : ScaledOf(inside_, i) + share * way * follows_[i];
        fit.values[i++] = std::clamp(OffScale(each.scale, scaled), each.lower, each.upper);
      }
      if (Refresh(simulator_, fit) || (best && Height(*best) <= Height(fit))) continue;
      best = std::move(fit);
      if (Height(*best) < 2) break;
    }
    if (!best) return std::numeric_limits<double>::infinity();
    Descent descent{std::vector(follows_.size(), false), 1e-3, 40};
    descent.fixed[j_] = true;
    descent.uses_secant = problem_.is_stated();
    Descend(simulator_, Coordinates(simulator_, *best, /*keeps_signs=*/false), descent, *best);
    const double height = Height(*best);
    if (height < 1) {
      for (Index i = 0; i < follows_.size() && way != 0; ++i)
        follows_[i] = (ScaledOf(*best, i) - ScaledOf(inside_, i)) / way;
      inside_ = *std::move(best);
    }
    return height;
  }

  double Height(const Fit& fit) const {
    const double root = std::sqrt(std::max(Deviance(problem_, fit) - least_, 0.0));
    return problem_.is_stated() ? root / kDeviationsOfInterval
                                : root * entry_.textbook / entry_.half_width;
  }

  Simulator& simulator_;
  const Problem& problem_;
  Index j_;
  double side_;
  double origin_;
  double least_;
  Covariance::Entry entry_;
  double width_ = 0;  // The half-width on the quantity's scale, or 0 if it has none.
  VectorXd follows_;
  Fit inside_;  // The farthest point that is known to lie inside.
};

}  // namespace

Uncertainty UncertaintyOf(Simulator& simulator, const Fit& fit, Profiles profiles) {
  using enum Interval::Standing;
  const std::vector<Quantity>& quantities = simulator.problem().quantities;
  std::vector<bool> is_at_bound;
  for (Index j = 0; const Quantity& each : quantities) {
    is_at_bound.push_back(fit.values[j] <= each.lower || fit.values[j] >= each.upper);
    ++j;
  }
  Uncertainty result{CovarianceOf(simulator, fit, is_at_bound)};
  std::vector<Index> profiled;
  for (Index j = 0; const Covariance::Entry& each : result.covariance.entries) {
    const double value = fit.values[j];
    if (each.is_redundant || is_at_bound[j] || !std::isfinite(each.half_width)) {
      result.intervals.push_back({is_at_bound[j] && !each.is_redundant ? kAtBound : kUndetermined});
      // Only stated noise says how far a profile must rise where the covariance is silent.
      if (profiles == Profiles::kAll && simulator.problem().is_stated()) profiled.push_back(j);
    } else {
      const double middle = OnScale(quantities[j].scale, value);
      const double width = each.half_width * SlopeOfScale(quantities[j].scale, value);
      result.intervals.push_back({kDetermined, EndWithinBounds(quantities[j], middle - width),
                                  EndWithinBounds(quantities[j], middle + width)});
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
  for (Index j = 0; j < fit.values.size(); ++j) {
    Interval& interval = result.intervals[j];
    if (interval.standing != kDetermined) continue;
    // Within bounds that the data do not narrow, they have determined nothing.
    const bool fills_bounds =
        interval.low == quantities[j].lower && interval.high == quantities[j].upper;
    const bool is_judged = simulator.problem().is_stated() || std::ranges::count(profiled, j) > 0;
    if (fills_bounds && is_judged) interval = {};
    if (!interval.low || !interval.high) interval.standing = kUndetermined;
  }
  return result;
}

}  // namespace malkus::calibrate
