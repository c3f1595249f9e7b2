#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/analysis/calibrate/search/problem.h"
#include "server/base/limits.h"
#include "server/io/tables/table.h"

namespace malkus::calibrate {

// A request, in the terms of the numerics. Column c of every system is the channel c.
struct Setup {
  Problem problem;
  std::vector<std::string> channels;  // The columns' headings.
  v1::Overrides overrides;            // Of the first experiment.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// INVALID_ARGUMENT for whatever is wrong with the request, short of running the model.
absl::StatusOr<Setup> SetUp(const v1::CalibrateRequest& request,
                            std::span<const tables::Table> tables, const base::Limits& limits);

}  // namespace malkus::calibrate
