#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/analysis/calibrate/search/fit.h"
#include "server/analysis/calibrate/uncertainty/covariance.h"

namespace malkus::calibrate {

struct Interval {
  enum class Standing : std::uint8_t { kDetermined, kUndetermined, kAtBound };

  Standing standing = Standing::kDetermined;
  // An end is missing if the data allow any value on that side.
  std::optional<double> low;
  std::optional<double> high;
};

struct Uncertainty {
  Covariance covariance;
  std::vector<Interval> intervals;
};

// The 95 % intervals at an optimum that is weighed by its likelihood.
//
// The *profile* of a quantity is the least sum of squares for each of its values. An interval ends
// where that has risen by as much as a linear model's does at the covariance's half-width. Unless
// all are to be profiled, only the wide intervals are, and only if the linear model fails there.
// All of this happens on each quantity's scale.
enum class Profiles : std::uint8_t { kNone, kWhereNeeded, kAll };
Uncertainty UncertaintyOf(Simulator& simulator, const Fit& fit, Profiles profiles);

}  // namespace malkus::calibrate
