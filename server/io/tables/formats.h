#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "server/io/tables/reader.h"

// A reader for each format of file, and what they share. reader.cc chooses among them.
namespace malkus::tables {

inline constexpr std::size_t kMostColumns = 100'000;
// The layout is judged from this many opening records at most.
inline constexpr std::size_t kSampleRecords = 1000;

// "FILE:LINE:COLUMN: cause"
absl::Status FaultAt(const std::string& source, std::int64_t line, std::size_t column,
                     const auto&... cause) {
  return absl::InvalidArgumentError(absl::StrCat(source, ":", line, ":", column, ": ", cause...));
}

// For delimited text. `opening`, the file's first bytes, shows the encoding.
std::unique_ptr<Reader> MakeTextReader(std::string source, std::string_view opening,
                                       ReadOptions options);

// For a sheet of an .xlsx workbook. It keeps the bytes until it has them all.
std::unique_ptr<Reader> MakeXlsxReader(std::string source, ReadOptions options);

// For NumPy's format: a matrix with a row for each instant, or a vector of records whose fields
// are the columns. A field that holds no numbers or times is a column of text.
std::unique_ptr<Reader> MakeNpyReader(std::string source, ReadOptions options);

}  // namespace malkus::tables
