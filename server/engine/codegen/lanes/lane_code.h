#pragma once

#include "server/engine/codegen/lanes/lowering.h"
#include "server/engine/codegen/lanes/setup.h"

namespace malkus::codegen::lanes {

// A run's routine, compiled for this CPU.
struct LaneCode {
  Routine::Sizes sizes;
  Uniforms uniforms;
  LaneKernel kernel = nullptr;
};

}  // namespace malkus::codegen::lanes
