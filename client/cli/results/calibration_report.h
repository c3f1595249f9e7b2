#pragma once

#include <string>

#include "malkus/v1/calibration.pb.h"

namespace malkus::cli {

// One page: the estimates, the data against the model, the residuals and the correlations. The
// title names `subject`. Of the request, it reads how the estimates were found.
std::string CalibrationReport(const v1::CalibrateRequest& request,
                              const v1::CalibrationResult& result, const std::string& subject);

}  // namespace malkus::cli
