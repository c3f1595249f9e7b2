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

// Adds the GPU's kernel, which does run r in thread r, whose slot s is slots[s*count + r]:
//
//   runs(double* slots, const double* uniforms, int64 count, int64 fuel, uint32* unfinished)
//
// It sets *unfinished to 1 if a run has not ended. The first scalar uniforms, up to
// kMostGpuConstants, are read from the array `constants`.
void EmitForGpu(llvm::Module& module, const Routine& routine);

}  // namespace malkus::codegen
