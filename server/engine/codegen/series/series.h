#pragma once

#include <vector>

#include "server/engine/codegen/series/series_table.h"

namespace malkus::codegen {

// The polynomials of one block of the table, as expressions that load their coefficients.
class Series {
 public:
  Series(Graph& graph, const SeriesTable& table, Block block);

  Expr Coefficient(int k) const;
  Expr Value(Expr x) const;
  Expr Slope(Expr x) const;
  // A bound on scale * (|c_(k-1)| + |c_k| h), for k > 1.
  Expr PairSize(int k, Expr h, Expr scale) const;
  // A bound on the largest |c_k| * weight of any element, for k > 0.
  Expr Norm(int k, Expr weight) const;
  // A bound on the sum over k > 1 of |c_k| h^(k-1).
  Expr Bend(Expr h) const;

 private:
  // For k >= 1, c_k is the sum of basis * weights[k - 1]. A block that is not separated has one
  // term, whose basis is 1.
  struct Term {
    Expr basis;
    std::vector<Expr> weights;
  };

  template <class Function>
  Expr SumOverTerms(Expr start, const Function& of_term) const;

  Expr start_;
  std::vector<Term> terms_;
};

// The largest or smallest of all elements, or `empty`.
Expr Fold(Op extreme, std::vector<Expr> values, Expr empty);

}  // namespace malkus::codegen
