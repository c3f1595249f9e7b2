#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// The rows from `begin` up to `end`, which a piece is to lose. If there are none, the piece is
// just cut before `begin`.
struct Cut {
  std::size_t begin = 0;
  std::size_t end = 0;

  auto operator<=>(const Cut&) const = default;
};

// What is left of the pieces.
std::vector<Piece> ApplyCuts(std::span<const Piece> pieces, std::vector<Cut> cuts);

// Finds where one variable is not continuous. A glitch is a few rows without which the curve is
// smooth, or a short stretch that a state enters and leaves by jumps, as when a sensor drops out.
// A lone jump gives a cut with no rows. Roughness of any other shape belongs to the signal.
std::vector<Cut> FindGlitches(const Samples& samples, std::span<const Piece> pieces, int variable,
                              double noise);

}  // namespace malkus::identify
