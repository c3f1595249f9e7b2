// ReadSignal(), of table.h.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/io/tables/channels.h"
#include "server/io/tables/names.h"
#include "server/io/tables/table.h"

namespace malkus::tables {

absl::StatusOr<Signal> ReadSignal(std::string_view source, std::string_view bytes,
                                  std::string_view name) {
  absl::StatusOr<Table> table = ReadTable(source, bytes);
  if (table.ok()) table = Widen(*std::move(table), name);
  if (!table.ok()) return table.status();
  const absl::StatusOr<int> time = table->FindTime();
  if (!time.ok()) return time.status();
  // No other column stands in for one that is there but empty or faulty.
  const int named = ColumnOfInput(table->columns, name);
  const std::vector<int> all = table->DataColumns(*time);
  const absl::StatusOr<int> column = named >= 0        ? table->Find(table->columns[named].heading)
                                     : all.size() == 1 ? all[0]
                                                       : table->Find(name);
  if (!column.ok()) return column.status();
  for (const int c : {*time, *column}) {
    const Column& used = table->columns[c];
    if (!used.fault.ok()) return used.fault;
    const auto gap = std::ranges::find_if(used.values, [](double v) { return std::isnan(v); });
    if (gap != used.values.end()) {
      return absl::InvalidArgumentError(absl::StrCat(table->Place(gap - used.values.begin(), used),
                                                     ": ", used.name, " has no value here"));
    }
  }
  return Signal{table->columns[*time].values, std::move(table->columns[*column].values),
                table->columns[*column].unit};
}

}  // namespace malkus::tables
