#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace malkus::sweep {

// The last local maxima of a signal that arrives in parts. How it is cut changes no bit.
//
// A maximum is a row that the signal has risen to and then falls from, both by more than the
// solver's error, with which even a settled signal ripples. A plateau counts once. Its height is
// that of the polynomial through the five rows around it, whose error is O(dt^5). At a kink or a
// jump that polynomial would overshoot, so there the row's own value stands.
class PeakFinder {
 public:
  struct Sample {
    double t;
    double y;
  };

  // Those of the run that gave the signal.
  struct Tolerances {
    double rtol;
    double atol;
  };

  explicit PeakFinder(std::size_t most_kept, Tolerances tolerances = {})
      : most_kept_(most_kept), tolerances_(tolerances) {}

  void Add(std::span<const double> t, std::span<const double> y);
  // In place of all rows: how many a lane has found, and its ring of the last.
  void Take(std::uint64_t found, std::vector<double> ring) {
    found_ = found;
    kept_ = std::move(ring);
  }
  // After the last row: those that were kept, in the order of time.
  std::span<const double> Finish();
  // How many came before those.
  std::uint64_t omitted() const { return found_ - kept_.size(); }

 private:
  struct Candidate {
    double y;       // Of its row.
    double height;  // Between the rows.
  };

  double Ripple() const;
  // Considers a row that is above its neighbours, and has `later` rows after it.
  void Offer(std::size_t later);
  // Keeps the candidate if the signal has fallen far enough from it, to y.
  void Follow(double y);

  std::size_t most_kept_;
  Tolerances tolerances_;
  double size_ = 0;           // The largest |y| so far.
  double valley_ = HUGE_VAL;  // The least y since the last maximum.
  std::optional<Candidate> candidate_;
  std::array<Sample, 5> window_{};  // The newest is last.
  std::uint64_t rows_ = 0;
  bool rising_ = false;
  bool just_fell_ = false;  // The row before the newest is above its neighbours.
  std::uint64_t found_ = 0;
  std::vector<double> kept_;  // A ring, once it is full.
};

}  // namespace malkus::sweep
