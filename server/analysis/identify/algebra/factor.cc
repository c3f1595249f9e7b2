#include "server/analysis/identify/algebra/factor.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Rounding leaves a dependent column a few times 1e-16 of its norm.
constexpr double kRoundingOfColumn = 1e-14;
// A smaller square is left alone, since its reciprocal could overflow.
constexpr double kLeastSquare = 1e-290;

// Reflects column j of the block into the diagonal of R, whose row j is `r`.
MALKUS_VECTORISED void Absorb(double* r, double* block, std::size_t j, std::size_t size,
                              std::size_t rows) {
  const double* v = block + j * Factor::kWaitingRows;
  const double below = Dot(v, v, rows);
  if (below < kLeastSquare) return;
  const double norm = -std::copysign(std::sqrt(r[j] * r[j] + below), r[j]);
  const double head = r[j] - norm;
  const double scale = 1 / (norm * head);
  r[j] = norm;
  for (std::size_t k = j + 1; k < size; ++k) {
    double* column = block + k * Factor::kWaitingRows;
    const double amount = scale * (head * r[k] + Dot(v, column, rows));
    r[k] += amount * head;
    AddMultiple(amount, v, column, rows);
  }
}

}  // namespace

void Factor::AddRow(const double* row, std::size_t stride, double weight) {
  if (waiting_.empty()) waiting_.resize(size_ * kWaitingRows);
  for (std::size_t c = 0; c < size_; ++c) {
    waiting_[c * kWaitingRows + waiting_count_] = weight * row[c * stride];
  }
  if (++waiting_count_ == kWaitingRows) Flush();
}

void Factor::Add(const Factor& other, double count) {
  const double weight = std::sqrt(count);
  for (std::size_t row = 0; row < size_; ++row) AddRow(&other.r_[row * size_], 1, weight);
}

void Factor::Flush() {
  const std::size_t rows = RoundUpToLanes(waiting_count_);
  for (std::size_t c = 0; c < size_; ++c) {
    std::fill_n(waiting_.data() + c * kWaitingRows + waiting_count_, rows - waiting_count_, 0);
  }
  for (std::size_t j = 0; j < size_; ++j) {
    base::Poll();
    Absorb(&r_[j * size_], waiting_.data(), j, size_, rows);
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
