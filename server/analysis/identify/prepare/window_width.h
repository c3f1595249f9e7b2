#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/noise.h"

namespace malkus::identify {

// A window narrower than this averages too little noise away.
inline constexpr std::size_t kNarrowHalfWidth = 12;

// For each trajectory, the half-width of its windows in rows. That is 0.6 / f95 of the fastest
// state, where 95 % of the power above the noise lies below f95 cycles a row. A window so wide
// passes the signal and the harmonics that its nonlinear terms make, and little else. Short data
// get narrower windows, so that there are enough of them.
std::vector<std::size_t> HalfWidths(const Samples& samples, std::span<const Piece> pieces,
                                    std::span<const ColumnNoise> columns, int terms);

}  // namespace malkus::identify
