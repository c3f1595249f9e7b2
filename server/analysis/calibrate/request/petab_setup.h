#pragma once

#include "server/analysis/calibrate/petab/files.h"
#include "server/analysis/calibrate/request/setup.h"
#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// As SetUp(), for the PEtab problem that the request's model is. There is an experiment for each
// pair of a pre-equilibration and a simulation condition.
absl::StatusOr<Setup> SetUpPetab(const petab::Files& files, const v1::CalibrateRequest& request,
                                 const base::Limits& limits);

// The parameter table and the simulation table.
void AddTables(const petab::Files& files, const Setup& setup, const Fit& fit,
               v1::CalibrationResult& result);

}  // namespace malkus::calibrate
