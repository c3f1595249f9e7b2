#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/switches/polynomial.h"

namespace malkus::solve {

// The past of one number, as the polynomials of the steps that were taken.
//
// If each later step had to end where a piece does, steps could only ever get shorter. But where
// the signal is smooth a polynomial also holds some way back. So each notes how far back it agrees
// with the one before, and replaces that one if it agrees throughout.
class History {
 public:
  // A signal's *smoothness* at an instant is the order of the first derivative that may jump there.
  // From this on, no step needs to end at it.
  static constexpr int kSmooth = 4;

  struct Piece {
    double begin = 0;   // It ends where the next begins.
    double from = 0;    // It holds from here on, which is no later.
    double origin = 0;  // Of the polynomial.
    double leeway = 0;  // The error that a piece which replaces it may add.
    // The last instant, up to `begin`, at which the signal was not smooth, and its smoothness
    // there.
    double stretch = 0;
    int smoothness = 0;
    Polynomial polynomial;

    double At(double t) const { return polynomial.At(t - origin).value; }
  };

  // Nothing if the numbers are none that Save() could have written. The first is the highest
  // degree.
  static std::optional<History> Load(std::span<const double> saved);
  std::vector<double> Save() const;

  std::size_t size() const { return pieces_.size(); }
  const Piece& operator[](std::size_t i) const { return pieces_[i]; }
  const Piece& last() const { return pieces_.back(); }
  // Whether the last piece is only a value that stands in for the step to come.
  bool is_open() const { return is_open_; }
  // Whether that time lies before all that is kept.
  bool Lacks(double t) const { return pieces_.empty() || t < pieces_[first_].begin; }

  // The latest piece that holds at t. The search starts at `near`.
  std::size_t Find(double t, std::size_t near) const;
  // The same, but within the stretch of `near`.
  std::size_t FindInStretch(double t, std::size_t near) const;
  // Whether the piece agrees with those that are kept, from t up to its own origin.
  bool Agrees(const Piece& piece, double t, double tolerance) const;

  // Begins a stretch at t, where the signal has that value.
  void Open(double t, double value, int smoothness);
  // The same for a signal that keeps the value until it next jumps.
  void Hold(double t, double value);
  // Adds a step from t to t + h.
  void Add(const Polynomial& polynomial, double t, double h, double tolerance);
  // Multiplies the whole past.
  void Scale(double factor);
  // Drops what ends before t, but for the last `spared` pieces. Numbers of pieces may change.
  void Forget(double t, std::size_t spared);

  double early = 0;        // The value before the start.
  double longest_lag = 0;  // So far.

 private:
  std::vector<Piece> pieces_;
  std::size_t first_ = 0;  // Those before it are forgotten.
  bool is_open_ = false;
};

}  // namespace malkus::solve
