#pragma once

#include <string>

#include "client/cli/report/html.h"
#include "malkus/v1/identification.pb.h"

namespace malkus::cli {

// A self-contained page: the equations, the verdict, data against surrogate, phase portraits, and
// the error against the number of terms. The result must have its plot data.
std::string FitReport(const v1::FitResult& result, const std::string& subject);

// The verdict's word, in its colour.
Tile VerdictTile(const v1::Validation& validation, const Html& label);

}  // namespace malkus::cli
