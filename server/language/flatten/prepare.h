#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/base/limits.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/input_span.h"
#include "server/language/flatten/port_range.h"
#include "server/language/varied.h"

namespace malkus::language {

// The key of the status payload that holds a serialised v1::Problems.
inline constexpr std::string_view kProblemsTypeUrl = "type.googleapis.com/malkus.v1.Problems";

// A model that is ready to run.
struct Prepared {
  std::shared_ptr<const engine::System> system;
  // The model's own. Its `record`, `set` and `init` are part of the system already.
  v1::SimulationDefaults simulation;
  std::vector<VariedParameter> varied;  // For each varied path.
  std::vector<InputSpan> inputs;
  std::vector<v1::Problem> warnings;  // Those that every run repeats.
  std::vector<PortRange> ranges;
};

// Reads, checks and flattens a model for one run, or for runs that differ in `varied`.
//
// Every fault is INVALID_ARGUMENT. The message is ready to print: for each of the first errors,
// "FILE:LINE:COLUMN: error: PATH: what and why", then the line and a caret. The payload has the
// same errors. Each stays under about 1.5 KB, so that both fit in gRPC's metadata.
absl::StatusOr<Prepared> Prepare(const v1::ModelSource& source, const v1::Overrides& overrides,
                                 const base::Limits& limits = {},
                                 std::span<const VariedPath> varied = {});

}  // namespace malkus::language
