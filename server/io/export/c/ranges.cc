// The part of CFunction that writes interval arithmetic, on the operations of template/ranges.c.

#include "server/engine/expr/check.h"
#include "server/engine/expr/text.h"
#include "server/io/export/c/function.h"

namespace malkus::exporter {

using expr::Cat;
using expr::NodeId;
using expr::Op;

std::string CFunction::RangeOf(NodeId id) {
  return IsRange(id) ? ValueOf(id) : Operation("exactly", {ValueOf(id)});
}

std::string CFunction::RangeCall(NodeId id, std::string_view name, int switches_each) {
  std::string arguments;
  for (const NodeId operand : graph_.operands(id))
    arguments += Cat(arguments.empty() ? "" : ", ", RangeOf(operand));
  if (switches_each > 0) arguments += ", " + Switch(id, graph_.size(id), switches_each);
  return Operation(Cat("range_", name), {arguments});
}

// What jumps has one value over a step, which its switch's mode gives.
std::string CFunction::RangeOfJump(NodeId id) {
  const Op op = graph_[id].op;
  const auto x = [&](int which) { return graph_.operand(id, which); };
  const auto mode_of = [&](const std::string& guard) {
    return Operation("mode_of", {guard, Switch(id, graph_.size(id))});
  };
  if (op == Op::kSign || op == Op::kFloor) return Operation("exactly", {mode_of(RangeOf(x(0)))});
  if (op == Op::kNot || op == Op::kAnd || op == Op::kOr)
    return Operation("exactly", {Branching(id).text});
  MALKUS_CHECK(expr::IsCondition(op));
  const std::string mode = mode_of(Operation("range_subtract", {RangeOf(x(0)), RangeOf(x(1))}));
  return Operation("exactly", {Operation(ComparisonName(op), {mode, "0", "NULL"})});
}

CFunction::Term CFunction::TranslateRange(NodeId id) {
  const expr::Node node = graph_[id];
  const auto x = [&](int which) { return graph_.operand(id, which); };
  switch (node.op) {
    case Op::kNegate:
      return {RangeCall(id, "negate")};
    case Op::kAdd:
      return {RangeCall(id, "add")};
    case Op::kSubtract:
      return {RangeCall(id, "subtract")};
    case Op::kMultiply:
      // A square is never negative, which the product of two ranges would not show.
      return {x(0) == x(1) ? Operation("range_power", {RangeOf(x(0)), "2"})
                           : RangeCall(id, "multiply")};
    case Op::kDivide:
      return {Operation("range_divide", {RangeOf(x(0)), RangeOf(x(1)), "blur"})};
    case Op::kPower:
      return {IsRange(x(1)) ? RangeCall(id, "raise")
                            : Operation("range_power", {RangeOf(x(0)), ValueOf(x(1))})};
    case Op::kAbs:
    case Op::kMin:
    case Op::kMax:
    case Op::kMod:
      return {RangeCall(id, expr::Spelling(node.op), 1)};
    case Op::kAtan2:
      return {RangeCall(id, "atan2", 2)};
    case Op::kSelect:
      return {Operation("range_choose", {TruthOf(x(0)), RangeOf(x(1)), RangeOf(x(2))})};
    case Op::kTable: {
      const expr::Table& table = graph_.tables()[node.payload];
      const std::string& name = symbols_.tables[node.payload];
      const std::string key = Cat(RangeOf(x(0)), ", ", Switch(id, node.size));
      return {table.hold ? Operation("range_held_table", {name + "[1]", key})
                         : Operation("range_linear_table",
                                     {name + "[0]", name + "[1]", Cat(table.x.size()), key})};
    }
    case Op::kSign:
    case Op::kFloor:
      return {RangeOfJump(id)};
    default:
      return {expr::IsCondition(node.op) ? RangeOfJump(id)
                                         : RangeCall(id, expr::Spelling(node.op))};
  }
}

}  // namespace malkus::exporter
