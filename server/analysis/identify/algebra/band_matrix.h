#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/base/zeros.h"

namespace malkus::identify {

// A symmetric matrix whose entries lie at most `band` from the diagonal.
class BandMatrix {
 public:
  BandMatrix(std::size_t size, std::size_t band)
      : pitch_(band + 1), values_(base::Zeros(size * pitch_)) {}

  // Entries (i, i) to (i, i + band).
  double* row(std::size_t i) { return &values_[i * pitch_]; }
  const double* row(std::size_t i) const { return &values_[i * pitch_]; }

 private:
  std::size_t pitch_;
  std::vector<double> values_;
};

// Cholesky's factor L of such matrices.
class BandCholesky {
 public:
  static constexpr double kRaise = 1e-6;

  BandCholesky(std::size_t size, std::size_t band);

  // Of the positive semidefinite a + scale b. The diagonal is first raised by the share kRaise,
  // which bounds the condition number.
  void Factorise(const BandMatrix& a, double scale, const BandMatrix& b);

  // Multiplies by the inverse of L: a vector, or rows of `pitch` numbers.
  void Whiten(std::span<double> x) const;
  void WhitenRows(double* rows, std::size_t pitch, std::size_t first, std::size_t end) const;
  // Multiplies by the inverse of L'.
  void SolveTransposed(std::span<double> x) const;

 private:
  std::size_t size_;
  std::size_t band_;
  std::size_t pitch_;
  // Each column from its diagonal down. Zeros follow it, so
  // that the blocks on and beside the diagonal can be seen as dense.
  std::vector<double> values_;
};

}  // namespace malkus::identify
