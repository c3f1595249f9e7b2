#pragma once

#include <functional>

#include "absl/container/flat_hash_map.h"
#include "server/engine/codegen/series/series.h"

namespace malkus::codegen {

// Stands for infinity, so that no product of bounds is NaN.
inline constexpr double kUnbounded = 1e300;

struct Interval {
  Expr low;
  Expr high;

  Expr Width() const { return high - low; }
  // Of the absolute values.
  Expr Largest() const { return low.id == high.id ? Abs(low) : Max(-low, high); }
  Expr Least() const { return Max(low.Literal(0), Max(low, -high)); }
};

// The values of a polynomial on [0, h].
Interval RangeOf(const Series& series, Expr h);

// Interval arithmetic (Moore, 1966) on a graph: writes expressions that bound a node's values,
// given bounds on the leaves that move. Rounding is not directed, and a function's argument is cut
// to its domain.
class Intervals {
 public:
  explicit Intervals(Graph& graph) : graph_(graph) {}

  // Every leaf that moves must be set. So may any node whose bounds are known by other means.
  void Set(NodeId id, Interval bounds) { known_.insert_or_assign(id, bounds); }
  Interval Of(NodeId id);

 private:
  Interval Enclose(Expr x);
  Interval OfFunction(Expr x, Interval a);
  Interval OfPower(Expr x);

  Graph& graph_;
  absl::flat_hash_map<NodeId, Interval> known_;
};

}  // namespace malkus::codegen
