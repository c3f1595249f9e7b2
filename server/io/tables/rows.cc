#include "server/io/tables/rows.h"

#include <cmath>
#include <map>

#include "server/base/poll.h"

namespace malkus::tables {

Table SelectRows(const Table& table, std::span<const std::size_t> rows) {
  Table part{.source = table.source, .rows = rows.size()};
  for (const Column& column : table.columns) {
    base::Poll();
    Column& copy = part.columns.emplace_back(Column{.heading = column.heading,
                                                    .name = column.name,
                                                    .unit = column.unit,
                                                    .kind = column.kind,
                                                    .position = column.position,
                                                    .fault = column.fault});
    if (column.values.empty()) continue;
    copy.values.reserve(rows.size());
    std::map<double, double> numbers;  // Of the labels.
    for (const std::size_t row : rows) {
      double& value = copy.values.emplace_back(column.values[row]);
      if (column.labels.empty() || std::isnan(value)) continue;
      const auto [entry, added] = numbers.emplace(value, numbers.size());
      if (added) copy.labels.push_back(column.labels[static_cast<std::size_t>(value)]);
      value = entry->second;
    }
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::int64_t line = table.Line(rows[i]);
    if (i == 0 || line != part.Line(i)) part.lines.emplace_back(i, line);
  }
  return part;
}

}  // namespace malkus::tables
