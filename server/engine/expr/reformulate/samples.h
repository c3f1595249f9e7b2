#pragma once

#include <array>

#include "server/engine/expr/nearby.h"

namespace malkus::expr {

// Identity testing: a formula of analytic functions that is zero at a few random points is zero
// everywhere. These are its values at such points, which differ in scale and sign.
struct Samples {
  struct Point {
    double value = 0;  // NaN if it is undefined there, or beyond the range of doubles.
    double error = 0;  // Several times a bound on its rounding error.
  };

  // The unknown of that number. It has the same values in every run.
  static Samples Unknown(int number);
  // An unknown whole number.
  static Samples Whole();
  // A number that was written in decimals.
  static Samples Of(double value);
  // An arithmetic operation or a smooth function. `b` is ignored if it has one operand.
  static Samples Of(Op op, const Samples& a, const Samples& b);

  // The first point at which it is defined, or -1.
  int FirstDefined() const;
  // Whether it is defined somewhere, and zero wherever it is.
  bool Vanishes() const;

  std::array<Point, 4> points;
};

// Whether Samples::Of() takes the operation.
bool IsAnalytic(Op op);

}  // namespace malkus::expr
