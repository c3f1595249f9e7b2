#pragma once

#include <span>

#include "server/engine/codegen/kernel.h"

namespace malkus::codegen {

// Makes one store of the scalars that a stage puts side by side, if any kernel loads them as a
// short array. A CPU cannot hand several stores on to one load, which would wait until all work
// before them is done.
void JoinScalarStores(Graph& graph, std::span<KernelSource> sources);

}  // namespace malkus::codegen
