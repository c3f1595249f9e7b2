#pragma once

#include <string>

#include "client/cli/io/json.h"
#include "client/cli/io/text.h"
#include "malkus/v1/calibration.pb.h"

namespace malkus::cli {

// To the place of the error's second digit, and with two digits at least: 1.669 for 0.021.
std::string TextWithin(double value, double error);

// A heading, and a row for each estimate: its path, value, standard error and interval.
Cells EstimateCells(const v1::CalibrationResult& result);
// A heading, and a row for each observed column. `relative` deviations are shares of the value.
Cells NoiseCells(const v1::CalibrationResult& result, bool relative);

// Both tables and the sums, for people.
std::string CalibrationText(const v1::CalibrationResult& result, bool relative);
// The same and more, as one JSON object.
Json CalibrationJson(const v1::CalibrationResult& result);

}  // namespace malkus::cli
