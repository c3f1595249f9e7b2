#include "server/language/read/table_file.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/io/tables/table.h"

namespace malkus::language {
namespace {

struct TablePoint {
  double x = 0;
  double y = 0;  // 0, in a table of one argument.
  double value = 0;
  std::size_t row = 0;
};

absl::Status TableFileFault(const auto&... why) {
  return absl::InvalidArgumentError(expr::Cat(why...));
}

absl::Status CheckFilled(const tables::Table& data, const tables::Column& column,
                         std::size_t first_row) {
  for (std::size_t row = first_row; row < data.rows; ++row) {
    if (row < column.values.size() && !std::isnan(column.values[row])) continue;
    return TableFileFault(data.Place(row, column), ": this cell has no number");
  }
  return absl::OkStatus();
}

// A grid's corner holds no number. The reader takes the values of y for a row, unless they count
// from 0 as pandas' names for columns do.
bool IsGrid(const tables::Table& data) {
  if (data.columns.size() < 3 || data.rows == 0 || data.columns[0].values.empty()) return false;
  if (data.columns[1].heading == "0" && data.columns[2].heading == "1") return true;
  return std::isnan(data.columns[0].values[0]) && data.columns[0].heading.empty() &&
         data.columns[0].kind == tables::Column::Kind::kNumber;
}

absl::StatusOr<std::vector<TablePoint>> PointsOfGrid(const tables::Table& data) {
  const tables::Column& x = data.columns[0];
  const std::size_t first_row = data.columns[1].heading == "0" ? 0 : 1;
  // A label in the corner is no fault.
  if (!x.fault.ok() && !absl::StartsWith(x.fault.message(), data.Place(0, x) + ":")) return x.fault;
  if (absl::Status status = CheckFilled(data, x, first_row); !status.ok()) return status;
  std::vector<TablePoint> points;
  for (const tables::Column& column : std::span(data.columns).subspan(1)) {
    if (!column.fault.ok()) return column.fault;
    // A delimiter at the end of each line makes an empty column.
    if (std::ranges::all_of(column.values, [](double each) { return std::isnan(each); })) continue;
    if (absl::Status status = CheckFilled(data, column, 0); !status.ok()) return status;
    double y = column.values[0];
    if (first_row == 0 && !absl::SimpleAtod(column.heading, &y))
      return TableFileFault(data.source, ": ", expr::Quoted(column.heading), " is no value of y");
    for (std::size_t row = first_row; row < data.rows; ++row)
      points.push_back({x.values[row], y, column.values[row], row});
  }
  return points;
}

absl::StatusOr<std::vector<int>> ChosenColumns(const tables::Table& data, const v1::Table& table) {
  std::vector<int> chosen;
  if (table.columns_size() == 1 || table.columns_size() > 3)
    return TableFileFault("`columns` names two columns, or three for a table of two arguments");
  for (const std::string& name : table.columns()) {
    const absl::StatusOr<int> found = data.Find(name);
    if (!found.ok()) return found.status();
    chosen.push_back(*found);
  }
  if (!chosen.empty()) return chosen;
  chosen = data.DataColumns(/*time=*/-1);
  if (data.columns[0].kind == tables::Column::Kind::kTimestamp) chosen.insert(chosen.begin(), 0);
  if (chosen.size() == 2 || chosen.size() == 3) return chosen;
  return TableFileFault(data.source, " has ", expr::Counted(std::ssize(chosen), "column"),
                        " of numbers, but a table needs two or three; name them under `columns`");
}

absl::StatusOr<std::vector<TablePoint>> PointsOfRows(const tables::Table& data,
                                                     std::span<const int> chosen) {
  for (const int each : chosen) {
    if (!data.columns[each].fault.ok()) return data.columns[each].fault;
    if (absl::Status status = CheckFilled(data, data.columns[each], 0); !status.ok()) return status;
  }
  std::vector<TablePoint> points;
  for (std::size_t row = 0; row < data.rows; ++row) {
    const auto cell = [&](int column) { return data.columns[column].values[row]; };
    points.push_back(
        {cell(chosen[0]), chosen.size() == 3 ? cell(chosen[1]) : 0, cell(chosen.back()), row});
  }
  return points;
}

// The points are sorted and distinct.
absl::Status FillGrid(std::string_view name, std::span<const TablePoint> points, v1::Table& table) {
  std::vector<double> ys;
  for (const TablePoint& point : points) ys.push_back(point.y);
  std::ranges::sort(ys);
  ys.erase(std::unique(ys.begin(), ys.end()), ys.end());
  table.mutable_y()->Add(ys.begin(), ys.end());
  for (auto point = points.begin(); point != points.end();) {
    const double x = point->x;
    table.add_x(x);
    v1::Numbers& row = *table.add_z();
    for (const double y : ys) {
      if (point == points.end() || point->x != x || point->y != y) {
        return TableFileFault(name, " has no value for x = ", x, " and y = ", y,
                              ". Three columns are a table of two arguments, which needs every "
                              "pair; for a table of one, name two under `columns`");
      }
      row.add_values(point++->value);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadTableFile(std::string_view name, std::string_view bytes, v1::Table& table) {
  const absl::StatusOr<tables::Table> data = tables::ReadTable(name, bytes);
  if (!data.ok()) return data.status();
  const bool is_grid = table.columns().empty() && IsGrid(*data);
  const auto chosen = is_grid ? std::vector<int>() : ChosenColumns(*data, table);
  if (!chosen.ok()) return chosen.status();
  auto points = is_grid ? PointsOfGrid(*data) : PointsOfRows(*data, *chosen);
  if (!points.ok()) return points.status();
  if (points->empty()) return TableFileFault(name, " has no rows");
  const bool has_two = chosen->size() != 2;
  const auto arguments = [](const TablePoint& point) {
    base::Poll();
    return std::pair(point.x, point.y);
  };
  std::ranges::stable_sort(*points, {}, arguments);
  if (const auto twice = std::ranges::adjacent_find(*points, {}, arguments);
      twice != points->end()) {
    return TableFileFault(name, ":", data->Line(twice[1].row), ": x = ", twice->x,
                          has_two ? expr::Cat(" and y = ", twice->y, " have") : " has",
                          " a value already, in line ", data->Line(twice->row));
  }
  if (has_two) {
    if (absl::Status status = FillGrid(name, *points, table); !status.ok()) return status;
  } else {
    for (const TablePoint& point : *points) {
      table.add_x(point.x);
      table.add_y(point.value);
    }
  }
  table.clear_file();
  table.clear_columns();
  return absl::OkStatus();
}

}  // namespace malkus::language
