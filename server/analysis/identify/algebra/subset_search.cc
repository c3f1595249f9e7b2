#include "server/analysis/identify/algebra/subset_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// A residual must be smaller by this factor to count as better.
constexpr double kBetter = 1 - 1e-6;
// A column of norm one is spanned by others if no more than this of its square lies outside them.
constexpr double kSpanned = 1e-20;

// out = weights' * rows
MALKUS_VECTORISED void CombineRows(std::span<const double> weights, const double* rows,
                                   std::size_t pitch, double* out) {
  std::fill_n(out, pitch, 0);
  for (std::size_t i = 0; i < weights.size(); ++i)
    AddMultiple(weights[i], rows + i * pitch, out, pitch);
}

// rows += scale * weights * row
MALKUS_VECTORISED void AddOuterProduct(double scale, std::span<const double> weights,
                                       const double* row, double* rows, std::size_t pitch) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    AddMultiple(scale * weights[i], row, rows + i * pitch, pitch);
  }
}

// For each column of the rows: its square, its product with column b, and what is left of b's
// square without it. The last is summed anew, since a difference of squares would lose its digits.
MALKUS_VECTORISED void MeasureColumns(const double* rows, std::size_t count, std::size_t pitch,
                                      std::size_t b, double* square, double* product,
                                      double* left) {
  for (std::size_t j = 0; j < pitch; j += kLanes) {
    Lanes squares = {};
    Lanes products = {};
    for (const double* row = rows; row < rows + count * pitch; row += pitch) {
      squares += At(row + j) * At(row + j);
      products += row[b] * At(row + j);
    }
    const Lanes slope = products / (squares + std::numeric_limits<double>::min());
    Lanes rest = {};
    for (const double* row = rows; row < rows + count * pitch; row += pitch) {
      const Lanes error = row[b] - slope * At(row + j);
      rest += error * error;
    }
    At(square + j) = squares;
    At(product + j) = products;
    At(left + j) = rest;
  }
}

// The matrix [A b], rotated so that its first k rows span the k chosen columns. The other rows
// then hold what is left of each column, so every move can be priced with no further solve.
class Projection {
 public:
  explicit Projection(const Factor& factor)
      : b_(factor.columns()),
        pitch_(RoundUpToLanes(b_ + 1)),
        m_((b_ + 1) * pitch_),
        work_(3 * pitch_) {
    for (std::size_t j = 0; j <= b_; ++j) {
      const double norm = j == b_ ? 1 : factor.ColumnNorm(j);
      for (std::size_t i = 0; i <= j && norm > 0; ++i) Row(i)[j] = factor(i, j) / norm;
    }
  }

  std::size_t size() const { return chosen_.size(); }

  Subset Current() const {
    Subset subset = {chosen_};
    std::ranges::sort(subset.columns);
    for (std::size_t i = size(); i <= b_; ++i) subset.chi2 += Row(i)[b_] * Row(i)[b_];
    return subset;
  }

  // False if the chosen columns span it.
  bool Add(int column) {
    base::Poll();
    const std::size_t k = size();
    std::vector<double> v;
    for (std::size_t i = k; i <= b_; ++i) v.push_back(Row(i)[column]);
    while (v.size() > 1 && v.back() == 0) v.pop_back();
    if (Inner(v, v) <= kSpanned) return false;
    Reflect(v, 0, k);
    const double pivot = Row(k)[column];
    for (std::vector<double>& dual : duals_) {
      double sum = 0;
      for (std::size_t i = 0; i < k; ++i) sum += dual[i] * Row(i)[column];
      dual.push_back(-sum / pivot);
    }
    duals_.emplace_back(k + 1).back() = 1 / pivot;
    chosen_.push_back(column);
    return true;
  }

  bool AddBest() {
    Measure();
    int best = -1;
    for (int j = 0; std::cmp_less(j, b_); ++j) {
      if (square(j) > kSpanned && (best < 0 || left(j) < kBetter * left(best))) best = j;
    }
    return best >= 0 && Add(best);
  }

  void RemoveWorst() {
    std::vector<double> b(size());
    for (std::size_t i = 0; i < size(); ++i) b[i] = Row(i)[b_];
    std::vector<double> losses;
    losses.reserve(size());
    for (const auto& dual : duals_)
      losses.push_back(std::pow(Inner(dual, b), 2) / Inner(dual, dual));
    Remove(std::ranges::min_element(losses) - losses.begin());
  }

  // Exchanges one chosen column for another, if that helps.
  bool SwapBest() {
    Measure();
    const double chi2 = square(b_);
    double best = kBetter * chi2;
    std::pair<std::size_t, int> swap = {0, -1};
    std::vector<double> along(pitch_);
    for (std::size_t i = 0; i < size(); ++i) {
      // Dropping column i frees one direction, along which column j has a, and b has beta.
      CombineRows(duals_[i], Row(0), pitch_, along.data());
      const double scale = 1 / std::sqrt(Inner(duals_[i], duals_[i]));
      const double beta = scale * along[b_];
      for (int j = 0; std::cmp_less(j, b_); ++j) {
        const double a = scale * along[j];
        const double n = square(j);
        if (n <= kSpanned) continue;
        const double after =
            (left(j) * (n + a * a) + std::pow(beta * n - a * product(j), 2) / n) / (n + a * a);
        if (after < best) {
          best = kBetter * after;
          swap = {i, j};
        }
      }
    }
    if (swap.second < 0) return false;
    Add(swap.second);
    Remove(swap.first);
    return true;
  }

 private:
  static double Inner(std::span<const double> a, std::span<const double> b) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
    return sum;
  }

  double* Row(std::size_t i) { return &m_[i * pitch_]; }
  const double* Row(std::size_t i) const { return &m_[i * pitch_]; }
  double square(std::size_t j) const { return work_[j]; }
  double product(std::size_t j) const { return work_[pitch_ + j]; }
  double left(std::size_t j) const { return work_[2 * pitch_ + j]; }

  void Measure() {
    base::Poll();
    MeasureColumns(Row(size()), b_ + 1 - size(), pitch_, b_, work_.data(), &work_[pitch_],
                   &work_[2 * pitch_]);
  }

  // Reflects the rows from `first` on so that v comes to lie along its element `onto`. That leaves
  // the mirror's normal in v, and returns the s of I + s v v'.
  double Reflect(std::vector<double>& v, std::size_t onto, std::size_t first) {
    v[onto] += std::copysign(std::sqrt(Inner(v, v)), v[onto]);
    const double scale = -2 / Inner(v, v);
    CombineRows(v, Row(first), pitch_, work_.data());
    AddOuterProduct(scale, v, work_.data(), Row(first), pitch_);
    return scale;
  }

  void Remove(std::size_t position) {
    base::Poll();
    std::vector<double> v = std::move(duals_[position]);
    duals_.erase(duals_.begin() + static_cast<std::ptrdiff_t>(position));
    chosen_.erase(chosen_.begin() + static_cast<std::ptrdiff_t>(position));
    const double scale = Reflect(v, size(), 0);
    for (std::vector<double>& dual : duals_) {
      const double amount = scale * Inner(dual, v);
      dual.pop_back();
      for (std::size_t i = 0; i < dual.size(); ++i) dual[i] += amount * v[i];
    }
    for (const int column : chosen_) Row(size())[column] = 0;
  }

  std::size_t b_;
  std::size_t pitch_;
  std::vector<double> m_;
  std::vector<double> work_;
  std::vector<int> chosen_;
  // For each chosen column, its row of the inverse of the chosen k by k block. That direction is
  // orthogonal to all the other chosen columns.
  std::vector<std::vector<double>> duals_;
};

// Swaps while it helps. Rounding can promise a gain that does not come, which ends it too.
Subset Polish(Projection& projection) {
  Subset best = projection.Current();
  while (projection.SwapBest()) {
    Subset swapped = projection.Current();
    if (!(swapped.chi2 < kBetter * best.chi2)) break;
    best = std::move(swapped);
  }
  return best;
}

}  // namespace

std::vector<Subset> SearchSubsets(const Factor& factor, std::size_t largest) {
  const Projection empty(factor);
  std::vector<Subset> path = {empty.Current()};
  Projection projection = empty;
  while (path.size() <= largest && projection.AddBest()) path.push_back(Polish(projection));

  projection = empty;
  for (int column = 0; std::cmp_less(column, factor.columns()); ++column) projection.Add(column);
  while (projection.size() > 1) {
    projection.RemoveWorst();
    if (projection.size() >= path.size()) continue;
    // Built afresh, since the duals of a nearly dependent library have lost digits on the way down.
    const std::vector<int> columns = projection.Current().columns;
    if (projection.size() + 1 == path.size()) {
      projection = empty;
      for (const int column : columns) projection.Add(column);
    }
    if (projection.Current().columns == path[projection.size()].columns) continue;
    Projection rival = projection;
    Subset polished = Polish(rival);
    Subset& best = path[polished.columns.size()];
    if (polished.chi2 < kBetter * best.chi2) best = std::move(polished);
  }
  return path;
}

std::size_t CheapestSize(const std::vector<Subset>& path, double price) {
  const auto cost = [price](const Subset& subset) {
    return subset.chi2 + price * static_cast<double>(subset.columns.size());
  };
  return std::ranges::min_element(path, {}, cost) - path.begin();
}

}  // namespace malkus::identify
