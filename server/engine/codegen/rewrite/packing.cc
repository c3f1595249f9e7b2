#include "server/engine/codegen/rewrite/packing.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "server/engine/expr/evaluate.h"

namespace malkus::codegen {
namespace {

// In a small model, packs stay in registers, and two operations are worth one. In a larger one,
// whose orders are looped, each pack has a cost of its own.
constexpr std::size_t kSmallModel = 24;  // Non-linear operations.
constexpr std::size_t kSmallestPack = 2;
constexpr std::size_t kSmallestPackOfLargeModel = 6;
// With fewer, the time goes to waiting for results, which gathering operands only prolongs.
constexpr std::size_t kFewestToPack = 4;
// The code that gathers one array's operands cannot be split over functions.
constexpr std::size_t kLargestPack = 256;
// How many linear operations between two packs are done on arrays as well.
constexpr int kLinearDepth = 4;

// Packs are planned from the top down, so that the operands of one form the next, in the same
// order.
class Packer {
 public:
  Packer(SmoothSystem& system, std::span<const NodeId> roots)
      : graph_(system.graph), moving_(system.Moving(roots)) {
    std::map<Kind, List, std::greater<>> kinds;
    for (const NodeId id : expr::NodesNeededBy(graph_, roots)) {
      int level = 0;
      for (const NodeId operand : graph_.operands(id)) level = std::max(level, levels_.at(operand));
      const bool is_non_linear = moving_.contains(id) && IsNonLinear(graph_, id, moving_);
      levels_[id] = is_non_linear ? level + 1 : level;
      if (const std::optional<Kind> kind = KindOf(id)) kinds[*kind].push_back(id);
    }
    std::size_t count = 0;
    for (const auto& [kind, nodes] : kinds) count += nodes.size();
    if (count < kFewestToPack) return;
    smallest_pack_ = count <= kSmallModel ? kSmallestPack : kSmallestPackOfLargeModel;
    for (auto& [kind, nodes] : kinds) {
      std::erase_if(nodes, [&](NodeId id) { return pack_of_.contains(id); });
      Plan(nodes);
    }
    // The lowest first, so that the operands of each are known.
    std::multimap<int, int> by_level;
    for (int i = 0; i < std::ssize(packs_); ++i)
      by_level.emplace(levels_.at(packs_[i].nodes[0]), i);
    for (const auto& [level, i] : by_level) Build(packs_[i]);
  }

  NodeId Scalar(NodeId id) { return expr::Substitute(graph_, id, rewritten_); }

 private:
  using List = std::vector<NodeId>;
  // The level, which counts non-linear operations down to the leaves; the operation; and what else
  // its recurrence depends on. No node needs another of its own kind.
  using Kind = std::tuple<int, Op, bool, bool, bool, NodeId>;
  struct Pack {
    List nodes;
    NodeId array = kNoNode;
  };

  std::optional<Kind> KindOf(NodeId id) const {
    const Op op = graph_[id].op;
    if (graph_.size(id) != kScalar || !expr::IsElementWise(op) || !moving_.contains(id) ||
        !IsNonLinear(graph_, id, moving_)) {
      return std::nullopt;
    }
    const NodeId first = graph_.operands(id).front();
    const NodeId last = graph_.operands(id).back();
    const bool fixed_exponent = op == Op::kPower && !moving_.contains(last);
    return Kind{levels_.at(id),          op,
                moving_.contains(first), moving_.contains(last),
                first == last,           fixed_exponent ? last : kNoNode};
  }

  // Of a product, the factor of the higher level counts as the first.
  NodeId Operand(NodeId id, int which) const {
    const bool swaps = graph_[id].op == Op::kMultiply &&
                       levels_.at(graph_.operand(id, 1)) > levels_.at(graph_.operand(id, 0));
    return graph_.operand(id, swaps ? 1 - which : which);
  }
  std::vector<List> Operands(const List& nodes) const {
    std::vector<List> lists(graph_.operands(nodes[0]).size());
    for (int i = 0; i < std::ssize(lists); ++i) {
      for (const NodeId id : nodes) lists[i].push_back(Operand(id, i));
    }
    return lists;
  }
  NodeId HighestOperand(NodeId id) const {
    return std::ranges::max(graph_.operands(id), {}, [&](NodeId each) { return levels_.at(each); });
  }

  // Nodes that share an operand, as dx/r and dy/r do, go to different packs, which can then both
  // read one pack of those operands. That does not pay if one vector holds them all.
  void Plan(List nodes) {
    std::ranges::stable_sort(nodes, {}, [&](NodeId id) { return HighestOperand(id); });
    std::vector<List> lists(1);
    absl::flat_hash_map<NodeId, std::size_t> uses;
    for (const NodeId id : nodes) {
      const std::size_t use =
          levels_.at(id) > 1 && nodes.size() > kFewestToPack ? uses[HighestOperand(id)]++ : 0;
      if (use == lists.size()) lists.emplace_back();
      lists[use].push_back(id);
    }
    List rest;
    for (const List& list : lists) {
      if (list.size() >= smallest_pack_) {
        AddPacks(list);
      } else {
        rest.insert(rest.end(), list.begin(), list.end());
      }
    }
    if (rest.size() >= smallest_pack_) AddPacks(rest);
  }

  // With a stack of its own, since expressions may be very deep.
  void AddPacks(std::span<const NodeId> nodes) {
    std::vector<std::pair<List, int>> stack;
    while (!nodes.empty()) {
      const std::span<const NodeId> part = nodes.first(std::min(nodes.size(), kLargestPack));
      stack.emplace_back(List(part.begin(), part.end()), kLinearDepth);
      nodes = nodes.subspan(part.size());
    }
    while (!stack.empty()) {
      auto [list, depth] = std::move(stack.back());
      stack.pop_back();
      if (CanPack(list)) {
        for (const NodeId id : list) pack_of_[id] = static_cast<int>(packs_.size());
        packs_.push_back({list});
        depth = kLinearDepth + 1;
      } else if (depth == 0 || !IsOneLinearOperation(list)) {
        continue;
      }
      for (List& operands : Operands(list)) stack.emplace_back(std::move(operands), depth - 1);
    }
  }

  bool CanPack(const List& list) const {
    const std::optional<Kind> kind = KindOf(list[0]);
    expr::NodeSet seen;
    return kind && std::ranges::all_of(list, [&](NodeId id) {
             return KindOf(id) == kind && !pack_of_.contains(id) && seen.insert(id).second;
           });
  }

  bool IsOneLinearOperation(const List& list) const {
    const Op op = graph_[list[0]].op;
    return expr::IsElementWise(op) && std::ranges::all_of(list, [&](NodeId id) {
             return graph_[id].op == op && levels_.at(id) > 0 && !KindOf(id);
           });
  }

  const Pack* PackThatIs(const List& list) const {
    const auto found = pack_of_.find(list[0]);
    const bool same = found != pack_of_.end() && packs_[found->second].nodes == list;
    return same ? &packs_[found->second] : nullptr;
  }

  bool IsFedByPack(const List& list, int depth) const {
    if (PackThatIs(list) != nullptr) return true;
    return depth > 0 && IsOneLinearOperation(list) &&
           std::ranges::any_of(Operands(list),
                               [&](const List& each) { return IsFedByPack(each, depth - 1); });
  }

  // The operation of the nodes, on arrays of their operands.
  NodeId OnArrays(const List& nodes, int depth) {
    List operands;
    for (const List& list : Operands(nodes)) operands.push_back(Array(list, depth));
    const NodeId result = graph_.Make(graph_[nodes[0]].op, operands);
    return graph_.Broadcast(result, static_cast<int>(nodes.size()));
  }

  NodeId Array(const List& list, int depth) {
    if (std::ranges::count(list, list[0]) == std::ssize(list)) return Scalar(list[0]);
    if (const Pack* pack = PackThatIs(list)) return pack->array;
    if (IsFedByPack(list, depth)) return OnArrays(list, depth - 1);
    List elements;
    for (const NodeId id : list) elements.push_back(Scalar(id));
    return graph_.Make(Op::kArray, elements);
  }

  void Build(Pack& pack) {
    pack.array = OnArrays(pack.nodes, kLinearDepth);
    for (int i = 0; i < std::ssize(pack.nodes); ++i) {
      rewritten_[pack.nodes[i]] = graph_.Element(pack.array, i);
    }
  }

  Graph& graph_;
  expr::NodeSet moving_;
  absl::flat_hash_map<NodeId, int> levels_;
  std::size_t smallest_pack_ = 0;
  std::vector<Pack> packs_;
  absl::flat_hash_map<NodeId, int> pack_of_;
  expr::NodeMap rewritten_;
};

}  // namespace

std::vector<NodeId> PackLikeTerms(SmoothSystem& system, std::span<const NodeId> roots) {
  Packer packer(system, roots);
  std::vector<NodeId> packed;
  for (const NodeId root : roots) packed.push_back(packer.Scalar(root));
  return packed;
}

}  // namespace malkus::codegen
