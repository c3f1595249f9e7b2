#pragma once

#include "server/engine/codegen/kernels/program.h"

namespace malkus::codegen {

// A condition that holds only if no column is undefined anywhere on [0, h], while the state is
// finite. It is the literal 1 if none ever can be.
NodeId ColumnsAreDefined(Program& program);

}  // namespace malkus::codegen
