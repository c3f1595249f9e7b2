#pragma once

#include <array>

namespace malkus::solve {

// A guard's distance from a border of its region over one step: c[0] + c[1] t + ... + c[degree]
// t^degree.
struct Polynomial {
  static constexpr int kMostTerms = 21;

  struct Value {
    double value;
    double slope;
  };
  Value At(double t) const;
  // The sum of the terms' sizes at t, which bounds the rounding error of At() when multiplied by ε.
  double SizeAt(double t) const;
  bool IsConstant() const;
  // Drops the first `terms` terms and divides by t^terms.
  void Deflate(int terms);

  std::array<double, kMostTerms>
      c{};  // Zero beyond the degree, as far as the others of its step go.
  int degree = 0;
};

// How a polynomial that starts within `band` of zero gets out of it. The first derivative that is
// not negligible decides: that whose term is the first to grow past the band.
struct Departure {
  int direction = 0;  // 1 upwards, -1 downwards, 0 if it stays in the band until h.
  int order = 0;
  double time = 0;
};
Departure Depart(const Polynomial& g, double band, double h);

// Within this many rounding errors of zero, a polynomial's sign is not to be trusted.
inline constexpr double kRoundingsOfDoubt = 64;

// The search of first_root.h, with the bend bounded anew over a window that follows the advances.
// `noise` is the rounding error of g(0). A polynomial that only touches zero has no root.
//
// Expanded far from it, (t - 500)² - 1e-10 loses its dip to rounding. Where g comes so near zero,
// the search stops, unless that is within `least_step`, so that g can be expanded again from there.
struct Root {
  bool found = false;
  double time = 0;  // If none was found: how far g is known to stay above zero, normally h.
};
Root CarefulFirstRoot(const Polynomial& g, double h, double noise, double least_step);

}  // namespace malkus::solve
