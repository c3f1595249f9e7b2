#pragma once

#include "absl/status/statusor.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// The time that a live run's steps add up to.
//
// The sum is kept to twice the digits of a double, so it is off only by what the steps themselves
// were rounded by: half a rounding in all. The end is then the shortest decimal that is so near. So
// three steps of 0.1 end at 0.3, where a row and a tick of that time lie too.
class LiveTime {
 public:
  LiveTime(double t_start, double elapsed);

  double t_start() const { return t_start_; }
  const Problem::End& end() const { return end_; }

  // INVALID_ARGUMENT for a step back, and for what is no finite number. A step that is lost in the
  // rounding of the time leaves the end where it is.
  absl::StatusOr<LiveTime> After(double duration) const;
  absl::StatusOr<LiveTime> Until(double t) const;

 private:
  void MoveEnd(Problem::End end);

  double t_start_;
  double sum_;
  double error_ = 0;  // What `sum_` lacks.
  Problem::End end_;
};

}  // namespace malkus::solve
