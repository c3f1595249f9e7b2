#pragma once

#include "server/analysis/identify/grow/theory.h"

namespace malkus::identify {

// Adds a doubt for each equation whose rate the data leave open in much of their range: other terms
// fit about as well and differ there, or its own numbers are known too roughly.
void DoubtEquations(const Theory& theory, Remarks& remarks);

}  // namespace malkus::identify
