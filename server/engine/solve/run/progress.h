#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/solve/state/point.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// Tells a run that is getting nowhere from one that is merely long.
class Watchdog {
 public:
  Watchdog(const Problem& problem, const Point& point);

  // To be called once for each step, instant or round of events.
  bool IsStuck() { return --rounds_left_ == 0 && Review(); }

 private:
  bool Review();

  const Problem& problem_;
  const Point& point_;
  std::int64_t window_;
  std::int64_t rounds_left_;
  double time_ = 0;            // At the last review.
  std::vector<double> state_;  // At the last review that found it changed.
  double windows_ = 0;
  int quiet_windows_ = 0;
  int still_windows_ = 0;
};

}  // namespace malkus::solve
