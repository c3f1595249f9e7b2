#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// The gross errors of one variable: what its noise model cannot explain, in the order of the rows.
//
// The test is Hampel's, on the bends. A row's bend is the step out of it less the step into it. A
// jump bends two rows, and a spike three. The deviation of a sound bend follows the level and the
// speed of the signal, and is measured robustly on the column itself. A stretch of outliers is a
// fault if it sets in at once, since a fast change of the signal builds up over some rows.
struct Faults {
  // A sensor repeats a reading more often than chance allows, and then catches up.
  std::vector<Cut> frozen;
  // Rows that leave the signal and come back to it.
  std::vector<Cut> glitches;
  // A step that lasts, as where a state is reset. These cuts have no rows.
  std::vector<Cut> jumps;
};

Faults FindFaults(const Samples& samples, std::span<const Piece> pieces, int variable);

}  // namespace malkus::identify
