#pragma once

#include <vector>

#include "server/analysis/calibrate/search/coordinates.h"
#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// An oscillation amplifies by this much only over hundreds of periods, so more than that brings
// nodes.
inline constexpr double kSignOfChaos = 1000;

// Fits ever more of each record, which passes the false minima of oscillation and chaos. The
// *horizon* moves on only as far as the rows so far predict the model, and a prior keeps the
// quantities that they do not yet determine near the coordinates' origin. Where errors grow
// exponentially, nodes are put in, which is multiple shooting.
//
// It starts from the fit's values. False if the model fails before the end.
bool GrowHorizon(Simulator& simulator, const Coordinates& coordinates,
                 const std::vector<bool>& fixed, Fit& fit);

}  // namespace malkus::calibrate
