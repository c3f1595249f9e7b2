#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace malkus::sweep {

// The last local maxima of a signal that arrives in parts. How it is cut changes no bit.
//
// A maximum is a row that the signal has risen to and then falls from; a plateau counts once. Its
// height is that of the polynomial through the five rows around it, whose error is O(dt^5). At a
// kink or a jump that polynomial would overshoot, so there the row's own value stands.
class PeakFinder {
 public:
  struct Sample {
    double t;
    double y;
  };

  explicit PeakFinder(std::size_t most_kept) : most_kept_(most_kept) {}

  void Add(std::span<const double> t, std::span<const double> y);
  // After the last row: those that were kept, in the order of time.
  std::span<const double> Finish();
  // How many came before those.
  std::uint64_t omitted() const { return found_ - kept_.size(); }

 private:
  // The maximum has `later` rows after it.
  void Keep(std::size_t later);

  std::size_t most_kept_;
  std::array<Sample, 5> window_{};  // The newest is last.
  std::uint64_t rows_ = 0;
  bool rising_ = false;
  bool just_fell_ = false;  // The row before the newest is a maximum.
  std::uint64_t found_ = 0;
  std::vector<double> kept_;  // A ring, once it is full.
};

}  // namespace malkus::sweep
