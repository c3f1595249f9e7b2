#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/engine/solve/switches/guards.h"

namespace malkus::solve {

// Keeps track of the roots whose base has come down to zero. Each is clamped, and its guard's
// region is widened by the boundary layer: see codegen/rewrite/singular_points.h.
class RootEdges {
 public:
  explicit RootEdges(Guards& guards) : guards_(guards) {}

  // The base may then stray below zero by the solver's error, but no further.
  std::optional<Fault> Meet(std::int64_t place);
  // A base that is well clear of zero again is watched for its next arrival there.
  void Leave();
  bool any() const { return !at_edge_.empty(); }

 private:
  Guards& guards_;
  std::vector<std::int64_t> at_edge_;
};

}  // namespace malkus::solve
