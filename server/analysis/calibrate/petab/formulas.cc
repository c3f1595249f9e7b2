#include "server/analysis/calibrate/petab/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_replace.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/syntax/build.h"

namespace malkus::calibrate::petab {
namespace {

using expr::NodeId;
using expr::Op;
using expr::Value;

struct Binary {
  std::string_view name;
  Op op;
  bool swaps = false;
};
constexpr auto kBinaries = std::to_array<Binary>({{"pow", Op::kPower},
                                                  {"power", Op::kPower},
                                                  {"lt", Op::kLess},
                                                  {"leq", Op::kLessEqual},
                                                  {"gt", Op::kLess, true},
                                                  {"geq", Op::kLessEqual, true},
                                                  {"eq", Op::kEqual},
                                                  {"neq", Op::kNotEqual}});

class CellScope final : public expr::Scope {
 public:
  CellScope(expr::Graph& graph, const Written& written, std::vector<NodeId> nodes)
      : graph_(graph), written_(written), nodes_(std::move(nodes)) {}

  std::optional<Value> Read(int name) override { return Value{nodes_[name]}; }
  std::string Describe(int name) override { return written_.syntax.names[name].name; }

  bool Defines(int function) override {
    const std::string& name = written_.syntax.functions[function].name;
    return name == "ln" || name == "log2" || name == "piecewise" ||
           std::ranges::count(kBinaries, name, &Binary::name) > 0;
  }

  std::optional<Value> Call(int function, std::span<const Value> x) override {
    const auto& [name, offset] = written_.syntax.functions[function];
    const auto binary = std::ranges::find(kBinaries, name, &Binary::name);
    const int count = binary != kBinaries.end() ? 2 : 1;
    if (std::ranges::any_of(x, [](const Value& each) { return each.length != expr::kScalar; })) {
      Spend(1);
      return std::nullopt;
    }
    if (name == "piecewise") {
      // Values and their conditions, and then perhaps the value otherwise.
      NodeId result = x.size() % 2 == 1 ? x.back().node : graph_.Constant(NAN);
      for (std::size_t end = x.size() / 2 * 2; end > 0; end -= 2)
        result = graph_.Make(Op::kSelect, {x[end - 1].node, x[end - 2].node, result});
      return Value{result};
    }
    if (std::ssize(x) != count) {
      Report({offset,
              expr::Cat(name, " takes ", expr::Counted(count, "argument"), ", not ", x.size())});
      return std::nullopt;
    }
    if (count == 2)
      return Value{
          graph_.Make(binary->op, {x[binary->swaps ? 1 : 0].node, x[binary->swaps ? 0 : 1].node})};
    const expr::Expr logarithm = expr::Call(Op::kLog, {&graph_, x[0].node});
    return Value{name == "ln" ? logarithm : logarithm / logarithm.Literal(std::log(2))};
  }

  std::optional<std::vector<double>> Evaluate(NodeId /*node*/) override {
    Spend(1);
    return std::nullopt;
  }
  // Only arrays ask.
  bool Spend(std::int64_t /*nodes*/) override {
    Report({0, "a formula of PEtab has no arrays"});
    return false;
  }
  void Report(expr::Fault fault) override { written_.cell.Error(fault.message, fault.offset); }

 private:
  expr::Graph& graph_;
  const Written& written_;
  std::vector<NodeId> nodes_;
};

class FormulaCompiler {
 public:
  // kNoNode after a fault.
  NodeId Build(const Written& written, std::string_view inner_name, const Written* inner) {
    std::vector<NodeId> nodes;
    for (const auto& [name, offset] : written.syntax.names) {
      if (inner != nullptr && name == inner_name) {
        if (nodes.emplace_back(Build(*inner, "", nullptr)) == expr::kNoNode) return expr::kNoNode;
        continue;
      }
      const auto [number, is_new] = numbers_.emplace(name, std::ssize(arguments_));
      if (is_new)
        arguments_.emplace_back(written.cell).text = written.cell.text.substr(offset, name.size());
      nodes.push_back(graph_.Parameter(number->second));
    }
    CellScope scope(graph_, written, std::move(nodes));
    const std::optional<Value> value = expr::Build(graph_, written.syntax, scope);
    for (NodeId id = 0; value && id < graph_.node_count(); ++id) {
      if (graph_.size(id) != expr::kScalar && !scope.Spend(1)) return expr::kNoNode;
    }
    return value ? value->node : expr::kNoNode;
  }

  Compiled Finish(NodeId value) && {
    return {WithPartials(std::move(graph_), value, static_cast<int>(arguments_.size())),
            arguments_};
  }

 private:
  expr::Graph graph_;
  absl::flat_hash_map<std::string, int> numbers_;
  std::vector<Cell> arguments_;
};

expr::Syntax InModelLanguage(expr::Syntax syntax) {
  for (expr::Symbol& each : syntax.functions) {
    for (const std::string_view name : {"sin", "cos", "tan", "sinh", "cosh", "tanh"}) {
      if (each.name == expr::Cat("arc", name)) each.name = expr::Cat("a", name);
    }
  }
  const std::size_t pi = syntax.names.size();
  for (expr::Term& each : syntax.terms) {
    if (each.kind != expr::Term::Kind::kPi) continue;
    if (syntax.names.size() == pi) syntax.names.push_back({"pi", each.offset});
    each = {expr::Term::Kind::kName, 0, static_cast<int>(pi), each.offset};
  }
  return syntax;
}

}  // namespace

Written ParseFormula(const Cell& cell, const base::Limits& limits) {
  // Each byte keeps its offset.
  const std::string text = absl::StrReplaceAll(
      std::string(cell.text), {{"&&", "& "}, {"||", "| "}, {"!=", "!="}, {"!", "~"}});
  auto parsed =
      expr::Parse(text, static_cast<int>(limits.expression_depth), limits.expression_nodes);
  if (auto* syntax = std::get_if<expr::Syntax>(&parsed))
    return {cell, InModelLanguage(std::move(*syntax))};
  const auto& [offset, message] = std::get<expr::Fault>(parsed);
  cell.Error(cell.text.empty() ? "a formula is needed here" : message, offset);
  return {cell};
}

std::optional<Compiled> Compile(const Written& written, std::string_view inner_name,
                                const Written* inner) {
  FormulaCompiler compiler;
  const NodeId value = compiler.Build(written, inner_name, inner);
  if (value == expr::kNoNode) return std::nullopt;
  return std::move(compiler).Finish(value);
}

}  // namespace malkus::calibrate::petab
