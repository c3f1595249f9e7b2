#pragma once

#include <span>
#include <utility>
#include <vector>

#include "server/analysis/identify/prepare/noise.h"

namespace malkus::identify {

// The pairs among those variables whose noise is mostly one and the same, as where one column is a
// smooth function of the other, or its difference in time.
std::vector<std::pair<int, int>> PairsSharingNoise(const Samples& samples,
                                                   std::span<const Piece> pieces,
                                                   std::span<const int> variables,
                                                   std::span<const ColumnNoise> columns);

}  // namespace malkus::identify
