#include "server/model/recorded_value.h"

#include <algorithm>

#include "server/expr/evaluate.h"
#include "server/model/values.h"

namespace malkus::model {

expr::NodeId ColumnOf(const System& system, const std::string& name) {
  const auto column = std::ranges::find(system.columns, name, &Named::name);
  return column == system.columns.end() ? expr::kNoNode : column->node;
}

std::vector<double> ConstantValues(const System& system, expr::NodeId node) {
  expr::Evaluator values(system.graph, {&node, 1});
  values.Evaluate([&](const expr::Node& leaf) { return ParameterValues(system, leaf); });
  return {values[node].begin(), values[node].end()};
}

}  // namespace malkus::model
