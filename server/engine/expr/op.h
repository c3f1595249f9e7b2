#pragma once

#include <cstdint>
#include <optional>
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
  kUnknown,    // These four are the system's: see engine::System. The payload numbers the unknown,
  kHeld,       // the held value,
  kTick,       // the clock, which ticks now if this is 1,
  kDelayed,    // or the delay.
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
  kExpm1,
  kLog,
  kLog10,
  kLog1p,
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
  kRandom,     // A draw from (0, 1), uniform, that depends on the bits of a and b alone.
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

// What the passes over a graph need to know of an operation. The table is in op.cc.
struct Traits {
  enum class Shape : std::uint8_t {
    kLeaf,
    kElementWise,
    kReduction,
    kMove,  // Builds an array, or moves or finds its elements.
  };
  // How the value follows operands that change smoothly.
  enum class Course : std::uint8_t {
    kArithmetic,  // By sums, products and quotients, or as a copy.
    kFunction,    // Smoothly, as a function of the maths library.
    kKinks,
    kJumps,
    kCondition,  // It jumps between 0 and 1.
  };
  // Where the value is finite, if the operands are.
  enum class Domain : std::uint8_t {
    kEverywhere,  // Short of the largest doubles.
    kOverflows,   // It grows exponentially.
    kPoles,       // At points that no double hits.
    kLimited,     // Undefined or infinite for some operands: see MayBeUndefined.
  };
  static constexpr int kAnyArity = -1;

  Op op;
  std::string_view spelling;  // The function's name or the operator's symbol in the language.
  int arity;
  Shape shape;
  Course course = Course::kArithmetic;
  Domain domain = Domain::kEverywhere;
  int parity = 0;  // Of a smooth function of one operand: 1 if even, -1 if odd.
};

const Traits& TraitsOf(Op op);

inline std::string_view Spelling(Op op) { return TraitsOf(op).spelling; }
inline int Arity(Op op) { return TraitsOf(op).arity; }
inline bool IsLeaf(Op op) { return TraitsOf(op).shape == Traits::Shape::kLeaf; }
inline bool IsElementWise(Op op) { return TraitsOf(op).shape == Traits::Shape::kElementWise; }
inline bool IsReduction(Op op) { return TraitsOf(op).shape == Traits::Shape::kReduction; }
inline bool IsCondition(Op op) { return TraitsOf(op).course == Traits::Course::kCondition; }
inline bool IsComparison(Op op) {
  return op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual || op == Op::kNotEqual;
}
// sin, exp, sqrt, a power and so on.
inline bool IsSmoothFunction(Op op) { return TraitsOf(op).course == Traits::Course::kFunction; }
inline bool JumpsOrKinks(Op op) {
  return TraitsOf(op).course != Traits::Course::kArithmetic && !IsSmoothFunction(op);
}

// Whether the operation is undefined for some finite operands. `second` is its second operand, if
// that is a literal: x/2 and x**3 are defined everywhere.
bool MayBeUndefined(Op op, std::optional<double> second = std::nullopt);

// The value of an element-wise operation other than kTable. Unused operands are ignored.
double Apply(Op op, double a, double b = 0, double c = 0);

// kRandom mixes bits as SplitMix64 does: x = (x ^ x >> shift) * factor, for each of these in turn.
struct MixingStep {
  int shift;
  std::uint64_t factor;
};
inline constexpr MixingStep kMixingSteps[] = {
    {30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}};
inline constexpr std::uint64_t kMixingOffset = 0x9e3779b97f4a7c15;  // Added first.
// The draw is the number from [1, 2) whose fraction is the upper bits of mix(a + mix(b)), less
// this.
inline constexpr double kBelowOne = 1 - 0x1p-53;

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
