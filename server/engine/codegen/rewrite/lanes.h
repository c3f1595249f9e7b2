#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/kernel.h"
#include "server/engine/codegen/structure.h"

namespace malkus::codegen {

// The runs that go at once. Several vectors of them hide each other's latency.
inline constexpr int kRunsAtOnce = 16;

// Whether runs of the structure can share vectors: it is small, and has no arrays that vary.
bool FitsInLanes(const Structure& structure, int order);

// Whether a column could be undefined where the state is finite.
bool ColumnsMayBeUndefined(const Structure& structure);

// Turns kernels on scalars into kernels on kRunsAtOnce runs. What lay at offset i of a buffer then
// lies at i * kRunsAtOnce + lane. Returns the constants that depend on the varied parameters, for
// which each lane has a place. Offsets are those before widening, as are the ones `work` hands out.
std::vector<Store> Widen(Graph& graph, std::span<const int> varied, std::span<KernelSource> sources,
                         Allocator& work);

}  // namespace malkus::codegen
