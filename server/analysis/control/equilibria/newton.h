#pragma once

#include <cstdint>
#include <optional>

#include "server/analysis/control/equilibria/plant.h"

namespace malkus::control {

// Solves f(x, u) = 0 together with totals (x - x₀) = 0, where u and x₀ are the plant's start.
//
// It is Newton's method with the shortest step where the Jacobian is singular, damped so that the
// next step would be shorter (Deuflhard's test, which no scaling of the equations changes). Where
// that stalls it takes Levenberg-Marquardt steps. A root is a point at which every equation is
// within its own rounding error of zero, so there is no tolerance to fit to the model's units.
class Newton {
 public:
  Newton(Plant& plant, Matrix totals);

  std::optional<Vector> Solve(Vector x);
  bool IsRoot(const Vector& x);
  // A basis of the directions in which the equations do not change at first order.
  Matrix FlatDirections(const Vector& x);
  // The root in round numbers, where those fit the equations as well.
  Vector Tidied(Vector root);

  // Where the first attempt that met finite rates gave up, if any did.
  const std::optional<Vector>& first_miss() const { return first_miss_; }
  // On the scale of Plant::work(), and including it.
  std::int64_t work() const { return plant_.work() + work_; }

 private:
  struct Move {
    Vector x;
    double damping = 0;  // The share of Newton's step, or 0 for one of Levenberg-Marquardt.
    double length = 0;
  };

  Plant::Rates Residual(const Vector& x);
  Matrix Jacobian(const Vector& x);
  std::optional<Move> Step(const Vector& x, const Vector& residual, double damping);
  std::optional<Vector> RootAtZeros(Vector x, const Vector& negligible);
  bool IsPole(const Vector& x, const Plant::Rates& residual);
  bool IsSaturated(const Vector& x);

  Plant& plant_;
  Matrix totals_;
  std::optional<Vector> first_miss_;
  std::int64_t work_ = 0;
};

// After equilibration, a pivot this small is rounding.
inline constexpr double kSingular = 1e-12;

// A basis of the solutions of a x = 0.
Matrix NullSpace(const Matrix& a);

}  // namespace malkus::control
