#include "server/engine/expr/differentiate.h"

#include <limits>
#include <numbers>
#include <utility>

namespace malkus::expr {
namespace {

Expr ZeroWhereZero(Expr x, Expr slope) { return Select(x, slope, x.Literal(0)); }

Expr SlopeOfTable(Expr u) {
  const Table& table = u.graph->tables()[(*u.graph)[u].payload];
  if (table.hold) return u.Literal(0);
  Table slopes{table.name, {std::numeric_limits<double>::lowest()}, {0}, /*hold=*/true};
  for (std::size_t i = 0; i < table.x.size(); ++i) {
    const bool is_last = i + 1 == table.x.size();
    slopes.x.push_back(table.x[i]);
    slopes.y.push_back(is_last ? 0 : (table.y[i + 1] - table.y[i]) / (table.x[i + 1] - table.x[i]));
  }
  return {u.graph, u.graph->Lookup(u.graph->AddTable(std::move(slopes)), u.operand(0))};
}

Expr PartialOfUnary(Expr u) {
  const Expr a = u.operand(0);
  // clang-format off
  switch (u.op()) {
    case Op::kNegate: return a.Literal(-1);
    case Op::kSin: return Call(Op::kCos, a);
    case Op::kCos: return -Call(Op::kSin, a);
    case Op::kTan: return 1.0 + u * u;
    case Op::kAsin: return 1.0 / Call(Op::kSqrt, 1.0 - a * a);
    case Op::kAcos: return -1.0 / Call(Op::kSqrt, 1.0 - a * a);
    case Op::kAtan: return 1.0 / (1.0 + a * a);
    case Op::kSinh: return Call(Op::kCosh, a);
    case Op::kCosh: return Call(Op::kSinh, a);
    case Op::kTanh: return 1.0 - u * u;
    case Op::kAsinh: return 1.0 / Call(Op::kSqrt, 1.0 + a * a);
    case Op::kAcosh: return 1.0 / Call(Op::kSqrt, -1.0 + a * a);
    case Op::kAtanh: return 1.0 / (1.0 - a * a);
    case Op::kExp: return u;
    case Op::kExpm1: return 1.0 + u;
    case Op::kLog: return 1.0 / a;
    case Op::kLog10: return std::numbers::log10e / a;
    case Op::kLog1p: return 1.0 / (1.0 + a);
    case Op::kSqrt: return ZeroWhereZero(u, 0.5 / u);
    case Op::kErf: return 2 * std::numbers::inv_sqrtpi * Call(Op::kExp, -(a * a));
    case Op::kAbs: return Call(Op::kSign, a);
    case Op::kTable: return SlopeOfTable(u);
    default: return a.Literal(0);
  }
  // clang-format on
}

Expr PartialOfPower(Expr u, bool of_base) {
  const Expr a = u.operand(0);
  const Expr b = u.operand(1);
  if (!of_base) return ZeroWhereZero(u, u * Call(Op::kLog, a));
  const Expr at_zero = Call(Op::kEqual, b, b.Literal(1));
  return Select(a, b * u / a, at_zero);
}

}  // namespace

Expr Partial(Expr node, int operand) {
  if (Arity(node.op()) == 1) return PartialOfUnary(node);
  const Expr a = node.operand(0);
  const Expr b = node.operand(1);
  const bool first = operand == 0;
  // clang-format off
  switch (node.op()) {
    case Op::kAdd: return a.Literal(1);
    case Op::kSubtract: return a.Literal(first ? 1 : -1);
    case Op::kMultiply: return first ? b : a;
    case Op::kMultiplyAdd: return first ? b : operand == 1 ? a : a.Literal(1);
    case Op::kDivide: return first ? 1.0 / b : -(node / b);
    case Op::kPower: return PartialOfPower(node, first);
    case Op::kAtan2: return (first ? b : -a) / (a * a + b * b);
    case Op::kMod: return first ? a.Literal(1) : -Call(Op::kFloor, a / b);
    default: return a.Literal(0);
  }
  // clang-format on
}

NodeId Derivative(Expr u, std::span<const NodeId> slopes) {
  Graph& graph = *u.graph;
  const NodeId rearranged = ApplyRearrangement(graph, u, slopes);
  if (rearranged != kNoNode) return rearranged;
  const auto slope = [&](int i) { return Expr{&graph, slopes[i]}; };
  switch (u.op()) {
    case Op::kMin:
      return Select(Call(Op::kLess, u.operand(0), u.operand(1)), slope(0), slope(1));
    case Op::kMax:
      return Select(Call(Op::kLess, u.operand(1), u.operand(0)), slope(0), slope(1));
    case Op::kSmallest:
    case Op::kLargest: {
      const Expr leads = Call(Op::kEqual, u.operand(0), u);
      return Call(Op::kSum, Select(leads, slope(0), u.Literal(0))) / Call(Op::kSum, leads);
    }
    default:
      break;
  }
  Expr total = u.Literal(0);
  if (!IsElementWise(u.op())) return total;
  for (int i = 0; i < static_cast<int>(slopes.size()); ++i) {
    if (!slope(i).IsZero()) total = total + Partial(u, i) * slope(i);
  }
  return total;
}

std::vector<NodeId> Differentiate(Graph& graph, std::span<const NodeId> roots, NodeMap direction) {
  return Rewrite(graph, graph, roots, direction, [&](NodeId id, std::span<const NodeId> slopes) {
    return graph.Broadcast(Derivative({&graph, id}, slopes), graph.size(id));
  });
}

bool IsAffineStep(const Graph& graph, NodeId id, const NodeSet& moving) {
  const auto moves = [&](int i) { return moving.contains(graph.operand(id, i)); };
  switch (graph[id].op) {
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kNegate:
    case Op::kBroadcast:
    case Op::kArray:
    case Op::kElement:
    case Op::kRoll:
    case Op::kSum:
      return true;
    case Op::kMultiply:
      return !moves(0) || !moves(1);
    case Op::kDivide:
    case Op::kGather:
      return !moves(1);
    case Op::kSelect:
      return !moves(0);
    default:
      return false;
  }
}

NodeId ApplyRearrangement(Graph& graph, NodeId node, std::span<const NodeId> operands) {
  switch (graph[node].op) {
    case Op::kSelect:
      return graph.Make(Op::kSelect, {graph.operand(node, 0), operands[1], operands[2]});
    case Op::kGather:
      if (graph.AsConstant(operands[0]) == 0.0) return graph.Constant(0);
      return graph.Make(Op::kGather, {operands[0], graph.operand(node, 1)});
    case Op::kBroadcast:
    case Op::kArray:
    case Op::kElement:
    case Op::kRoll:
    case Op::kSum:
      return graph.Rebuild(graph[node], operands);
    default:
      return kNoNode;
  }
}

}  // namespace malkus::expr
