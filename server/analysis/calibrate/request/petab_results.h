#pragma once

#include "server/analysis/calibrate/petab/files.h"
#include "server/analysis/calibrate/request/setup.h"
#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// The parameter table and the simulation table.
void AddTables(const petab::Files& files, const Setup& setup, const Fit& fit,
               v1::CalibrationResult& result);

}  // namespace malkus::calibrate
