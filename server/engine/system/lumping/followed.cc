#include <algorithm>
#include <utility>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/system/lumping.h"

namespace malkus::engine {
namespace {

// The scalars that these arrays are computed from.
std::vector<expr::NodeId> ScalarsUnder(const expr::Graph& graph,
                                       std::span<const expr::NodeId> arrays) {
  const auto is_scalar = [&](expr::NodeId id) { return graph.size(id) == expr::kScalar; };
  std::vector<expr::NodeId> nodes = expr::NodesNeededBy(graph, arrays, is_scalar);
  std::erase_if(nodes, [&](expr::NodeId id) { return !is_scalar(id) || !graph[id].varies; });
  return nodes;
}

// With the `further` columns only while it is lumped.
std::shared_ptr<const System> LumpAsIfShowing(System system, std::span<const expr::NodeId> further,
                                              const Values& values, double t_start) {
  const std::size_t columns = system.columns.size();
  for (const expr::NodeId id : further) system.columns.push_back({"", id});
  const std::shared_ptr<const System> lumped = Lump(system, values, {}, t_start);
  if (lumped == nullptr) return nullptr;
  system = *lumped;
  system.columns.resize(columns);
  return std::make_shared<const System>(std::move(system));
}

}  // namespace

std::optional<Followed> LumpAndFollow(const System& system, const Values& values, double t_start) {
  if (!MayLump(system) || !IsOrdinary(system) || !system.events.empty() ||
      system.tangents.count() > 0)
    return std::nullopt;
  const auto is_array = [&](expr::NodeId id) { return system.graph.size(id) != expr::kScalar; };
  std::vector<expr::NodeId> arrays = OfEachVariable(system, &Variable::rate);
  for (const Named& each : system.columns) arrays.push_back(each.node);
  std::erase_if(arrays, std::not_fn(is_array));
  // Both systems read the same sums, which gives them the same variables in the same order.
  std::vector<expr::NodeId> shown = ScalarsUnder(system.graph, arrays);
  System copy = system;
  std::erase_if(copy.columns, [&](const Named& each) { return is_array(each.node); });
  Followed both{LumpAsIfShowing(copy, shown, values, t_start)};
  if (both.leader == nullptr) return std::nullopt;

  expr::NodeMap twins;
  for (const expr::NodeId id : shown) twins[id] = id;
  for (int i = 0; const Variable& each : system.variables) {
    const bool stays = both.leader->variables[i].size == each.size;
    both.homes.push_back(stays ? i : static_cast<int>(copy.variables.size()));
    if (!stays) {
      copy.variables.push_back(each);
      shown.push_back(copy.graph.State(both.homes.back(), each.size));
      twins[copy.graph.State(i, each.size)] = shown.back();
    }
    ++i;
  }
  const std::size_t twin_count = copy.variables.size() - system.variables.size();
  for (Variable& twin : std::span(copy.variables).last(twin_count))
    twin.rate = expr::Substitute(copy.graph, twin.rate, twins);
  copy.columns = system.columns;
  for (Named& each : copy.columns) {
    if (is_array(each.node)) each.node = expr::Substitute(copy.graph, each.node, twins);
  }
  both.follower = LumpAsIfShowing(std::move(copy), shown, values, t_start);
  if (twin_count == 0 || both.follower == nullptr ||
      both.follower->variables.size() != both.leader->variables.size() + twin_count) {
    return std::nullopt;
  }
  for (std::size_t i = 0; const Variable& each : both.leader->variables) {
    both.places.push_back(static_cast<int>(i < system.variables.size() ? i : i + twin_count));
    if (both.follower->variables[both.places[i++]].size != each.size) return std::nullopt;
  }
  return both;
}

}  // namespace malkus::engine
