#pragma once

#include <limits>
#include <span>

#include "server/engine/codegen/kernel.h"

// Formulas of a routine, written as C++ would write them. A condition is 1 or 0.
namespace malkus::codegen::lanes {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

inline Expr operator<(Expr a, Expr b) { return Call(Op::kLess, a, b); }
inline Expr operator<=(Expr a, Expr b) { return Call(Op::kLessEqual, a, b); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr operator<(Expr a, double b) { return a < a.Literal(b); }
inline Expr operator<=(Expr a, double b) { return a <= a.Literal(b); }
inline Expr operator>(Expr a, double b) { return a > a.Literal(b); }
inline Expr operator>=(Expr a, double b) { return a >= a.Literal(b); }
inline Expr Equal(Expr a, Expr b) { return Call(Op::kEqual, a, b); }
inline Expr Equal(Expr a, double b) { return Equal(a, a.Literal(b)); }

inline Expr operator!(Expr a) { return Call(Op::kNot, a); }
inline Expr operator&&(Expr a, Expr b) {
  if (a.graph->AsConstant(b)) std::swap(a, b);
  return !a.graph->AsConstant(a) ? Call(Op::kAnd, a, b) : a.IsZero() ? a : b;
}
inline Expr operator||(Expr a, Expr b) {
  if (a.graph->AsConstant(b)) std::swap(a, b);
  return !a.graph->AsConstant(a) ? Call(Op::kOr, a, b) : a.IsZero() ? b : a;
}

inline Expr IsFinite(Expr a) { return Abs(a) < kNever; }
inline Expr Floor(Expr a) { return Call(Op::kFloor, a); }
// 1/a, too large by up to an eighth, for a >= 0. It takes no division.
inline Expr RoughInverse(Expr a) { return Call(Op::kRoughRoot, a, a.Literal(1)); }

}  // namespace malkus::codegen::lanes
