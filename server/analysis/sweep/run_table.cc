#include "server/analysis/sweep/run_table.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "server/analysis/sweep/variation.h"
#include "server/engine/expr/text.h"
#include "server/io/tables/table.h"
#include "server/io/tables/text.h"

namespace malkus::sweep {
namespace {

using expr::Cat;

// Each costs a reading of the model.
constexpr std::size_t kMostTextColumns = 16;

// The table of an earlier sweep gives its runs again: the columns between `run` and `status`.
std::span<tables::Column> VariedColumns(std::vector<tables::Column>& columns) {
  const auto status = std::ranges::find(columns, "status", &tables::Column::heading);
  if (status == columns.end() || columns[0].heading != "run" ||
      status->kind != tables::Column::Kind::kText)
    return columns;
  return {columns.begin() + 1, status};
}

absl::Status CheckColumn(const tables::Table& table, const tables::Column& column) {
  if (!column.fault.ok()) return column.fault;
  const auto refuse = [&](std::size_t row, const auto&... why) {
    return absl::InvalidArgumentError(Cat(table.Place(row, column), ": ", why...));
  };
  if (column.heading.empty()) {
    return refuse(
        0, "this column has no heading; head it with a path, or with PATH.init for a start value");
  }
  if (column.kind != tables::Column::Kind::kNumber)
    return refuse(0, tables::Quote(column.heading), " is not a column of numbers");
  const auto gap = std::ranges::find_if(column.values, [](double x) { return std::isnan(x); });
  if (gap == column.values.end()) return absl::OkStatus();
  return refuse(gap - column.values.begin(), tables::Quote(column.heading), " has no value here");
}

// "x.init [m]" is the start value of x.
language::VariedPath PathOfHeading(const tables::Column& column, const std::string& source) {
  std::string_view path = column.heading;
  const std::size_t unit = column.unit.empty() ? path.npos : path.rfind(column.unit);
  if (unit != path.npos && unit > 1 && (path[unit - 1] == '(' || path[unit - 1] == '[')) {
    path = tables::Trim(path.substr(0, unit - 1));
  }
  const bool init = path.ends_with(kInitSuffix);
  if (init) path.remove_suffix(std::string_view(kInitSuffix).size());
  return {
      .path = std::string(path), .init = init, .origin = Cat(source, ", column ", column.position)};
}

}  // namespace

absl::StatusOr<RunTable> RunTable::Read(const v1::File& file, std::string_view sheet) {
  const std::string source = file.name().empty() ? "the table" : file.name();
  absl::StatusOr<tables::Table> table =
      tables::ReadTable(source, file.content(), tables::RowKind::kRun, sheet);
  if (!table.ok()) return table.status();
  RunTable runs{.rows = table->rows};
  for (tables::Column& column : VariedColumns(table->columns)) {
    if (column.kind == tables::Column::Kind::kIndex) continue;
    absl::Status status = CheckColumn(*table, column);
    if (column.kind != tables::Column::Kind::kNumber &&
        runs.text_columns.size() < kMostTextColumns) {
      runs.text_columns.push_back({PathOfHeading(column, source), std::move(status)});
      table->notes.push_back(
          Cat(source, ": ", tables::Quote(column.heading), " holds no numbers, so it is skipped"));
      continue;
    }
    if (!status.ok()) return status;
    runs.paths.push_back(PathOfHeading(column, source));
    runs.columns.emplace_back(std::move(column.values)).shrink_to_fit();
  }
  if (runs.rows == 0 || runs.columns.empty())
    return absl::InvalidArgumentError(source + " holds no runs");
  runs.notes = std::move(table->notes);
  return runs;
}

std::size_t RunTable::bytes() const {
  const auto bytes_of = [](const language::VariedPath& each) {
    return sizeof each + each.path.size() + each.origin.size();
  };
  std::size_t sum = sizeof *this + columns.size() * (sizeof columns[0] + rows * sizeof(double));
  for (const language::VariedPath& each : paths) sum += bytes_of(each);
  for (const std::string& each : notes) sum += sizeof each + each.size();
  for (const TextColumn& each : text_columns)
    sum += bytes_of(each.path) + each.fault.message().size();
  return sum;
}

}  // namespace malkus::sweep
