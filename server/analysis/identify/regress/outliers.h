#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/glitches.h"
#include "server/analysis/identify/regress/weak_equations.h"

namespace malkus::identify {

// These find the rows that a fitted equation shows to be unlike the rest.

double RootMeanSquare(const std::vector<double>& x);

// Cuts the windows that an equation fits far worse than it fits the rest: 8 times the 90th
// percentile, and 1 % of the signal. If such errors come back again and again, they belong to the
// system, and their number is returned. Those at the end of a piece do not count towards that, as
// they are most likely what is left of a glitch.
int CutWhereOtherLawsHold(const WeakEquations& equations, std::span<const Piece> pieces,
                          const std::vector<double>& residual, std::vector<Cut>& cuts);

// Cuts the steps on which a state moves quite otherwise than its rate says. That finds the glitches
// that are too smooth or too ragged to be known by their shape.
void CutWrongSteps(const Samples& samples, std::span<const Piece> pieces, const Library& library,
                   int state, const std::vector<double>& xi, std::vector<Cut>& cuts);

// What the cuts leave of a piece is no more to be trusted if it is shorter than a window, or than
// the gaps on its two sides. This adds cuts for those.
std::vector<Cut> WithoutSlivers(std::span<const Piece> pieces, std::vector<Cut> cuts,
                                std::span<const std::size_t> half_widths);

}  // namespace malkus::identify
