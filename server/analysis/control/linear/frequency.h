#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "server/analysis/control/linear/transfer.h"

namespace malkus::control {

// A function of s along the imaginary axis, sampled so finely that its phase can be followed.
class Curve {
 public:
  using Function = std::function<Complex(Complex s)>;

  // The function is made of those systems, whose modes and delays show where to look. It has a
  // factor exp(-s lag). It is also followed as far as each of the `wanted` frequencies.
  Curve(Function function, std::span<const Transfer> systems, double lag,
        std::span<const double> wanted);

  // Frequencies that show it well.
  std::vector<double> Overview() const;
  bool is_zero() const { return samples_.empty(); }

  struct Sample {
    double omega = 0;
    double magnitude = 0;
    double phase = 0;  // In radians, continued from the lowest frequencies.
  };
  Sample At(double omega) const;
  // Above this frequency, the phase may be out by whole turns.
  double followed_to() const { return followed_to_; }
  // The whole change of phase, from the lowest frequency to the highest.
  double Turn() const { return samples_.back().phase - samples_.front().phase; }

  // Of a loop gain. Of several crossovers, the one with the margin nearest to 0 counts.
  struct Margin {
    double size = 0;
    double omega = 0;
  };
  std::optional<Margin> GainMargin() const;   // In dB.
  std::optional<Margin> PhaseMargin() const;  // In degrees.

 private:
  Sample From(const Sample& near, double omega, double damping = 0) const;
  void Follow(double omega, int depth);
  // Where the test changes its answer between the two frequencies, if it does.
  std::optional<double> Crossing(double low, double high, bool (*test)(Complex)) const;

  Function function_;
  double lag_;
  double nyquist_ = HUGE_VAL;
  double followed_to_ = HUGE_VAL;
  std::size_t most_samples_ = 0;
  double slowest_ = HUGE_VAL, fastest_ = 0;
  std::vector<double> resonances_;
  std::vector<Sample> samples_;
};

// Whether every mode decays. With delays, this is by the argument principle. A map that comes from
// runs is not exact.
bool IsStable(const Transfer& system, bool is_exact = true);

}  // namespace malkus::control
