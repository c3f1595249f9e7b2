#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// The Taylor coefficients from which those of one order k >= 1 are made. The coefficient of order 0
// of a node is the node itself.
class Coefficients {
 public:
  virtual ~Coefficients() = default;

  // a_k, of a node that moves.
  virtual Expr Current(NodeId a) = 0;
  // The sum over 0 < j < k of a_j b_(k-j), with each term multiplied by j if `weighted`.
  virtual Expr Interior(NodeId a, NodeId b, bool weighted) = 0;
  virtual Expr InverseOrder() = 0;
};

// The rules of automatic differentiation in Taylor arithmetic: those of products and quotients, and
// for u = f(a) the one that follows from u' = f'(a) a'.
class Recurrences {
 public:
  Recurrences(SmoothSystem& system, std::span<const NodeId> roots);

  // The moving nodes whose series the roots need, leaves included, operands first. Among them are
  // derivatives, such as the cosine beside a sine, of which only lower orders are read.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  bool Moves(NodeId id) const { return moving_.contains(id); }
  // How many of them take a sum over the lower orders.
  int convolution_count() const { return convolution_count_; }

  // The coefficient of order k of one of nodes() that is no leaf.
  Expr Next(NodeId id, Coefficients& known) const;

 private:
  Expr Current(Expr x, Coefficients& known) const;
  Expr NextOfSum(Expr u, Coefficients& known) const;
  Expr NextOfProduct(Expr u, Coefficients& known) const;
  Expr NextByChainRule(Expr u, Coefficients& known) const;
  bool NeedsChainRule(NodeId id) const;

  Graph& graph_;
  std::vector<NodeId> nodes_;
  expr::NodeSet moving_;
  int convolution_count_ = 0;
};

}  // namespace malkus::codegen
