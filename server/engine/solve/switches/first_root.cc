#include "server/engine/solve/switches/first_root.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// A simple root takes three or four advances. One that takes more is near a tangency, where the
// bound over the whole step is too loose.
constexpr int kQuickAdvances = 8;
// A root is sharp if the polynomial's rounding error moves it by under 1e-12 of the step.
constexpr double kSharp = 1e4;

using Four = double __attribute__((vector_size(kSearchesAtOnce * sizeof(double))));
using Flags = decltype(Four{} < Four{});

// One function, since each version of it has its own way to pass vectors.
__attribute__((target_clones("arch=x86-64-v3", "default"))) void ApproachFour(
    std::span<RootSearch* const> searches, double h) {
  // Spare lanes repeat the last search.
  const auto lane = [&](std::size_t i) { return searches[std::min(i, searches.size() - 1)]; };
  const RootSearch& a = *lane(0);
  const RootSearch& b = *lane(1);
  const RootSearch& c = *lane(2);
  const RootSearch& d = *lane(3);
  const int degree = std::max({a.g.degree, b.g.degree, c.g.degree, d.g.degree, 2});
  Four g[Polynomial::kMostTerms + 1];
  for (int k = 0; k <= degree; ++k) g[k] = Four{a.g.c[k], b.g.c[k], c.g.c[k], d.g.c[k]};
  const Four zero = {};
  g[degree + 1] = zero;

  Four falling = zero;
  Four rising = zero;
  for (int k = degree; k >= 3; --k) {
    const Four term = g[k] * (0.5 * k * (k - 1));
    falling = falling * h + (term < 0 ? term : zero);
    rising = rising * h + (term > 0 ? term : zero);
  }
  const Four low = g[2] + h * falling;
  const Four high = g[2] + h * rising;
  const Four most_bend = -low > high ? -low : high;
  const Four noise = {a.noise, b.noise, c.noise, d.noise};
  const Four resolution = noise > kEpsilon * g[0] ? noise : kEpsilon * g[0];
  const Four safety = kRoundingsOfDoubt * kEpsilon * g[0];

  Four t = zero;
  Four value = g[0];
  Four slope = g[1];
  Flags open = value > safety;
  Flags found = {};
  Flags clear = {};
  for (int i = 0; i < kQuickAdvances; ++i) {
    // The parabola's first positive root, in a form that does not cancel.
    const Four height = value - safety;
    const Four discriminant = slope * slope - 4 * low * height;
    // An overflow decides nothing.
    open &= (discriminant > -kInfinity) & (discriminant < kInfinity);
    Four q;
    for (int j = 0; j < kSearchesAtOnce; ++j) q[j] = std::sqrt(discriminant[j]);
    q += slope < 0 ? -slope : slope;
    const Four next = t + (slope < 0 ? 2 * height : q) / (slope < 0 ? q : -2 * low);
    const Flags stays_above = (discriminant < 0) | ((slope >= 0) & (low >= 0)) | ~(next <= h);
    clear |= open & stays_above;
    open &= ~stays_above;
    if (((open[0] | open[1]) | (open[2] | open[3])) == 0) break;
    t = open != 0 ? next : t;

    // As Polynomial::At().
    const Four square = t * t;
    int k = degree - degree % 2;
    Four even = g[k];
    Four odd = g[k + 1];
    Four even_slope = zero;
    Four odd_slope = zero;
    for (k -= 2; k >= 0; k -= 2) {
      even_slope = even_slope * square + even;
      odd_slope = odd_slope * square + odd;
      even = even * square + g[k];
      odd = odd * square + g[k + 1];
    }
    value = even + t * odd;
    slope = odd + 2 * t * (even_slope + t * odd_slope);

    // One step of Newton's method ends it once the bend cannot matter over that step.
    const Four rest = value / -slope;
    const Flags arrives = open & (g[0] < -kSharp * slope * t) &
                          (most_bend * rest * rest <= resolution) &
                          (64 * most_bend * resolution < slope * slope);
    t = arrives != 0 ? t + rest : t;
    found |= arrives;
    open &= ~arrives & (value > safety);
    if (((open[0] | open[1]) | (open[2] | open[3])) == 0) break;
  }

  for (std::size_t i = 0; i < searches.size(); ++i) {
    using Outcome = RootSearch::Outcome;
    const bool is_clear = clear[i] != 0 || t[i] > h;
    searches[i]->reach = is_clear ? h : std::max(t[i], 0.0);
    searches[i]->outcome = is_clear        ? Outcome::kClear
                           : found[i] != 0 ? Outcome::kFound
                                           : Outcome::kUndecided;
  }
}

}  // namespace

// Clang lets no function have versions once it has been declared without them.
void ApproachRoots(std::span<RootSearch* const> searches, double h) { ApproachFour(searches, h); }

}  // namespace malkus::solve
