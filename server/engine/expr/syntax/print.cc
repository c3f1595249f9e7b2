#include "server/engine/expr/syntax/print.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "server/engine/expr/syntax/fragments.h"
#include "server/engine/expr/syntax/functions.h"

namespace malkus::expr {
namespace {

Fragment TextOf(const Syntax& syntax, const Term& term, std::span<Fragment> x,
                std::span<const std::string> names) {
  const auto bracketed = [](Fragment& fragment, bool needed) {
    return needed ? Cat("(", fragment.text, ")") : std::move(fragment.text);
  };
  switch (term.kind) {
    case Term::Kind::kNumber:
      return {NumberText(term.number), term.number < 0 ? Binding::kSign : Binding::kAtom};
    case Term::Kind::kPi:
      return {"pi"};
    case Term::Kind::kTruth:
      return {term.number != 0 ? "true" : "false"};
    case Term::Kind::kName:
      return {names.empty() ? syntax.names[term.symbol].name : names[term.symbol]};
    case Term::Kind::kCall:
      return {Cat(syntax.functions[term.symbol].name, "(", Join(x, ", "), ")")};
    case Term::Kind::kArray:
      return {Cat("[", Join(x, ", "), "]")};
    case Term::Kind::kPair:
      return {Cat("(", Join(x, ", "), ")")};
    case Term::Kind::kSubscript:
      return {Cat(bracketed(x[0], x[0].binding < Binding::kAtom), "[", x[1].text,
                  term.count == 3 ? ", " + x[2].text : "", "]")};
    case Term::Kind::kNegate:
      return {"-" + bracketed(x[0], x[0].binding <= Binding::kSign), Binding::kSign};
    case Term::Kind::kNot:
      return {"not " + bracketed(x[0], x[0].binding < Binding::kSum), Binding::kNot};
    default: {
      const Infix& infix = InfixOf(term.kind);
      const std::string_view space = infix.binding >= Binding::kProduct ? "" : " ";
      std::string text = bracketed(x[0], LeftNeedsBrackets(infix, x[0]));
      text += Cat(space, infix.text, space, bracketed(x[1], RightNeedsBrackets(infix, x[1])));
      return {std::move(text), infix.binding};
    }
  }
}

// Turns part of a graph back into syntax, undoing the spellings that building it introduced.
class Describer {
 public:
  Describer(const Graph& graph, const std::function<std::string(NodeId)>& name_of, int max_terms)
      : graph_(graph), name_of_(name_of), max_terms_(max_terms) {}

  // Nothing if it has too many terms at that depth.
  std::optional<Syntax> Run(NodeId root, int depth) && {
    Spell(root, depth);
    if (Full()) return std::nullopt;
    return std::move(syntax_);
  }

 private:
  static constexpr std::size_t kElementsShown = 4;

  bool Full() const { return std::ssize(syntax_.terms) > max_terms_; }
  void Emit(Term::Kind kind, std::size_t count) {
    syntax_.terms.push_back({kind, static_cast<int>(count)});
  }
  void EmitName(std::string name) {
    syntax_.terms.push_back({Term::Kind::kName, 0, static_cast<int>(syntax_.names.size())});
    syntax_.names.push_back({std::move(name)});
  }
  void EmitCall(std::string_view name, std::size_t count) {
    syntax_.terms.push_back(
        {Term::Kind::kCall, static_cast<int>(count), static_cast<int>(syntax_.functions.size())});
    syntax_.functions.push_back({std::string(name)});
  }
  void EmitNumber(double number) {
    if (std::isnan(number)) return EmitName("undefined");
    const double multiple = std::round(number / std::numbers::pi);
    if (multiple < 1 || multiple > 1000 || multiple * std::numbers::pi != number) {
      return syntax_.terms.push_back({.number = number});
    }
    if (multiple > 1) syntax_.terms.push_back({.number = multiple});
    Emit(Term::Kind::kPi, 0);
    if (multiple > 1) Emit(Term::Kind::kMultiply, 2);
  }
  bool IsUnnamed(NodeId id, Op op) const { return graph_[id].op == op && name_of_(id).empty(); }

  // x, if the node is round(x). That is spelled sign(x)*floor(abs(x) + kNearlyHalf).
  NodeId Rounded(NodeId id) const {
    const NodeId first = graph_.operand(id, 0);
    if (graph_[id].op == Op::kFloor) {
      const bool rounds = graph_[first].op == Op::kAdd &&
                          graph_.AsConstant(graph_.operand(first, 1)) == kNearlyHalf;
      return rounds ? graph_.operand(first, 0) : kNoNode;
    }
    const NodeId second = graph_.operand(id, 1);
    if (graph_[first].op != Op::kSign || graph_[second].op != Op::kFloor) return kNoNode;
    const NodeId size = Rounded(second);
    const NodeId x = graph_.operand(first, 0);
    return size != kNoNode && graph_[size].op == Op::kAbs && graph_.operand(size, 0) == x ? x
                                                                                          : kNoNode;
  }

  void Add(NodeId id, int depth) {
    if (!IsLeaf(graph_[id].op) && !graph_.AsConstant(id)) {
      if (std::string name = name_of_(id); !name.empty()) return EmitName(std::move(name));
      if (depth <= 0 || Full()) return EmitName("...");
    }
    Spell(id, depth);
  }

  void AddInfix(Term::Kind kind, NodeId left, NodeId right, int depth) {
    Add(left, depth - 1);
    Add(right, depth - 1);
    Emit(kind, 2);
  }

  void Spell(NodeId id, int depth) {
    const Node node = graph_[id];
    if (const std::optional<double> number = graph_.AsConstant(id)) return EmitNumber(*number);
    if (IsLeaf(node.op)) {
      std::string name = name_of_(id);
      return EmitName(name.empty() ? std::string(Spelling(node.op)) : std::move(name));
    }
    const std::span<const NodeId> x = graph_.operands(id);
    switch (node.op) {
      case Op::kBroadcast:
        return Add(x[0], depth);
      case Op::kNegate:
        if (IsUnnamed(x[0], Op::kFloor) && IsUnnamed(graph_.operand(x[0], 0), Op::kNegate)) {
          Add(graph_.operand(graph_.operand(x[0], 0), 0), depth - 1);
          return EmitCall("ceil", 1);
        }
        [[fallthrough]];
      case Op::kNot:
        Add(x[0], depth - 1);
        return Emit(node.op == Op::kNot ? Term::Kind::kNot : Term::Kind::kNegate, 1);
      case Op::kFloor:
      case Op::kMultiply: {
        const NodeId rounded = Rounded(id);
        if (rounded == kNoNode) break;
        Add(rounded, depth - 1);
        return EmitCall("round", 1);
      }
      case Op::kAdd:
        if (!IsUnnamed(x[1], Op::kNegate)) break;
        return AddInfix(Term::Kind::kSubtract, x[0], graph_.operand(x[1], 0), depth);
      case Op::kLess:
      case Op::kLessEqual:
        // People put what changes on the left: x > 0, not 0 < x.
        if (graph_[x[0]].varies || !graph_[x[1]].varies) break;
        return AddInfix(node.op == Op::kLess ? Term::Kind::kGreater : Term::Kind::kGreaterEqual,
                        x[1], x[0], depth);
      case Op::kGather:
        return AddInfix(Term::Kind::kSubscript, x[0], x[1], depth);
      case Op::kElement:
      case Op::kRoll:
        return SpellMove(node, x[0], depth);
      case Op::kArray:
        for (const NodeId each : x.first(std::min(x.size(), kElementsShown))) Add(each, depth - 1);
        if (x.size() > kElementsShown) EmitName("...");
        return Emit(Term::Kind::kArray, std::min(x.size(), kElementsShown + 1));
      default:
        break;
    }
    const auto* infix = std::ranges::find(kInfixes, node.op, &Infix::op);
    if (infix != kInfixes.end()) return AddInfix(infix->kind, x[0], x[1], depth);
    for (const NodeId each : x) Add(each, depth - 1);
    EmitCall(node.op == Op::kTable ? graph_.tables()[node.payload].name : Spelling(node.op),
             x.size());
  }

  void SpellMove(const Node& node, NodeId array, int depth) {
    Add(array, depth - 1);
    const bool leftwards = node.op == Op::kRoll && 2 * node.payload > node.size;
    EmitNumber(static_cast<double>(leftwards ? node.payload - node.size : node.payload));
    if (node.op == Op::kRoll) return EmitCall("roll", 2);
    Emit(Term::Kind::kSubscript, 2);
  }

  const Graph& graph_;
  const std::function<std::string(NodeId)>& name_of_;
  int max_terms_;
  Syntax syntax_;
};

}  // namespace

std::string ToText(const Syntax& syntax, std::span<const std::string> names) {
  return LayOut(syntax, [&](const Term& term, std::span<Fragment> operands) {
    return TextOf(syntax, term, operands, names);
  });
}

std::string Describe(const Graph& graph, NodeId root,
                     const std::function<std::string(NodeId)>& name_of, int max_terms) {
  constexpr int kDeepest = 24;
  for (int depth = kDeepest; depth > 0; --depth) {
    if (auto syntax = Describer(graph, name_of, max_terms).Run(root, depth)) return ToText(*syntax);
  }
  return "...";
}

}  // namespace malkus::expr
