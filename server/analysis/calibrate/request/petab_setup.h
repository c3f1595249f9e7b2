#pragma once

#include "server/analysis/calibrate/petab/files.h"
#include "server/analysis/calibrate/request/setup.h"

namespace malkus::calibrate {

// As SetUp(), for the PEtab problem that the request's model is. There is an experiment for each
// pair of a pre-equilibration and a simulation condition.
absl::StatusOr<Setup> SetUpPetab(const petab::Files& files, const v1::CalibrateRequest& request,
                                 const base::Limits& limits);

}  // namespace malkus::calibrate
