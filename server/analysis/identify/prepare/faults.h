#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// What the noise of one variable cannot explain, in the order of the rows.
//
// Most gross errors begin or end with a jump: one step that is too large for the steps around it.
// Two estimates of a jump's size must agree, as in the minmod test of Archibald, Gelb and Yoon. One
// is the step less the median of the five around it, which is blind to kinks and does not ring. The
// other comes from the sixth difference, which is blind to smooth turns. The jump is real if that
// difference is an outlier under the noise.
struct Faults {
  // A sensor repeats its last reading more often than chance allows, and then catches up.
  std::vector<Cut> frozen;
  // The rows between jumps that lie close together, or that undo each other soon, and those of a
  // short bump with sharp corners.
  std::vector<Cut> glitches;
  // Any other jump, as of a state that is reset. These cuts have no rows.
  std::vector<Cut> jumps;
};

Faults FindFaults(const Samples& samples, std::span<const Piece> pieces, int variable);

}  // namespace malkus::identify
