#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/language/varied.h"

namespace malkus::sweep {

// What a file with a row for each run says.
struct RunTable {
  // A column that is skipped as a remark. That is a fault if the model has such a path.
  struct TextColumn {
    language::VariedPath path;
    absl::Status fault;
  };

  // Every fault is INVALID_ARGUMENT.
  static absl::StatusOr<RunTable> Read(const v1::File& file, std::string_view sheet);
  std::size_t bytes() const;

  std::vector<language::VariedPath> paths;
  std::vector<std::vector<double>> columns;  // One for each path.
  std::size_t rows = 1;                      // No table at all is one row with no columns.
  std::vector<std::string> notes;            // What the reader skipped or assumed.
  std::vector<TextColumn> text_columns;
};

}  // namespace malkus::sweep
