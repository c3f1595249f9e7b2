#include "server/engine/codegen/kernels/defined_columns.h"

#include <algorithm>

#include "server/engine/codegen/kernels/intervals.h"

namespace malkus::codegen {

NodeId ColumnsAreDefined(Program& program) {
  SmoothSystem& system = program.system;
  Graph& graph = system.graph;
  const Expr h = Load(graph, AddressOf(Slot::kStep));
  const Expr start = Load(graph, AddressOf(Slot::kStepStart));
  Intervals ranges(graph);
  ranges.Set(system.Elapsed(), {start, start + h});
  for (const auto& [node, place, form] : program.table.states.entries)
    ranges.Set(node, RangeOf(Series(graph, program.table, place), h));

  Expr all = h.Literal(1);
  const auto demand = [&](Expr less, Op op, Expr more) {
    all = all * Call(Op::kSmallest, Call(op, less, more));
  };
  const Expr zero = h.Literal(0);
  const Expr unbounded = h.Literal(kUnbounded);
  const auto is_constant = [&](NodeId id) { return !graph[id].varies; };
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, system.columns, is_constant);
  // Where nothing chooses, a constant that is undefined shows in the last row as in any other.
  const bool chooses = std::ranges::any_of(nodes, [&](NodeId id) {
    const Op op = graph[id].op;
    return graph[id].varies && (op == Op::kSelect || op == Op::kAnd || op == Op::kOr);
  });
  for (const NodeId id : nodes) {
    const Expr x{&graph, id};
    if (is_constant(id)) {
      if (chooses && !IsTablePart(graph[id])) demand(Abs(x), Op::kLess, unbounded);
    } else if (x.op() == Op::kDivide) {
      if (chooses || !is_constant(x.operand(1)))
        demand(zero, Op::kLess, ranges.Of(x.operand(1)).Least());
    } else if (x.op() == Op::kSqrt) {
      demand(zero, Op::kLessEqual, ranges.Of(x.operand(0)).low);
    } else if (HasPolesOrEdges(graph, id)) {
      if (x.op() == Op::kLog || x.op() == Op::kLog10 || x.op() == Op::kPower) {
        demand(zero, Op::kLess, ranges.Of(x.operand(0)).low);
      } else if (expr::TraitsOf(x.op()).domain == expr::Traits::Domain::kLimited) {
        return zero;
      }
      demand(ranges.Of(id).Largest(), Op::kLess, unbounded);
    }
  }
  return all;
}

}  // namespace malkus::codegen
