#include "server/analysis/identify/algebra/least_squares.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

using Eigen::Index;
using MatrixView = Eigen::Map<Eigen::MatrixXd>;
using VectorView = Eigen::Map<Eigen::VectorXd>;

// The smallest eigenvalue is needed to a factor of ten, which this many rounds give.
constexpr int kInverseIterations = 3;
// Below this eigenvalue, iterative refinement would gain fewer than four digits a round.
constexpr double kLeastEigenvalue = 1e-10;
// Rounding in a million rows leaves a dependent column about 1e-14 of its norm.
constexpr double kDependent = 1e-12;

// Eigen's own routine cannot be interrupted, so it is given one panel at a time.
bool FactoriseInPanels(MatrixView a) {
  constexpr Index kPanel = 96;
  for (Index first = 0; first < a.rows(); first += kPanel) {
    const Index width = std::min(kPanel, a.rows() - first);
    for (Index row = first; row < a.rows(); row += kPanel) {
      base::Poll();
      const Index height = std::min(kPanel, a.rows() - row);
      Eigen::Ref<Eigen::MatrixXd> block = a.block(row, first, height, width);
      block.noalias() -=
          a.block(row, 0, height, first) * a.block(first, 0, width, first).transpose();
      if (row > first) {
        a.block(first, first, width, width)
            .transpose()
            .triangularView<Eigen::Upper>()
            .solveInPlace<Eigen::OnTheRight>(block);
      } else if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(block).info() != Eigen::Success) {
        return false;
      }
    }
  }
  return true;
}

void SolveWithLower(const std::vector<double>& lower, VectorView x) {
  base::Poll();
  const Eigen::Map<const Eigen::MatrixXd> l(lower.data(), x.size(), x.size());
  l.triangularView<Eigen::Lower>().solveInPlace(x);
  l.transpose().triangularView<Eigen::Upper>().solveInPlace(x);
}

}  // namespace

std::optional<NormalEquations> NormalEquations::Create(std::vector<double> gram, std::size_t size) {
  NormalEquations equations;
  for (std::size_t i = 0; i < size; ++i) {
    if (!(gram[i * size + i] > 0)) return std::nullopt;
    equations.scale_.push_back(1 / std::sqrt(gram[i * size + i]));
  }
  for (std::size_t i = 0; i < size; ++i) {
    base::Poll();
    for (std::size_t j = 0; j < size; ++j)
      gram[i * size + j] *= equations.scale_[i] * equations.scale_[j];
  }
  const auto n = static_cast<Index>(size);
  if (!FactoriseInPanels(MatrixView(gram.data(), n, n))) return std::nullopt;
  equations.lower_ = std::move(gram);
  // Inverse iteration, from a start with no symmetry for an eigenvector to hide behind.
  std::vector<double> probe(size);
  for (std::size_t i = 0; i < size; ++i) probe[i] = std::sin(static_cast<double>(1 + i * i));
  VectorView x(probe.data(), n);
  for (int round = 0; round < kInverseIterations && size > 0; ++round) {
    x.normalize();
    SolveWithLower(equations.lower_, x);
    equations.smallest_eigenvalue_ = 1 / x.norm();
  }
  if (!(equations.smallest_eigenvalue_ > kLeastEigenvalue)) return std::nullopt;
  return equations;
}

std::vector<double> NormalEquations::Solve(std::vector<double> right) const {
  for (std::size_t i = 0; i < right.size(); ++i) right[i] *= scale_[i];
  SolveWithLower(lower_, VectorView(right.data(), std::ssize(right)));
  for (std::size_t i = 0; i < right.size(); ++i) right[i] *= scale_[i];
  return right;
}

std::vector<double> ShortestSolution(const Factor& factor) {
  const std::size_t size = factor.columns();
  std::vector<int> independent;
  std::vector<int> dependent;
  for (int j = 0; std::cmp_less(j, size); ++j) {
    (std::abs(factor(j, j)) > kDependent * factor.ColumnNorm(j) ? independent : dependent)
        .push_back(j);
  }
  if (dependent.empty()) return factor.Solve();
  // With the independent columns first, the top rows are equations B x = c of full rank. Their
  // shortest solution is B' (B B')^-1 c, where B B' = R'R for the factor R of B'.
  std::vector<int> order = independent;
  order.insert(order.end(), dependent.begin(), dependent.end());
  const Factor sorted = factor.Subset(order);
  const std::size_t rank = independent.size();
  Factor transposed(rank);
  std::vector<double> row(rank + 1);
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i < rank; ++i) row[i] = sorted(i, j);
    transposed.AddRow(row.data());
  }
  transposed.Finish();
  std::vector<double> lower = base::Zeros(rank * rank);
  std::vector<double> y(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    base::Poll();
    y[i] = sorted(i, size);
    for (std::size_t j = i; j < rank; ++j) lower[i * rank + j] = transposed(i, j);
  }
  SolveWithLower(lower, VectorView(y.data(), std::ssize(y)));
  std::vector<double> x(size);
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i < rank; ++i) x[order[j]] += sorted(i, j) * y[i];
  }
  return x;
}

}  // namespace malkus::identify
