#pragma once

#include <string_view>

namespace malkus::gpu {

// A program that uses a Gpu must call RunGpuProcess() if this is its only argument.
inline constexpr std::string_view kGpuArgument = "--gpu-process";

// The helper's side: it starts the first GPU that the driver shows, and carries out orders.
[[noreturn]] void RunGpuProcess();

}  // namespace malkus::gpu
