#include "server/engine/system/lumping.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/system/lumping/arrays.h"
#include "server/engine/system/lumping/tables.h"
#include "server/engine/system/tangents.h"

namespace malkus::engine {
namespace {

using expr::NodeId;
using expr::Op;

// A constant that is no number may have stood in a branch that is not taken, and now be a factor.
bool HasFiniteConstants(const System& system, const Values& values, NodeId first_new) {
  const expr::Graph& graph = system.graph;
  std::vector<NodeId> roots = OfEachVariable(system, &Variable::rate);
  for (const Variable& each : system.variables) roots.push_back(each.initial);
  for (const Named& each : system.columns) roots.push_back(each.node);
  std::vector<NodeId> constants =
      expr::NodesNeededBy(graph, roots, [&](NodeId id) { return !graph[id].varies; });
  std::erase_if(constants, [&](NodeId id) {
    return graph[id].varies || (id < first_new && expr::IsLeaf(graph[id].op));
  });
  expr::Evaluator numbers(graph, constants);
  numbers.Evaluate(values.Leaves(system));
  return std::ranges::all_of(constants, [&](NodeId id) {
    return std::ranges::all_of(numbers[id], [](double x) { return std::isfinite(x); });
  });
}

}  // namespace

bool MayLump(const System& system) {
  for (NodeId id = 0; id < system.graph.node_count(); ++id) {
    if (system.graph[id].varies && system.graph.size(id) >= kFewestToLump) return true;
  }
  return false;
}

std::shared_ptr<const System> Lump(const System& system, const Values& values,
                                   std::span<const int> varied, double t_start) {
  if (!MayLump(system)) return nullptr;
  System lumped = system;
  // The tangents of the sums are the sums of the tangents, so they are added anew.
  std::vector<int> free(varied.begin(), varied.end());
  const Tangents tangents = std::exchange(lumped.tangents, {});
  if (tangents.count() > 0) {
    lumped.variables.resize(tangents.variables);
    lumped.held.resize(tangents.held);
    lumped.delays.resize(tangents.delays);
    lumped.columns.resize(tangents.columns);
  }
  for (const Tangents::Direction& each : tangents.directions) {
    if (each.parameter < 0) return nullptr;
    free.push_back(each.parameter);
  }

  Terms terms(lumped.graph, free);
  const bool has_sums = LumpArrays(lumped, terms);
  const bool has_tables = Tabulate(lumped, values, terms, t_start);
  if (!has_sums && !has_tables) return nullptr;
  if (!HasFiniteConstants(lumped, values, system.graph.node_count())) return nullptr;
  if (tangents.count() > 0) lumped = WithTangents(std::move(lumped), tangents.directions);
  return std::make_shared<const System>(std::move(lumped));
}

}  // namespace malkus::engine
