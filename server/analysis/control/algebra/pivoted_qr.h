#pragma once

#include <memory>

#include "server/analysis/control/algebra/matrix.h"

namespace malkus::control {

// A complete orthogonal decomposition of a matrix of any shape and rank. Eigen is slow to compile
// this, so it has a file of its own.
class PivotedQr {
 public:
  // A pivot below `threshold` times the largest counts as zero.
  PivotedQr(const Matrix& a, double threshold);
  ~PivotedQr();

  Index rank() const;
  // The shortest x that minimises |a x - b|, for each column of b.
  Matrix Solve(const Matrix& b) const;
  // Orthogonal. Its first rank() columns span those of a, and the rest solve w'a = 0.
  Matrix Basis() const;

 private:
  struct Factors;
  std::unique_ptr<Factors> factors_;
};

}  // namespace malkus::control
