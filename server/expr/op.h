#pragma once

#include <cstdint>
#include <string_view>

namespace malkus::expr {

// What a node of the graph computes. The rest of the expression language (`>`, `ceil`, `clamp`,
// `cot`, `mean`, `Heaviside`, ...) is spelled with these.
//
// A condition is 1 or 0, and any non-zero number counts as true. NaN spreads through every
// operation, comparisons and min and max included, except from an operand that kSelect, kAnd or
// kOr does not look at.
enum class Op : std::uint8_t {
  // Leaves.
  kConstant,
  kTime,
  kState,      // The payload numbers the variable.
  kParameter,  // Constant during a run. The payload numbers it.
  kIndex,      // The array 0, 1, ..., size - 1.
  kInput,      // A value that generated code reads from memory. The payload says where.

  // Element-wise, of one operand.
  kNegate,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kExp,
  kLog,
  kLog10,
  kSqrt,
  kErf,
  kAbs,
  kSign,
  kFloor,
  kNot,
  kTable,  // The payload numbers one of the graph's tables.

  // Element-wise, of two. A scalar beside an array stands for every element.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kAtan2,
  kMod,  // a - b floor(a / b)
  kMin,
  kMax,
  kRoughRoot,  // See RoughRoot(); b is a literal. Only generated code has it.
  kLess,
  kLessEqual,
  kEqual,
  kNotEqual,
  kAnd,  // Looks at its second operand only if the first is true,
  kOr,   // and this only if it is false.

  // Element-wise, of three.
  kSelect,       // if(condition, a, b)
  kMultiplyAdd,  // a b + c, rounded once where the CPU can. Only generated code has it.

  // These change the shape, or move elements.
  kBroadcast,  // An array of copies of a scalar.
  kArray,      // An array of its scalar operands.
  kElement,    // x[payload]
  kRoll,       // Element i is x[i - payload], wrapping.
  kSum,
  kSmallest,
  kLargest,
  kGather,  // (array, i): array[i] for each element of i, which is clamped to the array.
  kSearch,  // (ascending array, x): how many of the array are <= x, for each element of x.
};

constexpr bool IsLeaf(Op op) { return op <= Op::kInput; }
constexpr bool IsElementWise(Op op) { return op >= Op::kNegate && op <= Op::kMultiplyAdd; }
constexpr bool IsReduction(Op op) { return op >= Op::kSum && op <= Op::kLargest; }
constexpr bool IsCondition(Op op) { return op == Op::kNot || (op >= Op::kLess && op <= Op::kOr); }

// The function's name or the operator's symbol in the expression language.
std::string_view Spelling(Op op);

// The value of an element-wise operation other than kTable. Unused operands are ignored.
double Apply(Op op, double a, double b = 0, double c = 0);

// x^(-1/n) to within 6 %, for x >= 0 and n > 1: enough for a step size, and far cheaper than pow.
// The bits of a double are nearly its logarithm, so it is offset - slope * (the upper half of x).
struct RoughRoot {
  explicit constexpr RoughRoot(int n) : offset(kOne + kOne / n), slope((1ULL << 32) / n) {}
  double operator()(double x) const;

  static constexpr std::uint64_t kOne = 0x3ffULL << 52;
  std::uint64_t offset;
  std::uint64_t slope;
};

}  // namespace malkus::expr
