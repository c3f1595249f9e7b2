#include "server/engine/codegen/series/series.h"

#include <array>

namespace malkus::codegen {
namespace {

// c[0] + c[1] x + ..., as two interleaved Horner chains, which halves the latency.
Expr Horner(const std::vector<Expr>& c, Expr x) {
  const Expr square = x * x;
  std::array<Expr, 2> chains = {x.Literal(0), x.Literal(0)};
  for (std::size_t k = c.size(); k-- > 0;) chains[k % 2] = FusedAdd(c[k], chains[k % 2] * square);
  return FusedAdd(chains[0], chains[1] * x);
}

}  // namespace

Series::Series(Graph& graph, const SeriesTable& table, Block block)
    : start_(Load(graph, table.At(0, block.offset), block.size)) {
  const auto add = [&](Expr basis, Block weights) {
    Term& term = terms_.emplace_back(Term{basis});
    for (int k = 1; k <= table.order; ++k) {
      term.weights.push_back(Load(graph, table.At(k, weights.offset), weights.size));
    }
  };
  const SeriesTable::Separated* const separated = table.SeparatedAt(block.offset);
  if (separated == nullptr) add(start_.Literal(1), block);
  for (int r = 0; separated != nullptr && r < separated->rank; ++r) {
    add(Load(graph, table.At(1 + r, block.offset), block.size), {separated->weights + r});
  }
}

// Equal and opposite terms must cancel exactly, so several are neither fused nor mixed with
// `start`.
template <class Function>
Expr Series::SumOverTerms(Expr start, const Function& of_term) const {
  Expr sum = start.Literal(0);
  for (const Term& term : terms_) sum = sum + of_term(term);
  return FusedAdd(start, sum);
}

Expr Series::Coefficient(int k) const {
  if (k == 0) return start_;
  return SumOverTerms(start_.Literal(0),
                      [&](const Term& term) { return term.basis * term.weights[k - 1]; });
}

Expr Series::Value(Expr x) const {
  return SumOverTerms(start_,
                      [&](const Term& term) { return term.basis * (x * Horner(term.weights, x)); });
}

// The factors k x^(k-1) are shared by all blocks, which leaves one operation a coefficient.
Expr Series::Slope(Expr x) const {
  return SumOverTerms(x.Literal(0), [&](const Term& term) {
    std::array<Expr, 2> sums = {x.Literal(0), x.Literal(0)};
    std::array<Expr, 2> powers = {x.Literal(1), x};
    for (std::size_t i = 0; i < term.weights.size(); ++i) {
      const Expr factor = static_cast<double>(i + 1) * powers[i % 2];
      sums[i % 2] = FusedAdd(sums[i % 2], factor * term.weights[i]);
      powers[i % 2] = powers[i % 2] * (x * x);
    }
    return term.basis * (sums[0] + sums[1]);
  });
}

Expr Series::PairSize(int k, Expr h, Expr scale) const {
  return SumOverTerms(h.Literal(0), [&](const Term& term) {
    const Expr pair = FusedAdd(Abs(term.weights[k - 2]), Abs(term.weights[k - 1]) * h);
    return Abs(term.basis) * (pair * scale);
  });
}

// One pass over a basis serves every order.
Expr Series::Norm(int k, Expr weight) const {
  return SumOverTerms(weight.Literal(0), [&](const Term& term) {
    const Expr size = Abs(term.weights[k - 1]);
    if (size.size() != kScalar) return Call(Op::kLargest, size * weight);
    return size * Call(Op::kLargest, Abs(term.basis) * weight);
  });
}

Expr Series::Bend(Expr h) const {
  return SumOverTerms(h.Literal(0), [&](const Term& term) {
    std::vector<Expr> sizes;
    for (std::size_t i = 1; i < term.weights.size(); ++i) sizes.push_back(Abs(term.weights[i]));
    return Abs(term.basis) * (h * Horner(sizes, h));
  });
}

Expr Fold(Op extreme, std::vector<Expr> values, Expr empty) {
  if (values.empty()) return empty;
  for (Expr& each : values) each = Call(extreme == Op::kMax ? Op::kLargest : Op::kSmallest, each);
  for (std::size_t width = 1; width < values.size(); width *= 2) {
    for (std::size_t i = 0; i + width < values.size(); i += 2 * width) {
      values[i] = Call(extreme, values[i], values[i + width]);
    }
  }
  return values[0];
}

}  // namespace malkus::codegen
