#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace malkus::solve {

// A block of this many values stays in the CPU's second cache.
inline constexpr std::size_t kValuesInCache = 8192;

// A block of a trajectory, column by column. Column 0 is t.
class Rows {
 public:
  Rows(std::size_t columns, std::size_t capacity)
      : columns_(columns), capacity_(capacity), values_(columns * capacity) {}
  // With room for about that many values, one row at least, and no more rows than are `expected`
  // unless that is 0.
  static Rows Holding(std::size_t values, std::size_t columns, std::size_t expected) {
    const std::size_t rows = std::max<std::size_t>(1, values / columns);
    return {columns, expected == 0 ? rows : std::min(rows, expected)};
  }

  std::size_t columns() const { return columns_; }
  std::size_t capacity() const { return capacity_; }
  std::size_t count() const { return count_; }
  bool full() const { return count_ == capacity_; }
  std::span<const double> column(std::size_t c) const {
    return {values_.data() + c * capacity_, count_};
  }
  void Clear() { count_ = 0; }

  // A writer fills each column from here, then calls Extend().
  double* end_of_column(std::size_t c) { return values_.data() + c * capacity_ + count_; }
  void Extend(std::size_t rows) { count_ += rows; }

 private:
  std::size_t columns_;
  std::size_t capacity_;
  std::size_t count_ = 0;
  std::vector<double> values_;
};

}  // namespace malkus::solve
