#pragma once

#include <functional>
#include <span>

namespace malkus::solve {

// Writes f(t, y) to `rates`. False if it is not finite.
using RatesFunction = std::function<bool(double t, const double* y, double* rates)>;

// Invents the past that a multistep method of order q needs in order to go on from y at t = 0 with
// steps of h. That is the polynomial p(t) = Σ z_j (t/h)^j of degree q with
//
//   p(0) = y,   p'(t) = f(t, p(t)) at t = 0, -h, ..., -(q - 1) h.
//
// `z` holds the q + 1 arrays z_j, of which the first is y. Picard's iteration finds the others to
// a tenth of the tolerance, of which `weights` are the reciprocals. The result is false, and those
// arrays hold nothing of use, if steps of h are stiff, or if p does not go on to follow the rates
// over the next one.
bool InventHistory(const RatesFunction& f, double h, std::span<const double> weights,
                   std::span<double* const> z);

}  // namespace malkus::solve
