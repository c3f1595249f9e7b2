#pragma once

#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// Where time skips.
std::vector<Cut> Skips(const std::vector<double>& t, std::span<const Piece> pieces);

// Cuts the pieces where time skips, and where a held input changes, unless it does so every few
// rows.
std::vector<Piece> CutAtBreaks(const Samples& samples, std::span<const Piece> pieces,
                               Remarks& remarks);

// Leaves out the faults of each variable that is not held, and cuts at its jumps.
std::vector<Piece> CutAtFaults(const Samples& samples, std::span<const Piece> pieces,
                               Remarks& remarks);

// Applies the cuts, and drops the parts that they leave with fewer than `shortest` rows. The rows
// that go are added to `unused`.
std::vector<Piece> CutPieces(const Samples& samples, std::span<const Piece> pieces,
                             std::vector<Cut> cuts, std::size_t shortest, UnusedSpan::Cause cause,
                             std::vector<UnusedSpan>& unused);

}  // namespace malkus::identify
