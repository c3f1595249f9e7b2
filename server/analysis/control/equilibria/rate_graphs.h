#pragma once

#include <span>
#include <vector>

#include "server/engine/system/system.h"

// Graphs derived from a system's rates.
namespace malkus::control {

// Rewrites the tables in the rates and definitions as searches in arrays, which can be
// differentiated. The arrays become parameters, and each search is named in the definitions.
engine::System WithTablesSpelledOut(engine::System system);

// Whether each rate is a constant plus a linear function of the states.
bool IsAffine(const engine::System& system);

// For each root, a running bound on its rounding error, in units of ε: the size of each varying
// intermediate result, times the root's sensitivity to it. A root below that is as good as zero.
std::vector<expr::NodeId> RoundingBounds(expr::Graph& graph, std::span<const expr::NodeId> roots);

}  // namespace malkus::control
