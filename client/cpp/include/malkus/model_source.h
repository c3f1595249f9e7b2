#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"

namespace malkus::client {

// `model` is a file, "-" for standard input, or a built-in's name. Finds its imports.
absl::StatusOr<v1::ModelSource> LoadModelSource(const std::string& model);

}  // namespace malkus::client
