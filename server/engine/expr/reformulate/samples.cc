#include "server/engine/expr/reformulate/samples.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace malkus::expr {
namespace {

// The maths library is within 2 ε, and an error is measured by a step of its own size.
constexpr double kErrorOfOperation = 8 * std::numeric_limits<double>::epsilon();
// Below this a result may have underflowed, and is no evidence of a zero.
constexpr double kLeastTrusted = 1e-280;

// More than any NodesNear() lists.
constexpr int kUnknowns = 256;

std::array<Samples, kUnknowns> DrawUnknowns() {
  std::mt19937 random;
  const auto draw = [&] { return 1 + std::ldexp(static_cast<double>(random()), -32); };
  std::array<Samples, kUnknowns> unknowns;
  for (Samples& each : unknowns) {
    // The second point reverses the order of the first, so that a - b is positive at one of them.
    const double first = draw();
    each.points = {{{first}, {1 / first}, {1e-6 * draw()}, {-20 * draw()}}};
  }
  return unknowns;
}

Samples::Point PointOf(Op op, Samples::Point a, Samples::Point b) {
  const double value = Apply(op, a.value, b.value);
  const bool may_underflow = op == Op::kExp ||
                             ((op == Op::kPower || op == Op::kDivide) && a.value != 0) ||
                             (op == Op::kMultiply && a.value != 0 && b.value != 0);
  double error = kErrorOfOperation * std::abs(value);
  if (a.error > 0) error += std::abs(Apply(op, a.value + a.error, b.value) - value);
  // A whole exponent must stay whole, for a negative base.
  if (b.error > 0 && Arity(op) == 2 && (op != Op::kPower || a.value > 0)) {
    error += std::abs(Apply(op, a.value, b.value + b.error) - value);
  }
  if (!std::isfinite(error) || (may_underflow && std::abs(value) < kLeastTrusted)) {
    return {std::numeric_limits<double>::quiet_NaN()};
  }
  return {value, error};
}

}  // namespace

Samples Samples::Unknown(int number) {
  static const auto kDrawn = DrawUnknowns();
  return kDrawn.at(number);
}

Samples Samples::Whole() { return {{{{11}, {14}, {0}, {-3}}}}; }

Samples Samples::Of(double value) {
  Samples samples;
  samples.points.fill({value, kErrorOfOperation * std::abs(value)});
  return samples;
}

Samples Samples::Of(Op op, const Samples& a, const Samples& b) {
  Samples samples;
  for (std::size_t i = 0; i < samples.points.size(); ++i) {
    samples.points[i] = PointOf(op, a.points[i], b.points[i]);
  }
  return samples;
}

int Samples::FirstDefined() const {
  const auto* found = std::ranges::find_if(points, [](Point x) { return !std::isnan(x.value); });
  return found == points.end() ? -1 : static_cast<int>(found - points.begin());
}

bool Samples::Vanishes() const {
  return FirstDefined() >= 0 &&
         std::ranges::none_of(points, [](Point x) { return std::abs(x.value) > x.error; });
}

bool IsAnalytic(Op op) { return IsElementWise(op) && !JumpsOrKinks(op) && Arity(op) <= 2; }

}  // namespace malkus::expr
