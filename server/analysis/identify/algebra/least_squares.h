#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/factor.h"

namespace malkus::identify {

// Cholesky's method on a matrix A'A, scaled to a unit diagonal so that the columns' units drop out.
class NormalEquations {
 public:
  // `gram` is symmetric, of that size. Gives nothing if the columns are too nearly dependent: then
  // the answer must come from a Factor.
  static std::optional<NormalEquations> Create(std::vector<double> gram, std::size_t size);

  std::vector<double> Solve(std::vector<double> right) const;

  // Of the scaled matrix. A solution's relative error is about 1e-16 over this.
  double smallest_eigenvalue() const { return smallest_eigenvalue_; }

 private:
  std::vector<double> lower_;
  std::vector<double> scale_;
  double smallest_eigenvalue_ = 1;
};

// The least-squares solution, and the shortest one if the columns are dependent. Dependence is
// judged on columns of norm one, so a column is never lost for being small.
std::vector<double> ShortestSolution(const Factor& factor);

}  // namespace malkus::identify
