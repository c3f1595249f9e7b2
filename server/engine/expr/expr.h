#pragma once

#include <array>

#include "server/engine/expr/graph.h"

namespace malkus::expr {

// A node together with its graph, so that formulas can be written with operators.
struct Expr {
  Graph* graph;
  NodeId id;

  operator NodeId() const { return id; }  // NOLINT(google-explicit-constructor)
  Op op() const { return (*graph)[id].op; }
  int size() const { return graph->size(id); }
  Expr operand(int which) const { return {graph, graph->operand(id, which)}; }
  Expr Literal(double value) const { return {graph, graph->Constant(value)}; }
  bool IsZero() const { return graph->AsConstant(id) == 0.0; }
};

template <class... Rest>
Expr Call(Op op, Expr first, Rest... rest) {
  return {first.graph, first.graph->Make(op, std::array{first.id, rest.id...})};
}

inline Expr operator-(Expr a) { return Call(Op::kNegate, a); }
inline Expr operator+(Expr a, Expr b) { return Call(Op::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return Call(Op::kSubtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return Call(Op::kMultiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return Call(Op::kDivide, a, b); }
inline Expr operator+(double a, Expr b) { return b.Literal(a) + b; }
inline Expr operator-(double a, Expr b) { return b.Literal(a) - b; }
inline Expr operator*(double a, Expr b) { return b.Literal(a) * b; }
inline Expr operator/(double a, Expr b) { return b.Literal(a) / b; }

inline Expr operator+(int a, Expr b) { return b.Literal(a) + b; }
inline Expr operator*(int a, Expr b) { return b.Literal(a) * b; }

inline Expr Abs(Expr a) { return Call(Op::kAbs, a); }
inline Expr Min(Expr a, Expr b) { return Call(Op::kMin, a, b); }
inline Expr Max(Expr a, Expr b) { return Call(Op::kMax, a, b); }
inline Expr Select(Expr condition, Expr a, Expr b) { return Call(Op::kSelect, condition, a, b); }
inline Expr IsNegative(Expr a) { return Call(Op::kLess, a, a.Literal(0)); }
inline Expr Broadcast(Expr a, int size) { return {a.graph, a.graph->Broadcast(a, size)}; }

// sum + term, as one fused multiply-add if the term is a product or the negative of one.
inline Expr FusedAdd(Expr sum, Expr term) {
  const bool negated = term.op() == Op::kNegate;
  const Expr product = negated ? term.operand(0) : term;
  if (sum.IsZero() || product.op() != Op::kMultiply || !(*term.graph)[term].varies) {
    return sum + term;
  }
  const Expr factor = negated ? -product.operand(0) : product.operand(0);
  return Call(Op::kMultiplyAdd, factor, product.operand(1), sum);
}

}  // namespace malkus::expr
