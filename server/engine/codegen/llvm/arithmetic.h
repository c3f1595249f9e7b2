#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string_view>

#include "server/engine/expr/op.h"

namespace malkus::codegen {

using Values = llvm::SmallVector<llvm::Value*, 3>;

// The element-wise operations in LLVM IR, on doubles or on vectors of them, with the meaning of
// expr::Apply.
class Arithmetic {
 public:
  using Value = llvm::Value;

  Arithmetic(llvm::Module& module, llvm::IRBuilder<>& builder) : module_(module), b_(builder) {}

  Value* Apply(expr::Op op, const Values& x);
  // x**(halves/2), for an odd number of halves.
  Value* PowerOfRoot(Value* x, int halves);
  Value* RoughRoot(Value* x, int n);
  Value* Random(Value* a, Value* b);

  // Applies a function of scalars to each lane, if the operands are vectors.
  Value* LaneByLane(const Values& x, llvm::function_ref<Value*(const Values&)> function);
  Value* UnlessNan(Value* x, Value* result);
  Value* CallSymbol(std::string_view symbol, llvm::Type* result, const Values& x);

 private:
  struct Comparison {
    Value* holds;
    Value* unordered;
  };

  Value* Extreme(Value* a_wins, Value* a, Value* b);
  Value* Compare(llvm::CmpInst::Predicate predicate, Value* a, Value* b);
  Value* Choose(Value* condition, Value* a, Value* b);
  Value* Choose(Comparison comparison, Value* a, Value* b);
  Value* CallMaths(std::string_view name, const Values& x);

  llvm::Module& module_;
  llvm::IRBuilder<>& b_;
  llvm::DenseMap<Value*, Comparison> comparisons_;  // By their value as a number.
};

}  // namespace malkus::codegen
