#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/model/analysis.h"

namespace malkus::exporter {

// A whole document: the flattened equations, events, constants, start values and tables.
absl::StatusOr<std::string> ToLatex(const model::Analysis& analysis, const runtime::Limits& limits);

}  // namespace malkus::exporter
