#include "server/analysis/identify/regress/weak_equations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/basis.h"
#include "server/analysis/identify/algebra/simd.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

using Window = WeakForm::Window;

// out = weights' * rows. Several sums run at once, to hide the latency of each.
MALKUS_VECTORISED void WeighRows(const double* weights, std::size_t count, const double* rows,
                                 std::size_t pitch, double* out) {
  std::size_t j = 0;
  for (; j + 3 * kLanes <= pitch; j += 3 * kLanes) {
    Lanes a = {}, b = {}, c = {};
    for (std::size_t i = 0; i < count; ++i) {
      const double* row = rows + i * pitch + j;
      a += weights[i] * At(row);
      b += weights[i] * At(row + kLanes);
      c += weights[i] * At(row + 2 * kLanes);
    }
    At(out + j) = a;
    At(out + j + kLanes) = b;
    At(out + j + 2 * kLanes) = c;
  }
  for (; j < pitch; j += kLanes) {
    Lanes even = {}, odd = {};
    for (std::size_t i = 0; i + 1 < count; i += 2) {
      even += weights[i] * At(rows + i * pitch + j);
      odd += weights[i + 1] * At(rows + (i + 1) * pitch + j);
    }
    if (count % 2 == 1) even += weights[count - 1] * At(rows + (count - 1) * pitch + j);
    At(out + j) = even + odd;
  }
}

MALKUS_VECTORISED void AddToBlock(double a, const double* x, double* y) {
  AddMultiple(a, x, y, kBlockRows);
}

MALKUS_VECTORISED void SubtractRows(const double* g, std::size_t pitch, const double* xi,
                                    std::span<double> from) {
  for (std::size_t w = 0; w < from.size(); ++w) from[w] -= Dot(g + w * pitch, xi, pitch);
}

}  // namespace

WeakEquations::WeakEquations(WeakForm form, const Library& library, std::vector<Noise> noise)
    : WeakWeights(std::move(form), std::move(noise)),
      values_(library, static_cast<int>(noise_.size()), noise_),
      terms_(library.size()),
      pitch_(RoundUpToLanes(terms_ + 1)),
      g_(base::Zeros(count() * pitch_)) {
  Integrate(form_.x(), Indices(terms_), g_.data(), pitch_);
}

void WeakEquations::Integrate(const Columns& x, std::span<const int> terms, double* out,
                              std::size_t pitch) {
  const bool denoised = &x != &form_.x();
  std::vector<double> recent((form_.longest() + kBlockRows) * pitch);  // Row by row, from `base`.
  std::array<double, kBlockRows> column;
  std::size_t base = 0;
  std::size_t loaded = 0;
  for (const Window& window : form_.windows()) {
    while (loaded < window.first + window.length) {
      base::Poll();
      if (window.first > base) {
        std::copy(recent.data() + (window.first - base) * pitch,
                  recent.data() + (loaded - base) * pitch, recent.data());
        base = window.first;
      }
      const std::size_t rows = std::min(kBlockRows, form_.rows() - loaded);
      double* block = &recent[(loaded - base) * pitch];
      values_.Load(form_.t(), x, loaded, rows);
      bool finite = true;
      for (std::size_t c = 0; c < terms.size(); ++c) {
        values_.Value(terms[c], column.data());
        for (std::size_t i = 0; i < rows; ++i) block[i * pitch + c] = column[i];
        if (denoised && values_.is_expression(terms[c])) {
          finite = finite && std::isfinite(std::reduce(column.begin(), column.end()));
        }
      }
      // Where taking the noise out leaves a term's domain, the data stay as they are.
      if (!finite) values_.Load(form_.t(), form_.x(), loaded, rows);
      for (std::size_t c = 0; !finite && c < terms.size(); ++c) {
        values_.Value(terms[c], column.data());
        for (std::size_t i = 0; i < rows; ++i) {
          if (!std::isfinite(block[i * pitch + c])) block[i * pitch + c] = column[i];
        }
      }
      loaded += rows;
    }
    WeighRows(form_.integral(window), window.length, &recent[(window.first - base) * pitch], pitch,
              out);
    out += pitch;
  }
}

void WeakEquations::ComputeRates() {
  std::array<double, kBlockRows> column;
  for (std::size_t first = 0; first < form_.rows(); first += kBlockRows) {
    base::Poll();
    values_.Load(form_.t(), form_.x(), first, std::min(kBlockRows, form_.rows() - first));
    std::fill_n(&rate_[first], kBlockRows, 0);
    for (std::vector<double>& slope : slopes_) std::fill_n(&slope[first], kBlockRows, 0);
    for (int term = 0; std::cmp_less(term, terms_); ++term) {
      if (xi_[term] == 0) continue;
      values_.Value(term, column.data());
      AddToBlock(xi_[term], column.data(), &rate_[first]);
      for (const int v : values_.variables(term)) {
        values_.Slope(term, v, column.data());
        AddToBlock(xi_[term], column.data(), &slopes_[v][first]);
      }
    }
  }
}

void WeakEquations::Linearise(int state, const std::vector<double>& xi) {
  SetState(state);
  xi_ = xi;
  residual_ = Residual(xi);
  ComputeRates();
  ComputeCovariance();
}

std::size_t WeakEquations::Whiten(std::span<const int> terms, bool corrected) {
  const std::size_t size = terms.size();
  const std::size_t pitch = RoundUpToLanes(size + 1);
  if (work_.size() < count() * pitch) work_ = base::Zeros(count() * pitch);
  if (corrected) {
    RemoveLikeliestNoise();
    Integrate(denoised_, terms, work_.data(), pitch);
  }
  std::vector<std::pair<std::size_t, double>> in_use;
  for (std::size_t c = 0; c < size; ++c) {
    if (xi_[terms[c]] != 0) in_use.emplace_back(c, xi_[terms[c]]);
  }
  InBatches(count(), [&](std::size_t first, std::size_t end) {
    for (std::size_t w = first; w < end; ++w) {
      double* row = &work_[w * pitch];
      if (!corrected) {
        for (std::size_t c = 0; c < size; ++c) row[c] = g_[w * pitch_ + terms[c]];
        std::fill(row + size, row + pitch, 0);
      }
      double b = residual_[w];
      for (const auto& [c, coefficient] : in_use) b += row[c] * coefficient;
      row[size] = b;
    }
    cholesky_.WhitenRows(work_.data(), pitch, first, end);
  });
  return pitch;
}

std::vector<Factor> WeakEquations::Reduce(std::span<const int> terms, bool corrected,
                                          const Grouping& grouping) {
  const std::size_t pitch = Whiten(terms, corrected);
  std::vector<Factor> factors = EmptyFactors(grouping.count, terms.size());
  for (std::size_t w = 0; w < count(); ++w) {
    const Piece& rows = form_.windows()[w].source;
    factors[grouping.count == 1 ? 0 : grouping.of(rows.begin + rows.size() / 2)].AddRow(
        &work_[w * pitch]);
  }
  for (Factor& factor : factors) factor.Finish();
  return factors;
}

std::vector<int> WeakEquations::Screen(std::span<const int> terms, std::size_t more) {
  const std::size_t pitch = Whiten(terms, /*corrected=*/false);
  const std::vector<int> kept =
      IndicesWhere(terms.size(), [&](int c) { return terms[c] == 0 || xi_[terms[c]] != 0; });
  return Gather(terms, SelectForwards(std::span(work_).first(count() * pitch), pitch, terms.size(),
                                      kept, kept.size() + more));
}

Factor WeakEquations::Unweighted() const {
  Factor factor(terms_);
  for (std::size_t w = 0; w < count(); ++w) factor.AddRow(&g_[w * pitch_]);
  factor.Finish();
  return factor;
}

std::vector<double> WeakEquations::Residual(const std::vector<double>& xi) const {
  std::vector<double> padded = xi;
  padded.resize(pitch_);
  std::vector<double> residual = change_;
  SubtractRows(g_.data(), pitch_, padded.data(), residual);
  return residual;
}

}  // namespace malkus::identify
