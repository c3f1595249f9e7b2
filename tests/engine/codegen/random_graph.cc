#include "tests/engine/codegen/random_graph.h"

#include <algorithm>
#include <array>

namespace malkus::codegen {

using expr::Expr;
using expr::Op;

void RandomGraph::Grow(int count, Kinds kinds) {
  for (int i = 0; i < count; ++i) {
    const int kind = Below(kinds == Kinds::kSmooth ? 5 : 6);
    pool_.push_back(kind < 4 ? Smooth() : kind == 4 ? Rearranged() : Switching(kinds));
  }
}

Expr RandomGraph::Any() {
  const int count = static_cast<int>(pool_.size());
  const int first = Below(count);
  return {&graph_, pool_[std::max(first, Below(count))]};
}

Expr RandomGraph::Pick(int size) {
  const Expr x = Any();
  return size == expr::kScalar ? 1.0 / expr::ElementCount(x.size()) * Call(Op::kSum, x)
                               : Broadcast(x, size);
}

Expr RandomGraph::Smooth() {
  const Expr a = Any();
  const Expr b = Any();
  const Expr positive = 2.0 + Call(Op::kSin, a);
  const Expr small = 0.9 * Call(Op::kCos, a);
  static constexpr std::array kOfSmall = {Op::kTan,  Op::kAsin, Op::kAcos,  Op::kAtanh,
                                          Op::kSinh, Op::kCosh, Op::kExp,   Op::kAsinh,
                                          Op::kErf,  Op::kAtan, Op::kExpm1, Op::kLog1p};
  static constexpr std::array kOfPositive = {Op::kLog, Op::kLog10, Op::kSqrt, Op::kAcosh};
  // clang-format off
  switch (Below(12)) {
    case 0: return 0.6 * a + 0.4 * b;
    case 1: return 0.5 * (a - b);
    case 2: return Call(Op::kTanh, a) * b;
    case 3: return -(b / positive);
    case 4: return Call(kOfSmall[Below(kOfSmall.size())], small);
    case 5: return Call(kOfPositive[Below(kOfPositive.size())], 0.5 + positive);
    case 6: return Call(Op::kPower, positive, Call(Op::kCos, b));
    case 7: return Call(Op::kPower, small, a.Literal(2 + Below(4)));
    case 8: return b / Call(Op::kPower, positive, a.Literal(0.5 + Below(3)));
    case 9: return Call(Op::kAtan2, b, positive);
    default: return b * Call(Below(2) == 0 ? Op::kSin : Op::kCos,
                             a + 0.3 * Expr{&graph_, graph_.Index(length_)});
  }
  // clang-format on
}

Expr RandomGraph::Rearranged() {
  const Expr array = Pick(length_);
  switch (Below(4)) {
    case 0:
      return {&graph_, graph_.Roll(array, Below(2 * length_) - length_)};
    case 1:
      return {&graph_, graph_.Element(array, Below(length_))};
    case 2:
      return 1.0 / length_ * Call(Op::kSum, Call(Op::kSin, Any()) * array);
    default:
      std::vector<expr::NodeId> elements;
      for (int i = 0; i < length_; ++i) elements.push_back(Pick(expr::kScalar));
      return {&graph_, graph_.Make(Op::kArray, elements)};
  }
}

// The irrational offsets keep every argument off its border, where rounding would decide.
Expr RandomGraph::Switching(Kinds kinds) {
  const Expr a = 0.0123456789 + Any();
  const Expr b = Any();
  const Expr c = Any();
  const Expr less = Call(Below(2) == 0 ? Op::kLess : Op::kLessEqual, a, b);
  // clang-format off
  switch (Below(9)) {
    case 0: return Select(less, b, c);
    case 1: return Call(Below(2) == 0 ? Op::kAnd : Op::kOr, less, Call(Op::kNot, IsNegative(a)));
    case 2: return Call(Op::kSign, a) * Abs(b);
    case 3: return Min(a, Max(b, c));
    case 4: return Call(Op::kFloor, a);
    case 5: return kinds == Kinds::kMod ? Call(Op::kMod, a, a.Literal(-0.7)) : a;
    case 6: return Call(Below(2) == 0 ? Op::kSmallest : Op::kLargest, a);
    case 7: return Call(Op::kAtan2, a, 0.0987654321 + b);
    default: return Call(Op::kEqual, a, b) + Call(Op::kNotEqual, a, c);
  }
  // clang-format on
}

}  // namespace malkus::codegen
