#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace malkus::base {

// What one request may ask of the server. Each field is the flag named in its comment.
struct Limits {
  std::int64_t request_bytes = std::int64_t{64} << 20;  // --max-request-bytes
  // --max-model-bytes: a model's text, after YAML aliases and imports are expanded.
  std::int64_t model_bytes = std::int64_t{16} << 20;
  std::int64_t component_depth = 32;    // --max-component-depth
  std::int64_t expression_depth = 500;  // --max-expression-depth. A long sum is not nesting.
  // --max-model-size: components, variables and outputs after flattening.
  std::int64_t model_size = 2'000'000;
  // --max-expression-nodes: after functions are inlined.
  std::int64_t expression_nodes = 2'000'000;
  std::int64_t fit_bytes = std::int64_t{2} << 30;  // --max-fit-bytes: the data of one fit.
  std::int64_t terms = 5'000;                      // --max-terms: candidates in one fit.
  // --max-control-states: states, and inputs, of one linearisation.
  std::int64_t control_states = 400;
  std::int64_t sweep_runs = 10'000'000;  // --max-sweep-runs
  std::int64_t requests = 1'024;         // --max-requests: admitted at once.
  double compute_seconds = 3'600;        // --max-compute-seconds: for one request.
  // --max-idle-seconds: that a call may wait for its client to send or read a message.
  double idle_seconds = 600;
  // --max-memory-bytes: held by all requests together. The flag's default depends on the machine.
  std::int64_t memory_bytes = std::int64_t{8} << 30;
};

// INVALID_ARGUMENT: "<what> is over the server's limit of <limit> (<flag>)".
absl::Status OverLimit(std::string_view what, std::int64_t limit, std::string_view flag);

}  // namespace malkus::base
