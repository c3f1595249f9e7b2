// The part of CFunction that writes what jumps or kinks as plain C, with no switches.

#include "server/engine/expr/check.h"
#include "server/engine/expr/text.h"
#include "server/io/export/c/function.h"

namespace malkus::exporter {

using expr::Binding;
using expr::Cat;
using expr::NodeId;
using expr::Op;

std::string CFunction::PlainTruthOf(NodeId id) const {
  const Term& term = terms_.at(id);
  return term.truth.empty() ? term.text + " != 0" : term.truth;
}

CFunction::Term CFunction::PlainBranching(NodeId id) {
  const expr::Node node = graph_[id];
  const auto x = [&](int which) { return ValueOf(graph_.operand(id, which)); };
  const auto holds = [&](int which) { return PlainTruthOf(graph_.operand(id, which)); };
  // The cast keeps C from dividing whole numbers.
  const auto condition = [&](const std::string& truth) {
    return Term{.text = Cat("(", symbols_.real, ")(", truth, ")"),
                .binding = Binding::kSign,
                .truth = truth};
  };
  switch (node.op) {
    case Op::kAbs:
      return {Cat(symbols_.Math("fabs"), "(", x(0), ")")};
    case Op::kFloor:
      return {Cat(symbols_.Math("floor"), "(", x(0), ")")};
    case Op::kAtan2:
      return {Cat(symbols_.Math("atan2"), "(", x(0), ", ", x(1), ")")};
    case Op::kSign:
      return {Operation("sign_of", {x(0)})};
    case Op::kMod:
      return {Operation("modulo", {x(0), x(1)})};
    case Op::kMin:
    case Op::kMax:
      return {Operation(node.op == Op::kMin ? "smaller" : "larger", {x(0), x(1)})};
    case Op::kTable: {
      const expr::Table& table = graph_.tables()[node.payload];
      const std::string& name = symbols_.tables[node.payload];
      symbols_.used_tables.insert(node.payload);
      return {Operation(table.hold ? "held_table" : "linear_table",
                        {name + "[0]", name + "[1]", Cat(table.x.size()), x(0)})};
    }
    case Op::kNot:
      return condition(Cat("!(", holds(0), ")"));
    case Op::kAnd:
    case Op::kOr:
      return condition(
          Cat("(", holds(0), node.op == Op::kAnd ? ") && (" : ") || (", holds(1), ")"));
    case Op::kSelect:
      return {Cat("(", holds(0), " ? ", x(1), " : ", x(2), ")")};
    default:
      MALKUS_CHECK(expr::IsComparison(node.op));
      return condition(Cat(x(0),
                           node.op == Op::kLess        ? " < "
                           : node.op == Op::kLessEqual ? " <= "
                           : node.op == Op::kEqual     ? " == "
                                                       : " != ",
                           x(1)));
  }
}

}  // namespace malkus::exporter
