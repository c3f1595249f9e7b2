#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/analysis/calibrate/search/problem.h"
#include "server/base/limits.h"
#include "server/io/tables/table.h"
#include "server/language/varied.h"

namespace malkus::calibrate {

// A request, in the terms of the numerics. Unless it is a PEtab problem, column c of every system
// is the channel c.
struct Setup {
  // A value of the calibrated model.
  struct Written {
    language::VariedPath path;
    int quantity = -1;  // With none, the path has the value.
  };
  // Of a measurement.
  struct Place {
    int experiment = -1;
    int index = 0;
  };

  Problem problem;
  std::vector<std::string> channels;  // The columns' headings.
  v1::Overrides overrides;            // These two are of the first experiment.
  std::vector<Written> written;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  // The rest is for a PEtab problem.
  std::optional<v1::ModelSource> model;  // The first experiment's.
  std::vector<Source> sources;           // For each row of the parameter table,
  std::vector<Place> places;             // and of the measurement table.
  std::vector<std::map<std::string, double>>
      settings;  // The numbers of each experiment's condition.
};

// Those that every kind of request has.
absl::Status CheckOptions(const v1::CalibrateRequest& request);

// INVALID_ARGUMENT for whatever is wrong with the request, short of running the model.
absl::StatusOr<Setup> SetUp(const v1::CalibrateRequest& request,
                            std::span<const tables::Table> tables, const base::Limits& limits);

}  // namespace malkus::calibrate
