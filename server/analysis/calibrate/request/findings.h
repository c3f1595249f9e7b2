#pragma once

#include "malkus/v1/calibration.pb.h"
#include "server/analysis/calibrate/request/setup.h"
#include "server/analysis/calibrate/search/search.h"
#include "server/analysis/calibrate/uncertainty/intervals.h"

// The parts of a result that put the numerics into words and pictures.
namespace malkus::calibrate {

// The first warning of a search that has not converged.
std::string WhyNotConverged(const Fit& fit);

// The estimates' intervals and correlations, and the warnings of those that have none.
void AddUncertainty(const Setup& setup, const Optimum& optimum, const Uncertainty& uncertainty,
                    v1::CalibrationResult& result);

// Each column's noise, and what its residuals say of the model. `uncertainty` may be null.
void AddNoise(const Setup& setup, const Simulator& simulator, const Fit& fit,
              const Uncertainty* uncertainty, v1::CalibrationResult& result);

// Says where the runs are not plain ones to the last row.
void AddCourse(const Setup& setup, const Fit& fit, v1::CalibrationResult& result);

// With no simulator there are only the measurements, and the model at their times.
void AddCurves(const Setup& setup, Simulator* simulator, const Fit& fit,
               const Uncertainty* uncertainty,
               google::protobuf::RepeatedPtrField<v1::Curve>& curves);

}  // namespace malkus::calibrate
