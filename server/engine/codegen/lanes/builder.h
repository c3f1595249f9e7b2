#pragma once

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/codegen/lanes/logic.h"
#include "server/engine/codegen/routine.h"

namespace malkus::codegen::lanes {

// Writes a routine as if it ran it. Only what an output comes to need is kept, and a variable gets
// a slot only if one call reads what an earlier one left in it.
class Builder {
 public:
  // It is 0 when a run begins.
  class Variable {
   public:
    Expr operator*() const { return {&builder_->graph(), builder_->values_[index_]}; }
    void Set(Expr value) const { builder_->values_[index_] = value; }
    void Set(double value) const { Set(builder_->Number(value)); }
    void SetIf(Expr condition, Expr value) const { Set(Select(condition, value, **this)); }
    void Add(Expr amount) const { Set(**this + amount); }

   private:
    friend class Builder;
    Variable(Builder& builder, std::size_t index) : builder_(&builder), index_(index) {}

    Builder* builder_;
    std::size_t index_;
  };
  struct Change {
    Variable variable;
    Expr before;
  };
  using Body = absl::FunctionRef<void()>;

  explicit Builder(int inputs);
  Builder(const Builder&) = delete;

  Graph& graph() { return routine_.graph; }
  Expr Number(double value) { return {&graph(), graph().Constant(value)}; }
  Expr Input(int number) { return {&graph(), graph().Leaf(Op::kHeld, number, kScalar)}; }
  Variable New();
  Variable New(Expr value);
  Variable status() { return {*this, 0}; }
  Expr Is(Status value) { return Equal(*status(), static_cast<double>(value)); }
  Expr Number(Status value) { return Number(static_cast<double>(value)); }

  // Returns the number of the first.
  int AddOutputs(int count) { return (routine_.sizes.outputs += count) - count; }
  void Put(Expr output, Expr value) { routine_.puts.push_back({scope_, output, value}); }
  void Put(int output, Expr value) { Put(Number(output), value); }

  void If(Expr condition, Body body);
  // The body is called more than once, so it must change nothing but variables.
  void While(absl::FunctionRef<Expr()> condition, Body body,
             Routine::Scope::Kind kind = Routine::Scope::Kind::kLoop);
  // The variables that the body changes.
  std::vector<Change> ChangesOf(Body body);

  // With all that it was given, and with no scope for any node: see Arrange().
  Routine Finish() &&;

 private:
  NodeId StateOf(std::size_t variable) { return graph().State(static_cast<int>(variable)); }
  NodeId NewLeaf() { return graph().Leaf(Op::kInput, leaves_++, kScalar); }
  void Open(Routine::Scope::Kind kind);
  void Close(NodeId condition);

  Routine routine_;
  std::vector<NodeId> values_;  // Of the variables, here and now.
  std::int32_t scope_ = 0;
  std::int64_t leaves_ = 0;
};

using Variable = Builder::Variable;

}  // namespace malkus::codegen::lanes
