#pragma once

#include "server/codegen/expansion.h"
#include "server/codegen/recurrences.h"

namespace malkus::codegen {

// The stages that fill the table's first row, and any later one. See Expand().
ExpansionSource ExpandLooped(SmoothSystem& system, const Recurrences& rules, bool integrates,
                             SeriesTable& table, Allocator& work);

}  // namespace malkus::codegen
