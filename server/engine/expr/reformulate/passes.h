#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "server/engine/expr/expr.h"
#include "server/engine/expr/reformulate/reformulate.h"

namespace malkus::expr {

// Applies one rule after another to a graph. Unlike Rewrite(), it spends next to nothing on a node
// that does not change, which is nearly every one.
class Passes {
 public:
  // Takes a node, and the same operation on its rewritten operands. Returns the replacement, or
  // kNoNode for the second.
  using Rule = std::function<NodeId(Expr before, Expr now)>;

  Passes(Graph& graph, std::span<const NodeId> roots, const Evaluator::Leaves& parameters);

  Graph& graph() const { return graph_; }
  const Evaluator::Leaves& parameters() const { return parameters_; }
  // The nodes that the roots need, as the last pass left them, in ascending order.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  bool UsesAnyOf(std::initializer_list<Op> ops) const;

  void Run(const Rule& rule);
  // During a pass: what has become of a node below the one that the rule was given.
  Expr Now(NodeId before) const { return {&graph_, now_[before]}; }
  // During a pass: messages about the nodes added since the last call are to name this one.
  void Attribute(NodeId to);

  Reformulation Finish() { return std::move(result_); }

 private:
  void FindNodes();

  Graph& graph_;
  std::span<const NodeId> roots_;
  const Evaluator::Leaves& parameters_;
  Reformulation result_;
  std::vector<NodeId> nodes_;
  std::vector<NodeId> now_;
};

// The rules, in the order in which they run.
void DivideOutMagnitudes(Passes& passes);     // factors.cc
void SplitComparisons(Passes& passes);        // comparisons.cc
void TakeLimitsOfLogarithms(Passes& passes);  // factors.cc
void RemoveSingularities(Passes& passes);     // singularities.cc
void AvertOverflows(Passes& passes);          // overflows.cc

inline bool IsLiteral(Expr x) { return x.graph->AsConstant(x).has_value(); }
inline bool Varies(Expr x) { return (*x.graph)[x].varies; }

}  // namespace malkus::expr
