#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"

namespace malkus::identify {

// Whether a column was measured, or computed from others, as Fahrenheit from Celsius, a power
// from a voltage and a current, or a radius from two coordinates.
enum class Origin : std::uint8_t { kMeasured, kSum, kProducts, kRoot };

// A noisy variable was computed, and perhaps rounded, if it follows the others more closely than
// a noise of its own would allow. Products count from a library `degree` of 2.
std::vector<Origin> FindOrigins(const Samples& samples, std::span<const Piece> pieces,
                                std::span<const ColumnNoise> noise, int degree);

// Marks the monomials in variables that were computed from others: as a multiple of one, or,
// noise and all, in any way. Their noise is not their own, as the weights
// assume, and the other monomials span them. Of a root, that holds only for the square. `factor`
// holds the whole library.
std::vector<bool> RedundantTerms(const Factor& factor, const Library& library,
                                 std::span<const ColumnNoise> noise,
                                 std::span<const Origin> origins);

// Explains which terms are combinations of others in these data. `factor` holds the columns of
// `terms`. Where a fitted equation could as well have other terms, that becomes a doubt. The terms
// that are `redundant` count as combinations even if rounding has blurred that.
void ExplainCollinearity(const Factor& factor, std::span<const int> terms, const Library& library,
                         const Regression& fit, Remarks& remarks,
                         const std::vector<bool>& redundant = {});

}  // namespace malkus::identify
