#pragma once

#include <span>
#include <string>

#include "server/engine/codegen/llvm/schedule.h"

namespace llvm {
class Module;
}

namespace malkus::codegen {

// Adds to the module a function `name`, of type Kernel, that runs the stages in turn with vectors
// of `lanes` doubles. The code is written as it should run: it needs no optimisation passes.
void EmitKernel(llvm::Module& module, const std::string& name, const Graph& graph,
                std::span<const Schedule> stages, const Residents& residents, int lanes);

}  // namespace malkus::codegen
