#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "server/base/poll.h"

namespace malkus::base {

// An array whose size a client decides. It asks the memory budget first, and polls while it touches
// the pages, which takes about a second a gigabyte.
inline std::vector<double> Zeros(std::size_t count) {
  constexpr std::size_t kAtOnce = 1 << 17;
  NeedMemory(count * sizeof(double));
  std::vector<double> zeros;
  zeros.reserve(count);
  for (; zeros.size() < count; Poll()) zeros.resize(std::min(count, zeros.size() + kAtOnce));
  return zeros;
}

}  // namespace malkus::base
