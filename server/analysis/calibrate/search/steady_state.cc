#include "server/analysis/calibrate/search/steady_state.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/calibrate/search/tangent_state.h"
#include "server/engine/codegen/rewrite/tolerances.h"

namespace malkus::calibrate {
namespace {

// It is irrational, so that no round period is in step with the legs.
constexpr double kGrowthOfLegs = 10.295630140987;  // √106
constexpr int kMostLegs = 14;
// A leg's own errors add up to about so many tolerances.
constexpr double kTolerancesOfRest = 10;
// Rounding makes a conserved sum drift in proportion to the time, so a longer leg may change more.
// A variable that grows without end changes by far more than this share.
constexpr double kLargestChangeAtRest = 1e-4;
// A variable that decays to zero always changes by its own size, so it is judged by this share of
// its peak. One that is only rounding is judged by that share of the largest variable.
constexpr double kShareOfPeak = 1e-4;
constexpr double kShareOfLargest = 1e-14;
// Tangents need fewer digits. Those of an unstable state never rest, so the wait for them is short.
constexpr double kSlackOfTangents = 100;
constexpr int kMostLegsForTangents = 3;

}  // namespace

SteadyState::SteadyState(const engine::System& system, int size, const solve::RunOptions& options,
                         double duration)
    : system_(system),
      size_(size),
      rtol_(options.rtol),
      atol_(options.atol.value_or(0)),
      end_(kGrowthOfLegs * std::max(duration, 1.0)) {}

bool SteadyState::GoesOnFrom(const solve::Checkpoint& point) {
  const std::vector<double>& state = point.state;
  bool tangents_rest = true;
  if (legs_ > 0) {
    const double least = kTolerancesOfRest * rtol_;
    const double share =
        std::max(least, std::min(least * std::pow(kGrowthOfLegs, legs_ - 1), kLargestChangeAtRest));
    double largest = 0;
    for (int i = 0; i < size_; ++i) largest = std::max(largest, std::abs(state[i]));
    const auto excess = [&](int i, std::int64_t k) {
      const double size =
          std::max({std::abs(state[i]), std::abs(state[k]),
                    kShareOfPeak * point.peaks[i] / codegen::kHeadroom, kShareOfLargest * largest});
      return std::abs(state[k] - before_[k]) /
             (share * size + kTolerancesOfRest * atol_ + codegen::kToleranceAtZero);
    };
    worst_ = -1;
    for (int i = 0; i < size_; ++i) {
      if (excess(i, i) > (worst_ < 0 ? 1 : excess(worst_, worst_))) worst_ = i;
    }
    legs_at_rest_ = worst_ < 0 ? legs_at_rest_ + 1 : 0;
    ForEachSlope(system_, size_, [&](int i, int, std::int64_t k) {
      tangents_rest = tangents_rest && excess(i, k) <= kSlackOfTangents;
    });
  }
  before_ = state;
  end_ *= kGrowthOfLegs;
  return ++legs_ < kMostLegs &&
         (!is_reached() || (!tangents_rest && legs_at_rest_ < kMostLegsForTangents));
}

std::string SteadyState::restless() const {
  int element = worst_;
  for (const engine::Variable& each : system_.variables) {
    if (element < 0) break;
    if (element < expr::ElementCount(each.size))
      return engine::ElementPath(each.path, each.size, element);
    element -= expr::ElementCount(each.size);
  }
  return "";
}

}  // namespace malkus::calibrate
