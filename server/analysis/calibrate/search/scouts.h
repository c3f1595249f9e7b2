#pragma once

#include <span>
#include <vector>

#include "server/analysis/calibrate/search/coordinates.h"
#include "server/analysis/calibrate/search/descent.h"

namespace malkus::calibrate {

// So many starts have runs enough to keep the lanes full.
inline constexpr int kScoutsInGroup = 16;

// Whether the problem's runs can go in SIMD lanes, and are many and small enough for that to pay.
bool SuitsScouts(const Simulator& simulator, int starts);

// A *scout* takes a start downhill by Levenberg-Marquardt steps, at the guess's weights. Its slopes
// are differences, so a group's runs need no tangents and go in the lanes of one batch. It stays
// where it is once a run is stiff or fails, and the exact descent goes on from there.
void Scout(const Simulator& simulator, const Fit& guess, const Coordinates& coordinates,
           const Descent& descent, std::span<VectorXd> starts);

}  // namespace malkus::calibrate
