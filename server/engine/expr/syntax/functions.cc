#include "server/engine/expr/syntax/functions.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "server/engine/expr/expr.h"

namespace malkus::expr {
namespace {

using Form = Function::Form;
constexpr int kAny = std::numeric_limits<int>::max();

constexpr auto kFunctions = std::to_array<Function>({
    {"sin", Form::kDirect, Op::kSin},
    {"cos", Form::kDirect, Op::kCos},
    {"tan", Form::kDirect, Op::kTan},
    {"exp", Form::kDirect, Op::kExp},
    {"log", Form::kLogarithm, Op::kLog, 1, 2},
    {"cot", Form::kCotangent},
    {"sec", Form::kReciprocal, Op::kCos},
    {"csc", Form::kReciprocal, Op::kSin},
    {"asin", Form::kDirect, Op::kAsin},
    {"acos", Form::kDirect, Op::kAcos},
    {"atan", Form::kDirect, Op::kAtan},
    {"atan2", Form::kDirect, Op::kAtan2, 2, 2},
    {"sinh", Form::kDirect, Op::kSinh},
    {"cosh", Form::kDirect, Op::kCosh},
    {"tanh", Form::kDirect, Op::kTanh},
    {"asinh", Form::kDirect, Op::kAsinh},
    {"acosh", Form::kDirect, Op::kAcosh},
    {"atanh", Form::kDirect, Op::kAtanh},
    {"log10", Form::kDirect, Op::kLog10},
    {"expm1", Form::kDirect, Op::kExpm1},
    {"log1p", Form::kDirect, Op::kLog1p},
    {"sqrt", Form::kDirect, Op::kSqrt},
    {"erf", Form::kDirect, Op::kErf},
    {"abs", Form::kDirect, Op::kAbs},
    {"sign", Form::kDirect, Op::kSign},
    {"floor", Form::kDirect, Op::kFloor},
    {"ceil", Form::kCeiling},
    {"round", Form::kRound},
    {"mod", Form::kDirect, Op::kMod, 2, 2},
    {"min", Form::kExtreme, Op::kMin, 1, kAny},
    {"max", Form::kExtreme, Op::kMax, 1, kAny},
    {"clamp", Form::kClamp, {}, 3, 3},
    {"if", Form::kDirect, Op::kSelect, 3, 3},
    {"sum", Form::kSum},
    {"mean", Form::kMean},
    {"dot", Form::kDot, {}, 2, 2},
    {"roll", Form::kRoll, {}, 2, 2},
    {"transpose", Form::kTranspose},
    {"solve", Form::kSolve, {}, 2, 2},
    {"size", Form::kSize, {}, 1, 2},
    {"range", Form::kRange},
    {"zeros", Form::kZeros, {}, 1, 2},
    {"reshape", Form::kReshape, {}, 2, 3},
    {"require", Form::kRequire},
    {"vanishes", Form::kVanishes},
    {"delay", Form::kDelay, {}, 2, 3},
    {"start", Form::kStart},
    {"random_normal", Form::kNormal, {}, 0, 0},
    {"random_uniform", Form::kUniform, {}, 0, 0},
    // SymPy's spellings.
    {"Abs", Form::kDirect, Op::kAbs},
    {"Min", Form::kExtreme, Op::kMin, 1, kAny},
    {"Max", Form::kExtreme, Op::kMax, 1, kAny},
    {"Mod", Form::kDirect, Op::kMod, 2, 2},
    {"ceiling", Form::kCeiling},
    {"root", Form::kRoot, {}, 2, 2},
    {"Heaviside", Form::kHeaviside, {}, 1, 2},
    {"Piecewise", Form::kPiecewise, {}, 1, kAny},
    {"Eq", Form::kDirect, Op::kEqual, 2, 2},
    {"Ne", Form::kDirect, Op::kNotEqual, 2, 2},
    {"ITE", Form::kDirect, Op::kSelect, 3, 3},
});

// Names from other languages, and how to write them in this one.
constexpr auto kForeignFunctions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ln", "log(x)"},
    {"log2", "log(x, 2)"},
    {"pow", "x**y"},
    {"power", "x**y"},
    {"arcsin", "asin(x)"},
    {"arccos", "acos(x)"},
    {"arctan", "atan(x)"},
    {"arctan2", "atan2(y, x)"},
    {"clip", "clamp(x, low, high)"},
    {"where", "if(condition, a, b)"},
    {"ifelse", "if(condition, a, b)"},
    {"step", "Heaviside(x)"},
    {"cbrt", "root(x, 3)"},
    // The nearest names to these are other functions.
    {"coth", "1/tanh(x)"},
    {"sech", "1/cosh(x)"},
    {"csch", "1/sinh(x)"},
    {"acot", "atan(1/x)"},
    {"asec", "acos(1/x)"},
    {"acsc", "asin(1/x)"},
    {"erfc", "1 - erf(x)"},
    {"sinc", "if(x == 0, 1, sin(x)/x)"},
    {"frac", "mod(x, 1)"},
    {"Rational", "a/b"},
    {"And", "a and b"},
    {"Or", "a or b"},
    {"Not", "not a"},
});

}  // namespace

std::optional<std::string> Function::CheckCount(int count) const {
  if (count >= fewest_arguments && count <= most_arguments) return std::nullopt;
  const std::string wanted = most_arguments == kAny
                                 ? Cat("at least ", Counted(fewest_arguments, "argument"))
                             : most_arguments == fewest_arguments
                                 ? Counted(fewest_arguments, "argument")
                                 : Cat(fewest_arguments, " or ", most_arguments, " arguments");
  return Cat(name, " takes ", wanted, ", not ", count);
}

NodeId Function::Apply(Graph& graph, std::span<const NodeId> x) const {
  const auto arg = [&](std::size_t i) { return Expr{&graph, x[i]}; };
  const Expr a = arg(0);
  switch (form) {
    case Form::kReciprocal:
      return 1.0 / Call(op, a);
    case Form::kCotangent:  // 1/tan has a pole at pi/2, where the cotangent is smooth.
      return Call(Op::kCos, a) / Call(Op::kSin, a);
    case Form::kLogarithm:
      return x.size() == 1 ? Call(op, a) : Call(op, a) / Call(op, arg(1));
    case Form::kCeiling:
      return -Call(Op::kFloor, -a);
    case Form::kRound:
      return Call(Op::kSign, a) * Call(Op::kFloor, Abs(a) + a.Literal(kNearlyHalf));
    case Form::kRoot:
      return Call(Op::kPower, a, 1.0 / arg(1));
    case Form::kClamp:
      return Min(Max(a, arg(1)), arg(2));
    case Form::kHeaviside: {
      const Expr step = (Call(Op::kSign, a) + a.Literal(1)) / a.Literal(2);
      if (x.size() == 1 || graph.AsConstant(x[1]) == 0.5) {
        return Broadcast(step, std::max(step.size(), graph.size(x.back())));
      }
      return Select(Call(Op::kEqual, a, a.Literal(0)), arg(1), step);
    }
    case Form::kPiecewise: {
      NodeId result = graph.Constant(std::numeric_limits<double>::quiet_NaN());
      for (std::size_t end = x.size(); end > 0; end -= 2) {
        result = graph.Make(Op::kSelect, {x[end - 1], x[end - 2], result});
      }
      return result;
    }
    case Form::kExtreme: {
      NodeId result = x[0];
      for (const NodeId each : x.subspan(1)) result = graph.Make(op, {result, each});
      return result;
    }
    default:
      return graph.Make(op, x);
  }
}

const Function* FindFunction(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &Function::name);
  return found == kFunctions.end() ? nullptr : found;
}

std::string UnknownFunction(std::string_view name, Nearest nearest) {
  const std::string message = Cat("unknown function ", Quoted(name));
  // As in np.sin and math.log.
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  if (FindFunction(bare) != nullptr) return Cat(message, "; did you mean ", Quoted(bare), "?");
  for (const auto& [foreign, native] : kForeignFunctions) {
    if (bare == foreign) return Cat(message, "; write ", native);
  }
  for (const Function& function : kFunctions) nearest.Consider(function.name);
  return message + nearest.Hint();
}

}  // namespace malkus::expr
