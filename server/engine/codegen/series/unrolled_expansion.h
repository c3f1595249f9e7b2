#pragma once

#include "server/engine/codegen/series/recurrences.h"
#include "server/engine/codegen/series/series_table.h"

namespace malkus::codegen {

// The stage that fills the whole table, with code of its own for each order. See Expand().
Stage ExpandUnrolled(SmoothSystem& system, const Recurrences& rules, int given_orders,
                     SeriesTable& table, Allocator& work);

}  // namespace malkus::codegen
