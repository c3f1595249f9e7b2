#pragma once

#include <optional>

#include "server/analysis/calibrate/search/conditions.h"
#include "server/analysis/calibrate/search/segment.h"

namespace malkus::calibrate {

// Fills in an experiment's only segment from the trace of its condition. It ends where the trace
// does, or before a row at which a reading or its noise is undefined.
std::optional<solve::Failure> ReadOut(const Problem& problem, const Experiment& experiment,
                                      const Record& record, const VectorXd& values,
                                      const Trace& trace, Segment& segment);

}  // namespace malkus::calibrate
