#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/glitches.h"
#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

struct SmoothData {
  std::vector<Piece> pieces;
  std::size_t faults = 0;  // Glitches, and jumps other than those of held inputs.
};

// The parts of `whole` over which every variable is smooth. The data are cut where time skips,
// where a held input changes and where any other variable jumps. Glitches are left out.
SmoothData SmoothPieces(const Samples& samples, std::span<const Piece> whole, Remarks& remarks);

// Applies the cuts, and drops the pieces that are then too short to integrate well, unless most
// are. The rows that go are added to `unused`.
std::vector<Piece> CutPieces(const Samples& samples, std::span<const Piece> pieces,
                             std::vector<Cut> cuts, UnusedSpan::Cause cause,
                             std::vector<UnusedSpan>& unused);

// About `rows` of the pieces' rows, in that many evenly spread stretches.
std::vector<Piece> Stretches(std::span<const Piece> pieces, std::size_t rows, std::size_t count);

}  // namespace malkus::identify
