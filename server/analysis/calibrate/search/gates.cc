#include "server/analysis/calibrate/search/gates.h"

#include <algorithm>

namespace malkus::calibrate {
namespace {

// Runs start at 0, and the longest search for a steady state ends far earlier than the second.
constexpr double kOpenFromStart = -1;
constexpr double kNeverOpen = 1e100;

}  // namespace

std::vector<int> AddGates(engine::System& system) {
  expr::Graph& graph = system.graph;
  std::vector<int> gates(system.columns.size(), -1);
  for (std::size_t c = 0; c < gates.size(); ++c) {
    engine::Named& column = system.columns[c];
    if (graph.operands(column.node).empty()) continue;
    gates[c] = static_cast<int>(system.parameters.size());
    system.parameters.push_back({"the first reading of " + column.name, {kOpenFromStart}});
    const expr::NodeId is_open =
        graph.Make(expr::Op::kLess, {graph.Parameter(gates[c]), graph.Time()});
    column.node = graph.Make(expr::Op::kSelect, {is_open, column.node, graph.Constant(0)});
  }
  return gates;
}

std::vector<double> OpeningTimes(const Problem& problem, const Record& record, int end_row,
                                 int columns) {
  std::vector<double> openings(columns, kNeverOpen);
  for (int i = record.FirstOf(end_row); i-- > 0;) {
    const Measurement& each = record.measurements[i];
    double opening = kOpenFromStart;
    if (each.row > 0) {
      // The row's own time may be infinite.
      const double before = record.times[each.row - 1];
      opening = before + std::min(record.times[each.row] - before, 1.0) / 2;
    }
    for (const int reading : {each.column, each.noise}) {
      if (reading < 0) continue;
      for (const Source& source : problem.readings[reading].arguments) {
        if (source.kind == Source::Kind::kColumn) openings[source.index] = opening;
      }
    }
  }
  return openings;
}

}  // namespace malkus::calibrate
