#pragma once

#include "server/engine/codegen/series/expansion.h"
#include "server/engine/codegen/series/recurrences.h"

namespace malkus::codegen {

// The stages that fill the table's first row, and any later one. See Expand().
ExpansionSource ExpandLooped(SmoothSystem& system, const Recurrences& rules, bool integrates,
                             SeriesTable& table, Allocator& work);

}  // namespace malkus::codegen
