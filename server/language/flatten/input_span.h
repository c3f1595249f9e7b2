#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/expr/graph.h"

namespace malkus::language {

// The first and last time of a file that drives an input.
struct InputSpan {
  std::string file;
  double first = 0;
  double last = 0;
};

std::vector<InputSpan> SpansOf(std::span<const expr::Table> signals);

// INVALID_ARGUMENT if the run lies wholly outside a file's times. It would see only an end value,
// which mostly means that the file counts time from another origin.
absl::Status CheckRunMeetsInputs(std::span<const InputSpan> inputs, double t_start, double t_end);

}  // namespace malkus::language
