#include "server/engine/codegen/lanes/builder.h"

#include <utility>

namespace malkus::codegen::lanes {

Builder::Builder(int inputs) {
  routine_.sizes.inputs = inputs;
  routine_.scopes.emplace_back();
  New();  // The status.
}

Variable Builder::New() {
  values_.push_back(StateOf(values_.size()));
  return {*this, values_.size() - 1};
}

Variable Builder::New(Expr value) {
  const Variable variable = New();
  variable.Set(value);
  return variable;
}

std::vector<Builder::Change> Builder::ChangesOf(Body body) {
  const std::vector<NodeId> before = values_;
  body();
  std::vector<Change> changes;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const NodeId old = i < before.size() ? before[i] : StateOf(i);
    if (values_[i] != old) changes.push_back({{*this, i}, {&graph(), old}});
  }
  return changes;
}

void Builder::Open(Routine::Scope::Kind kind) {
  routine_.scopes.push_back({kind, scope_});
  scope_ = static_cast<std::int32_t>(routine_.scopes.size()) - 1;
}

void Builder::Close(NodeId condition) {
  Routine::Scope& scope = routine_.scopes[scope_];
  scope.condition = condition;
  scope.end = graph().node_count();
  scope_ = scope.parent;
}

void Builder::If(Expr condition, Body body) {
  if (graph().AsConstant(condition)) {
    if (!condition.IsZero()) body();
    return;
  }
  Open(Routine::Scope::Kind::kIf);
  const std::int32_t scope = scope_;
  const std::vector<Change> changes = ChangesOf(body);
  Close(condition);
  for (const auto& [variable, before] : changes) {
    routine_.joins.push_back({scope, before, kNoNode, *variable, NewLeaf()});
    values_[variable.index_] = routine_.joins.back().result;
  }
}

void Builder::While(absl::FunctionRef<Expr()> condition, Body body, Routine::Scope::Kind kind) {
  If(condition(), [&] {
    // A rehearsal finds the variables that go from turn to turn. None has a value that is known,
    // which could hide a change that only a later turn makes.
    const std::vector<NodeId> start = values_;
    const auto puts = routine_.puts.size();
    for (NodeId& value : values_) value = NewLeaf();
    std::vector<Change> carried = ChangesOf(body);
    routine_.puts.resize(puts);
    for (std::size_t i = 0; i < values_.size(); ++i)
      values_[i] = i < start.size() ? start[i] : StateOf(i);

    Open(kind);
    std::vector<Routine::Join> joins;
    for (const Change& each : carried) {
      joins.push_back({scope_, *each.variable, NewLeaf()});
      values_[each.variable.index_] = joins.back().inner;
    }
    body();
    Close(condition());
    for (std::size_t i = 0; i < joins.size(); ++i) {
      joins[i].after = *carried[i].variable;
      values_[carried[i].variable.index_] = joins[i].result = NewLeaf();
      routine_.joins.push_back(joins[i]);
    }
  });
}

Routine Builder::Finish() && {
  routine_.states = values_;
  return std::move(routine_);
}

}  // namespace malkus::codegen::lanes
