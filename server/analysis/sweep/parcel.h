#pragma once

#include <cstddef>
#include <vector>

#include "malkus/v1/sweep.pb.h"

namespace malkus::sweep {

// Results that travel together.
struct Parcel {
  // Two fit into a message. The most maxima that one column may have take 80 KB.
  static constexpr std::size_t kMostBytes = 96 << 10;

  std::vector<v1::RunResult> results;
  std::size_t bytes = 0;  // On the wire.

  std::size_t memory() const { return bytes + results.size() * 2 * sizeof(v1::RunResult); }
};

// Moves a result to the end of the parcels, in parts if it is too large for one.
void Pack(v1::RunResult& result, std::vector<Parcel>& parcels);

}  // namespace malkus::sweep
