#include "server/engine/system/tangents.h"

#include <algorithm>
#include <utility>

namespace malkus::engine {

using expr::Expr;
using expr::NodeId;
using expr::Op;

NodeId SeedParameters(const Tangents& tangents, expr::Graph& graph, expr::Tangent& tangent) {
  const Expr one{&graph, graph.Constant(1)};
  std::vector<NodeId> strides;
  for (const Tangents::Direction& each : tangents.directions) {
    strides.push_back(one);
    if (each.parameter < 0) continue;
    const Expr value{&graph, graph.Parameter(each.parameter)};
    strides.back() = Select(value, Abs(value), one);
    std::vector<NodeId> seed(tangents.count(), graph.Constant(0));
    seed[strides.size() - 1] = strides.back();
    tangent.Set(value, {seed.size() == 1 ? seed[0] : graph.Make(Op::kArray, seed)});
  }
  return strides.size() == 1 ? strides[0] : graph.Make(Op::kArray, strides);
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
