#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/export.pb.h"
#include "server/engine/system/system.h"
#include "server/io/export/c/symbols.h"

namespace malkus::exporter {

// Code that follows the solver in its file, and builds on its private parts.
struct CHost {
  // The parameters that may change at any time. A jump or a kink of one gets a switch.
  std::vector<int> inputs;
  std::function<std::string(CSymbols&)> code;
};

// NAME.h, NAME.c and main.c for the flattened model, whose `simulation` has the run's options.
// With a host, all is in NAME.c. Options that a run would refuse give INVALID_ARGUMENT.
absl::StatusOr<v1::ExportModelResponse> ToC(const v1::Model& model, const engine::System& system,
                                            std::uint64_t seed, const CHost* host = nullptr);

}  // namespace malkus::exporter
