#pragma once

#include "malkus/v1/model.pb.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"

namespace malkus::identify {

// The fit as an ordinary model. It starts at the first row used and spans the first trajectory.
// Each input is a port, whose default is its mean there.
v1::Model SurrogateModel(const Samples& samples, const Library& library, const Regression& fit);

}  // namespace malkus::identify
