#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace malkus::identify {

// Least squares on a few long columns, by Gram and Schmidt's method, which gives their orthonormal
// basis too. All vectors have one length, a multiple of kLanes.
class Basis {
 public:
  explicit Basis(std::vector<double> target) : residual_(std::move(target)) {}

  // False, and nothing changes, if the columns so far span it or it is not finite.
  bool Add(std::span<const double> column);

  std::size_t size() const { return r_.size(); }
  std::span<const double> direction(std::size_t i) const {
    return std::span(q_).subspan(i * residual_.size(), residual_.size());
  }
  const std::vector<double>& residual() const { return residual_; }
  double SquaredResidual() const;

  // A coefficient for each column.
  std::vector<double> Solve() const;
  // The variance of that combination of the coefficients, for errors of variance one.
  double Variance(std::vector<double> weights) const;

 private:
  std::vector<double> q_;
  std::vector<std::vector<double>> r_;  // Each column down to the diagonal.
  std::vector<double> along_;           // The target's part in each direction.
  std::vector<double> residual_;
};

// For each of the columns, which have norm one and follow each other: the squared residual if it
// were added to the basis. That is infinite if the basis nearly spans it.
std::vector<double> ResidualsAfterAdding(const Basis& basis, std::span<const double> columns);

// The first `count` columns that forward selection takes, of a matrix with `pitch` numbers in a
// row. Its column `columns` is the target. It begins with those that are `kept`.
std::vector<int> SelectForwards(std::span<const double> rows, std::size_t pitch,
                                std::size_t columns, std::span<const int> kept, std::size_t count);

}  // namespace malkus::identify
