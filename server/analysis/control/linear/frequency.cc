#include "server/analysis/control/linear/frequency.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace malkus::control {
namespace {

constexpr double kHalfTurn = std::numbers::pi;
// The phase is followed this far to the right of the axis, so that it falls at an undamped pole.
constexpr double kOffAxis = 1e-9;
// So far beyond every mode, a response is within a thousandth of its asymptote.
constexpr double kBeyondModes = 1e3;
constexpr int kSamplesPerDecade = 10;
constexpr int kRowsPerDecade = 50;
// Samples half a radian of the longest delay apart. They cover 160 turns.
constexpr int kMostEvenSamples = 2000;
// So many more lead up to a frequency that is asked for, if paths differ in their delays.
constexpr int kMostFurtherSamples = 200'000;
constexpr std::size_t kMostSamples = 50'000;
constexpr int kMostHalvings = 45;
// A map's loop gain is a difference of numbers near 1, which has no phase to speak of below this.
constexpr double kLeastSampledGain = 1e-11;

double Wrapped(double angle) { return std::remainder(angle, 2 * kHalfTurn); }

}  // namespace

Curve::Curve(Function function, std::span<const Transfer> systems, double lag,
             std::span<const double> wanted)
    : function_(std::move(function)), lag_(lag) {
  const double period = systems[0].period();
  if (period > 0) nyquist_ = fastest_ = kHalfTurn / period;
  std::vector<double> scales;
  double total_lag = 0;
  for (const Transfer& system : systems) {
    const std::vector<Complex> modes = system.Modes();
    double largest = 0;
    for (const Complex mode : modes) largest = std::max(largest, std::abs(mode));
    for (const Complex mode : modes) {
      // A double mode at 0 is found with half of the digits.
      if (std::abs(mode) <= (period > 0 ? 1e-7 / period : 1e-12 * largest)) continue;
      scales.push_back(std::min(std::abs(mode), nyquist_));
      if (std::abs(mode.real()) > 0.2 * mode.imag() || mode.imag() >= nyquist_) continue;
      const double width = std::max(std::abs(mode.real()), 1e-4 * mode.imag());
      for (const double side : {-3.0, -1.0, -0.1, 1.0, 3.0})
        resonances_.push_back(mode.imag() + side * width);
    }
    for (const double each : system.lags()) {
      if (each > 0) scales.push_back(1 / each);
    }
    total_lag = std::max(total_lag, system.total_lag());
  }
  if (scales.empty()) scales.push_back(period > 0 ? nyquist_ / 10 : 1);
  slowest_ = std::ranges::min(scales);
  fastest_ = std::max(fastest_, std::ranges::max(scales));

  double low =
      std::max(slowest_ / kBeyondModes, period > 0 ? std::min(1e-5 / period, slowest_ / 10) : 0);
  double high = std::min(fastest_ * kBeyondModes, nyquist_);
  for (const double omega : wanted) {
    if (omega > 0 && period == 0) low = std::min(low, omega);
    high = std::max(high, omega);
  }
  std::vector<double> seeds = resonances_;
  seeds.insert(seeds.end(), {high, std::min(high, nyquist_)});
  const double decades = std::log10(high) - std::log10(low);
  for (int i = 1; i < kSamplesPerDecade * decades; ++i)
    seeds.push_back(std::pow(10, std::log10(low) + static_cast<double>(i) / kSamplesPerDecade));
  for (int i = 1; i <= kMostEvenSamples && 0.5 * i < high * total_lag && total_lag > 0; ++i)
    seeds.push_back(0.5 * i / total_lag);
  if (const double spread = total_lag - lag; spread > 0 && !wanted.empty()) {
    followed_to_ = 0.5 * kMostFurtherSamples / spread;
    const double last = std::min(followed_to_, std::ranges::max(wanted));
    for (int i = 1; 0.5 * i < last * spread; ++i) {
      if (0.5 * i / spread > 0.5 * kMostEvenSamples / total_lag) seeds.push_back(0.5 * i / spread);
    }
  }
  most_samples_ = kMostSamples + 2 * seeds.size();
  std::ranges::sort(seeds);

  // Each integrator makes the magnitude fall by a decade in a decade, and the phase start 90°
  // lower.
  const auto magnitude = [&](double omega) { return std::abs(function_({0, omega})); };
  if (magnitude(low) == 0 && magnitude(slowest_ * 0.7) == 0) return;
  const double integrators = std::rint(std::log2(magnitude(low) / magnitude(2 * low)));
  const double start = std::isfinite(integrators) ? -integrators * kHalfTurn / 2 : 0;
  samples_.push_back(From({low, 0, start}, low, kOffAxis));
  for (const double omega : seeds) {
    if (omega > samples_.back().omega && omega <= high) Follow(omega, 0);
  }
}

Curve::Sample Curve::From(const Sample& near, double omega, double damping) const {
  const Complex value = function_({damping * std::min(omega, fastest_), omega});
  const double expected = near.phase - lag_ * (omega - near.omega);
  const double magnitude = std::abs(value);
  const bool has_phase = magnitude > 0 && std::isfinite(magnitude);
  return {omega, magnitude, expected + (has_phase ? Wrapped(std::arg(value) - expected) : 0)};
}

void Curve::Follow(double omega, int depth) {
  const Sample last = samples_.back();
  const Sample next = From(last, omega, kOffAxis);
  const double turn = next.phase - last.phase + lag_ * (omega - last.omega);
  const bool is_noise = std::isfinite(nyquist_) && next.magnitude < kLeastSampledGain &&
                        last.magnitude < kLeastSampledGain;
  if (!(std::abs(turn) > 0.4 || std::abs(std::log(next.magnitude / last.magnitude)) > 0.7) ||
      is_noise || depth == kMostHalvings || samples_.size() > most_samples_) {
    samples_.push_back(next);
    return;
  }
  Follow(std::midpoint(last.omega, omega), depth + 1);
  Follow(omega, depth + 1);
}

std::vector<double> Curve::Overview() const {
  const double high = std::isfinite(nyquist_) ? nyquist_ : 10 * fastest_;
  std::vector<double> omegas = {high};
  for (double i = kRowsPerDecade * (std::floor(std::log10(slowest_)) - 1);; ++i) {
    const double omega = std::pow(10, i / kRowsPerDecade);
    if (!(omega < high * (1 - 1e-9))) break;
    omegas.push_back(omega);
  }
  for (const double omega : resonances_) {
    if (omega < high) omegas.push_back(omega);
  }
  std::ranges::sort(omegas);
  omegas.erase(std::ranges::unique(omegas).begin(), omegas.end());
  return omegas;
}

Curve::Sample Curve::At(double omega) const {
  const auto above = std::ranges::upper_bound(samples_, omega, {}, &Sample::omega);
  Sample sample = From(above == samples_.begin() ? *above : *std::prev(above), omega);
  // At a pole or a zero there, this is the limit.
  if (omega == 0) sample.phase = std::rint(2 * sample.phase / kHalfTurn) * kHalfTurn / 2;
  return sample;
}

std::optional<double> Curve::Crossing(double low, double high, bool (*test)(Complex)) const {
  const bool at_low = test(function_({0, low}));
  if (at_low == test(function_({0, high}))) return std::nullopt;
  while (high - low > 4 * kEpsilon * high) {
    const double middle = std::midpoint(low, high);
    (test(function_({0, middle})) == at_low ? low : high) = middle;
  }
  return low;
}

std::optional<Curve::Margin> Curve::GainMargin() const {
  std::optional<Margin> best;
  const double least = std::isfinite(nyquist_) ? kLeastSampledGain : 0;
  const auto consider = [&](double omega) {
    const Complex value = function_({0, omega});
    // At an undamped pole or zero, the imaginary part changes its sign with no crossover.
    if (!(value.real() < -least && std::abs(value.imag()) < -1e-4 * value.real())) return;
    const double size = -20 * std::log10(std::abs(value));
    if (std::isfinite(size) && (!best || std::abs(size) < std::abs(best->size)))
      best = {size, omega};
  };
  if (std::abs(std::abs(function_(0)) / samples_[0].magnitude - 1) < 0.1) consider(0);
  if (std::isfinite(nyquist_)) consider(nyquist_);
  const auto turns = [](const Sample& at) { return std::floor(at.phase / (2 * kHalfTurn) + 0.5); };
  for (std::size_t i = 1; i < samples_.size() && samples_[i].omega <= nyquist_; ++i) {
    const Sample& low = samples_[i - 1];
    const Sample& high = samples_[i];
    // Neighbours differ by 6 dB at most.
    const double about = 20 * std::abs(std::log10(low.magnitude));
    if (turns(low) == turns(high) || (best && about > std::abs(best->size) + 7)) continue;
    if (const auto omega = Crossing(low.omega, high.omega, [](Complex x) { return x.imag() > 0; }))
      consider(*omega);
  }
  // A gain that tends to a negative number reaches -180° at an infinite frequency.
  if (!std::isfinite(nyquist_)) {
    const double far = 1e12 * fastest_;
    const Complex limit = function_({0, far});
    const double size = -20 * std::log10(-limit.real());
    if (std::abs(function_({0, std::numbers::e * far}) - limit.real()) < -1e-6 * limit.real() &&
        (!best || std::abs(size) < std::abs(best->size) - 1e-9))
      best = {size, HUGE_VAL};
  }
  return best;
}

std::optional<Curve::Margin> Curve::PhaseMargin() const {
  std::optional<Margin> best;
  for (std::size_t i = 1; i < samples_.size() && samples_[i].omega <= nyquist_; ++i) {
    const Sample& low = samples_[i - 1];
    const Sample& high = samples_[i];
    // A magnitude that stays at 1, as that of a pure delay does, crosses it only by rounding.
    if ((low.magnitude > 1) == (high.magnitude > 1) ||
        std::abs(low.magnitude - high.magnitude) < 1e-8)
      continue;
    const double omega =
        Crossing(low.omega, high.omega, [](Complex x) { return std::abs(x) > 1; })
            .value_or(std::abs(low.magnitude - 1) < std::abs(high.magnitude - 1) ? low.omega
                                                                                 : high.omega);
    const double size = std::arg(-function_({0, omega})) * 180 / kHalfTurn;
    if (!best || std::abs(size) < std::abs(best->size)) best = {size, omega};
  }
  return best;
}

bool IsStable(const Transfer& system, bool is_exact) {
  const std::vector<Complex> modes = system.Modes();
  double largest = 0;
  for (const Complex mode : modes) largest = std::max(largest, std::abs(mode));
  const double margin = system.period() > 0 ? 1e-9 / system.period() : 1e-13 * largest;
  if (system.lags().sum() == 0) {
    double growth = -HUGE_VAL;
    for (const Complex mode : modes) growth = std::max(growth, mode.real());
    if (std::abs(growth) > margin || !is_exact) return growth < -margin;
    return DecayByBlocks(system.Undelayed(), system.period()) > 0;
  }
  // No delay moves a mode at 0.
  if (std::ranges::any_of(modes, [&](Complex mode) { return std::abs(mode) <= margin; }))
    return false;
  // Divided by a stable polynomial of its degree, the determinant tends to 1. Its phase then falls
  // by half a turn for each root on the right.
  const auto quotient = [&](Complex s) {
    Complex log = system.At(s).log_characteristic;
    for (const Complex mode : modes) log -= std::log(s + std::abs(mode));
    return std::exp(log);
  };
  const Curve curve(quotient, {&system, 1}, 0, {});
  return !curve.is_zero() && std::abs(curve.Turn()) < kHalfTurn / 2;
}

}  // namespace malkus::control
