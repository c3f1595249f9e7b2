#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace malkus::identify {

// A symmetric matrix whose entries lie at most `band` from the diagonal. Eigen has no solver for
// that shape, and its sparse Cholesky would spend most of its time on indices.
class BandMatrix {
 public:
  static constexpr double kRaise = 1e-6;

  BandMatrix(std::size_t size, std::size_t band);

  // Entries (i, i) to (i, i + band).
  double* row(std::size_t i) { return &values_[i * pitch_]; }
  const double* row(std::size_t i) const { return &values_[i * pitch_]; }

  // Becomes Cholesky's factor L of the positive semidefinite a + scale b. The diagonal is first
  // raised by the share kRaise, which bounds the condition number.
  void Factorise(const BandMatrix& a, double scale, const BandMatrix& b);

  // Multiplies by the inverse of L: a vector, or rows of `pitch` numbers in whole lanes.
  void Whiten(std::span<double> x) const;
  void WhitenRows(double* rows, std::size_t pitch, std::size_t first, std::size_t end) const;
  // Multiplies by the inverse of L'.
  void SolveTransposed(std::span<double> x) const;

 private:
  std::size_t size_;
  std::size_t band_;
  std::size_t pitch_;
  // A factor's row holds a column of L, with the reciprocal of its diagonal. Zeros follow each
  // row and the last row, so that loops need no special ends.
  std::vector<double> values_;
};

}  // namespace malkus::identify
