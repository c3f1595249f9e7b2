#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/analysis.h"

namespace malkus::exporter {

// One component of a model, without the rest. Its paths are relative to it.
struct Component {
  v1::Model model;  // Only the name, the description and the ports' labels.
  engine::System system;
  std::vector<int> inputs;  // The parameters that stand for the signals that the rest feeds in.
  // Why a function for each tick cannot compute it, such as "it has odes". Empty if one can.
  std::string needs_solver;
};

// The analysis was cut around that path, and its status is OK.
absl::StatusOr<Component> ComponentOf(const language::Analysis& analysis, const std::string& path);

}  // namespace malkus::exporter
