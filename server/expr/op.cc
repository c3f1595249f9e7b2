#include "server/expr/op.h"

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

}  // namespace

std::string_view Spelling(Op op) {
  // In the order of the enumeration.
  // clang-format off
  static constexpr auto kSpellings = std::to_array<std::string_view>({
      "constant", "t", "state", "parameter", "index", "input",
      "-", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
      "atanh", "exp", "log", "log10", "sqrt", "erf", "abs", "sign", "floor", "not", "table",
      "+", "-", "*", "/", "**", "atan2", "mod", "min", "max", "root",
      "<", "<=", "==", "!=", "and", "or", "if", "fma",
      "broadcast", "array", "element", "roll", "sum", "min", "max", "gather", "search"});
  // clang-format on
  static_assert(kSpellings.size() == static_cast<std::size_t>(Op::kSearch) + 1);
  return kSpellings[static_cast<std::size_t>(op)];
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
    case Op::kLog: return std::log(a);
    case Op::kLog10: return std::log10(a);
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
