#include "server/solve/history.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "server/solve/rounding.h"
#include "server/solve/sundials.h"

namespace malkus::solve {
namespace {

using sundials::AddMultiple;

// Each sweep gains an order of h, and a tolerance of 1e-15 needs about this many.
constexpr int kMostSweeps = 16;
constexpr double kConverged = 0.1;

// Turns the values of a polynomial at s = 0, -1, -2, ... into its coefficients, by way of Newton's
// form. Equal values give coefficients of exactly zero.
void Interpolate(std::span<double* const> c, std::int64_t size) {
  const int count = static_cast<int>(c.size());
  for (int level = 1; level < count; ++level) {
    const double per_distance = 1.0 / level;
    for (int j = count - 1; j >= level; --j) {
      for (std::int64_t i = 0; i < size; ++i) c[j][i] = (c[j - 1][i] - c[j][i]) * per_distance;
    }
  }
  for (int node = count - 2; node >= 1; --node) {
    for (int j = node; j < count - 1; ++j) AddMultiple(node, c[j + 1], c[j], size);
  }
}

}  // namespace

bool InventHistory(const RatesFunction& f, double h, std::span<const double> weights,
                   std::span<double* const> z) {
  const std::int64_t size = std::ssize(weights);
  const int order = static_cast<int>(z.size()) - 1;
  // Of the nodes in turn, each starting from Euler's guess.
  std::vector<double> states(order * size);
  std::vector<double> next(size);
  if (!f(0, z[0], next.data())) return false;
  const std::vector<double> first_rates = next;
  for (int node = 1; node < order; ++node) {
    std::copy_n(z[0], size, &states[node * size]);
    AddMultiple(-node * h, first_rates.data(), &states[node * size], size);
  }

  double last_change = kInfinity;
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    std::ranges::copy(first_rates, z[1]);
    for (int node = 1; node < order; ++node) {
      if (!f(-node * h, &states[node * size], z[1 + node])) return false;
    }
    Interpolate(z.subspan(1), size);
    for (int j = 1; j <= order; ++j) {
      const double factor = h / j;
      for (std::int64_t i = 0; i < size; ++i) z[j][i] *= factor;
    }

    double change = 0;
    for (int node = 1; node < order; ++node) {
      std::copy_n(z[0], size, next.begin());
      double power = 1;
      for (int j = 1; j <= order; ++j) AddMultiple(power *= -node, z[j], next.data(), size);
      for (std::int64_t i = 0; i < size; ++i) {
        const double before = std::exchange(states[node * size + i], next[i]);
        if (!std::isfinite(next[i])) return false;
        change = std::max(change, std::abs(next[i] - before) * weights[i]);
      }
    }
    if (change <= kConverged) return true;
    // At first the change may grow, as it reaches variables that are near zero.
    if (sweep >= 2 && change >= last_change) return false;
    last_change = change;
  }
  return false;
}

}  // namespace malkus::solve
