#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "malkus/v1/sweep.pb.h"
#include "server/analysis/sweep/design.h"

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

// The results of runs that have nothing but their values and statistics, run after run.
struct PlainResults {
  Runs runs;
  std::span<const double> values;
  std::span<const double> statistics;
  bool stopped = false;
};

// Copies them to the end of the parcels. `packed` is that of v1::SweepRequest.
void Pack(const PlainResults& plain, bool packed, std::vector<Parcel>& parcels);

}  // namespace malkus::sweep
