#pragma once

#include <string>

#include "server/engine/codegen/lanes/lowering.h"
#include "server/engine/codegen/lanes/setup.h"

namespace malkus::codegen::lanes {

// A run's routine, compiled for this CPU or for a GPU.
struct LaneCode {
  Routine::Sizes sizes;
  Uniforms uniforms;
  LaneKernel kernel = nullptr;
  std::string ptx;
};

}  // namespace malkus::codegen::lanes
