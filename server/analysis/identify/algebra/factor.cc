#include "server/analysis/identify/algebra/factor.h"

#include <Eigen/Core>
#include <Eigen/Householder>
#include <algorithm>
#include <cmath>

#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Rounding leaves a dependent column a few times 1e-16 of its norm.
constexpr double kRoundingOfColumn = 1e-14;
// Above the waiting rows lies one for the row of R that they are reflected into.
constexpr std::size_t kPitch = Factor::kWaitingRows + 1;

}  // namespace

void Factor::AddRow(const double* row, std::size_t stride, double weight) {
  if (waiting_.empty()) waiting_.resize(size_ * kPitch);
  for (std::size_t c = 0; c < size_; ++c)
    waiting_[c * kPitch + 1 + waiting_count_] = weight * row[c * stride];
  if (++waiting_count_ == kWaitingRows) Flush();
}

void Factor::Add(const Factor& other, double count) {
  const double weight = std::sqrt(count);
  for (std::size_t row = 0; row < size_; ++row) AddRow(&other.r_[row * size_], 1, weight);
}

void Factor::Flush() {
  const auto n = static_cast<Eigen::Index>(size_);
  const auto rows = static_cast<Eigen::Index>(waiting_count_);
  Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<kPitch>> block(waiting_.data(), rows + 1, n);
  Eigen::RowVectorXd work(n);
  for (Eigen::Index j = 0; j < n; ++j) {
    base::Poll();
    Eigen::Map<Eigen::RowVectorXd> r(&r_[j * size_ + j], n - j);
    block.row(0).tail(n - j) = r;
    double tau = 0;
    block.col(j).makeHouseholderInPlace(tau, r[0]);
    block.rightCols(n - j - 1).applyHouseholderOnTheLeft(block.col(j).tail(rows), tau, work.data());
    r.tail(n - j - 1) = block.row(0).tail(n - j - 1);
  }
  waiting_count_ = 0;
}

void Factor::Finish() {
  if (waiting_count_ > 0) Flush();
  waiting_ = std::vector<double>();
}

double Factor::ColumnNorm(std::size_t column) const {
  base::Poll();
  double sum = 0;
  for (std::size_t row = 0; row <= column; ++row) sum += std::pow((*this)(row, column), 2);
  return std::sqrt(sum);
}

Factor Factor::Subset(std::span<const int> columns, double ridge) const {
  Factor subset(columns.size());
  std::vector<double> row(columns.size() + 1);
  for (std::size_t i = 0; i < size_; ++i) {
    for (std::size_t c = 0; c < columns.size(); ++c) row[c] = (*this)(i, columns[c]);
    row.back() = (*this)(i, size_ - 1);
    subset.AddRow(row.data());
  }
  for (std::size_t c = 0; ridge > 0 && c < columns.size(); ++c) {
    std::ranges::fill(row, 0);
    row[c] = std::sqrt(ridge);
    subset.AddRow(row.data());
  }
  subset.Finish();
  return subset;
}

std::vector<double> Factor::Solve() const {
  const std::size_t count = columns();
  const std::vector<int> independent = IndicesWhere(count, [&](int j) {
    return !(std::abs((*this)(j, j)) <= kRoundingOfColumn * ColumnNorm(j));
  });
  if (independent.size() < count) return Scatter(Subset(independent).Solve(), independent, count);
  std::vector<double> x(count);
  for (std::size_t j = count; j-- > 0;) {
    double sum = (*this)(j, count);
    for (std::size_t k = j + 1; k < count; ++k) sum -= (*this)(j, k) * x[k];
    x[j] = sum / (*this)(j, j);
  }
  return x;
}

std::vector<Factor> EmptyFactors(int count, std::size_t columns) {
  std::vector<Factor> factors;
  factors.reserve(count);
  for (int i = 0; i < count; ++i) factors.emplace_back(columns);
  return factors;
}

}  // namespace malkus::identify
