#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "malkus/v1/sweep.pb.h"
#include "server/analysis/sweep/digest.h"
#include "server/engine/solve/state/grid.h"

namespace malkus::sweep {

// The percentiles over a sweep's runs, of each column at each time. It takes the results in their
// order, so no bit depends on how the runs were shared out.
class Bands {
 public:
  // The rows of so many runs are kept as they are, before they go into the digests.
  static constexpr std::uint64_t kExactRuns = 1024;
  // As many numbers' memory as a digest takes.
  static constexpr std::uint64_t kNumbersOfDigest = 1024;

  // `row_width` counts t.
  Bands(std::vector<double> percentiles, solve::Grid grid, std::size_t row_width);

  // A result or a part of one, with its rows. It polls.
  void Add(const v1::RunResult& result);

  // After the last result: the rows that some run has reached, and each one's numbers as in
  // SweepResponse.bands. It polls.
  std::size_t row_count() const { return row_count_; }
  std::vector<double> Row(std::size_t row) const;

 private:
  // The values that a cell has among the kept runs, ascending.
  std::vector<double> KeptAt(std::size_t cell) const;

  const std::vector<double> percentiles_;
  const solve::Grid grid_;
  const std::size_t width_;
  std::size_t row_count_ = 0;
  std::vector<double> arriving_;           // The rows of the run whose result is not complete.
  std::vector<std::vector<double>> kept_;  // Run by run.
  std::vector<Digest> digests_;            // For each cell of the rows, once there are many runs.
};

}  // namespace malkus::sweep
