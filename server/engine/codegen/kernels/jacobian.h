#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// How to assemble a Jacobian from its products with vectors. States are numbered as Layout::ForEach
// visits them. The unknowns follow in the system's order, and the residuals follow the rates.
struct JacobianPlan {
  bool dense = true;
  // If sparse: the pattern, column by column, with the states' diagonal in it,
  std::vector<std::int64_t> column_starts;
  std::vector<std::int64_t> rows;
  // and groups of columns that share no row, so that one product gives a whole group.
  std::vector<std::vector<int>> groups;
  // Nodes taken as constants, because they would couple too many states of a large model. The
  // matrix is then approximate, which may slow Newton's iteration but does not change its answer.
  std::vector<NodeId> held;
};

// Of the rates and residuals, by the states and unknowns.
JacobianPlan PlanJacobian(const SmoothSystem& system);
// Of the residuals alone, by the unknowns. It holds nothing.
JacobianPlan PlanJacobianOfResiduals(const SmoothSystem& system);

}  // namespace malkus::codegen
