#include "server/engine/solve/switches/modes.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

Modes::Modes(const codegen::SmoothSystem& system, const Problem& problem, const Point& point)
    : switches_(system.switches),
      switch_at_(system.point.guard_places()),
      breakpoints_(switches_.size()),
      modes_(point.guards(Point::PerGuard::kMode)),
      lower_(point.guards(Point::PerGuard::kLower)),
      upper_(point.guards(Point::PerGuard::kUpper)) {
  const expr::Evaluator::Leaves leaves = problem.ProgramLeaves(point);
  for (int i = 0; i < std::ssize(switches_); ++i) {
    const codegen::Switch& each = switches_[i];
    if (each.breakpoints != expr::kNoNode) breakpoints_[i] = leaves(system.graph[each.breakpoints]);
    for (std::int64_t place = each.offset; place < each.offset + expr::ElementCount(each.size);
         ++place) {
      const std::int64_t mix = place + system.point.guards.size();
      switch_at_[place] = switch_at_[mix] = i;
      upper_[mix] = 1;
      Enter(place, 0);
    }
  }
}

void Modes::Enter(std::int64_t place, double mode) {
  double& lower = lower_[place];
  double& upper = upper_[place];
  switch (Of(place).kind) {
    case Kind::kSign:
      lower = mode < 0 ? -kInfinity : 0;
      upper = mode > 0 ? kInfinity : 0;
      break;
    case Kind::kInteger:
      lower = mode;
      upper = mode + 1;
      break;
    case Kind::kInterval: {
      const std::span<const double> points = breakpoints_[switch_at_[place]];
      const auto above = static_cast<std::size_t>(mode);
      lower = above == 0 ? -kInfinity : points[above - 1];
      upper = above == points.size() ? kInfinity : points[above];
      break;
    }
    case Kind::kLeader:  // The array has one mode, at its first place.
      modes_[Of(place).offset] = mode;
      [[fallthrough]];
    case Kind::kRoot:
      lower = 0;
      upper = kInfinity;
      return;
  }
  modes_[place] = mode;
}

double Modes::ModeOf(std::int64_t place, double value, double band) const {
  switch (Of(place).kind) {
    case Kind::kSign:
      return value > band ? 1 : value < -band ? -1 : 0;
    case Kind::kInteger:
      return std::floor(value + std::min(band, 0.25));
    case Kind::kInterval: {
      const std::span<const double> points = breakpoints_[switch_at_[place]];
      return static_cast<double>(std::ranges::upper_bound(points, value + band) - points.begin());
    }
    default:
      return modes_[place];
  }
}

double Modes::Beyond(std::int64_t place, int direction) const {
  return Of(place).kind == Kind::kSign ? direction : modes_[place] + direction;
}

}  // namespace malkus::solve
