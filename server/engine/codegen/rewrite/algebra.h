#pragma once

#include <span>
#include <utility>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// By repeated squaring.
Expr WholePower(Expr base, int exponent);

// Translates a structure into the graph from which code is generated, by rewrites that keep every
// value to within rounding:
//
//   - whole powers become products, in an array of exponents too;
//   - `mod` and tables are spelled with floor and search;
//   - a / sqrt(b)**3 becomes a * b**-1.5;
//   - sin and cos of (scalar + constant array) are split by the angle-sum identity, so that one
//     sine and one cosine serve the whole array;
//   - scalars are lifted out of sums: sum(s*a + c*b) = s*sum(a) + c*sum(b);
//   - a far origin of time is grouped with the constants beside it, t - t0 = (origin - t0) +
//     elapsed, so that the elapsed time keeps its digits.
class Algebra {
 public:
  // `elapsed` and `states` are the nodes of `graph` that stand for time since the start and for
  // each variable.
  Algebra(const Structure& structure, Graph& graph, NodeId elapsed, std::vector<NodeId> states);

  // What stands for an unknown, a held value, a tick or a delay of that number.
  void Bind(Op leaf, std::size_t number, NodeId node) { leaves_[{leaf, number}] = node; }

  NodeId Translate(NodeId root);

  // Absolute time.
  NodeId time() const { return time_; }
  // The structure's node whose translation made this one, or kNoNode.
  NodeId OriginOf(NodeId id) const;

 private:
  struct Parts {  // x = fixed + rest, where `fixed` is constant during a run.
    Expr fixed;
    Expr rest;
    bool has_origin = false;
  };
  using Products = std::vector<std::pair<Expr, Expr>>;  // The sum of scalar * array.

  NodeId TranslateNode(NodeId id, std::span<const NodeId> operands);
  Parts Split(Expr x, int depth);
  Expr Regroup(Expr x);
  Expr SineOrCosine(Op op, Expr angle);
  Expr Quotient(Expr a, Expr b);
  Expr Power(Expr base, Expr exponent);
  Expr Modulo(Expr a, Expr b);
  Expr Table(int table, Expr x);
  Products Separate(Expr x, int depth);
  Expr Sum(Expr x);

  const Structure& structure_;
  Graph& graph_;
  std::vector<NodeId> states_;
  absl::flat_hash_map<std::pair<Op, std::size_t>, NodeId> leaves_;
  NodeId time_;
  expr::NodeMap translations_;
  expr::NodeSet origin_terms_;  // Constants that hold a far origin.
  std::vector<NodeId> origins_;
  expr::NodeMap powers_of_roots_;  // From sqrt(a)**n to a**(n/2).
};

}  // namespace malkus::codegen
