#include "server/analysis/sweep/design.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "server/base/limits.h"
#include "server/base/messages.h"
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

absl::StatusOr<Design> Design::Create(const Sources& sources, std::int64_t most_runs) {
  Design design;
  if (sources.table != nullptr) {
    if (absl::Status status = design.AddTable(*sources.table, sources.sheet); !status.ok())
      return status;
  }
  // In floating point, since the product may pass any integer.
  auto runs = static_cast<double>(design.run_count_);
  for (const v1::Variation& message : sources.vary) {
    if (const std::string fault = FaultOf(message); !fault.empty())
      return absl::InvalidArgumentError(
          Cat("cannot vary ", expr::Quoted(message.path()), ": ", fault));
    const Variation& variation = design.variations_.emplace_back(message, sources.seed);
    if (variation.random() && sources.draws == 0) {
      return absl::InvalidArgumentError(Cat(expr::Quoted(message.path()),
                                            " is drawn at random, so give the number of draws (",
                                            base::Mention("draws"), ")"));
    }
    runs *= static_cast<double>(variation.count());
    design.paths_.push_back({std::string(tables::Trim(message.path())), message.init()});
  }
  if (sources.draws > 0 && std::ranges::none_of(design.variations_, &Variation::random)) {
    return absl::InvalidArgumentError("no path is drawn at random, so all the draws (" +
                                      base::Mention("draws") + ") would be the same");
  }
  design.draws_ = std::max<std::uint64_t>(sources.draws, 1);
  runs *= static_cast<double>(design.draws_);
  if (runs > std::min(static_cast<double>(most_runs), 0x1p52)) {
    return base::OverLimit(Cat("the number of runs, ", runs, ","), most_runs, "--max-sweep-runs");
  }
  design.run_count_ = static_cast<std::uint64_t>(runs);
  return design;
}

absl::Status Design::AddTable(const v1::File& file, std::string_view sheet) {
  const std::string source = file.name().empty() ? "the table" : file.name();
  absl::StatusOr<tables::Table> table =
      tables::ReadTable(source, file.content(), tables::RowKind::kRun, sheet);
  if (!table.ok()) return table.status();
  for (tables::Column& column : VariedColumns(table->columns)) {
    if (column.kind == tables::Column::Kind::kIndex) continue;
    absl::Status status = CheckColumn(*table, column);
    if (column.kind != tables::Column::Kind::kNumber && text_columns_.size() < kMostTextColumns) {
      text_columns_.push_back({PathOfHeading(column, source), std::move(status)});
      table->notes.push_back(
          Cat(source, ": ", tables::Quote(column.heading), " holds no numbers, so it is skipped"));
      continue;
    }
    if (!status.ok()) return status;
    paths_.push_back(PathOfHeading(column, source));
    table_.push_back(std::move(column.values));
  }
  if (table->rows == 0 || table_.empty())
    return absl::InvalidArgumentError(source + " holds no runs");
  run_count_ = table->rows;
  notes_ = std::move(table->notes);
  return absl::OkStatus();
}

std::string Design::Heading(std::size_t path) const {
  return paths_[path].path + (paths_[path].init ? kInitSuffix : "");
}

void Design::Fill(std::uint64_t run, std::span<double> values) const {
  std::uint64_t rest = run / draws_;
  for (std::size_t i = variations_.size(); i-- > 0;) {
    const Variation& variation = variations_[i];
    const std::uint64_t count = variation.count();
    values[table_.size() + i] = variation[variation.random() ? run : rest % count];
    rest /= count;
  }
  for (std::size_t i = 0; i < table_.size(); ++i) values[i] = table_[i][rest];
}

std::vector<language::VariedPath> Design::PathsOf(std::uint64_t run) const {
  std::vector<double> values(width());
  Fill(run, values);
  std::vector<language::VariedPath> paths = paths_;
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i].value = values[i];
  return paths;
}

}  // namespace malkus::sweep
