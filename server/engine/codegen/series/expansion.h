#pragma once

#include "server/engine/codegen/series/recurrences.h"
#include "server/engine/codegen/series/series_table.h"

namespace malkus::codegen {

struct ExpansionSource {
  Stage first;       // Fills the table, or if the expansion is looped its first row.
  Stage next_order;  // If it is looped: fills the row that Buffer::kWindow points at.
};

// Writes the code that fills the series table, whose sections are given, and allocates the table.
//
// If `given_orders` is negative the states' series follow from their rates. Otherwise the caller
// puts polynomials of that degree in the table, and only the other series are computed.
//
// A small model has all its orders unrolled. A large one has one body for every order, and its sums
// over lower orders are left to one vector loop, so the code grows only with the model. So does one
// with unknowns, whose coefficients the caller solves for and puts in the table.
ExpansionSource Expand(SmoothSystem& system, int given_orders, bool may_loop, SeriesTable& table,
                       Allocator& work);

// The two ways between which it chooses.
Stage ExpandUnrolled(SmoothSystem& system, const Recurrences& rules, int given_orders,
                     SeriesTable& table, Allocator& work);
ExpansionSource ExpandLooped(SmoothSystem& system, const Recurrences& rules, bool integrates,
                             SeriesTable& table, Allocator& work);

}  // namespace malkus::codegen
