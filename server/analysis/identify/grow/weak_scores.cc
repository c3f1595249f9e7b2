#include "server/analysis/identify/grow/weak_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/analysis/identify/algebra/simd.h"
#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

MALKUS_VECTORISED void IntegrateOverWindows(const WeakForm& form, const double* values,
                                            double* out) {
  for (const WeakForm::Window& window : form.windows())
    *out++ = Dot(form.integral(window), values + window.first, window.length);
}

bool AllFinite(std::span<const double> values) {
  return std::isfinite(std::reduce(values.begin(), values.end()));
}

}  // namespace

WeakScores::WeakScores(WeakForm form, std::vector<Noise> noise, int state)
    : WeakWeights(std::move(form), std::move(noise)), values_(rate_.size()), allowance_(count()) {
  SetState(state);
}

void WeakScores::Integrate(std::vector<double>& out) const {
  IntegrateOverWindows(form_, values_.data(), out.data());
}

// Differences over one deviation of the noise give the rate's slope, and the bias that its
// curvature causes.
double WeakScores::Take(const Equation& equation) {
  base::Poll();
  equation_ = equation;
  const std::size_t rows = form_.rows();
  Columns x = ColumnsOf(form_.x());
  Evaluate(equation, x, std::span(rate_).first(rows));
  if (!AllFinite(rate_)) return HUGE_VAL;
  values_ = rate_;
  std::vector<double> moved(rows), above(rows), below(rows);
  for (int v = 0; v < std::ssize(x); ++v) {
    std::ranges::fill(slopes_[v], 0);
    if (!equation.Reads(v)) continue;
    const double* plain = std::exchange(x[v], moved.data());
    for (const double side : {1, -1}) {
      for (std::size_t i = 0; i < rows; ++i) moved[i] = plain[i] + side * noise_[v].At(plain[i]);
      Evaluate(equation, x, side > 0 ? above : below);
    }
    x[v] = plain;
    for (std::size_t i = 0; i < rows; ++i) {
      const double up = above[i] - rate_[i];
      const double down = rate_[i] - below[i];
      slopes_[v][i] = std::isfinite(up + down) ? (up + down) / 2 : std::isfinite(up) ? up : 0;
      if (std::isfinite(up + down)) values_[i] -= (up - down) / 2;
    }
  }
  residual_.resize(count());
  Integrate(residual_);
  for (std::size_t w = 0; w < count(); ++w) residual_[w] = change_[w] - residual_[w];
  ComputeCovariance();
  for (std::size_t w = 0; w < count(); ++w) covariance_.row(w)[0] += allowance_[w];
  const double chi2 = Weigh(0);
  return std::isfinite(chi2) ? chi2 : HUGE_VAL;
}

void WeakScores::AllowForIntegration() {
  const std::vector<double> errors = IntegrationErrors();
  for (std::size_t w = 0; w < count(); ++w) {
    const double variance = errors[w] * errors[w];
    covariance_.row(w)[0] += variance - std::exchange(allowance_[w], variance);
  }
}

double WeakScores::Misfit() {
  const WeakForm::Window& window = form_.windows()[count() / 2];
  const std::span<const double> weights(form_.integral(window), window.length);
  double tau = RootMeanSquare(residual_) / RootMeanSquare(weights) /
               std::sqrt(static_cast<double>(window.length));
  // chi2 falls at most as fast as 1 / tau^2, so these steps do not overshoot.
  constexpr int kMostSteps = 6;
  constexpr double kCloseEnough = 0.2;
  for (int step = 0; step < kMostSteps; ++step) {
    const double excess = Weigh(tau) / static_cast<double>(count());
    tau *= std::sqrt(excess);
    if (std::abs(excess - 1) < kCloseEnough) break;
  }
  return tau;
}

void WeakScores::Pose(double tau) {
  Weigh(tau);
  at_ = ColumnsOf(form_.x());
  if (tau == 0) {
    RemoveLikeliestNoise();
    at_ = ColumnsOf(denoised_);
  }
  std::vector<double> target = white_residual_;
  target.resize(RoundUpToLanes(count()));
  for (std::size_t k = 0; k < equation_.terms.size(); ++k) {
    const std::vector<double> column = Column(equation_.terms[k]);
    for (std::size_t w = 0; w < column.size(); ++w)
      target[w] += equation_.coefficients[k] * column[w];
  }
  target_ = std::move(target);
}

std::vector<double> WeakScores::Column(const Formula& term) {
  std::vector<double> values(form_.rows());
  Evaluate(term, at_, values);
  if (!AllFinite(values)) {
    // Where taking the noise out leaves the term's domain, the data stay as they are.
    std::vector<double> plain(values.size());
    Evaluate(term, ColumnsOf(form_.x()), plain);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) values[i] = plain[i];
    }
  }
  return Column(values);
}

std::vector<double> WeakScores::Column(std::span<const double> values) {
  base::Poll();
  if (!AllFinite(values)) return {};
  std::ranges::copy(values, values_.begin());
  std::vector<double> column(RoundUpToLanes(count()));
  Integrate(column);
  cholesky_.Whiten(std::span(column).first(count()));
  return column;
}

double WeakScores::Share() const { return RootMeanSquare(residual_) / RootMeanSquare(change_); }

}  // namespace malkus::identify
