#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/language/diagnostics.h"

namespace malkus::calibrate::petab {

class Sheet;

// The text of a cell, and where it is.
struct Cell {
  const Sheet* sheet = nullptr;
  std::string_view heading;
  std::string_view text;  // Within the file's text, even if it is empty.

  // Empty, or a mark such as NaN. Other words, such as Na, may be ids.
  bool is_missing() const;
  // Nothing for any other text, NaN included.
  std::optional<double> AsNumber() const;
  // Reports any other text.
  std::optional<double> Number() const;
  // The items of a list with semicolons. None if it is missing.
  std::vector<Cell> Items() const;
  // It names the file, the line and the heading, and points at that byte of the text.
  void Error(const std::string& message, std::size_t offset = 0) const;
};

struct Row {
  const Sheet* sheet = nullptr;
  std::vector<std::string_view> texts;  // At least one. Empty ones at the end may be left out.

  // Empty if the sheet has no such column.
  Cell operator[](std::string_view heading) const;
};

// A table of texts. Its cells refer to it and to the diagnostics, so both stay where they are.
class Sheet {
 public:
  struct Columns {
    std::vector<std::string_view> required;  // The first one shows what parts the cells.
    std::vector<std::string_view> optional;  // Those whose misspelling would change the problem.
  };

  // After a fault in the header it has no rows.
  Sheet(std::string name, std::string_view bytes, const Columns& columns,
        language::Diagnostics& diagnostics);
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;

  // Without the empty ones.
  std::vector<Cell> Headings() const;
  std::span<const Row> rows() const { return rows_; }

 private:
  friend struct Cell;
  friend struct Row;

  bool ReadHeader(std::string_view record, const Columns& columns);
  void Error(std::string_view at, std::string_view heading, const std::string& message) const;

  language::Diagnostics& diagnostics_;
  int file_;
  char delimiter_ = '\t';
  std::vector<std::string_view> headings_;
  absl::flat_hash_map<std::string_view, int> columns_;
  std::vector<Row> rows_;
};

// The rows as one table with tabs. The column `heading` holds the `texts`, and is now called
// `new_heading`.
std::string TableText(std::span<const Row* const> rows, std::string_view heading,
                      std::string_view new_heading, std::span<const std::string> texts);

}  // namespace malkus::calibrate::petab
