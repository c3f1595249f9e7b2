#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/base/limits.h"
#include "server/io/tables/table.h"

namespace malkus::calibrate {

// Which columns of the data play which part.
struct Roles {
  struct Channel {
    std::string heading;
    std::string name;    // As tables::Column has it.
    std::string record;  // What the model must record for it.
  };
  // These number a table's columns.
  struct OfTable {
    int time = 0;
    std::vector<int> inputs;    // For each of `inputs`.
    std::vector<int> observed;  // For each channel, or -1.
  };

  std::vector<std::string> inputs;  // Paths.
  std::vector<Channel> channels;
  std::vector<OfTable> tables;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

absl::StatusOr<Roles> FindRoles(const v1::CalibrateRequest& request,
                                std::span<const tables::Table> tables, const base::Limits& limits);

}  // namespace malkus::calibrate
