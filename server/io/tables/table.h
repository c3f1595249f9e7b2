#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace malkus::tables {

struct Column {
  enum class Kind : std::uint8_t {
    kNumber,
    kTimestamp,  // Seconds since the column's first value.
    kIndex,      // Row numbers, as pandas writes them.
    kRun,        // It says which run of its file the table is.
    kText,       // It has a fault. Its values, if it has any, number its labels.
  };

  std::string heading;  // As written, such as `Angular speed [rad/s]`.
  std::string name;     // Valid in expressions, and unique: `Angular_speed`.
  std::string unit;     // `rad/s`
  Kind kind = Kind::kNumber;
  int position = 0;  // In the file, from 1.
  std::vector<double>
      values;  // NaN where a cell is empty. Never infinite, unless there is a fault.
  std::vector<std::string> labels;  // The distinct texts, if they could name channels.
  // Why the column cannot be used, with the place. It matters only to those who use the column.
  absl::Status fault;
};

// Columns of one length, and where they came from.
struct Table {
  std::string source;
  std::vector<Column> columns;
  std::size_t rows = 0;
  std::vector<std::string> notes;  // What the reader skipped or assumed.
  // (row, line) for each row that does not directly follow the one before. Empty unless text.
  std::vector<std::pair<std::size_t, std::int64_t>> lines;

  // From 1. Data that are not text count rows for lines.
  std::int64_t Line(std::size_t row) const;
  // `FILE:LINE:COLUMN`, where COLUMN counts cells.
  std::string Place(std::size_t row, const Column& column) const;

  // The column with that heading or name. The error offers the nearest, and lists the others.
  absl::StatusOr<int> Find(std::string_view name) const;

  // The column that is named like time, else the first.
  int GuessTime() const;

  // The column of time: the one asked for, else the guess. It is checked to increase strictly
  // wherever it is not NaN, unless it `may_repeat`.
  absl::StatusOr<int> FindTime(std::string_view name = {}, bool may_repeat = false) const;

  // The columns that hold measurements: all but time, text, timestamps and row numbers.
  std::vector<int> DataColumns(int time) const;
};

// What a row of a file stands for.
enum class RowKind : std::uint8_t {
  kInstant,  // The header is optional, and there are at least two columns.
  kStep,     // The same, but no column need hold the time, so one is enough.
  kRun,      // There is a header, which may name a single column.
};

// Reads a whole file: delimited text in any form that docs/data-files.md lists, a sheet of an .xlsx
// workbook, or NumPy's .npy. `source` names it in messages. Errors are INVALID_ARGUMENT and begin
// with the place.
absl::StatusOr<Table> ReadTable(std::string_view source, std::string_view bytes,
                                RowKind kind = RowKind::kInstant, std::string_view sheet = {});

// A function of time, given by points.
struct Signal {
  std::vector<double> t;  // Strictly ascending, and not empty.
  std::vector<double> values;
  std::string unit;
};

// As in the API's InputSignal.
struct SignalOptions {
  std::string column;
  std::optional<double> sample_time;
  std::string sheet;
};

// Reads the column or channel of the options, else the one called `name`, else the file's only data
// column.
absl::StatusOr<Signal> ReadSignal(std::string_view source, std::string_view bytes,
                                  std::string_view name, const SignalOptions& options = {});

}  // namespace malkus::tables
