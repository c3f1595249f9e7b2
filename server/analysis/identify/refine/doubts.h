#pragma once

#include "server/analysis/identify/grow/theory.h"

namespace malkus::identify {

// Adds a doubt for each equation whose rate the data leave open in much of their range: other terms
// fit about as well and differ there, or its own numbers are known too roughly.
void DoubtEquations(const Theory& theory, Remarks& remarks);

// Adds a doubt if two states only go round an ellipse. Any multiple of its equation can be added to
// their rates, so an undamped swing cannot be told from a limit cycle.
void DoubtCycle(const Samples& samples, std::span<const Piece> pieces, Remarks& remarks);

}  // namespace malkus::identify
