#include "server/service/handlers/thinning.h"

#include <algorithm>
#include <limits>
#include <span>

namespace malkus::service {
namespace {

// Each column can hold two rows, so memory grows with the square of their number. Beyond 256
// columns, shorter intervals keep it to this many values. They still give every extreme.
constexpr std::size_t kMostHeldValues = 2 * 256 * 256;

std::int64_t LongestInterval(std::size_t columns) {
  if (2 * columns * columns <= kMostHeldValues) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::max<std::size_t>(kMostHeldValues / columns, 1));
}

}  // namespace

Thinner::Thinner(std::size_t columns, std::int64_t rows, std::int64_t intervals)
    : columns_(columns),
      rows_(std::max<std::int64_t>(rows, 1)),
      intervals_(intervals),
      longest_interval_(LongestInterval(columns)),
      interval_end_(EndOfInterval(0)),
      extremes_(2 * (columns - 1)) {}

std::size_t Thinner::most_held() const {
  return std::min<std::size_t>(2 * columns_, longest_interval_);
}

void Thinner::Add(const solve::Rows& rows, bool last, solve::Rows& kept) {
  if (offset_ == 0 && rows.count() > 0) Keep(0, rows, kept);
  const std::int64_t end = offset_ + static_cast<std::int64_t>(rows.count());
  for (std::int64_t row = offset_; row < end;) {
    const std::int64_t stop = std::min(end, interval_end_);
    FindExtremes(rows, row - offset_, stop - offset_);
    row = stop;
    if (row < interval_end_) break;
    EndInterval(-1, rows, kept);
    interval_end_ = EndOfInterval(row);
  }
  last ? EndInterval(end - 1, rows, kept) : Hold(rows);
  offset_ = end;
}

std::int64_t Thinner::EndOfInterval(std::int64_t row) const {
  __extension__ using Wide = __int128;
  const Wide next = Wide{row} * intervals_ / rows_ + 1;
  const Wide end = (next * rows_ + intervals_ - 1) / intervals_;
  return static_cast<std::int64_t>(std::min(end, Wide{row} + longest_interval_));
}

void Thinner::FindExtremes(const solve::Rows& rows, std::size_t begin, std::size_t end) {
  for (std::size_t c = 1; c < columns_; ++c) {
    const std::span<const double> values = rows.column(c);
    Extreme low = extremes_[2 * c - 2];
    Extreme high = extremes_[2 * c - 1];
    if (low.row < 0) low = high = {values[begin], offset_ + static_cast<std::int64_t>(begin)};
    for (std::size_t i = begin; i < end; ++i) {
      if (values[i] < low.value) low = {values[i], offset_ + static_cast<std::int64_t>(i)};
      if (values[i] > high.value) high = {values[i], offset_ + static_cast<std::int64_t>(i)};
    }
    extremes_[2 * c - 2] = low;
    extremes_[2 * c - 1] = high;
  }
}

std::vector<std::int64_t> Thinner::Candidates(std::int64_t extra) const {
  std::vector<std::int64_t> rows = {extra};
  for (const Extreme& extreme : extremes_) rows.push_back(extreme.row);
  std::erase_if(rows, [this](std::int64_t row) { return row <= last_kept_; });
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

void Thinner::Keep(std::int64_t row, const solve::Rows& rows, solve::Rows& kept) {
  const double* held = row < offset_ ? held_.at(row).data() : nullptr;
  for (std::size_t c = 0; c < columns_; ++c) {
    *kept.end_of_column(c) = held != nullptr ? held[c] : rows.column(c)[row - offset_];
  }
  kept.Extend(1);
  last_kept_ = row;
}

void Thinner::EndInterval(std::int64_t extra, const solve::Rows& rows, solve::Rows& kept) {
  for (const std::int64_t row : Candidates(extra)) Keep(row, rows, kept);
  std::ranges::fill(extremes_, Extreme{});
}

// The block's last row may turn out to be the run's.
void Thinner::Hold(const solve::Rows& rows) {
  const std::vector<std::int64_t> candidates =
      Candidates(offset_ + static_cast<std::int64_t>(rows.count()) - 1);
  std::erase_if(held_, [&](const auto& entry) {
    return !std::ranges::binary_search(candidates, entry.first);
  });
  for (const std::int64_t row : candidates) {
    if (row < offset_) continue;
    std::vector<double>& values = held_[row];
    values.reserve(columns_);
    for (std::size_t c = 0; c < columns_; ++c) values.push_back(rows.column(c)[row - offset_]);
  }
}

}  // namespace malkus::service
