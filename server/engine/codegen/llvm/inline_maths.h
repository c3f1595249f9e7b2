#pragma once

#include <llvm/IR/IRBuilder.h>

#include <utility>

#include "server/engine/expr/op.h"

// The maths library as code with no branches and no calls, on doubles or on vectors of them. So it
// stays in registers, and gives the same bits on every CPU.
//
// The error is within four roundings. An angle beyond 2^30, and some infinite operands, give NaN.
namespace malkus::codegen {

inline constexpr double kLargestInlineAngle = 0x1p30;

// `y` is for kPower and kAtan2.
llvm::Value* InlineFunction(llvm::IRBuilder<>& builder, expr::Op op, llvm::Value* x,
                            llvm::Value* y);

std::pair<llvm::Value*, llvm::Value*> InlineSineAndCosine(llvm::IRBuilder<>& builder,
                                                          llvm::Value* x);

}  // namespace malkus::codegen
