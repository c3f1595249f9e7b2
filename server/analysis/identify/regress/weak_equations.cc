#include "server/analysis/identify/regress/weak_equations.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

using Window = WeakForm::Window;

// Long loops over windows stop this often to poll.
constexpr std::size_t kWindowsAtOnce = 128;
constexpr std::size_t kRowPadding = kBlockRows + 2 * kLanes;

template <typename Visit>
void InBatches(std::size_t count, const Visit& visit) {
  for (std::size_t first = 0; first < count; first += kWindowsAtOnce) {
    base::Poll();
    visit(first, std::min(first + kWindowsAtOnce, count));
  }
}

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

MALKUS_VECTORISED void AddSquaresToBlock(const double* x, double* y) {
  for (std::size_t i = 0; i < kBlockRows; i += kLanes) At(y + i) += At(x + i) * At(x + i);
}

// The left sides. The weights sum to zero, so an offset can be taken out before it costs digits.
MALKUS_VECTORISED void WeighChanges(const WeakForm& form, const double* x, std::size_t first,
                                    std::size_t end, double* out) {
  for (std::size_t w = first; w < end; ++w) {
    const Window& window = form.windows()[w];
    const double* weights = form.change(window);
    const double* values = x + window.first;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < window.length; ++i) sum += weights[i] * (values[i] - values[0]);
    out[w] = sum;
  }
}

MALKUS_VECTORISED void WeighDoubts(const WeakForm& form, const double* rate, std::size_t first,
                                   std::size_t end, double* out) {
  for (std::size_t w = first; w < end; ++w) {
    const Window& window = form.windows()[w];
    out[w] = Dot(form.doubt(window), rate + window.first, window.length);
  }
}

// How a residual takes in the noise of each row.
struct Exposure {
  const double* sigma;  // Of the state itself, which comes in through b
  const double* slope;  // and through the rate.
  const double* other;  // The variance that the rate has besides.
};

// `recent` keeps the weights on the state's own noise of the last `slots` windows, a power of two.
MALKUS_VECTORISED void FillCovariance(const WeakForm& form, Exposure exposure, std::size_t first,
                                      std::size_t end, double* recent, std::size_t slots,
                                      BandMatrix& band) {
  const std::vector<Window>& windows = form.windows();
  double* scaled = recent + slots * form.longest();
  for (std::size_t w = first; w < end; ++w) {
    const Window& window = windows[w];
    double* own = recent + (w & (slots - 1)) * form.longest();
    const double* change = form.change(window);
    const double* integral = form.integral(window);
    for (std::size_t i = 0; i < window.padded; i += kLanes) {
      At(own + i) = At(exposure.sigma + window.first + i) * At(change + i) -
                    At(integral + i) * At(exposure.slope + window.first + i);
      At(scaled + i) = At(integral + i) * At(exposure.other + window.first + i);
    }
    for (std::size_t d = std::min(w, form.overlap()) + 1; d-- > 0;) {
      const Window& earlier = windows[w - d];
      const std::size_t shift = window.first - earlier.first;
      if (shift >= earlier.length) continue;
      const double* earlier_own = recent + ((w - d) & (slots - 1)) * form.longest() + shift;
      const double* earlier_integral = form.integral(earlier) + shift;
      Lanes a = {}, b = {};
      for (std::size_t i = 0; i < earlier.length - shift; i += kLanes) {
        a += At(own + i) * At(earlier_own + i);
        b += At(scaled + i) * At(earlier_integral + i);
      }
      band.row(w - d)[d] = Total(a + b);
    }
  }
}

void ComputeCovariance(const WeakForm& form, Exposure exposure, BandMatrix& band) {
  const std::size_t slots = std::bit_ceil(form.overlap() + 1);
  std::vector<double> recent((slots + 1) * form.longest());
  InBatches(form.windows().size(), [&](std::size_t first, std::size_t end) {
    FillCovariance(form, exposure, first, end, recent.data(), slots, band);
  });
}

// Multiplies by the transposes of the two sides' weights.
MALKUS_VECTORISED void SpreadOverRows(const WeakForm& form, const double* pull, std::size_t first,
                                      std::size_t end, double* on_change, double* on_rate) {
  // Windows this far apart share no rows, so their updates do not wait for each other.
  const std::size_t apart = form.overlap() + 3;
  for (std::size_t phase = first; phase < std::min(first + apart, end); ++phase) {
    for (std::size_t w = phase; w < end; w += apart) {
      const Window& window = form.windows()[w];
      AddMultiple(pull[w], form.change(window), on_change + window.first, window.length);
      AddMultiple(pull[w], form.integral(window), on_rate + window.first, window.length);
    }
  }
}

// Writes x less its likeliest noise. If x is the state, `own` is 1 and `out` holds its pull through
// b.
MALKUS_VECTORISED void SubtractPulls(Noise noise, double own, std::span<const double> x,
                                     const double* slope, const double* on_rate, double* out) {
#pragma omp simd
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double sigma = noise.At(x[i]);
    out[i] = x[i] - sigma * (own * sigma * out[i] - slope[i] * on_rate[i]);
  }
}

MALKUS_VECTORISED void SubtractRows(const double* g, std::size_t pitch, const double* xi,
                                    std::span<double> from) {
  for (std::size_t w = 0; w < from.size(); ++w) from[w] -= Dot(g + w * pitch, xi, pitch);
}

std::vector<std::vector<double>> ZeroColumns(std::size_t count, std::size_t rows) {
  std::vector<std::vector<double>> columns(count);
  for (std::vector<double>& column : columns) column = base::Zeros(rows);
  return columns;
}

double SumOfSquares(const std::vector<double>& x) {
  return std::transform_reduce(x.begin(), x.end(), x.begin(), 0.0);
}

}  // namespace

WeakEquations::WeakEquations(WeakForm form, const Library& library, std::vector<Noise> noise)
    : form_(std::move(form)),
      noise_(std::move(noise)),
      values_(library, static_cast<int>(noise_.size()), noise_),
      terms_(library.size()),
      pitch_(RoundUpToLanes(terms_ + 1)),
      g_(base::Zeros(count() * pitch_)),
      change_(count()),
      sigma_(base::Zeros(form_.rows() + kRowPadding)),
      rate_(base::Zeros(sigma_.size())),
      slopes_(ZeroColumns(noise_.size(), rate_.size())),
      other_(base::Zeros(rate_.size())),
      denoised_(ZeroColumns(noise_.size(), rate_.size())),
      pull_on_rate_(base::Zeros(rate_.size())),
      covariance_(count(), form_.overlap()),
      unit_(0, 0),
      cholesky_(count(), form_.overlap()) {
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
    std::fill_n(&other_[first], kBlockRows, 0);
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
    for (int v = 0; v < std::ssize(slopes_); ++v) {
      if (v != state_) AddSquaresToBlock(&slopes_[v][first], &other_[first]);
    }
  }
}

void WeakEquations::Linearise(int state, const std::vector<double>& xi) {
  if (state != state_) {
    const Noise noise = noise_[state];
    std::ranges::transform(form_.x()[state], sigma_.begin(), [noise](double x) {
      return noise.share == 0 ? noise.floor : noise.At(x);
    });
    InBatches(count(), [&](std::size_t first, std::size_t end) {
      WeighChanges(form_, form_.x()[state].data(), first, end, change_.data());
    });
  }
  state_ = state;
  xi_ = xi;
  residual_ = Residual(xi);
  ComputeRates();
  ComputeCovariance(form_, {sigma_.data(), slopes_[state].data(), other_.data()}, covariance_);
}

double WeakEquations::Weigh(double tau) {
  if (tau > 0 && !std::exchange(has_unit_, true)) {
    unit_ = BandMatrix(count(), form_.overlap());
    const std::vector<double> zeros(rate_.size());
    const std::vector<double> ones(rate_.size(), 1);
    ComputeCovariance(form_, {zeros.data(), zeros.data(), ones.data()}, unit_);
  }
  tau_ = tau;
  cholesky_.Factorise(covariance_, tau * tau, unit_);
  white_residual_ = residual_;
  cholesky_.Whiten(white_residual_);
  return SumOfSquares(white_residual_);
}

void WeakEquations::RemoveLikeliestNoise() {
  std::vector<double> pull = white_residual_;
  cholesky_.SolveTransposed(pull);
  std::vector<double>& pull_on_change = denoised_[state_];
  std::ranges::fill(pull_on_change, 0);
  std::ranges::fill(pull_on_rate_, 0);
  InBatches(count(), [&](std::size_t first, std::size_t end) {
    SpreadOverRows(form_, pull.data(), first, end, pull_on_change.data(), pull_on_rate_.data());
  });
  for (int v = 0; v < std::ssize(denoised_); ++v) {
    base::Poll();
    SubtractPulls(noise_[v], v == state_ ? 1 : 0, form_.x()[v], slopes_[v].data(),
                  pull_on_rate_.data(), denoised_[v].data());
  }
}

std::vector<Factor> WeakEquations::Reduce(std::span<const int> terms, bool corrected,
                                          const Grouping& grouping) {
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
  std::vector<Factor> factors = EmptyFactors(grouping.count, size);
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
    for (std::size_t w = first; w < end; ++w) {
      const Window& window = form_.windows()[w];
      const int group =
          grouping.count == 1 ? 0 : grouping.of(window.source.begin + window.source.size() / 2);
      factors[group].AddRow(&work_[w * pitch]);
    }
  });
  for (Factor& factor : factors) factor.Finish();
  return factors;
}

double WeakEquations::IntegrationError() {
  std::vector<double> error(count());
  InBatches(count(), [&](std::size_t first, std::size_t end) {
    WeighDoubts(form_, rate_.data(), first, end, error.data());
  });
  cholesky_.Whiten(error);
  return SumOfSquares(error);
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

std::vector<double> WeakEquations::Deviations() const {
  std::vector<double> deviations(count());
  for (std::size_t w = 0; w < count(); ++w) {
    deviations[w] =
        std::sqrt(covariance_.row(w)[0] + (tau_ > 0 ? tau_ * tau_ * unit_.row(w)[0] : 0));
  }
  return deviations;
}

}  // namespace malkus::identify
