#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/io/tables/table.h"

namespace malkus::tables {

// Reads a file that arrives in parts, and keeps its numbers but not its bytes. Where the parts are
// cut makes no difference. After an error it must not be used again.
class Reader {
 public:
  virtual ~Reader() = default;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::StatusOr<Table> Finish() = 0;
  // The memory that the numbers so far take.
  virtual std::size_t bytes_held() const = 0;
};

struct ReadOptions {
  RowKind kind = RowKind::kInstant;
  std::string sheet;  // Of a workbook.
  std::string by;     // A column whose labels are kept, however wide the table is.
};

// For any file that ReadTable() takes.
std::unique_ptr<Reader> MakeReader(std::string_view source, ReadOptions options = {});

// A table of columns that have only their headings and values.
absl::StatusOr<Table> MakeTable(std::string_view source, std::vector<Column> columns);

}  // namespace malkus::tables
