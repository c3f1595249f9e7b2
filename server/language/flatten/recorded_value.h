#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/engine/system/system.h"

namespace malkus::language {

// The node of the column with that name, or kNoNode: a port that lacks a value has no column.
expr::NodeId ColumnOf(const engine::System& system, const std::string& name);

// The columns of a recorded matrix: "A[0,0]" and so on. None for anything else.
std::span<const engine::Named> ColumnsOfMatrix(const engine::System& system,
                                               const std::string& name);
// Their names, or else that name alone.
std::vector<std::string> PartsOfColumn(const engine::System& system, const std::string& name);

// The elements of a node that does not vary.
std::vector<double> ConstantValues(const engine::System& system, expr::NodeId node);

}  // namespace malkus::language
