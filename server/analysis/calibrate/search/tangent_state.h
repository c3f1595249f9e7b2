#pragma once

#include <cstdint>
#include <span>

#include "server/engine/system/tangents.h"

namespace malkus::calibrate {

// The number of elements of the variables of a system with no tangents.
inline int StateSizeOf(const engine::System& system) {
  int size = 0;
  for (const engine::Variable& each : system.variables) size += expr::ElementCount(each.size);
  return size;
}

// Calls visit(i, j, k) for each of the model's own `size` elements i. Its derivative along the
// direction j is the element k of the state.
template <class Visit>
void ForEachSlope(const engine::System& system, int size, const Visit& visit) {
  const int directions = system.tangents.count();
  for (int first = 0;
       const auto& each : std::span(system.variables).first(system.tangents.variables)) {
    const int count = expr::ElementCount(each.size);
    for (int j = 0; j < directions; ++j) {
      for (int i = 0; i < count; ++i)
        visit(first + i, j, engine::TangentIndex(size, directions, first, count, i, j));
    }
    first += count;
  }
}

}  // namespace malkus::calibrate
