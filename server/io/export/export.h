#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/export.pb.h"
#include "server/base/limits.h"

namespace malkus::exporter {

// A faulty model is refused as by language::Prepare(), except that an input may lack a value
// in any format but C. In an FMU only the root's own may.
absl::StatusOr<v1::ExportModelResponse> Export(const v1::ExportModelRequest& request,
                                               const base::Limits& limits);

}  // namespace malkus::exporter
