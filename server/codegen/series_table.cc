#include "server/codegen/series_table.h"

namespace malkus::codegen {

Expr Horner(const std::vector<Expr>& c, Expr x) {
  const Expr square = x * x;
  std::array<Expr, 2> chains = {x.Literal(0), x.Literal(0)};
  for (std::size_t k = c.size(); k-- > 0;) chains[k % 2] = FusedAdd(c[k], chains[k % 2] * square);
  return FusedAdd(chains[0], chains[1] * x);
}

Expr Polynomial(const SeriesTable& table, Block block, Expr x, bool derivative) {
  std::vector<Expr> c;
  for (int k = derivative ? 1 : 0; k <= table.order; ++k) {
    const Expr coefficient = Load(*x.graph, table.At(k, block.offset), block.size);
    c.push_back(derivative ? static_cast<double>(k) * coefficient : coefficient);
  }
  return Horner(c, x);
}

}  // namespace malkus::codegen
