#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/reformulate/excerpt.h"

namespace malkus::expr {

// A place where a subexpression, the variable, equals another that is taken as constant.
struct Centre {
  Expr variable;
  Expr value;
};

// a/b, without the operation where a is 0 or b.
Expr Over(Expr a, Expr b);

// The Laurent series of an excerpt's formulas in h = variable - value, with formulas for
// coefficients. Each is worked out when first asked for, and one that vanishes is the literal 0.
class LaurentSeries {
 public:
  LaurentSeries(Excerpt& excerpt, Centre centre, Parameters parameters)
      : excerpt_(excerpt), centre_(centre), parameters_(parameters) {}

  Expr Coefficient(Expr f, int k);
  // The power of the first term that does not vanish: negative at a pole, positive at a zero.
  std::optional<int> Order(Expr f);
  // False if something had no such series, as sqrt has none at 0. The results then mean nothing.
  bool exists() const { return exists_; }

  // The highest power that f's products and quotients give, with functions taken as constants.
  int Degree(Expr f);
  // w, such that the sum of w[j] h**(2j) is the square of how far the functions and divisors that
  // have been expanded are from the centre. Each is measured by a scale of its own, 1 for the
  // argument of exp and its own size for a divisor, so every series converges while that is below
  // about 1, whatever the units. Empty for polynomials.
  std::vector<Expr> SquaredDistance();
  // The highest order of a divisor's zero, which is how many powers of h cancel.
  int cancelled() const { return cancelled_; }
  // The coefficients that were taken for zero.
  const std::vector<Expr>& vanished() const { return vanished_; }

 private:
  bool Depends(Expr f);
  int Lowest(Expr f);
  int OrderOfDivisor(Expr f);
  Expr Compute(Expr f, int k);
  Expr OfFunction(Expr f, int k);

  Excerpt& excerpt_;
  Centre centre_;
  Parameters parameters_;
  bool exists_ = true;
  int cancelled_ = 0;
  std::vector<Expr> vanished_;
  std::vector<Expr> expanded_;
  absl::flat_hash_map<NodeId, bool> depends_;
  absl::flat_hash_map<NodeId, int> lowest_;
  absl::flat_hash_map<NodeId, int> degrees_;
  absl::flat_hash_map<std::pair<NodeId, int>, NodeId> coefficients_;
};

}  // namespace malkus::expr
