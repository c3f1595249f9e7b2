#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "malkus/v1/model.pb.h"

namespace malkus::language {

// Puts the numbers of a data file in place of the table's `file` and `columns`. The file has a row
// for each point, in any order. For two arguments it may also be a grid, with x down its first
// column and y along its first row.
absl::Status ReadTableFile(std::string_view name, std::string_view bytes, v1::Table& table);

}  // namespace malkus::language
