#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"

namespace malkus::client {

// `model` is a file, "-" for standard input, or a built-in's name. A file comes with all that it
// imports, directly or not. An import that cannot be read is left out, and the server then says
// which line asked for it.
absl::StatusOr<v1::ModelSource> LoadModelSource(const std::string& model);

}  // namespace malkus::client
