#pragma once

#include "server/engine/expr/rewrite.h"
#include "server/engine/system/system.h"

namespace malkus::solve {

// Whether the operation makes or reads an array of that many elements as a whole.
bool SpansCopies(const expr::Graph& graph, expr::NodeId id, int copies);

// Of the nodes that the roots need, those that vary and cannot be computed from one copy alone,
// such as a sum over the copies or a neighbour's value. Every array of `copies` elements counts as
// one of the copies'.
expr::NodeSet CouplingNodes(const expr::Graph& graph, std::span<const expr::NodeId> roots,
                            int copies);

// The number of the system's copies, if they have events at instants of their own and can be solved
// apart. Else 0. They may read variables that they share, but must not change them.
int IndependentCopies(const engine::System& system);

// The rates, and the triggers and values of events.
std::vector<expr::NodeId> DynamicsOf(const engine::System& system);

}  // namespace malkus::solve
