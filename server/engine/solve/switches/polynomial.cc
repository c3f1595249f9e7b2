#include "server/engine/solve/switches/polynomial.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// A root of multiplicity m halves the distance in about m local advances, so this many reach
// rounding.
constexpr int kCarefulAdvances = 1000;

// A lower bound of g''/2 on [0, h].
double LeastBend(const Polynomial& g, double h) {
  double falling = 0;
  for (int k = g.degree; k >= 3; --k) {
    falling = falling * h + std::min(0.0, g.c[k] * (0.5 * k * (k - 1)));
  }
  return g.c[2] + h * falling;
}

// The first positive root of value + slope d + low d², with value > 0, in a form that does not
// cancel. Nothing is squared, since over a tiny step the squares overflow or underflow.
double ParabolaRoot(Polynomial::Value at, double low) {
  const double slope = std::abs(at.slope);
  const double bend = 2 * std::sqrt(std::abs(low)) * std::sqrt(at.value);
  if (low >= 0 && (at.slope >= 0 || slope < bend)) return kInfinity;
  const double q = slope + (low < 0 ? std::hypot(slope, bend)
                                    : std::sqrt(slope - bend) * std::sqrt(slope + bend));
  return at.slope < 0 ? 2 * at.value / q : q / (-2 * low);
}

Polynomial Shifted(Polynomial g, double t) {
  for (int i = 0; i < g.degree; ++i) {
    for (int k = g.degree - 1; k >= i; --k) g.c[k] += t * g.c[k + 1];
  }
  return g;
}

}  // namespace

// Even and odd terms form two chains, which halves the latency.
Polynomial::Value Polynomial::At(double t) const {
  const double square = t * t;
  int k = degree - degree % 2;
  double even = c[k];
  double odd = k < degree ? c[k + 1] : 0;
  double even_slope = 0;  // By t².
  double odd_slope = 0;
  for (k -= 2; k >= 0; k -= 2) {
    even_slope = even_slope * square + even;
    odd_slope = odd_slope * square + odd;
    even = even * square + c[k];
    odd = odd * square + c[k + 1];
  }
  return {even + t * odd, odd + 2 * t * (even_slope + t * odd_slope)};
}

double Polynomial::SizeAt(double t) const {
  double size = 0;
  for (int k = degree; k >= 0; --k) size = size * t + std::abs(c[k]);
  return size;
}

bool Polynomial::IsConstant() const {
  return std::all_of(c.begin() + 1, c.begin() + degree + 1, [](double x) { return x == 0; });
}

void Polynomial::Deflate(int terms) {
  std::copy(c.begin() + terms, c.begin() + degree + 1, c.begin());
  std::fill_n(c.begin() + degree + 1 - terms, terms, 0.0);
  degree -= terms;
}

Departure Depart(const Polynomial& g, double band, double h) {
  const auto by = [&](int k, double time) { return Departure{g.c[k] > 0 ? 1 : -1, k, time}; };
  if (g.degree >= 1 && std::abs(g.c[1]) * h > band) {
    const double time = band / std::abs(g.c[1]);
    double rest = 0;
    for (int k = g.degree; k >= 2; --k) rest = (rest + std::abs(g.c[k])) * time;
    if (rest <= std::abs(g.c[1])) return by(1, time);
  }
  Departure first{.time = h};
  for (int k = 1; k <= g.degree; ++k) {
    if (g.c[k] == 0) continue;
    const double time = std::pow(band / std::abs(g.c[k]), 1.0 / k);
    if (time < first.time) first = by(k, time);
  }
  return first;
}

Root CarefulFirstRoot(const Polynomial& g, double h, double noise, double least_step) {
  double t = 0;
  double window = h;
  for (int i = 0; i < kCarefulAdvances && t < h; ++i) {
    const Polynomial local = Shifted(g, t);
    const double rounding = 4 * kEpsilon * g.SizeAt(t);
    const bool may_stop = t > least_step;
    if (may_stop && local.c[0] <= 2 * kRoundingsOfDoubt * rounding) break;
    double advance = 0;
    if (local.c[0] <= noise + rounding) {
      const Departure leaves = Depart(local, 2 * (noise + rounding), h);
      if (leaves.direction == 0) return {false, h};
      advance = leaves.time;
      // On its way to a touch it falls too, but it stays in the band.
      if (leaves.direction < 0 && local.At(2 * advance).value < -(noise + rounding)) {
        const double rest = leaves.order == 1 ? local.c[0] / -local.c[1] : 0;
        return {true, std::clamp(t + rest, 0.0, h)};
      }
    } else {
      // Stopping short keeps rounding from carrying the advance past a shallow dip.
      const double value = std::max(local.c[0] / 2, local.c[0] - kRoundingsOfDoubt * rounding);
      advance = std::min(window, ParabolaRoot({value, local.c[1]}, LeastBend(local, window)));
    }
    t += std::max(advance, kEpsilon * t);
    window = 4 * advance;
  }
  return {false, std::min(t, h)};
}

}  // namespace malkus::solve
