#pragma once

namespace malkus::gpu {

struct Options {
  // Only for a program that knows kGpuArgument.
  bool enabled = false;
  // Then the helper ends, which frees all that it holds on the GPU.
  double idle_seconds = 60;
  // For the driver to start, or to compile one routine.
  double compile_seconds = 300;
};

}  // namespace malkus::gpu
