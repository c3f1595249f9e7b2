#include "server/engine/system/tangents.h"

#include <algorithm>
#include <utility>

namespace malkus::engine {

using expr::Expr;
using expr::NodeId;
using expr::Op;

NodeId SeedParameters(const Tangents& tangents, expr::Graph& graph, expr::Tangent& tangent) {
  const Expr one{&graph, graph.Constant(1)};
  const auto packed = [&](const std::vector<NodeId>& elements) {
    return elements.size() == 1 ? elements[0] : graph.Make(Op::kArray, elements);
  };
  std::vector<NodeId> strides(tangents.count(), one);
  std::vector seeds(tangents.count(), std::vector(tangents.count(), graph.Constant(0)));
  for (int j = 0; j < tangents.count(); ++j) {
    const Tangents::Direction& each = tangents.directions[j];
    if (each.parameter < 0) continue;
    const Expr value{&graph, graph.Parameter(each.parameter)};
    const Expr stride = Select(value, Abs(value), one);
    strides[j] = seeds[j][j] = stride;
    for (const auto& [i, slope] : each.followers) seeds[i][j] = slope * stride;
  }
  for (int i = 0; const Tangents::Direction& each : tangents.directions) {
    if (each.parameter >= 0) tangent.Set(graph.Parameter(each.parameter), {packed(seeds[i])});
    ++i;
  }
  return packed(strides);
}

System WithTangents(System system, std::vector<Tangents::Direction> directions) {
  Tangents& own =
      system.tangents = {std::move(directions), system.variables.size(), system.held.size(),
                         system.delays.size(), system.columns.size()};
  expr::Graph& graph = system.graph;
  expr::Tangent tangent(graph, own.count());
  SeedParameters(own, graph, tangent);
  const auto zero = [&](int size) { return graph.Broadcast(graph.Constant(0), size); };
  const auto name = [](const std::string& path) { return "the sensitivity of " + path; };

  for (std::size_t i = 0; i < own.variables; ++i) {
    const Variable of = system.variables[i];
    const int size = tangent.PieceSize(of.size);
    for (const NodeId initial : tangent.Of(of.initial))
      system.variables.push_back({name(of.path), size, zero(size), initial});
  }
  for (std::size_t i = 0; i < own.held; ++i) {
    const Held of = system.held[i];
    const int size = tangent.PieceSize(of.size);
    for (const NodeId initial : tangent.Of(of.initial))
      system.held.push_back({name(of.path), size, initial, zero(size), of.clock});
  }
  for (std::size_t i = 0; i < own.delays; ++i) {
    const Delay of = system.delays[i];
    const int size = tangent.PieceSize(graph.size(of.signal));
    // The signal stands in for its tangent, since the two need histories of the same order.
    system.delays.insert(system.delays.end(), tangent.PieceCount(graph.size(of.signal)),
                         {of.path, graph.Broadcast(of.signal, size),
                          of.lag == expr::kNoNode ? of.lag : graph.Broadcast(of.lag, size)});
  }
  for (std::size_t i = 0; i < own.columns; ++i) {
    const Named of = system.columns[i];
    const int size = graph.size(of.node);
    system.columns.insert(system.columns.end(), tangent.PieceCount(size),
                          {of.name, zero(tangent.PieceSize(size))});
    own.owners.resize(system.columns.size() - own.columns, i);
  }
  return system;
}

std::string Heading(const System& system, std::size_t column, std::int64_t element) {
  const Tangents& own = system.tangents;
  const bool is_own = own.count() == 0 || column < own.columns;
  const std::size_t owner = is_own ? column : own.owners[column - own.columns];
  const int size = system.graph.size(system.columns[owner].node);
  std::string path = ElementPath(system.columns[owner].name, size, element);
  if (is_own) return path;
  const auto first = std::ranges::lower_bound(own.owners, owner) - own.owners.begin();
  const std::size_t direction = size == expr::kScalar ? element : column - own.columns - first;
  return "d(" + path + ")/d(" + own.directions[direction].name + ")";
}

}  // namespace malkus::engine
