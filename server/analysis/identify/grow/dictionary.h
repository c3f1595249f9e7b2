#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/grow/formula.h"

namespace malkus::identify {

// One term, at each of some values of its inner constants. A search starts from the best of those.
using Family = std::vector<Formula>;

// Every term that a growing equation may take, with the monomials first.
//
// `x` holds each variable's rows. Terms read only the `usable` variables, which come in the order
// of their promise: only the first few enter products of more than two, or with a shape. A shape is
// offered where the data lie in its domain, and span enough of it to tell it from a parabola.
std::vector<Family> MakeDictionary(std::span<const std::vector<double>> x,
                                   std::span<const int> usable);

// The complexity of a monomial, among so many variables.
double ComplexityOfMonomial(std::size_t degree, std::size_t variables);

}  // namespace malkus::identify
