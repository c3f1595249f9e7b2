#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/basis.h"
#include "server/analysis/identify/grow/dictionary.h"
#include "server/analysis/identify/grow/weak_scores.h"

namespace malkus::identify {

// Beside Schwarz's price: a useless term of the simplest kind then passes once in a hundred times.
inline constexpr double kPriceOfAnyTerm = 2;
// How far Nudged() moves a constant.
inline constexpr double kNudgeOfConstant = 1e-6;

// What an equation costs, as a chi2: twice the nats that describe it and its residual.
struct Criterion {
  double windows = 0;
  double rows = 0;
  double floor = 0;  // A chi2 too small to be worth a term.
  double knee = 0;   // Noise may explain a chi2 up to this. More is an error of approximation.

  double OfResidual(double chi2) const;
  double Price(const Formula& term) const;
  double Cost(double chi2, const Equation& equation) const;
};

struct Candidate {
  Equation equation;
  double chi2 = HUGE_VAL;
  double cost = HUGE_VAL;
};

// Fits the coefficients and the inner constants to the posed problem, by variable projection (Golub
// and Pereyra, with Kaufman's derivative). The cost stays unset.
Candidate FitTerms(WeakScores& scores, std::vector<Formula> terms);

// The same problem, linearised: the terms' columns, and then their derivatives by each constant in
// the units of Nudged().
Basis LinearisedTerms(WeakScores& scores, const Equation& equation);
// For each inner constant in turn, the term that holds it, with that constant moved a little.
std::vector<std::pair<std::size_t, Formula>> Nudged(std::span<const Formula> terms);

// Looks for the cheapest equations of the posed problem, and returns those that it met, cheapest
// first. It is a floating search (Pudil, Novovicova and Kittler) that keeps several equations of
// each length, and adds a term to each or takes one away. It starts from `first`, and from the best
// subsets of the polynomials, with and without each of the `hints`. An equation is `explained` if
// noise is its only error.
std::vector<Candidate> SearchTerms(WeakScores& scores, std::span<const Family> dictionary,
                                   const Criterion& criterion, const Equation& first,
                                   std::span<const Formula> hints, bool explained);

// An equation that costs this much more than the best cannot catch up under other weights.
inline constexpr double kOutOfTheRace = 28;

}  // namespace malkus::identify
