#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/state/point.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// The partition of each guard's values into regions, and the region that the point has each guard
// in. A guard is known by its place in the point's per-guard arrays.
class Modes {
 public:
  using Kind = codegen::Switch::Kind;

  // The system must outlive this.
  Modes(const codegen::SmoothSystem& system, const Problem& problem, const Point& point);

  // The number of the switch that a guard, or the mix beside it, belongs to.
  int SwitchAt(std::int64_t place) const { return switch_at_[place]; }

  double mode(std::int64_t place) const { return modes_[place]; }
  // The lower bound for direction -1, the upper for 1.
  double& Bound(std::int64_t place, int direction) const {
    return direction < 0 ? lower_[place] : upper_[place];
  }

  // Sets the mode, and the bounds that go with it.
  void Enter(std::int64_t place, double mode);
  double ModeOf(std::int64_t place, double value, double band) const;
  // The region across one of the present region's bounds. A sign skips 0.
  double Beyond(std::int64_t place, int direction) const;

 private:
  const codegen::Switch& Of(std::int64_t place) const { return switches_[switch_at_[place]]; }

  const std::vector<codegen::Switch>& switches_;
  std::vector<int> switch_at_;
  std::vector<std::span<const double>> breakpoints_;  // For each switch.
  std::span<double> modes_;
  std::span<double> lower_;
  std::span<double> upper_;
};

}  // namespace malkus::solve
