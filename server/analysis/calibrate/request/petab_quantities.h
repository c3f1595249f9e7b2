#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/analysis/calibrate/petab/files.h"
#include "server/analysis/calibrate/search/problem.h"

namespace malkus::calibrate {

// A PEtab problem's parameter table, with what the request changes in it.
struct PetabQuantities {
  std::vector<Quantity> quantities;
  std::vector<Source> sources;  // For each row: a number or a quantity.
  v1::RunOptions options;       // The request's, less what it sets in the table.
};

absl::StatusOr<PetabQuantities> QuantitiesOf(const petab::Files& files,
                                             const v1::CalibrateRequest& request);

}  // namespace malkus::calibrate
