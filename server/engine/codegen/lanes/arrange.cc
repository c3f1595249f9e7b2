#include "server/engine/codegen/lanes/arrange.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace malkus::codegen::lanes {
namespace {

constexpr std::int32_t kNowhere = -1;

class Arranger {
 public:
  explicit Arranger(const Routine& draft)
      : draft_(draft),
        graph_(draft.graph),
        is_needed_(graph_.node_count()),
        scope_is_needed_(draft.scopes.size()),
        scope_of_(graph_.node_count(), kNowhere),
        slot_of_(draft.states.size(), kNowhere) {
    for (const Routine::Join& join : draft.joins)
      join_of_[join.inner] = join_of_[join.result] = &join;
    FindNeeds();
    Place();
  }

  Routine Copy() const {
    Routine routine{.sizes = draft_.sizes};
    std::vector<NodeId> copies(graph_.node_count(), kNoNode);
    std::vector<NodeId> copies_below = {0};
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      if (is_needed_[id]) {
        expr::Node node = graph_[id];
        if (node.op == Op::kState) node.payload = slot_of_[node.payload];
        std::vector<NodeId> operands;
        for (const NodeId operand : graph_.operands(id)) operands.push_back(copies[operand]);
        copies[id] = routine.graph.Rebuild(node, operands);
        routine.scope_of.resize(routine.graph.node_count(), scope_of_[id]);
      }
      copies_below.push_back(routine.graph.node_count());
    }
    const auto copy = [&](NodeId id) { return id == kNoNode ? id : copies[id]; };
    std::vector<std::int32_t> numbers;
    for (std::size_t i = 0; const Routine::Scope& each : draft_.scopes) {
      numbers.push_back(static_cast<std::int32_t>(routine.scopes.size()));
      if (!scope_is_needed_[i++]) continue;
      routine.scopes.push_back(
          {each.kind, numbers[each.parent], copy(each.condition), copies_below[each.end]});
    }
    for (std::int32_t& scope : routine.scope_of) scope = numbers[scope];
    for (const Routine::Join& each : draft_.joins) {
      if (!IsNeeded(each)) continue;
      routine.joins.push_back({numbers[each.scope], copy(each.before), copy(each.inner),
                               copy(each.after), copy(each.result)});
    }
    for (const Routine::Put& each : draft_.puts)
      routine.puts.push_back({numbers[each.scope], copy(each.output), copy(each.value)});
    for (const NodeId value : kept_) routine.states.push_back(copy(value));
    routine.sizes.states = static_cast<std::int32_t>(kept_.size());
    return routine;
  }

 private:
  bool IsNeeded(const Routine::Join& join) const {
    return is_needed_[join.result] || (join.inner != kNoNode && is_needed_[join.inner]);
  }
  bool IsLoop(std::int32_t scope) const {
    return draft_.scopes[scope].kind != Routine::Scope::Kind::kIf;
  }
  std::int32_t Parent(std::int32_t scope) const { return draft_.scopes[scope].parent; }

  void Need(NodeId id, std::int32_t scope) {
    // A scope's number is above that of its parent.
    std::int32_t& common = scope_of_[id];
    if (common == kNowhere) common = scope;
    while (common != scope) common > scope ? common = Parent(common) : scope = Parent(scope);
    if (!is_needed_[id]) pending_.push_back(id);
    is_needed_[id] = true;
  }

  void NeedScope(std::int32_t scope) {
    for (; !scope_is_needed_[scope]; scope = Parent(scope)) {
      scope_is_needed_[scope] = true;
      Need(draft_.scopes[scope].condition, IsLoop(scope) ? scope : Parent(scope));
    }
  }

  void Keep(std::int64_t variable) {
    if (slot_of_[variable] != kNowhere) return;
    slot_of_[variable] = static_cast<std::int32_t>(kept_.size());
    kept_.push_back(draft_.states[variable]);
    Need(kept_.back(), 0);
  }

  // Notes the uses by anything but a node.
  void FindNeeds() {
    scope_is_needed_[0] = true;
    Keep(0);
    for (const Routine::Put& put : draft_.puts) {
      NeedScope(put.scope);
      Need(put.output, put.scope);
      Need(put.value, put.scope);
    }
    while (!pending_.empty()) {
      const NodeId id = pending_.back();
      pending_.pop_back();
      for (const NodeId operand : graph_.operands(id)) {
        if (!is_needed_[operand]) pending_.push_back(operand);
        is_needed_[operand] = true;
      }
      if (graph_[id].op == Op::kState) Keep(graph_[id].payload);
      if (graph_[id].op != Op::kInput) continue;
      const Routine::Join& join = *join_of_.at(id);
      NeedScope(join.scope);
      Need(join.before, Parent(join.scope));
      Need(join.after, join.scope);
    }
  }

  void Place() {
    std::vector<std::int32_t> outermost(graph_.node_count(), 0);
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      if (!is_needed_[id]) continue;
      for (const NodeId operand : graph_.operands(id))
        outermost[id] = std::max(outermost[id], outermost[operand]);
      if (graph_[id].op != Op::kInput) continue;
      const Routine::Join& join = *join_of_.at(id);
      outermost[id] = id == join.inner ? join.scope : Parent(join.scope);
    }
    for (NodeId id = graph_.node_count(); id-- > 0;) {
      if (!is_needed_[id]) continue;
      for (std::int32_t scope = scope_of_[id]; scope > outermost[id]; scope = Parent(scope)) {
        if (IsLoop(scope)) scope_of_[id] = Parent(scope);
      }
      for (const NodeId operand : graph_.operands(id)) Need(operand, scope_of_[id]);
    }
  }

  const Routine& draft_;
  const Graph& graph_;
  absl::flat_hash_map<NodeId, const Routine::Join*> join_of_;  // By its leaves.
  std::vector<bool> is_needed_;
  std::vector<bool> scope_is_needed_;
  std::vector<std::int32_t> scope_of_;
  std::vector<NodeId> pending_;
  std::vector<std::int32_t> slot_of_;  // For each variable.
  std::vector<NodeId> kept_;
};

}  // namespace

Routine Arrange(const Routine& draft) { return Arranger(draft).Copy(); }

}  // namespace malkus::codegen::lanes
