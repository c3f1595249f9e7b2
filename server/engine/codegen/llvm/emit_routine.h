#pragma once

#include <string>

#include "server/engine/codegen/routine.h"

namespace llvm {
class Module;
}

namespace malkus::codegen {

// Adds to the module a LaneKernel for that many lanes, which are a multiple of a vector's `width`.
void EmitForLanes(llvm::Module& module, const std::string& name, const Routine& routine, int lanes,
                  int width);

}  // namespace malkus::codegen
