#include "server/language/flatten/recorded_value.h"

#include <algorithm>

#include "server/engine/expr/evaluate.h"
#include "server/language/flatten/values.h"

namespace malkus::language {

expr::NodeId ColumnOf(const engine::System& system, const std::string& name) {
  const auto column = std::ranges::find(system.columns, name, &engine::Named::name);
  return column == system.columns.end() ? expr::kNoNode : column->node;
}

std::span<const engine::Named> ColumnsOfMatrix(const engine::System& system,
                                               const std::string& name) {
  const auto first = std::ranges::find(system.columns, name + "[0,0]", &engine::Named::name);
  if (first == system.columns.end()) return {};
  return {first, std::find_if(first + 1, system.columns.end(), [&](const engine::Named& each) {
            return !each.name.starts_with(name + "[") || each.name == first->name;
          })};
}

std::vector<std::string> PartsOfColumn(const engine::System& system, const std::string& name) {
  std::vector<std::string> parts;
  for (const engine::Named& each : ColumnsOfMatrix(system, name)) parts.push_back(each.name);
  return parts.empty() ? std::vector{name} : parts;
}

std::vector<double> ConstantValues(const engine::System& system, expr::NodeId node) {
  expr::Evaluator values(system.graph, {&node, 1});
  values.Evaluate([&](const expr::Node& leaf) { return ParameterValues(system, leaf); });
  return {values[node].begin(), values[node].end()};
}

}  // namespace malkus::language
