#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/indices.h"
#include "server/base/zeros.h"

namespace malkus::identify {

// The triangular factor R of a tall matrix [A b], taken in row by row. R has the same least
// squares as the matrix, in memory that does not grow with the rows. Householder reflections keep
// the condition number from being squared, and make the columns' scales irrelevant.
class Factor {
 public:
  // Rows are absorbed in blocks of this many.
  static constexpr std::size_t kWaitingRows = 120;

  // `columns` counts those of A.
  explicit Factor(std::size_t columns) : size_(columns + 1), r_(base::Zeros(size_ * size_)) {}

  // Takes columns() + 1 numbers that lie `stride` apart.
  void AddRow(const double* row, std::size_t stride = 1, double weight = 1);
  // Adds the rows behind another factor, each `count` times.
  void Add(const Factor& other, double count = 1);
  // Must follow the last addition.
  void Finish();

  std::size_t columns() const { return size_ - 1; }
  // Column columns() is b.
  double operator()(std::size_t row, std::size_t column) const { return r_[row * size_ + column]; }
  double ColumnNorm(std::size_t column) const;

  // The factor of those columns of A, and b. A ridge adds the rows sqrt(ridge) [I 0].
  Factor Subset(std::span<const int> columns, double ridge = 0) const;

  // The x that minimises |A x - b|. A column that those before it span gets 0.
  std::vector<double> Solve() const;
  double SquaredResidual() const { return r_.back() * r_.back(); }

 private:
  void Flush();

  std::size_t size_;
  std::vector<double> r_;
  std::vector<double> waiting_;  // A block of rows, column by column.
  std::size_t waiting_count_ = 0;
};

std::vector<Factor> EmptyFactors(int count, std::size_t columns);

}  // namespace malkus::identify
