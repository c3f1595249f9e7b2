#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/switches/guard_history.h"
#include "server/engine/solve/switches/modes.h"

namespace malkus::solve {

// All that a run knows of its guards, by their places.
struct Guards {
  // The system must outlive this.
  Guards(const codegen::SmoothSystem& system, const Problem& problem, Point& point)
      : switches(system.switches),
        problem(problem),
        point(point),
        sliding(point.guards(Point::PerGuard::kSliding)),
        values(point.guards(Point::PerGuard::kValue)),
        magnitudes(point.guards(Point::PerGuard::kMagnitude)),
        modes(system, problem, point),
        histories(values.size()),
        peaks(values.size()) {}

  const codegen::Switch& Of(std::int64_t place) const { return switches[modes.SwitchAt(place)]; }
  double Band(std::int64_t place) const { return histories[place].Band(magnitudes[place]); }
  double Tolerance(std::int64_t place) const {
    return problem.Tolerance(magnitudes[place] + codegen::kShareOfPeak * peaks[place]);
  }
  void WidenTolerance(std::int64_t place, double least) {
    if (!problem.relative()) return;
    peaks[place] = std::max(peaks[place], least / (codegen::kShareOfPeak * problem.rtol()));
  }
  // To be called at the start of each step.
  void NotePeaks() {
    if (!problem.relative()) return;
    for (std::size_t i = 0; i < peaks.size() / 2; ++i) peaks[i] = std::max(peaks[i], magnitudes[i]);
  }

  Fault FaultAt(Fault::Kind kind, std::int64_t place) const {
    return {kind, modes.SwitchAt(place), place % point.layout().guards.size() - Of(place).offset};
  }

  // A variable that is itself the guard is put exactly on the border, so that it reads 0, not
  // 1e-17.
  void SnapState(std::int64_t place, double value) {
    const codegen::Switch& each = Of(place);
    if (each.state_offset >= 0) point.state()[each.state_offset + place - each.offset] = value;
  }

  const std::vector<codegen::Switch>& switches;
  const Problem& problem;
  Point& point;
  std::span<double> sliding;
  std::span<double> values;
  std::span<double> magnitudes;
  Modes modes;
  std::vector<GuardHistory> histories;
  std::vector<double> peaks;  // Of the magnitudes, if the tolerance is relative.
};

}  // namespace malkus::solve
