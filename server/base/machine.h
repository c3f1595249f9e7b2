#pragma once

#include <cstdint>
#include <string>

namespace malkus::base {

// What this process may use of the machine. A limit on any cgroup above its own counts too. `root`
// is where /proc and /sys are found.

// By its affinity mask and its quota. At least 1.
int AvailableCpus(const std::string& root = "");

// In bytes.
std::int64_t AvailableMemory(const std::string& root = "");

}  // namespace malkus::base
