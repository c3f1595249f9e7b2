#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/system/system.h"

namespace malkus::control {

// Takes out what has no place in a linearisation, and notes it. Draws become their means, start()
// becomes a number, and in a sampled model rounding is left out. If a few linear equations are all
// that keeps the system from being ordinary, they are solved in the graph.
absl::Status Idealize(engine::System& system, std::vector<std::string>& notes);

// Every place that holds a formula, but for start values.
std::vector<expr::NodeId*> PlacesOf(engine::System& system);
// A scalar node for each element of those.
std::vector<expr::NodeId> ScalarsOf(expr::Graph& graph, std::span<const expr::NodeId> nodes);
// A formula's value at the start, with 0 for what is delayed and first guesses for unknowns.
expr::NodeId AtStart(engine::System& system, expr::NodeId formula);

}  // namespace malkus::control
