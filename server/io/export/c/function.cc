#include "server/io/export/c/function.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "server/base/poll.h"
#include "server/engine/expr/check.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

using expr::Binding;
using expr::Cat;
using expr::kScalar;
using expr::NodeId;
using expr::Op;

// A longer expression is split, which also keeps its nesting within what C99 promises.
constexpr std::size_t kLongestExpression = 160;
// Arrays beyond this, 128 KiB, are static.
constexpr std::int64_t kMostElementsOnStack = 16'384;
// How far down a product is searched for the sums in it.
constexpr int kDeepestTerms = 3;

bool HasWord(std::string_view code, std::string_view word) {
  const auto joins = [&](std::size_t at) {
    return at < code.size() && (absl::ascii_isalnum(code[at]) || code[at] == '_');
  };
  for (std::size_t at = code.find(word); at != code.npos; at = code.find(word, at + 1)) {
    base::Poll();
    if (!joins(at - 1) && !joins(at + word.size())) return true;
  }
  return false;
}

}  // namespace

const char* CFunction::ComparisonName(Op op) {
  return op == Op::kLess        ? "less"
         : op == Op::kLessEqual ? "less_or_equal"
         : op == Op::kEqual     ? "equal"
                                : "unequal";
}

std::string CIndex(std::string_view offset, int size) {
  if (size == kScalar) return std::string(offset);
  return offset == "0" ? "i" : Cat(offset, " + i");
}

CFunction::CFunction(CSymbols& symbols, std::span<const NodeId> roots, Kind kind)
    : symbols_(symbols), graph_(symbols.system.graph), kind_(kind), names_(symbols.variable_names) {
  const auto is_given = [&](NodeId id) { return symbols.leaves.contains(id); };
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph_, roots, is_given);
  absl::flat_hash_map<NodeId, int> uses;
  absl::flat_hash_set<NodeId> indexed;
  for (const NodeId root : roots) ++uses[root];
  for (const NodeId id : nodes) {
    base::Poll();
    const Op op = graph_[id].op;
    if (op == Op::kRoll || op == Op::kElement || op == Op::kGather || op == Op::kSmallest ||
        op == Op::kLargest)
      indexed.insert(graph_.operand(id, 0));
    // A scalar inside a loop is used once for each element.
    for (const NodeId operand : graph_.operands(id))
      uses[operand] +=
          graph_.size(operand) == kScalar && graph_.size(id) != kScalar && op != Op::kArray ? 2 : 1;
  }
  for (const NodeId id : nodes) {
    base::Poll();
    Term term = Translate(id);
    const Op op = graph_[id].op;
    const bool is_lookup = is_given(id) || (!expr::IsElementWise(op) && op != Op::kGather);
    const bool deserves_name =
        uses[id] > 1 || !symbols_.PathOf(id).empty() || term.text.size() > kLongestExpression;
    if ((indexed.contains(id) && term.array.empty()) || (!is_lookup && deserves_name))
      term = Store(id, term);
    terms_[id] = std::move(term);
  }
}

void CFunction::Add(std::string_view statement, int size) {
  constexpr std::size_t kRoomBesideLoop = 64;
  if (size == kScalar) {
    body_ += CLines(statement, "  ");
  } else if (const std::string loop = Cat("  for (int i = 0; i < ", size, "; ++i) ");
             statement.size() <= kRoomBesideLoop) {
    body_ += Cat(loop, statement, "\n");
  } else {
    body_ += Cat(loop, "{\n", CLines(statement, "    "), "  }\n");
  }
}

void CFunction::Store(std::string_view array, std::string_view offset, int size,
                      std::string_view value) {
  Add(Cat(array, "[", CIndex(offset, size), "] = ", value, ";"), size);
}

std::string CFunction::Finish(std::string_view head, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), Cat("const ", symbols_.prefix, "_parameters* par"));
  std::string unused;
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(argument.rfind(' ') + 1);
    if (!HasWord(body_, name)) unused += Cat("  (void)", name, ";\n");
  }
  return Cat(stack_elements_ > kMostElementsOnStack && !symbols_.features.contains("host")
                 ? "// Its large arrays are static, so only one thread at a time may call it.\n"
                 : "",
             CLines(Cat(head, "(", absl::StrJoin(arguments, ", "), ") {"), ""), unused, body_,
             "}\n");
}

std::string CFunction::NewName(NodeId id) {
  const std::string path = kind_ == Kind::kRanges ? "" : symbols_.PathOf(id);
  return names_.Add(path.empty() ? Cat("v", ++unnamed_) : path);
}

CFunction::Term CFunction::Store(NodeId id, const Term& term) {
  const std::string name = NewName(id);
  const int size = graph_.size(id);
  if (size == kScalar) {
    Add(Cat("const ", TypeOf(id), " ", name, " = ", term.text, ";"));
    return {name};
  }
  if (kind_ != Kind::kDevice) stack_elements_ += (IsRange(id) ? 3 : 1) * std::int64_t{size};
  Add(Cat(stack_elements_ > kMostElementsOnStack ? symbols_.large : "", TypeOf(id), " ", name, "[",
          size, "];"));
  Store(name, "0", size, term.text);
  return {name + "[i]", Binding::kAtom, name};
}

std::string CFunction::Operation(const std::string& name,
                                 std::initializer_list<std::string_view> arguments) {
  symbols_.operations.insert(name);
  std::string list;
  for (const std::string_view argument : arguments) list += Cat(list.empty() ? "" : ", ", argument);
  return Cat(name, "(", list, ")");
}

std::string CFunction::Switch(NodeId id, int size, int each, bool of_truth) {
  if (kind_ == Kind::kPlain || !(graph_[id].varies || symbols_.driven.contains(id))) return "NULL";
  const std::int64_t first =
      symbols_.FirstSwitch(id, of_truth, std::int64_t{each} * expr::ElementCount(size));
  if (first < 0) return "NULL";
  const bool in_pairs = each > 1 && size != kScalar;
  return Operation("at",
                   {"sw", in_pairs ? Cat(first, " + ", each, " * i") : CIndex(Cat(first), size)});
}

// The size that a value would have if the sums in it did not cancel, which sets its error.
std::string CFunction::SizeOfTerms(NodeId id, int depth) const {
  const Op op = depth == 0 || !graph_[id].varies ? Op::kConstant : graph_[id].op;
  const auto of = [&](int which, int more) { return SizeOfTerms(graph_.operand(id, which), more); };
  if (op == Op::kAdd || op == Op::kSubtract) return Cat("(", of(0, 0), " + ", of(1, 0), ")");
  if (op == Op::kMultiply) return Cat(of(0, depth - 1), " * ", of(1, depth - 1));
  if (op == Op::kDivide) return Cat(of(0, depth - 1), " / ", of(1, 0));
  return Cat("fabs(", ValueOf(id), ")");
}

std::string CFunction::RootBase(NodeId base) {
  if (!graph_[base].varies || kind_ == Kind::kDevice) return ValueOf(base);
  return Operation("root_base", {ValueOf(base), SizeOfTerms(base, kDeepestTerms)});
}

std::string CFunction::PartsOf(NodeId id) const {
  const Term& term = terms_.at(id);
  return term.parts.empty() ? term.text + ", 0" : term.parts;
}

std::string CFunction::TruthOf(NodeId root) {
  const bool is_copies = graph_[root].op == Op::kBroadcast;
  if (expr::IsCondition(graph_[is_copies ? graph_.operand(root, 0) : root].op))
    return ValueOf(root) + (IsRange(root) ? ".low" : "");
  const std::string own = Switch(root, graph_.size(root), 1, /*of_truth=*/true);
  if (!IsRange(root)) return Operation("unequal", {PartsOf(root), own});
  return Cat("fabs(", Operation("mode_of", {ValueOf(root), own}), ")");
}

CFunction::Term CFunction::Translate(NodeId id) {
  const expr::Node node = graph_[id];
  if (expr::IsLeaf(node.op) || symbols_.leaves.contains(id)) return Leaf(id);
  if (expr::IsReduction(node.op)) return Reduction(id);
  if (IsRange(id) && expr::IsElementWise(node.op)) return TranslateRange(id);
  const Term& x = Operand(id, 0);
  const auto call = [&](const std::string& argument) {
    return Term{Cat(symbols_.Math(expr::Spelling(node.op)), "(", argument, ")")};
  };
  switch (node.op) {
    case Op::kNegate:
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kMultiply:
    case Op::kDivide:
      return Arithmetic(id);
    case Op::kPower:
      return Power(id);
    case Op::kSqrt:
      return call(RootBase(graph_.operand(id, 0)));
    case Op::kRandom:
      return {Operation("random_draw", {x.text, Operand(id, 1).text})};
    case Op::kBroadcast:
      return {x.text, x.binding};
    case Op::kElement:
      return {Cat(x.array, "[", node.payload, "]")};
    case Op::kRoll:
      return {Cat(x.array, "[(i + ", node.size - node.payload, ") % ", node.size, "]")};
    case Op::kGather:
      MALKUS_CHECK(!graph_[graph_.operand(id, 1)].varies);
      return {Cat(x.array, "[",
                  Operation("clamped_index",
                            {Cat(graph_.size(graph_.operand(id, 0))), Operand(id, 1).text}),
                  "]")};
    case Op::kArray: {
      const std::string name = NewName(id);
      std::string list;
      for (const NodeId element : graph_.operands(id))
        list += Cat(list.empty() ? "" : ", ", IsRange(id) ? RangeOf(element) : ValueOf(element));
      Add(Cat("const ", TypeOf(id), " ", name, "[", node.size, "] = {", list, "};"));
      return {name + "[i]", Binding::kAtom, name};
    }
    default:
      if (expr::IsSmoothFunction(node.op)) return call(x.text);
      return kind_ == Kind::kDevice ? PlainBranching(id) : Branching(id);
  }
}

CFunction::Term CFunction::Leaf(NodeId id) {
  const expr::Node node = graph_[id];
  const auto in_memory = [&](const std::string& name) {
    return node.size == kScalar ? Term{name} : Term{name + "[i]", Binding::kAtom, name};
  };
  if (symbols_.leaves.contains(id)) return in_memory(symbols_.leaves.at(id));
  switch (node.op) {
    case Op::kTime:
      return {"t"};
    case Op::kIndex:
      return {Cat("(", symbols_.real, ")i")};
    case Op::kParameter:
      if (node.payload == symbols_.system.seed_parameter)
        return {Operation("random_seed", {"par->" + symbols_.Member(node)})};
      return in_memory("par->" + symbols_.Member(node));
    case Op::kInput: {
      const std::string& offset = symbols_.variable_offsets[node.payload];
      return {Cat("rate[", CIndex(offset, node.size), "]"), Binding::kAtom,
              Cat("(rate + ", offset, ")")};
    }
    case Op::kState: {
      const std::string name = IsRange(id) ? NewName(id) : symbols_.variables[node.payload];
      const std::string& offset = symbols_.variable_offsets[node.payload];
      Add(node.size == kScalar
              ? Cat("const ", TypeOf(id), " ", name, " = state[", offset, "];")
              : Cat("const ", TypeOf(id), "* const ", name, " = state + ", offset, ";"));
      return in_memory(name);
    }
    default: {
      const std::string text = symbols_.Number(graph_.AsConstant(id).value());
      return {text, text.starts_with('-') ? Binding::kSign : Binding::kAtom};
    }
  }
}

// Brackets keep the model's order of operations, and so its rounding.
CFunction::Term CFunction::Arithmetic(NodeId id) {
  const Op op = graph_[id].op;
  const auto above = [](const Term& term, Binding binding) {
    return term.binding > binding ? term.text : Cat("(", term.text, ")");
  };
  const Term& a = Operand(id, 0);
  if (op == Op::kNegate) return {"-" + above(a, Binding::kSign), Binding::kSign};
  const Term& b = Operand(id, 1);
  const Binding binding = op == Op::kAdd || op == Op::kSubtract ? Binding::kSum : Binding::kProduct;
  Term term = {Cat(a.binding == binding ? a.text : above(a, binding), " ", expr::Spelling(op), " ",
                   above(b, binding)),
               binding};
  if (binding == Binding::kSum)
    term.parts = Cat(a.text, ", ", op == Op::kAdd ? "-" + above(b, Binding::kSign) : b.text);
  return term;
}

CFunction::Term CFunction::Power(NodeId id) {
  const NodeId base = graph_.operand(id, 0);
  const NodeId exponent = graph_.operand(id, 1);
  const std::optional<double> p = graph_.AsConstant(exponent);
  const bool may_be_root = !p || (*p > 0 && *p != std::rint(*p));
  return {Cat(symbols_.Math("pow"), "(", may_be_root ? RootBase(base) : ValueOf(base), ", ",
              ValueOf(exponent), ")")};
}

CFunction::Term CFunction::Branching(NodeId id) {
  const expr::Node node = graph_[id];
  const auto x = [&](int which) { return graph_.operand(id, which); };
  const auto switched = [&](const char* name, const std::string& arguments, int each = 1) {
    return Term{Operation(name, {arguments, Switch(id, node.size, each)})};
  };
  const auto pair = [&] { return Cat(ValueOf(x(0)), ", ", ValueOf(x(1))); };
  switch (node.op) {
    case Op::kAbs:
      return switched("distance", PartsOf(x(0)));
    case Op::kSign:
      return switched("sign_of", PartsOf(x(0)));
    case Op::kFloor:
      return switched("round_down", ValueOf(x(0)));
    case Op::kTable: {
      const expr::Table& table = graph_.tables()[node.payload];
      const std::string& name = symbols_.tables[node.payload];
      symbols_.used_tables.insert(node.payload);
      return switched(table.hold ? "held_table" : "linear_table",
                      Cat(name, "[0], ", name, "[1], ", table.x.size(), ", ", ValueOf(x(0))));
    }
    case Op::kAtan2:
      return switched("polar_angle", pair(), 2);
    case Op::kMod:
      return switched("modulo", pair());
    case Op::kMin:
    case Op::kMax:
      return switched(node.op == Op::kMin ? "smaller" : "larger", pair());
    case Op::kNot:
      return {Operation("negation", {TruthOf(x(0))})};
    case Op::kAnd:
    case Op::kOr:
      return {Operation(node.op == Op::kAnd ? "both" : "either", {TruthOf(x(0)), TruthOf(x(1))})};
    case Op::kSelect:
      return {Operation("choose", {TruthOf(x(0)), ValueOf(x(1)), ValueOf(x(2))})};
    default:
      // The rest of the operations occur only in the server's own generated code.
      MALKUS_CHECK(expr::IsCondition(node.op));
      return switched(ComparisonName(node.op),
                      graph_.AsConstant(x(1)) == 0.0 ? PartsOf(x(0)) : pair());
  }
}

CFunction::Term CFunction::Reduction(NodeId id) {
  const Op op = graph_[id].op;
  const int size = graph_.size(graph_.operand(id, 0));
  const std::string name = NewName(id);
  const Term& x = Operand(id, 0);
  if (op == Op::kSum) {
    Add(Cat(TypeOf(id), " ", name, " = ", IsRange(id) ? Operation("exactly", {"0"}) : "0", ";"));
    Add(IsRange(id) ? Cat(name, " = ", Operation("range_add", {name, x.text}), ";")
                    : Cat(name, " += ", x.text, ";"),
        size);
    return {name};
  }
  Add(Cat(TypeOf(id), " ", name, " = ", x.array, "[0];"));
  if (size == 1) return {name};
  const char* pick = op == Op::kSmallest ? (IsRange(id) ? "range_min" : "smaller")
                                         : (IsRange(id) ? "range_max" : "larger");
  std::string rest = x.array + "[i + 1]";
  if (kind_ != Kind::kDevice) rest += ", " + Switch(id, size - 1);
  Add(Cat(name, " = ", Operation(pick, {name, rest}), ";"), size - 1);
  return {name};
}

}  // namespace malkus::exporter
