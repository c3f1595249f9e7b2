#pragma once

#include <complex>
#include <optional>

#include "server/analysis/control/algebra/matrix.h"

namespace malkus::control {

// Minimise the integral of x'q x + u'r u, where x' = a x + b u. q is symmetric and positive
// semidefinite, and r is symmetric and positive definite. If it is sampled, a x + b u is instead
// the next x, and the integral is a sum.
struct LqrProblem {
  Matrix a, b, q, r;
  bool is_sampled = false;

  // Above 0 for the eigenvalue of a mode that grows, and below for one that decays.
  double Growth(std::complex<double> value) const {
    return is_sampled ? std::abs(value) - 1 : value.real();
  }
  // The largest among a matrix's eigenvalues.
  double Growth(const Matrix& loop) const;

  // The units d of the states that balance the problem's Hamiltonian matrix.
  Vector BalancedUnits() const;
  // The same problem for the states x/d.
  LqrProblem InUnits(const Vector& d) const;
};

// u = -gain x, with gain = r⁻¹b'p, where p is the stabilising solution of
//
//   a'p + p a - p b r⁻¹b'p + q = 0.
//
// If the problem is sampled, gain = (r + b'p b)⁻¹b'p a, and a'p a - p - a'p b gain + q = 0.
struct Regulator {
  Matrix gain;
  Matrix p;
  double error = 0;  // Of the gain, relative to its largest entry: the size of the last correction.
};

// Laub's Schur method gives a first p, which Newton's method (Kleinman) then corrects from
// residuals in extended precision. Nothing is returned unless a - b gain is stable. The problem
// should be in balanced units.
std::optional<Regulator> SolveRiccati(const LqrProblem& problem);

}  // namespace malkus::control
