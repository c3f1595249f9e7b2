#include "server/engine/expr/op.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace malkus::expr {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double Truth(double x) { return std::isnan(x) ? kNan : static_cast<double>(x != 0); }

double UnlessUnordered(double a, double b, double result) {
  return std::isunordered(a, b) ? kNan : result;
}

double Random(double a, double b) {
  const auto mix = [](std::uint64_t x) {
    x += kMixingOffset;
    for (const auto [shift, factor] : kMixingSteps) x = (x ^ x >> shift) * factor;
    return x;
  };
  const std::uint64_t bits =
      mix(std::bit_cast<std::uint64_t>(a) + mix(std::bit_cast<std::uint64_t>(b)));
  return std::bit_cast<double>(RoughRoot::kOne | bits >> 12) - kBelowOne;
}

using enum Traits::Shape;
using enum Traits::Course;
using enum Traits::Domain;
constexpr int kEven = 1;
constexpr int kOdd = -1;

constexpr auto kTraits = std::to_array<Traits>({
    {Op::kConstant, "constant", 0, kLeaf},
    {Op::kTime, "t", 0, kLeaf},
    {Op::kState, "state", 0, kLeaf},
    {Op::kParameter, "parameter", 0, kLeaf},
    {Op::kIndex, "index", 0, kLeaf},
    {Op::kUnknown, "unknown", 0, kLeaf},
    {Op::kHeld, "held", 0, kLeaf},
    {Op::kTick, "tick", 0, kLeaf},
    {Op::kDelayed, "delayed", 0, kLeaf},
    {Op::kInput, "input", 0, kLeaf},
    {Op::kNegate, "-", 1, kElementWise},
    {Op::kSin, "sin", 1, kElementWise, kFunction, kEverywhere, kOdd},
    {Op::kCos, "cos", 1, kElementWise, kFunction, kEverywhere, kEven},
    {Op::kTan, "tan", 1, kElementWise, kFunction, kPoles, kOdd},
    {Op::kAsin, "asin", 1, kElementWise, kFunction, kLimited, kOdd},
    {Op::kAcos, "acos", 1, kElementWise, kFunction, kLimited},
    {Op::kAtan, "atan", 1, kElementWise, kFunction, kEverywhere, kOdd},
    {Op::kSinh, "sinh", 1, kElementWise, kFunction, kOverflows, kOdd},
    {Op::kCosh, "cosh", 1, kElementWise, kFunction, kOverflows, kEven},
    {Op::kTanh, "tanh", 1, kElementWise, kFunction, kEverywhere, kOdd},
    {Op::kAsinh, "asinh", 1, kElementWise, kFunction, kEverywhere, kOdd},
    {Op::kAcosh, "acosh", 1, kElementWise, kFunction, kLimited},
    {Op::kAtanh, "atanh", 1, kElementWise, kFunction, kLimited, kOdd},
    {Op::kExp, "exp", 1, kElementWise, kFunction, kOverflows},
    {Op::kExpm1, "expm1", 1, kElementWise, kFunction, kOverflows},
    {Op::kLog, "log", 1, kElementWise, kFunction, kLimited},
    {Op::kLog10, "log10", 1, kElementWise, kFunction, kLimited},
    {Op::kLog1p, "log1p", 1, kElementWise, kFunction, kLimited},
    {Op::kSqrt, "sqrt", 1, kElementWise, kFunction, kLimited},
    {Op::kErf, "erf", 1, kElementWise, kFunction, kEverywhere, kOdd},
    {Op::kAbs, "abs", 1, kElementWise, kKinks},
    {Op::kSign, "sign", 1, kElementWise, kJumps},
    {Op::kFloor, "floor", 1, kElementWise, kJumps},
    {Op::kNot, "not", 1, kElementWise, kCondition},
    {Op::kTable, "table", 1, kElementWise, kJumps},
    {Op::kAdd, "+", 2, kElementWise},
    {Op::kSubtract, "-", 2, kElementWise},
    {Op::kMultiply, "*", 2, kElementWise},
    {Op::kDivide, "/", 2, kElementWise, kArithmetic, kLimited},
    {Op::kPower, "**", 2, kElementWise, kFunction, kLimited},
    {Op::kAtan2, "atan2", 2, kElementWise, kJumps},
    {Op::kMod, "mod", 2, kElementWise, kJumps, kLimited},
    {Op::kMin, "min", 2, kElementWise, kKinks},
    {Op::kMax, "max", 2, kElementWise, kKinks},
    {Op::kRoughRoot, "root", 2, kElementWise, kJumps},
    {Op::kRandom, "random", 2, kElementWise, kJumps},
    {Op::kLess, "<", 2, kElementWise, kCondition},
    {Op::kLessEqual, "<=", 2, kElementWise, kCondition},
    {Op::kEqual, "==", 2, kElementWise, kCondition},
    {Op::kNotEqual, "!=", 2, kElementWise, kCondition},
    {Op::kAnd, "and", 2, kElementWise, kCondition},
    {Op::kOr, "or", 2, kElementWise, kCondition},
    {Op::kSelect, "if", 3, kElementWise, kJumps},
    {Op::kMultiplyAdd, "fma", 3, kElementWise},
    {Op::kBroadcast, "broadcast", 1, kMove},
    {Op::kArray, "array", Traits::kAnyArity, kMove},
    {Op::kElement, "element", 1, kMove},
    {Op::kRoll, "roll", 1, kMove},
    {Op::kSum, "sum", 1, kReduction},
    {Op::kSmallest, "min", 1, kReduction, kKinks},
    {Op::kLargest, "max", 1, kReduction, kKinks},
    {Op::kGather, "gather", 2, kMove},
    {Op::kSearch, "search", 2, kMove, kJumps},
});

constexpr bool ListsEveryOpInOrder() {
  for (std::size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].op != static_cast<Op>(i)) return false;
  }
  return kTraits.back().op == Op::kSearch;
}
static_assert(ListsEveryOpInOrder());

}  // namespace

const Traits& TraitsOf(Op op) { return kTraits[static_cast<std::size_t>(op)]; }

bool MayBeUndefined(Op op, std::optional<double> second) {
  if (TraitsOf(op).domain != kLimited) return false;
  if (Arity(op) == 1 || second.value_or(0) == 0) return true;
  return op == Op::kPower && (*second < 0 || *second != std::floor(*second));
}

double RoughRoot::operator()(double x) const {
  return std::bit_cast<double>(offset - slope * (std::bit_cast<std::uint64_t>(x) >> 32));
}

double Apply(Op op, double a, double b, double c) {
  // clang-format off
  switch (op) {
    case Op::kNegate: return -a;
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTan: return std::tan(a);
    case Op::kAsin: return std::asin(a);
    case Op::kAcos: return std::acos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kSinh: return std::sinh(a);
    case Op::kCosh: return std::cosh(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kAsinh: return std::asinh(a);
    case Op::kAcosh: return std::acosh(a);
    case Op::kAtanh: return std::atanh(a);
    case Op::kExp: return std::exp(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kLog: return std::log(a);
    case Op::kLog10: return std::log10(a);
    case Op::kLog1p: return std::log1p(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kErf: return std::erf(a);
    case Op::kAbs: return std::abs(a);
    case Op::kSign: return UnlessUnordered(a, a, (a > 0) - (a < 0));
    case Op::kFloor: return std::floor(a);
    case Op::kNot: return 1 - Truth(a);
    case Op::kAdd: return a + b;
    case Op::kSubtract: return a - b;
    case Op::kMultiply: return a * b;
    case Op::kDivide: return a / b;
    case Op::kPower: return std::pow(a, b);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kMod: return a - b * std::floor(a / b);
    case Op::kMin: return UnlessUnordered(a, b, a < b ? a : b);
    case Op::kMax: return UnlessUnordered(a, b, a > b ? a : b);
    case Op::kRoughRoot: return RoughRoot(static_cast<int>(b))(a);
    case Op::kRandom: return Random(a, b);
    case Op::kLess: return UnlessUnordered(a, b, a < b);
    case Op::kLessEqual: return UnlessUnordered(a, b, a <= b);
    case Op::kEqual: return UnlessUnordered(a, b, a == b);
    case Op::kNotEqual: return UnlessUnordered(a, b, a != b);
    case Op::kAnd: return Truth(a) == 1 ? Truth(b) : Truth(a);
    case Op::kOr: return a == 0 ? Truth(b) : Truth(a);
    case Op::kSelect: return UnlessUnordered(a, a, a != 0 ? b : c);
    case Op::kMultiplyAdd: return a * b + c;
    default: return kNan;
  }
  // clang-format on
}

}  // namespace malkus::expr
