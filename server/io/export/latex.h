#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/language/flatten/analysis.h"

namespace malkus::exporter {

// A whole document: the flattened equations, events, constants, start values and tables.
absl::StatusOr<std::string> ToLatex(const language::Analysis& analysis, const base::Limits& limits);

}  // namespace malkus::exporter
