#include "server/engine/system/reformulate.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/reformulate/reformulate.h"

namespace malkus::engine {
namespace {

expr::Reformulation ReformulateAt(std::span<expr::NodeId* const> places, System& system,
                                  std::span<const int> inputs) {
  absl::flat_hash_map<std::int64_t, std::vector<double>> unknown;
  for (const int input : inputs) {
    unknown.try_emplace(input, system.parameters[input].values.size(), std::nan(""));
  }
  std::vector<expr::NodeId> roots;
  for (const expr::NodeId* place : places) roots.push_back(*place);
  expr::Reformulation result = expr::Reformulate(
      system.graph, roots, [&](const expr::Node& leaf) -> std::span<const double> {
        const auto found = unknown.find(leaf.payload);
        return found != unknown.end() ? found->second : system.parameters[leaf.payload].values;
      });
  for (expr::NodeId* const place : places) *place = result(*place);
  return result;
}

}  // namespace

void ReformulateStartValues(System& system) {
  std::vector<expr::NodeId*> places;
  for (Variable& variable : system.variables) places.push_back(&variable.initial);
  for (Held& each : system.held) places.push_back(&each.initial);
  ReformulateAt(places, system, {});
}

System Reformulated(System system, std::span<const int> inputs) {
  std::vector<expr::NodeId*> places = OtherFormulasOf(system);
  for (Variable& variable : system.variables) places.push_back(&variable.rate);
  for (Named& column : system.columns) places.push_back(&column.node);
  const expr::Reformulation result = ReformulateAt(places, system, inputs);
  for (Named& definition : system.definitions) definition.node = result(definition.node);
  return system;
}

}  // namespace malkus::engine
