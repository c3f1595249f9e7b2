#include "server/analysis/identify/regress/weak_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/regress/term_values.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

constexpr std::size_t kRowPadding = kBlockRows + 2 * kLanes;

MALKUS_VECTORISED void AddSquares(const double* x, std::span<double> y) {
#pragma omp simd
  for (std::size_t i = 0; i < y.size(); ++i) y[i] += x[i] * x[i];
}

// The left sides. The weights sum to zero, so an offset can be taken out before it costs digits.
MALKUS_VECTORISED void WeighChanges(const WeakForm& form, const double* x, std::size_t first,
                                    std::size_t end, double* out) {
  for (std::size_t w = first; w < end; ++w) {
    const WeakForm::Window& window = form.windows()[w];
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
    const WeakForm::Window& window = form.windows()[w];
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
  const std::vector<WeakForm::Window>& windows = form.windows();
  double* scaled = recent + slots * form.longest();
  for (std::size_t w = first; w < end; ++w) {
    const WeakForm::Window& window = windows[w];
    double* own = recent + (w & (slots - 1)) * form.longest();
    const double* change = form.change(window);
    const double* integral = form.integral(window);
    for (std::size_t i = 0; i < window.padded; i += kLanes) {
      At(own + i) = At(exposure.sigma + window.first + i) * At(change + i) -
                    At(integral + i) * At(exposure.slope + window.first + i);
      At(scaled + i) = At(integral + i) * At(exposure.other + window.first + i);
    }
    for (std::size_t d = std::min(w, form.overlap()) + 1; d-- > 0;) {
      const WeakForm::Window& earlier = windows[w - d];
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

void CovarianceOf(const WeakForm& form, Exposure exposure, BandMatrix& band) {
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
      const WeakForm::Window& window = form.windows()[w];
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

std::vector<std::vector<double>> ZeroColumns(std::size_t count, std::size_t rows) {
  std::vector<std::vector<double>> columns(count);
  for (std::vector<double>& column : columns) column = base::Zeros(rows);
  return columns;
}

double SumOfSquares(const std::vector<double>& x) {
  return std::transform_reduce(x.begin(), x.end(), x.begin(), 0.0);
}

}  // namespace

WeakWeights::WeakWeights(WeakForm form, std::vector<Noise> noise)
    : form_(std::move(form)),
      noise_(std::move(noise)),
      change_(count()),
      rate_(base::Zeros(form_.rows() + kRowPadding)),
      slopes_(ZeroColumns(noise_.size(), rate_.size())),
      denoised_(ZeroColumns(noise_.size(), rate_.size())),
      covariance_(count(), form_.overlap()),
      cholesky_(count(), form_.overlap()),
      sigma_(base::Zeros(rate_.size())),
      other_(base::Zeros(rate_.size())),
      pull_on_rate_(base::Zeros(rate_.size())),
      unit_(0, 0) {}

void WeakWeights::SetState(int state) {
  if (state == std::exchange(state_, state)) return;
  const Noise noise = noise_[state];
  std::ranges::transform(form_.x()[state], sigma_.begin(), [noise](double x) {
    return noise.share == 0 ? noise.floor : noise.At(x);
  });
  InBatches(count(), [&](std::size_t first, std::size_t end) {
    WeighChanges(form_, form_.x()[state].data(), first, end, change_.data());
  });
}

void WeakWeights::ComputeCovariance() {
  std::ranges::fill(other_, 0);
  for (int v = 0; v < std::ssize(slopes_); ++v) {
    base::Poll();
    if (v != state_) AddSquares(slopes_[v].data(), other_);
  }
  CovarianceOf(form_, {sigma_.data(), slopes_[state_].data(), other_.data()}, covariance_);
}

double WeakWeights::Weigh(double tau) {
  if (tau > 0 && !std::exchange(has_unit_, true)) {
    unit_ = BandMatrix(count(), form_.overlap());
    const std::vector<double> zeros(rate_.size());
    const std::vector<double> ones(rate_.size(), 1);
    CovarianceOf(form_, {zeros.data(), zeros.data(), ones.data()}, unit_);
  }
  tau_ = tau;
  cholesky_.Factorise(covariance_, tau * tau, unit_);
  white_residual_ = residual_;
  cholesky_.Whiten(white_residual_);
  return SumOfSquares(white_residual_);
}

void WeakWeights::RemoveLikeliestNoise() {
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

std::vector<double> WeakWeights::IntegrationErrors() const {
  std::vector<double> errors(count());
  InBatches(count(), [&](std::size_t first, std::size_t end) {
    WeighDoubts(form_, rate_.data(), first, end, errors.data());
  });
  return errors;
}

double WeakWeights::IntegrationError() const {
  std::vector<double> errors = IntegrationErrors();
  cholesky_.Whiten(errors);
  return SumOfSquares(errors);
}

std::vector<double> WeakWeights::Deviations() const {
  std::vector<double> deviations(count());
  for (std::size_t w = 0; w < count(); ++w) {
    deviations[w] =
        std::sqrt(covariance_.row(w)[0] + (tau_ > 0 ? tau_ * tau_ * unit_.row(w)[0] : 0));
  }
  return deviations;
}

}  // namespace malkus::identify
