#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/io/tables/table.h"

namespace malkus::tables {

// A line of a text file, or several if a quoted cell spans them.
struct Record {
  std::int64_t line = 0;
  std::string text;
  bool spaced = false;  // It follows an empty line.
};

// How a text file is laid out.
struct Layout {
  char delimiter = ',';
  std::size_t first_row = 0;    // Among the records.
  std::vector<Column> columns;  // Named, and without values.
  std::vector<std::string> notes;
};

// Whether a trimmed line is a comment.
bool IsComment(std::string_view line);

// Finds the delimiter, the header and the first row of data from a file's opening records, none of
// which is blank. Rows of data are taken to be the commonest kind of record.
absl::StatusOr<Layout> FindLayout(const std::string& source, std::span<const Record> records,
                                  RowKind kind);

}  // namespace malkus::tables
