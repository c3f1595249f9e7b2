#include "server/language/flatten/grid.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/engine/expr/expr.h"
#include "server/engine/expr/text.h"

// An axis of n points has the cells 0 to n, of which the first and the last lie outside it. Only
// the look-up of the cell reads the argument, so each axis is one switch.
namespace malkus::language {
namespace {

using expr::Expr;

// The tables of an axis. The two axes are followed by the values at the corners of the cells.
enum AxisTable : std::uint8_t { kCellOf, kOriginOf, kScaleOf, kTablesOfAxis };
constexpr int kCornerTable = 2 * kTablesOfAxis;
// No table of a model has a colon in its name.
constexpr std::string_view kPartOfGrid = ": cells";

// values[i], for the argument i. The borders lie between whole numbers.
expr::Table ByNumber(const v1::Table& grid, std::vector<double> values) {
  expr::Table table{expr::Cat(grid.name(), kPartOfGrid), {}, std::move(values), /*hold=*/true};
  for (std::size_t i = 0; i < table.y.size(); ++i) table.x.push_back(static_cast<double>(i) - 0.5);
  return table;
}

void AddAxis(expr::Graph& graph, const v1::Table& grid, std::span<const double> points) {
  const double reach = std::max({1.0, std::abs(points.front()), std::abs(points.back())});
  expr::Table cells{expr::Cat(grid.name(), kPartOfGrid),
                    {std::max(points[0] - reach, std::numeric_limits<double>::lowest())},
                    {0},
                    /*hold=*/true};
  std::vector<double> origins = {points[0]};
  std::vector<double> scales = {0};
  for (std::size_t i = 0; i < points.size(); ++i) {
    cells.x.push_back(points[i]);
    cells.y.push_back(static_cast<double>(i + 1));
    origins.push_back(points[i]);
    const bool is_flat = i + 1 == points.size() || grid.interpolate() == v1::INTERPOLATION_HOLD;
    scales.push_back(is_flat ? 0 : 1 / (points[i + 1] - points[i]));
  }
  graph.AddTable(std::move(cells));
  graph.AddTable(ByNumber(grid, std::move(origins)));
  graph.AddTable(ByNumber(grid, std::move(scales)));
}

Expr Interpolate(int first, Expr x, Expr y) {
  expr::Graph& graph = *x.graph;
  const auto look = [&](int table, Expr at) {
    return Expr{&graph, graph.Lookup(first + table, at)};
  };
  const auto share = [&](int axis, Expr at, Expr cell) {
    return (at - look(axis + kOriginOf, cell)) * look(axis + kScaleOf, cell);
  };
  const Expr row = look(kCellOf, x);
  const Expr column = look(kTablesOfAxis + kCellOf, y);
  const auto width = static_cast<int>(graph.tables()[first + kTablesOfAxis].x.size()) + 1;
  const Expr corner = width * row + column;
  const Expr along_y = share(kTablesOfAxis, y, column);
  const auto edge = [&](int offset) {
    const Expr near = look(kCornerTable, offset + corner);
    return near + along_y * (look(kCornerTable, (offset + 1) + corner) - near);
  };
  const Expr near = edge(0);
  return near + share(0, x, row) * (edge(width) - near);
}

// As where an array meets a number that differs from copy to copy.
bool GoesByElement(const expr::Graph& graph, const expr::Value& x, const expr::Value& y) {
  const auto differs = [&](const expr::Value& each) {
    return !each.elements.empty() || graph.size(each.node) != each.length;
  };
  return std::max(x.length, y.length) != expr::kScalar && (differs(x) || differs(y));
}

}  // namespace

int AddGrid(expr::Graph& graph, const v1::Table& grid) {
  const auto first = static_cast<int>(graph.tables().size());
  AddAxis(graph, grid, {grid.x().data(), grid.x().data() + grid.x_size()});
  AddAxis(graph, grid, {grid.y().data(), grid.y().data() + grid.y_size()});
  // The outermost rows and columns are there twice, for the cells outside.
  std::vector<double> corners;
  for (int i = -1; i <= grid.x_size(); ++i) {
    const v1::Numbers& row = grid.z(std::clamp(i, 0, grid.x_size() - 1));
    for (int j = -1; j <= grid.y_size(); ++j)
      corners.push_back(row.values(std::clamp(j, 0, grid.y_size() - 1)));
  }
  graph.AddTable(ByNumber(grid, std::move(corners)));
  return first;
}

bool IsPartOfGrid(const expr::Table& table) { return table.name.ends_with(kPartOfGrid); }

int CountLookUps(const expr::Graph& graph, const expr::Value& x, const expr::Value& y) {
  return GoesByElement(graph, x, y) ? std::max(x.length, y.length) : 1;
}

expr::Value LookUpInGrid(expr::Graph& graph, int first, const expr::Value& x,
                         const expr::Value& y) {
  expr::Value z{.length = std::max(x.length, y.length), .rows = std::max(x.rows, y.rows)};
  if (!GoesByElement(graph, x, y)) {
    z.node = Interpolate(first, {&graph, x.node}, {&graph, y.node});
    return z;
  }
  for (int i = 0; i < z.length; ++i) {
    z.elements.push_back(
        Interpolate(first, {&graph, ElementOf(graph, x, i)}, {&graph, ElementOf(graph, y, i)}));
  }
  return z;
}

}  // namespace malkus::language
