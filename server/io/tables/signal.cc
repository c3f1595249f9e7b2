// ReadSignal(), of table.h.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/names.h"
#include "server/io/tables/table.h"
#include "server/io/tables/trajectories.h"

namespace malkus::tables {
namespace {

// Whether it has several values, but never in two rows running.
bool IsOfSlowerSensor(const Column& column) {
  const auto filled = [](double value) { return !std::isnan(value); };
  const auto both = [&](double a, double b) { return filled(a) && filled(b); };
  return std::ranges::count_if(column.values, filled) > 2 &&
         std::ranges::adjacent_find(column.values, both) == column.values.end();
}

}  // namespace

absl::StatusOr<Signal> ReadSignal(std::string_view source, std::string_view bytes,
                                  std::string_view name, const SignalOptions& options) {
  if (!options.column.empty()) name = options.column;
  absl::StatusOr<Table> table = ReadTable(
      source, bytes, options.sample_time ? RowKind::kStep : RowKind::kInstant, options.sheet);
  if (table.ok() && options.sample_time && !HasColumnOfTime(table->columns))
    table = WithSampleTime(*std::move(table), *options.sample_time);
  if (table.ok()) table = Widen(*std::move(table), name);
  if (!table.ok()) return table.status();
  const absl::StatusOr<int> time = table->FindTime();
  if (!time.ok()) return time.status();
  // No other column stands in for one that is asked for, or is there but empty or faulty.
  const int named = options.column.empty() ? ColumnOfInput(table->columns, name) : -1;
  const std::vector<int> all = table->DataColumns(*time);
  const absl::StatusOr<int> column = named >= 0 ? table->Find(table->columns[named].heading)
                                     : all.size() == 1 && options.column.empty()
                                         ? all[0]
                                         : table->Find(name);
  if (!column.ok()) return column.status();
  const Column& times = table->columns[*time];
  const Column& values = table->columns[*column];
  if (*column == *time && TimeLikeness(times.heading) == 0) {
    return absl::InvalidArgumentError(table->source + ": the column " + values.heading +
                                      " cannot be the time too; add a column t, or give " +
                                      base::Mention("sample_time", "H"));
  }
  if (!values.fault.ok()) return values.fault;
  const bool slower = IsOfSlowerSensor(values);
  Signal signal{.unit = values.unit};
  for (std::size_t row = 0; row < table->rows; ++row) {
    if (slower && std::isnan(values.values[row])) continue;
    for (const Column* used : {&times, &values}) {
      if (!std::isnan(used->values[row])) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(table->Place(row, *used), ": ", used->name, " has no value here"));
    }
    signal.t.push_back(times.values[row]);
    signal.values.push_back(values.values[row]);
  }
  return signal;
}

}  // namespace malkus::tables
