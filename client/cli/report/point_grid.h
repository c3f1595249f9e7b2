#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "client/cli/report/range.h"

namespace malkus::cli {

// Bins of one width, a power of two, that cover the numbers so far. The width doubles as needed, so
// the numbers fill at least half of the bins, and each old bin lies within one new bin.
class Bins {
 public:
  explicit Bins(int count) : count_(count) {}

  // True if the width had to grow.
  bool Cover(double value) {
    if (value >= range_.low && value <= range_.high) return false;
    range_ = Hull(range_, {value, value});
    const double before = density_;
    const double largest = std::max(-range_.low, range_.high);
    while (largest * density_ > 0x1p50 || last() - first() >= count_) density_ /= 2;
    return density_ != before;
  }

  int count() const { return count_; }
  Range range() const { return range_; }
  std::int64_t first() const { return BinOf(range_.low); }
  std::int64_t last() const { return BinOf(range_.high); }
  std::int64_t BinOf(double value) const {
    return static_cast<std::int64_t>(std::floor(value * density_));
  }
  // Bins are stored in a ring, so that none moves as the range grows.
  std::size_t Place(std::int64_t bin) const {
    return static_cast<std::size_t>((bin % count_ + count_) % count_);
  }

 private:
  int count_;
  double density_ = 0x1p1000;  // Bins in one unit.
  Range range_ = kNoRange;
};

// Any number of finite points in bounded memory. The first few thousand are kept as they are.
// Beyond that, those in one cell of a fine grid become one, so that no outlier is lost.
//
// A Cell is what a point carries. It has Merge(other), and is empty() if default-constructed.
template <typename Cell>
class PointGrid {
 public:
  PointGrid(int columns, int rows, std::size_t most_exact)
      : x_(columns), y_(rows), most_exact_(most_exact) {}

  void Add(double x, double y, const Cell& cell) {
    Bins new_x = x_;
    Bins new_y = y_;
    const bool wider = new_x.Cover(x);
    const bool taller = new_y.Cover(y);
    if (exact() ? points_.size() == most_exact_ : wider || taller) {
      PointGrid coarser(new_x, new_y);
      ForEach([&](double old_x, double old_y, const Cell& old) { coarser.Put(old_x, old_y, old); });
      *this = std::move(coarser);
    }
    x_ = new_x;
    y_ = new_y;
    if (exact()) return points_.push_back({x, y, cell});
    Put(x, y, cell);
  }

  bool exact() const { return cells_.empty(); }
  bool empty() const { return exact() && points_.empty(); }
  Range x_range() const { return x_.range(); }
  Range y_range() const { return y_.range(); }

  // Calls visit(x, y, cell).
  void ForEach(const auto& visit) const {
    for (const Point& point : points_) visit(point.x, point.y, point.cell);
    if (exact()) return;
    const std::int64_t bottom = y_.first();
    const std::int64_t top = y_.last();
    for (std::int64_t i = x_.first(); i <= x_.last(); ++i) {
      const std::size_t column = x_.Place(i);
      for (std::int64_t j = bottom; j <= top; ++j) {
        const std::size_t row = y_.Place(j);
        const Cell& cell = cells_[column * y_.count() + row];
        if (!cell.empty()) visit(Middle(columns_[column]), Middle(rows_[row]), cell);
      }
    }
  }

 private:
  struct Point {
    double x;
    double y;
    Cell cell;
  };

  PointGrid(const Bins& x, const Bins& y)
      : x_(x),
        y_(y),
        cells_(static_cast<std::size_t>(x.count()) * y.count()),
        columns_(x.count(), kNoRange),
        rows_(y.count(), kNoRange) {}

  static double Middle(Range range) { return std::midpoint(range.low, range.high); }

  void Put(double x, double y, const Cell& cell) {
    const std::size_t column = x_.Place(x_.BinOf(x));
    const std::size_t row = y_.Place(y_.BinOf(y));
    cells_[column * y_.count() + row].Merge(cell);
    columns_[column] = Hull(columns_[column], {x, x});
    rows_[row] = Hull(rows_[row], {y, y});
  }

  Bins x_;
  Bins y_;
  std::size_t most_exact_ = 0;
  std::vector<Point> points_;
  std::vector<Cell> cells_;  // Column by column.
  // Of the points in each, so that the values of a grid that is coarser than this one stay exact.
  std::vector<Range> columns_;
  std::vector<Range> rows_;
};

}  // namespace malkus::cli
