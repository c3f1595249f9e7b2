#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "client/cli/report/plot.h"

namespace malkus::cli {

// Bins of one width, a power of two, that cover the numbers so far. The width doubles as needed, so
// the numbers fill at least half of the bins, and each old bin lies within one new bin.
class Bins {
 public:
  explicit Bins(int count) : count_(count) {}

  // True if the width had to grow.
  bool Cover(double value) {
    if (value >= range_.low && value <= range_.high) return false;
    range_ = {std::min(range_.low, value), std::max(range_.high, value)};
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
  double Middle(std::int64_t bin) const {
    return std::clamp((static_cast<double>(bin) + 0.5) / density_, range_.low, range_.high);
  }
  // Bins are stored in a ring, so that none moves as the range grows.
  std::size_t Place(std::int64_t bin) const {
    return static_cast<std::size_t>((bin % count_ + count_) % count_);
  }

 private:
  int count_;
  double density_ = 0x1p1000;  // Bins in one unit.
  Range range_{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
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
      std::vector<Cell> cells(static_cast<std::size_t>(x_.count()) * y_.count());
      ForEach([&](double old_x, double old_y, const Cell& old) {
        cells[PlaceOf(new_x, new_y, old_x, old_y)].Merge(old);
      });
      cells_ = std::move(cells);
      points_ = std::vector<Point>();
    }
    x_ = new_x;
    y_ = new_y;
    if (exact()) return points_.push_back({x, y, cell});
    cells_[PlaceOf(x_, y_, x, y)].Merge(cell);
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
      const Cell* column = &cells_[x_.Place(i) * y_.count()];
      for (std::int64_t j = bottom; j <= top; ++j) {
        if (const Cell& cell = column[y_.Place(j)]; !cell.empty())
          visit(x_.Middle(i), y_.Middle(j), cell);
      }
    }
  }

 private:
  struct Point {
    double x;
    double y;
    Cell cell;
  };

  static std::size_t PlaceOf(const Bins& xs, const Bins& ys, double x, double y) {
    return xs.Place(xs.BinOf(x)) * ys.count() + ys.Place(ys.BinOf(y));
  }

  Bins x_;
  Bins y_;
  std::size_t most_exact_;
  std::vector<Point> points_;
  std::vector<Cell> cells_;  // Column by column.
};

}  // namespace malkus::cli
