#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "server/engine/solve/state/rows.h"

namespace malkus::service {

// Thins a run's rows for a plot. Of R rows and N intervals, row i lies in interval floor(i*N/R).
// Kept are the first row, the last, and in each interval the first rows at which a column other
// than t has its minimum or its maximum. So what is kept does not depend on how the rows arrive.
class Thinner {
 public:
  Thinner(std::size_t columns, std::int64_t rows, std::int64_t intervals);

  // Appends to `kept` the rows whose interval is complete. `last` says that no more will come,
  // even if more were expected. `kept` needs room for these rows and most_held() more.
  void Add(const solve::Rows& rows, bool last, solve::Rows& kept);

  std::size_t most_held() const;

 private:
  struct Extreme {
    double value = 0;
    std::int64_t row = -1;  // None so far.
  };

  std::int64_t EndOfInterval(std::int64_t row) const;
  void FindExtremes(const solve::Rows& rows, std::size_t begin, std::size_t end);
  // The rows of the extremes and `extra` (if not -1), ascending.
  std::vector<std::int64_t> Candidates(std::int64_t extra) const;
  void Keep(std::int64_t row, const solve::Rows& rows, solve::Rows& kept);
  void EndInterval(std::int64_t extra, const solve::Rows& rows, solve::Rows& kept);
  void Hold(const solve::Rows& rows);

  const std::size_t columns_;
  const std::int64_t rows_;
  const std::int64_t intervals_;
  const std::int64_t longest_interval_;
  std::int64_t offset_ = 0;  // The index of the first row of the block in hand.
  std::int64_t interval_end_;
  std::int64_t last_kept_ = -1;
  std::vector<Extreme> extremes_;                     // A minimum and a maximum for each column.
  std::map<std::int64_t, std::vector<double>> held_;  // Rows of earlier blocks that may be kept.
};

}  // namespace malkus::service
