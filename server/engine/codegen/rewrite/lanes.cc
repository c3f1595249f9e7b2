#include "server/engine/codegen/rewrite/lanes.h"

#include <algorithm>

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::codegen {
namespace {

// The orders are always unrolled. This is about half a second of code generation.
constexpr std::int64_t kMostOperationsInLanes = 12000;

std::vector<NodeId> VaryingNodes(const Graph& graph, std::span<const NodeId> roots) {
  std::vector<NodeId> nodes = expr::NodesNeededBy(graph, roots);
  std::erase_if(nodes, [&](NodeId id) { return !graph[id].varies; });
  return nodes;
}

}  // namespace

bool FitsInLanes(const Structure& structure, int order) {
  if (!engine::IsOrdinary(structure)) return false;
  const Graph& graph = structure.graph;
  const auto is_array = [&](NodeId id) { return graph.size(id) != kScalar; };
  std::vector<NodeId> expanded = structure.rates;
  for (const engine::Event& event : structure.events) {
    if (event.when != kNoNode) expanded.push_back(event.when);
  }
  std::vector<NodeId> roots = expanded;
  roots.insert(roots.end(), structure.columns.begin(), structure.columns.end());
  if (std::ranges::any_of(roots, is_array)) return false;
  std::int64_t per_order = 8 * std::ssize(structure.rates);
  for (const NodeId id : VaryingNodes(graph, roots)) {
    if (std::ranges::any_of(graph.operands(id), is_array)) return false;
    ++per_order;
  }
  for (const NodeId id : VaryingNodes(graph, expanded)) {
    const Op op = graph[id].op;
    const auto varies = [&](NodeId operand) { return graph[operand].varies; };
    if (op == Op::kMultiply || op == Op::kDivide) {
      per_order += std::ranges::all_of(graph.operands(id), varies) ? order / 2 : 0;
    } else if (expr::IsSmoothFunction(op) || op == Op::kSelect || expr::JumpsOrKinks(op)) {
      per_order += order;
    }
  }
  return per_order * order <= kMostOperationsInLanes;
}

bool ColumnsMayBeUndefined(const Structure& structure) {
  return std::ranges::any_of(VaryingNodes(structure.graph, structure.columns), [&](NodeId id) {
    // A choice may take, for a while, a branch that is undefined for these parameters.
    const Op op = structure.graph[id].op;
    return HasPolesOrEdges(structure.graph, id) || op == Op::kMod || op == Op::kSelect ||
           op == Op::kAnd || op == Op::kOr;
  });
}

std::vector<Store> Widen(Graph& graph, std::span<const int> varied, std::span<KernelSource> sources,
                         Allocator& work) {
  const auto widened = [](Address at) { return Address{at.buffer, at.offset * kRunsAtOnce}; };
  std::vector<Store*> stores;
  std::vector<NodeId> roots;
  for (KernelSource& source : sources) {
    for (Stage& stage : source) {
      for (Store& store : stage) {
        stores.push_back(&store);
        roots.push_back(store.value);
      }
    }
  }
  const expr::NodeSet of_run = expr::Dependents(graph, roots, [&](NodeId id) {
    return graph[id].op == Op::kParameter && std::ranges::count(varied, graph[id].payload) > 0;
  });
  std::vector<Store> constants;
  expr::NodeMap wide;
  const auto is_constant = [&](NodeId id) { return !graph[id].varies; };
  for (const NodeId id : expr::NodesNeededBy(graph, roots, is_constant)) {
    if (graph[id].op == Op::kInput) {
      wide[id] = Load(graph, widened(AddressOf(graph[id])), kRunsAtOnce);
    } else if (is_constant(id) && of_run.contains(id)) {
      constants.push_back({{Buffer::kWork, work.Allocate(kScalar)}, id});
      wide[id] = Load(graph, widened(constants.back().to), kRunsAtOnce);
    } else if (is_constant(id)) {
      wide[id] = id;
    }
  }
  expr::Rewrite(graph, graph, roots, wide);
  for (Store* store : stores) {
    *store = {widened(store->to), graph.Broadcast(wide.at(store->value), kRunsAtOnce)};
  }
  return constants;
}

}  // namespace malkus::codegen
