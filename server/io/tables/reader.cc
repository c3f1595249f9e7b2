#include "server/io/tables/reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/io/encoding/encoding.h"
#include "server/io/tables/formats.h"
#include "server/io/tables/names.h"

namespace malkus::tables {
namespace {

// Chooses a reader by the file's first bytes.
class AnyReader final : public Reader {
 public:
  AnyReader(std::string_view source, ReadOptions options)
      : source_(encoding::AsUtf8(source)), options_(std::move(options)) {}

  absl::Status Append(std::string_view bytes) override {
    if (reader_ == nullptr) {
      const std::string_view taken = bytes.substr(0, kOpening - opening_.size());
      opening_ += taken;
      bytes.remove_prefix(taken.size());
      if (opening_.size() < kOpening) return absl::OkStatus();
      if (absl::Status status = Choose(); !status.ok()) return status;
    }
    return reader_->Append(bytes);
  }

  absl::StatusOr<Table> Finish() override {
    const absl::Status status = reader_ == nullptr ? Choose() : absl::OkStatus();
    return status.ok() ? reader_->Finish() : status;
  }

  std::size_t bytes_held() const override { return reader_ ? reader_->bytes_held() : 0; }

 private:
  static constexpr std::size_t kOpening = 512;

  absl::Status Choose() {
    constexpr std::array<std::pair<const char*, const char*>, 5> kOtherFormats = {{
        {"\x1F\x8B", "compressed by gzip"},
        {"\xD0\xCF\x11\xE0", "an .xls workbook, or one with a password"},
        {"\x89HDF", "an HDF5 file"},
        {"MATLAB 5.0 MAT", "a MATLAB file"},
        {"PAR1\x15", "a Parquet file"},
    }};
    for (const auto& [magic, what] : kOtherFormats) {
      if (opening_.starts_with(magic))
        return FaultAt(source_, 1, 1, "the file is ", what,
                       "; save the data as CSV, .xlsx or .npy");
    }
    reader_ = opening_.starts_with("\x93NUMPY")    ? MakeNpyReader(source_, options_)
              : opening_.starts_with("PK\x03\x04") ? MakeXlsxReader(source_, options_)
                                                   : MakeTextReader(source_, opening_, options_);
    return reader_->Append(opening_);
  }

  std::string source_;
  ReadOptions options_;
  std::string opening_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace

std::unique_ptr<Reader> MakeReader(std::string_view source, ReadOptions options) {
  return std::make_unique<AnyReader>(source, std::move(options));
}

absl::StatusOr<Table> ReadTable(std::string_view source, std::string_view bytes, RowKind kind,
                                std::string_view sheet) {
  AnyReader reader(source, {kind, std::string(sheet)});
  if (absl::Status status = reader.Append(bytes); !status.ok()) return status;
  return reader.Finish();
}

absl::StatusOr<Table> MakeTable(std::string_view source, std::vector<Column> columns) {
  Table table{.source = encoding::AsUtf8(source), .columns = std::move(columns)};
  if (table.columns.empty()) return absl::InvalidArgumentError(table.source + " has no columns");
  const auto has_numbers = [](const Column& c) { return c.kind != Column::Kind::kText; };
  const auto first = std::ranges::find_if(table.columns, has_numbers);
  if (first == table.columns.end())
    return absl::InvalidArgumentError(table.source + " has no column of numbers");
  table.rows = first->values.size();
  int position = 0;
  for (Column& column : table.columns) column.position = ++position;
  NameColumns(table.columns, table.source + ":1");
  for (Column& column : table.columns) {
    if (has_numbers(column) && column.values.size() != table.rows) {
      return absl::InvalidArgumentError(absl::StrCat(table.source, ": ", column.name, " has ",
                                                     column.values.size(), " values, but ",
                                                     first->name, " has ", table.rows));
    }
    const auto infinite =
        std::ranges::find_if(column.values, [](double v) { return std::isinf(v); });
    if (infinite == column.values.end()) continue;
    column.fault.Update(FaultAt(table.source, infinite - column.values.begin() + 1, column.position,
                                column.name, " is infinite"));
  }
  return table;
}

}  // namespace malkus::tables
