#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/kernels/program.h"

// A step's error is estimated from the rates at its ends, or from their series at its start.
// Neither shows a pulse that lies between two quiet points. Such a pulse is made of *steep*
// operations, such as exponentials, quotients and high powers, of which one at least must change
// by a large factor within the step.
//
// An operation that changes by less is *resolved*: whatever it does within the step shows at its
// start. One that is not may be anywhere in its range. Interval arithmetic carries that doubt to
// the rates and the guards, where it must stay within the tolerance.
namespace malkus::codegen {

// An operand, or a function of the operands, whose range says whether an operation is resolved.
struct SteepOperand {
  enum class Limit : std::uint8_t {
    kDifference,  // Its values differ by no more than `scale`, as an exponent's must.
    kRatio,       // Their logarithms do, as a denominator's must.
    kGrowth,      // It is not much larger than its tangent, as a factor of a high power must be.
  };

  NodeId node = kNoNode;  // The operation.
  NodeId operand = kNoNode;
  Limit limit = Limit::kDifference;
  NodeId scale = kNoNode;  // Does not move.
};

// Those of the operations that the roots need, in the operations' order.
std::vector<SteepOperand> FindSteepOperands(SmoothSystem& system, std::span<const NodeId> roots);

// The source of Kernels::survey. The table holds the operands' series, in the same order.
KernelSource Survey(Program& program, std::span<const SteepOperand> steep);

// The source of Kernels::bound. `tolerance` gives that of a state or
// source, from its place in a row and its size.
KernelSource Bound(Program& program, std::span<const SteepOperand> steep,
                   const std::function<Expr(Block, Expr)>& tolerance);

}  // namespace malkus::codegen
