#include "server/io/export/c/symbols.h"

#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/syntax/print.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {

std::int64_t CountOf(std::span<const CLabel> labels) {
  std::int64_t total = 0;
  for (const CLabel& label : labels) total += label.count;
  return total;
}

std::string CLabels(std::string_view kind, std::span<const CLabel> labels) {
  constexpr std::size_t kLongest = 200;  // In characters.
  std::string code = expr::Cat("static const labelled ", kind, "_labels[] = {\n");
  for (const auto& [text, count] : labels) {
    code += expr::Cat("    {", CString(text.substr(0, expr::SkipCharacters(text, kLongest))), ", ",
                      count, "},\n");
  }
  return code + "    {\"\", 0},\n};\n";
}

CSymbols::CSymbols(const engine::System& system, const std::string& model_name, bool is_device)
    : system(system),
      prefix(CPrefix(model_name)),
      macro(Uppercase(prefix)),
      variable_names(prefix),
      members(system.parameters.size()),
      member_names_(prefix, /*are_members=*/is_device) {
  for (const engine::Variable& variable : system.variables) {
    variables.push_back(variable_names.Add(variable.path));
    variable_offsets.push_back(expr::Cat(macro, "_STATE_", variables.back()));
  }
  if (system.seed_parameter >= 0) members[system.seed_parameter] = member_names_.Add("seed");
  for (const expr::Table& table : system.graph.tables())
    tables.push_back(variable_names.Add("table " + table.name));
  for (const engine::Named& definition : system.definitions) {
    base::Poll();
    const bool is_copies = system.graph[definition.node].op == expr::Op::kBroadcast;
    paths_.try_emplace(is_copies ? system.graph.operand(definition.node, 0) : definition.node,
                       definition.name);
  }
}

std::string CSymbols::PathOf(expr::NodeId id) const {
  const expr::Node node = system.graph[id];
  if (node.op == expr::Op::kState) return system.variables[node.payload].path;
  if (node.op == expr::Op::kParameter) return system.parameters[node.payload].path;
  const auto found = paths_.find(id);
  return found == paths_.end() || expr::IsLeaf(node.op) ? "" : found->second;
}

std::int64_t CSymbols::FirstSwitch(expr::NodeId id, bool of_truth, std::int64_t count) {
  constexpr int kMostTerms = 16;
  if (switches_are_closed && !first_switches_.contains({id, of_truth})) return -1;
  const auto [known, is_new] = first_switches_.try_emplace(std::pair(id, of_truth), switch_count);
  if (!is_new) return known->second;
  const auto name_of = [this](expr::NodeId each) { return PathOf(each); };
  switches.push_back({expr::Describe(system.graph, id, name_of, kMostTerms), count});
  return std::exchange(switch_count, switch_count + count);
}

std::string CSymbols::Number(double value) const {
  return real == "float" ? CFloat(value) : CNumber(value);
}

std::string CSymbols::Math(std::string_view function) const {
  return expr::Cat(function, real == "float" ? "f" : "");
}

const std::string& CSymbols::Member(const expr::Node& parameter) {
  std::string& member = members[parameter.payload];
  if (member.empty()) member = member_names_.Add(system.parameters[parameter.payload].path);
  if (parameter.size != expr::kScalar) array_members.insert(parameter.payload);
  return member;
}

}  // namespace malkus::exporter
