#include "server/engine/solve/live/live_time.h"

#include <algorithm>
#include <cmath>

#include "server/engine/expr/text.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// The shortest decimal of up to 15 digits within a rounding of x, or else x. That was computed from
// itself and `term`, so the larger of the two decides what a rounding is.
double NearestDecimal(double x, double term = 0) {
  const double size = std::max(std::abs(x), std::abs(term));
  // Powers of ten are exact up to 1e22.
  for (double scale = 1; scale * size < 1e15 && scale <= 1e22; scale *= 10) {
    const double decimal = std::rint(x * scale) / scale;
    if (std::abs(decimal - x) <= kEpsilon * size) return decimal + 0.0;  // Never -0.
  }
  return x;
}

Problem::End EndAfter(double t_start, double elapsed) {
  return {elapsed, elapsed == 0 ? t_start : NearestDecimal(t_start + elapsed, t_start)};
}

}  // namespace

LiveTime::LiveTime(double t_start, double elapsed)
    : t_start_(t_start), sum_(elapsed), end_(EndAfter(t_start, elapsed)) {}

absl::StatusOr<LiveTime> LiveTime::After(double duration) const {
  if (!(duration >= 0) || std::isinf(duration)) {
    return absl::InvalidArgumentError("a step's duration must be finite and 0 or more, not " +
                                      expr::NumberText(duration));
  }
  // Knuth's two-sum.
  LiveTime later = *this;
  later.sum_ = sum_ + duration;
  const double added = later.sum_ - sum_;
  later.error_ += (sum_ - (later.sum_ - added)) + (duration - added);
  later.MoveEnd(EndAfter(t_start_, NearestDecimal(later.sum_ + later.error_)));
  return later;
}

absl::StatusOr<LiveTime> LiveTime::Until(double t) const {
  if (!(t >= end_.t - SameInstant(end_.t)) || std::isinf(t)) {
    return absl::InvalidArgumentError(expr::Cat("a step cannot end at t = ", expr::NumberText(t),
                                                ": the run is at t = ", expr::NumberText(end_.t),
                                                ", and goes only forward, by a finite time"));
  }
  LiveTime later = *this;
  later.MoveEnd({NearestDecimal(t - t_start_, t_start_), t});
  later.sum_ = later.end_.elapsed;
  later.error_ = 0;
  return later;
}

// A sum that has overflowed is taken too, for the caller to refuse.
void LiveTime::MoveEnd(Problem::End end) {
  if (!(end.elapsed <= end_.elapsed + 2 * SameInstant(end_.elapsed))) end_ = end;
}

}  // namespace malkus::solve
