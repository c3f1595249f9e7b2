#include "server/engine/solve/switches/root_edges.h"

#include <algorithm>
#include <utility>

#include "server/engine/codegen/rewrite/singular_points.h"

namespace malkus::solve {

std::optional<Fault> RootEdges::Meet(std::int64_t place) {
  double allowed = codegen::kTolerancesBelowEdge * guards_.Tolerance(place);
  if (std::exchange(guards_.histories[place].landed, false)) {
    allowed = std::max(allowed, -4 * guards_.values[place]);
  }
  if (guards_.values[place] < -allowed / 2)
    return guards_.FaultAt(Fault::Kind::kOutsideRoot, place);
  if (guards_.modes.Bound(place, -1) == 0) at_edge_.push_back(place);
  guards_.modes.Bound(place, -1) = -allowed;
  if (guards_.values[place] < allowed) guards_.SnapState(place, 0);
  return std::nullopt;
}

void RootEdges::Leave() {
  std::erase_if(at_edge_, [&](std::int64_t place) {
    const bool clear = guards_.values[place] > -guards_.modes.Bound(place, -1);
    if (clear) guards_.modes.Bound(place, -1) = guards_.histories[place].slack = 0;
    return clear;
  });
}

}  // namespace malkus::solve
