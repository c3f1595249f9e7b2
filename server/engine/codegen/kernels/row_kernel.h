#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/kernels/program.h"

namespace malkus::codegen {

// The table's sums: the sums and elements of arrays that the columns need, and that are linear in
// the states and in the given accurate series.
std::vector<NodeId> SumsForColumns(const SmoothSystem& system, std::span<const NodeId> accurate);

// Either is empty if the program needs none.
struct RowKernels {
  KernelSource rows;
  KernelSource series;
};

// Sets the program's places for rows. Columns are computed, as they are written, from
// the values of the states, the sums and the `accurate` series at each row.
RowKernels WriteRowKernels(Program& program, std::span<const NodeId> accurate, int lanes,
                           Allocator& work);

}  // namespace malkus::codegen
