#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/engine/expr/graph.h"
#include "server/engine/expr/text.h"

namespace malkus::expr {

// The double below 1/2. floor(x + this) rounds every x >= 0 rightly, this one included.
inline constexpr double kNearlyHalf = 0.5 - 0x1p-54;

// A function of the expression language.
struct Function {
  enum class Form : std::uint8_t {
    // Element-wise.
    kDirect,      // The operation itself.
    kReciprocal,  // 1 / operation
    kCotangent,
    kLogarithm,
    kCeiling,
    kRound,  // Halves go away from zero.
    kRoot,
    kClamp,
    kHeaviside,
    kPiecewise,
    kExtreme,  // Of its arguments, or of the elements of its only one.
    // Of whole arrays.
    kSum,
    kMean,
    kDot,
    kRoll,
    kTranspose,
    kSolve,
    kSize,
    kRange,
    kZeros,
    kReshape,
    // Of the run, and so the scope's to build.
    kDelay,
    kStart,
    kNormal,
    kUniform,
    kRequire,
    kVanishes,
  };

  std::string_view name;
  Form form = Form::kDirect;
  Op op = Op::kConstant;
  int fewest_arguments = 1;
  int most_arguments = 1;

  // Why it cannot take that many arguments, or nothing if it can.
  std::optional<std::string> CheckCount(int count) const;

  // For the element-wise forms. Piecewise takes value, condition, value, condition, ....
  NodeId Apply(Graph& graph, std::span<const NodeId> x) const;
};

// Null if the language has none of that name.
const Function* FindFunction(std::string_view name);

// Says that there is no such function, and which may have been meant. `nearest` has considered the
// model's own.
std::string UnknownFunction(std::string_view name, Nearest nearest);

}  // namespace malkus::expr
