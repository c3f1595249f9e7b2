#include "server/engine/solve/switches/steady_root.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// The speed may change by this share of its first value.
constexpr double kMostChangeOfSpeed = 0.8;
// More than CrossTogether() forgives.
constexpr double kNearEnd = 4e-3;
// The iteration takes third powers, which must stay clear of overflow and underflow.
constexpr double kLargestPlainSize = 1e50;
// Each takes the error to its fourth power, so two are usual.
constexpr int kMostCorrections = 5;

// A polynomial's first four Taylor coefficients about some point.
struct Jet {
  double d0 = 0;
  double d1 = 0;
  double d2 = 0;
  double d3 = 0;

  // One step of Horner's rule.
  void Add(double term, double t) {
    *this = {d0 * t + term, d1 * t + d0, d2 * t + d1, d3 * t + d2};
  }
  // Householder's step of the third order.
  double ToRoot() const {
    const double square = d1 * d1 - d0 * d2;
    return d0 * square / (d0 * (d1 * d2 - d0 * d3) - d1 * square);
  }
};

__attribute__((target_clones("fma", "default"))) SteadyRoot SearchSteadily(const double* c,
                                                                           std::int64_t stride,
                                                                           int degree, double gap,
                                                                           double noise, double h,
                                                                           double window) {
  const double speed = std::abs(c[stride]);
  double t = Jet{-gap, c[stride], c[2 * stride], c[3 * stride]}.ToRoot();
  Jet most;  // Of the terms' sizes, at h.
  double travel = 0;
  for (int k = degree; k > 0; --k) {
    most.Add(std::abs(c[k * stride]), h);
    travel = (travel + c[k * stride]) * h;
  }
  most.Add(0, h);
  const double least_speed = 2 * speed - most.d1;
  const double left = std::abs(gap) - std::abs(travel);
  if (!(least_speed >= (1 - kMostChangeOfSpeed) * speed) ||
      !(std::abs(left) > most.d1 * (kNearEnd * h + window) + noise) ||
      !(std::max(speed, std::abs(gap)) < kLargestPlainSize) ||
      !(std::min(speed, std::abs(gap)) > 1 / kLargestPlainSize)) {
    return {};
  }
  if (left > 0) return {SteadyRoot::Outcome::kClear};

  // A step d leaves an error below factor d^4, as the reversion of the series shows.
  const double a = most.d2 / least_speed;
  const double b = most.d3 / least_speed;
  const double factor = 5 * a * (a * a + b) + b * degree / (4 * h);
  const double resolution = std::max(noise / 4, kEpsilon * std::abs(gap)) / most.d1;
  for (int i = 0; i < kMostCorrections && t > 0; ++i) {
    if (t > h) [[unlikely]]
      t = h;
    Jet at;
    for (int k = degree; k > 0; --k) at.Add(c[k * stride], t);
    at.Add(-gap, t);
    const double d = at.ToRoot();
    t += d;
    if (factor * (d * d) * (d * d) <= resolution && t > 0 && t < h)
      return {SteadyRoot::Outcome::kFound, t, std::abs(at.d1 + d * (2 * at.d2 + 3 * d * at.d3))};
  }
  return {};
}

}  // namespace

// Clang lets no function have versions once it has been declared without them.
SteadyRoot FindSteadyRoot(const double* c, std::int64_t stride, int degree, double gap,
                          double noise, double h, double window) {
  return SearchSteadily(c, stride, degree, gap, noise, h, window);
}

}  // namespace malkus::solve
