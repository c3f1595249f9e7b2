#include "server/analysis/identify/algebra/factor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Not a power of two, which would crowd the cache's sets.
constexpr std::size_t kWaitingRows = 120;

// Reflects column j of the block into the diagonal of R, whose row j is `r`.
MALKUS_VECTORISED void Absorb(double* r, double* block, std::size_t j, std::size_t size,
                              std::size_t rows) {
  const double* v = block + j * kWaitingRows;
  const double below = Dot(v, v, rows);
  if (below < 1e-290) return;
  const double norm = -std::copysign(std::sqrt(r[j] * r[j] + below), r[j]);
  const double head = r[j] - norm;
  const double scale = 1 / (norm * head);
  r[j] = norm;
  for (std::size_t k = j + 1; k < size; ++k) {
    double* column = block + k * kWaitingRows;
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
    if (j % 32 == 0) base::Poll();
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
  std::vector<double> x(count);
  // Rounding leaves a dependent column a few times 1e-16 of its norm.
  std::vector<int> independent = FirstIntegers(count);
  std::erase_if(independent,
                [&](int j) { return std::abs((*this)(j, j)) <= 1e-14 * ColumnNorm(j); });
  if (independent.size() < count) {
    const std::vector<double> rest = Subset(independent).Solve();
    for (std::size_t k = 0; k < rest.size(); ++k) x[independent[k]] = rest[k];
    return x;
  }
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

std::vector<int> FirstIntegers(std::size_t count) {
  std::vector<int> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

}  // namespace malkus::identify
