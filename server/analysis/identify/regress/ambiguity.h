#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/regress/equation_fit.h"
#include "server/analysis/identify/regress/library.h"

namespace malkus::identify {

// Looks for other terms that fit a state's data about as well as the chosen ones, yet give other
// rates away from the data. On a limit cycle where x^2 + y^2 = 1, any multiple of that relation can
// be added to an equation, and only the approach to the cycle tells them apart. No simulation
// along the data would show the error.
//
// `factor` holds the weighted equations in the fit's candidates. Returns the rival's terms, or
// none.
std::vector<int> FindRivalTerms(const Samples& samples, std::span<const Piece> pieces,
                                const Library& library, const Factor& factor,
                                const EquationEstimate& estimate, EquationFit& fit);

}  // namespace malkus::identify
