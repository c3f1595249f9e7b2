#include "server/io/tables/trajectories.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/names.h"
#include "server/io/tables/rows.h"
#include "server/io/tables/text.h"

namespace malkus::tables {
namespace {

bool IsHeadedTime(const Column& column) { return TimeLikeness(column.heading) > 1; }

bool CountsRows(const Column& column) {
  const auto is_not_next = [](double a, double b) { return b != a + 1 || a != std::floor(a); };
  return column.kind == Column::Kind::kNumber && column.values.size() > 2 &&
         std::ranges::adjacent_find(column.values, is_not_next) == column.values.end();
}

// Unlike Table::Find(), it takes a column of text too.
absl::StatusOr<int> FindColumnOfRuns(const Table& table, const std::string& by) {
  const auto labelled = std::ranges::find_if(
      table.columns, [&](const Column& c) { return !c.labels.empty() && IsCalled(c, by); });
  return labelled == table.columns.end() ? table.Find(by)
                                         : static_cast<int>(labelled - table.columns.begin());
}

// Dates count from a run's own first row.
void MoveOrigin(Column& column) {
  const auto first = std::ranges::find_if(column.values, [](double v) { return !std::isnan(v); });
  if (column.kind != Column::Kind::kTimestamp || first == column.values.end()) return;
  for (const double origin = *first; double& value : column.values) value -= origin;
}

}  // namespace

absl::StatusOr<Table> WithSampleTime(Table table, double step) {
  if (!(step > 0) || !std::isfinite(step * static_cast<double>(table.rows)))
    return absl::InvalidArgumentError(base::Mention("sample_time") + " must be above 0 and finite");
  if (std::ranges::any_of(table.columns, IsHeadedTime)) {
    // The old times still put a long table in order.
    absl::StatusOr<Table> wide = Widen(std::move(table));
    if (!wide.ok()) return wide;
    table = *std::move(wide);
  }
  std::erase_if(table.columns, [&](const Column& column) {
    if (!IsHeadedTime(column)) return false;
    table.notes.push_back(absl::StrCat(table.source, ": ", base::Mention("sample_time"),
                                       " takes the place of column ", Quote(column.heading)));
    return true;
  });
  const bool has_others = table.DataColumns(/*time=*/-1).size() > 1;
  for (Column& column : table.columns) {
    if (has_others && CountsRows(column)) column.kind = Column::Kind::kIndex;
  }
  table.columns.insert(table.columns.begin(),
                       {.heading = "t", .position = 1, .values = std::vector<double>(table.rows)});
  NameColumns(table.columns, table.source + ":1");
  std::vector<double>& t = table.columns[0].values;
  for (std::size_t row = 0; row < table.rows; ++row) t[row] = step * static_cast<double>(row);
  std::map<int, double> counts;
  for (std::size_t row = 0; const double channel : ChannelOfEachRow(table))
    t[row++] = step * counts[std::isnan(channel) ? -1 : static_cast<int>(channel)]++;
  return table;
}

absl::Status ForEachTrajectory(Table table, const std::string& by,
                               std::optional<double> sample_time,
                               const std::function<absl::Status(Table)>& take) {
  const auto finish = [&](absl::StatusOr<Table> run) {
    if (sample_time) run = WithSampleTime(*std::move(run), *sample_time);
    if (run.ok()) run = Widen(*std::move(run));
    return run.ok() ? take(*std::move(run)) : run.status();
  };
  if (by.empty() || table.rows == 0) return finish(std::move(table));
  const absl::StatusOr<int> found = FindColumnOfRuns(table, by);
  if (!found.ok()) return found.status();
  const Column& key = table.columns[*found];
  std::map<double, std::size_t> numbers;
  std::vector<std::vector<std::size_t>> runs;
  for (std::size_t row = 0; row < table.rows; ++row) {
    if (std::isnan(key.values[row])) {
      return absl::InvalidArgumentError(absl::StrCat(
          table.Place(row, key), ": ", key.name,
          key.labels.size() < kMostChannels ? " does not say which run this row belongs to"
                                            : absl::StrCat(" has over ", kMostChannels, " names")));
    }
    const auto [entry, added] = numbers.emplace(key.values[row], runs.size());
    if (added) runs.emplace_back();
    runs[entry->second].push_back(row);
  }
  if (runs.size() == table.rows) {
    return absl::InvalidArgumentError(
        absl::StrCat(table.source, ": ", key.name,
                     " has another value in every row, so it cannot tell runs apart"));
  }
  for (const std::vector<std::size_t>& rows : runs) {
    Table run = SelectRows(table, rows);
    run.notes = std::exchange(table.notes, {});
    const double value = key.values[rows[0]];
    // A longer label, if it were cut, could be that of another run too.
    constexpr std::size_t kLongestLabel = 100;
    const std::string label =
        key.labels.empty() ? Shortest(value) : key.labels[static_cast<std::size_t>(value)];
    absl::StrAppend(&run.source, " (", base::Shortened(key.name, kLongestLabel), " ",
                    label.size() > kLongestLabel ? "number " + Shortest(value + 1) : label, ")");
    run.columns[*found].kind = Column::Kind::kRun;
    std::ranges::for_each(run.columns, MoveOrigin);
    if (absl::Status status = finish(std::move(run)); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace malkus::tables
