#pragma once

#include <span>
#include <vector>

#include "server/identify/library.h"
#include "server/identify/regression.h"

namespace malkus::identify {

// Explains which terms are combinations of others in these data. `factor` holds the columns of
// `terms`. Where a fitted equation could as well have other terms, that becomes a doubt.
void ExplainCollinearity(const Factor& factor, std::span<const int> terms, const Library& library,
                         const Regression& fit, Remarks& remarks);

}  // namespace malkus::identify
