#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/identification.pb.h"
#include "server/base/limits.h"
#include "server/language/varied.h"

namespace malkus::distill {

// The runs that a distillation needs.
struct Plan {
  using Run = std::vector<language::VariedPath>;

  // They record the states and the inputs that are not varied, and excite those that were constant.
  v1::RunOptions options;
  // The request's entries, and then the varied paths that it does not name.
  std::vector<std::string> inputs;
  std::vector<Run> fitted;
  // Their varied inputs lie between those of the fitted runs.
  std::vector<Run> held_out;
  // By path: the model's own values of the excited and varied inputs.
  std::vector<std::pair<std::string, double>> defaults;
  std::vector<std::string> notes;
  std::vector<std::string> doubts;  // For FitTask.
};

// A faulty model is left for its runs to report.
absl::StatusOr<Plan> MakePlan(const v1::DistillRequest& request, const base::Limits& limits);

// An entry of the states or the inputs is `PATH` or `NAME=PATH`.
std::string PathOfEntry(const std::string& entry);

}  // namespace malkus::distill
