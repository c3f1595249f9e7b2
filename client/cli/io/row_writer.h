#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/io/files.h"
#include "client/cli/io/json.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {

// Writes rows as they arrive, in constant memory.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  virtual absl::Status Begin(const std::vector<std::string>& columns, std::uint64_t rows) = 0;
  virtual absl::Status Add(const client::RowBlock& rows) = 0;
  // After Begin(), leaves a well-formed file however few rows came. JSON also gets the `members`.
  virtual absl::Status End(const Json& members) = 0;
};

// For the output's format. A NumPy array is a structured one, with a float64 field for each column.
std::unique_ptr<RowWriter> NewRowWriter(Output& output);

// CSV, or if that is the output's format, the JSON {"columns": [...], "rows": [[...], ...]}.
// Numbers read back exactly, and in CSV they have the shortest form that does.
class TableWriter final : public RowWriter {
 public:
  explicit TableWriter(Output& output) : output_(output), json_(output.format() == Format::kJson) {}

  absl::Status Begin(const std::vector<std::string>& columns, std::uint64_t rows = 0) override;
  absl::Status Add(const client::RowBlock& rows) override;
  absl::Status End(const Json& members) override;

  // A row may also be written cell by cell. It is then held until enough have come, or Flush().
  void PutNumbers(std::span<const double> numbers);
  void PutCount(std::uint64_t count);
  void PutWord(std::string_view word);  // Which needs no quotes.
  void PutValue(const Json& value);     // Any text, or null for an empty cell.
  void PutCell(std::string_view cell);  // Only for CSV, which it must be already.
  absl::Status EndRow();
  absl::Status Flush();

 private:
  char* Room(std::size_t more) {
    if (bytes_.size() < size_ + more) [[unlikely]]
      bytes_.resize(2 * (size_ + more));
    return bytes_.data() + size_;
  }
  void Put(std::string_view text);

  Output& output_;
  const bool json_;
  bool has_rows_ = false;
  Json row_ = Json::array();
  std::vector<char> bytes_;
  std::size_t size_ = 0;
};

}  // namespace malkus::cli
