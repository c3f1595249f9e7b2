#include "server/language/flatten/recorded_value.h"

#include <algorithm>

#include "server/engine/expr/evaluate.h"
#include "server/language/flatten/values.h"

namespace malkus::language {

expr::NodeId ColumnOf(const engine::System& system, const std::string& name) {
  const auto column = std::ranges::find(system.columns, name, &engine::Named::name);
  return column == system.columns.end() ? expr::kNoNode : column->node;
}

std::vector<double> ConstantValues(const engine::System& system, expr::NodeId node) {
  expr::Evaluator values(system.graph, {&node, 1});
  values.Evaluate([&](const expr::Node& leaf) { return ParameterValues(system, leaf); });
  return {values[node].begin(), values[node].end()};
}

}  // namespace malkus::language
