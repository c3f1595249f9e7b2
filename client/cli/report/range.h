#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

namespace malkus::cli {

struct Range {
  double low = 0;
  double high = 0;
};

// It holds nothing.
inline constexpr Range kNoRange{std::numeric_limits<double>::infinity(),
                                -std::numeric_limits<double>::infinity()};

// The least range that holds both.
inline Range Hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// The least range that holds the finite values of them all.
inline Range RangeOf(const std::vector<std::span<const double>>& columns) {
  Range range = kNoRange;
  for (const std::span<const double> column : columns) {
    for (const double value : column) {
      if (std::isfinite(value)) range = Hull(range, {value, value});
    }
  }
  return range;
}

}  // namespace malkus::cli
