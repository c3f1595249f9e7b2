#pragma once

#include <span>
#include <vector>

#include "server/identify/library.h"
#include "server/identify/regression.h"

namespace malkus::identify {

// Marks the monomials in variables that were computed from those before them: as a multiple of one,
// or, noise and all, as any linear combination. Their noise is not their own, as the weights
// assume, and the other monomials span them. `factor` holds the whole library.
std::vector<bool> RedundantTerms(const Factor& factor, const Library& library,
                                 const std::vector<bool>& noisy);

// Explains which terms are combinations of others in these data. `factor` holds the columns of
// `terms`. Where a fitted equation could as well have other terms, that becomes a doubt.
void ExplainCollinearity(const Factor& factor, std::span<const int> terms, const Library& library,
                         const Regression& fit, Remarks& remarks);

}  // namespace malkus::identify
