#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "server/engine/codegen/lanes/logic.h"

namespace malkus::sweep::peak {

// From one row to the next, the curvature near the peak of a sine with six rows a period falls to
// no less than 0, and with seven to a quarter. At a kink it is almost all in one or two rows.
inline constexpr double kLeastCurvatureRatio = 0.125;

// At a stable rest, the steps grow until each errs by about the tolerance. The ripple of an object
// at its terminal speed is up to 4 tolerances from crest to trough.
inline constexpr double kRippleInTolerances = 20;

using namespace codegen::lanes;  // NOLINT(google-build-using-namespace): for the operators

inline double Select(bool condition, double a, double b) { return condition ? a : b; }
inline double Min(double a, double b) { return std::min(b, a); }
inline double Max(double a, double b) { return std::max(b, a); }
inline double Abs(double a) { return std::abs(a); }

// The height of the maximum near the middle one of five rows, of which the first and the last may
// be missing. It takes doubles, or the formulas of a routine.
template <class Number, class Truth>
Number Height(const std::array<Number, 5>& t, const std::array<Number, 5>& y, Truth has_first,
              Truth has_last) {
  // Newton's divided differences, about the peak and in units of the spacing.
  std::array x = t;
  for (Number& each : x) each = (each - t[2]) / (t[2] - t[1]);
  std::array c = y;
  const auto divide = [&](int order) {
    for (int i = 0; i + order < 5; ++i) c[i] = (c[i + 1] - c[i]) / (x[i + order] - x[i]);
    return c;
  };
  const std::array slopes = divide(1);
  const std::array bends = divide(2);
  const std::array thirds = divide(3);
  const Number zero = 0.0 * y[2];
  const Number third = Select(has_first, thirds[0], Select(has_last, thirds[1], zero));
  const Number fourth = Select(has_first && has_last, divide(4)[0], zero);
  const Number before = Select(has_first, bends[0], bends[1]);
  const Number after = Select(has_last, bends[2], bends[1]);
  const Truth is_smooth =
      Max(Max(before, after), bends[1]) < kLeastCurvatureRatio * Min(Min(before, after), bends[1]);
  const std::array nodes = {x[2], x[1], x[3], Select(has_first, x[0], zero)};
  const std::array terms = {zero, slopes[1], bends[1], third};

  // Newton's method on the slope. It starts within half a row, and doubles its digits each time.
  Number height = zero;
  Number at = zero;
  for (int iteration = 0; iteration < 5; ++iteration) {
    Number value = fourth;
    Number slope = zero;
    Number curvature = zero;
    for (int i = 3; i >= 0; --i) {
      curvature = curvature * (at - nodes[i]) + 2.0 * slope;
      slope = slope * (at - nodes[i]) + value;
      value = value * (at - nodes[i]) + terms[i];
    }
    height = Max(value, height);
    at = Select(curvature < 0.0, Min(Max(at - slope / curvature, x[1]), x[3]), at);
  }
  return Select(is_smooth && Abs(y[2] + height) < kNever, y[2] + height, y[2]);
}

}  // namespace malkus::sweep::peak
