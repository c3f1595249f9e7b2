#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/io/tables/table.h"

namespace malkus::tables {

// Turns the cells of one column of a text file into numbers.
//
// 1,234 is a little over one or a little over a thousand. Such cells wait for another that shows
// the column's decimal mark, then for the rest of the file, and are a fault if nothing shows it.
class ColumnParser {
 public:
  // A column of text keeps its labels only if `labelled`.
  ColumnParser(const std::string& source, Column column, bool labelled);

  void Add(std::string_view cell, std::int64_t line);

  // The decimal mark that the cells have shown, or 0.
  char mark() const { return mark_; }

  // `points` and `commas` say which marks the file's columns have shown.
  Column Finish(bool points, bool commas);

 private:
  struct Doubt {
    std::string cell;
    std::int64_t line;
    char separator;
  };

  double ReadNumber(std::string_view cell, std::int64_t line);
  double ReadTimestamp(std::string_view cell, std::int64_t line);
  double ReadLabel(std::string_view cell);
  void Settle(char mark);
  void Fail(std::int64_t line, const std::string& cause);

  const std::string* source_;
  Column column_;
  char mark_ = 0;
  bool any_value_ = false;
  std::optional<Doubt> first_doubt_;
  // The doubtful rows, read as decimals for now. The other reading is a thousand times that.
  std::vector<std::size_t> with_point_;
  std::vector<std::size_t> with_comma_;
  std::optional<absl::Time> origin_;
  bool keeps_labels_;
  absl::flat_hash_map<std::string, int> label_numbers_;
};

}  // namespace malkus::tables
