#include "server/analysis/sweep/bands.h"

#include <algorithm>
#include <utility>

#include "server/base/poll.h"

namespace malkus::sweep {

Bands::Bands(std::vector<double> percentiles, solve::Grid grid, std::size_t row_width)
    : percentiles_(std::move(percentiles)), grid_(std::move(grid)), width_(row_width) {}

void Bands::Add(const v1::RunResult& result) {
  arriving_.insert(arriving_.end(), result.rows().begin(), result.rows().end());
  if (result.continued()) return;
  std::vector<double> rows = std::exchange(arriving_, {});
  if (result.has_failure() || rows.empty()) return;
  // An event that stops a run writes a row of its own.
  const auto last = static_cast<std::int64_t>(rows.size() / width_) - 1;
  const double due = last < grid_.last_row ? grid_.Time(last) : grid_.t_end;
  if (result.stopped() && rows[last * width_] != due) rows.resize(last * width_);
  if (kept_.size() == kExactRuns) {
    digests_.resize(row_count_ * width_);
    for (std::size_t cell = 0; cell < digests_.size(); ++cell) {
      if (cell % width_ == 0) continue;
      digests_[cell].Add(KeptAt(cell));
      digests_[cell].Compress();
    }
    kept_.clear();
  }
  row_count_ = std::max(row_count_, rows.size() / width_);
  rows.shrink_to_fit();
  kept_.push_back(std::move(rows));
}

std::vector<double> Bands::KeptAt(std::size_t cell) const {
  base::Poll();
  std::vector<double> values;
  values.reserve(kept_.size());
  for (const std::vector<double>& rows : kept_) {
    if (cell < rows.size()) values.push_back(rows[cell]);
  }
  std::ranges::sort(values);
  return values;
}

std::vector<double> Bands::Row(std::size_t row) const {
  const auto number = static_cast<std::int64_t>(row);
  std::vector<double> numbers = {number < grid_.last_row ? grid_.Time(number) : grid_.t_end, 0};
  for (std::size_t cell = row * width_ + 1; cell < (row + 1) * width_; ++cell) {
    Digest digest = cell < digests_.size() ? digests_[cell] : Digest();
    digest.Add(KeptAt(cell));
    numbers[1] = digest.count();
    for (const double percent : percentiles_) numbers.push_back(digest.Percentile(percent));
  }
  return numbers;
}

}  // namespace malkus::sweep
