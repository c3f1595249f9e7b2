#include "server/engine/codegen/llvm/arithmetic.h"

#include <llvm/IR/Module.h>

#include <cstdlib>
#include <string>

#include "server/engine/codegen/llvm/maths_library.h"
#include "server/engine/expr/check.h"

namespace malkus::codegen {

using expr::Op;
using llvm::Value;

Value* Arithmetic::Apply(Op op, const Values& x) {
  llvm::Type* const type = x[0]->getType();
  Value* const zero = llvm::ConstantFP::get(type, 0.0);
  const auto intrinsic = [&](llvm::Intrinsic::ID id) { return b_.CreateIntrinsic(id, type, x); };
  // clang-format off
  switch (op) {
    case Op::kNegate: return b_.CreateFNeg(x[0]);
    case Op::kAdd: return b_.CreateFAdd(x[0], x[1]);
    case Op::kSubtract: return b_.CreateFSub(x[0], x[1]);
    case Op::kMultiply: return b_.CreateFMul(x[0], x[1]);
    case Op::kDivide: return b_.CreateFDiv(x[0], x[1]);
    case Op::kMultiplyAdd: return intrinsic(llvm::Intrinsic::fmuladd);
    case Op::kSqrt: return intrinsic(llvm::Intrinsic::sqrt);
    case Op::kAbs: return intrinsic(llvm::Intrinsic::fabs);
    case Op::kFloor: return intrinsic(llvm::Intrinsic::floor);
    case Op::kMin: return Extreme(b_.CreateFCmpOLT(x[0], x[1]), x[0], x[1]);
    case Op::kMax: return Extreme(b_.CreateFCmpOGT(x[0], x[1]), x[0], x[1]);
    case Op::kLess: return Compare(llvm::CmpInst::FCMP_OLT, x[0], x[1]);
    case Op::kLessEqual: return Compare(llvm::CmpInst::FCMP_OLE, x[0], x[1]);
    case Op::kEqual: return Compare(llvm::CmpInst::FCMP_OEQ, x[0], x[1]);
    case Op::kNotEqual: return Compare(llvm::CmpInst::FCMP_UNE, x[0], x[1]);
    case Op::kNot: return Apply(Op::kEqual, {x[0], zero});
    case Op::kAnd: return Apply(Op::kSelect, {x[0], Apply(Op::kNotEqual, {x[1], zero}), zero});
    case Op::kOr: return Apply(Op::kSelect, {x[0], llvm::ConstantFP::get(type, 1.0),
                                             Apply(Op::kNotEqual, {x[1], zero})});
    case Op::kSign: return b_.CreateFSub(Apply(Op::kLess, {zero, x[0]}),
                                         Apply(Op::kLess, {x[0], zero}));
    case Op::kRandom: return Random(x[0], x[1]);
    case Op::kSelect: return Choose(x[0], x[1], x[2]);
    case Op::kPower: return CallMaths("pow", x);
    case Op::kSin:
    case Op::kCos:
      // LLVM merges these two intrinsics, on one scalar, into a call of sincos.
      if (type->isVectorTy()) break;
      return intrinsic(op == Op::kSin ? llvm::Intrinsic::sin : llvm::Intrinsic::cos);
    default: break;
  }
  // clang-format on
  return CallMaths(expr::Spelling(op), x);
}

Value* Arithmetic::LaneByLane(const Values& x, llvm::function_ref<Value*(const Values&)> function) {
  auto* const type = llvm::dyn_cast<llvm::FixedVectorType>(x[0]->getType());
  if (type == nullptr) return function(x);
  Value* result = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    Values scalars;
    for (Value* each : x) scalars.push_back(b_.CreateExtractElement(each, lane));
    result = b_.CreateInsertElement(result, function(scalars), lane);
  }
  return result;
}

Value* Arithmetic::UnlessNan(Value* x, Value* result) {
  return b_.CreateSelect(b_.CreateFCmpUNO(x, x), x, result);
}

Value* Arithmetic::CallSymbol(std::string_view symbol, llvm::Type* result, const Values& x) {
  llvm::SmallVector<llvm::Type*, 3> types;
  for (const Value* each : x) types.push_back(each->getType());
  llvm::CallInst* const call = b_.CreateCall(
      module_.getOrInsertFunction(symbol, llvm::FunctionType::get(result, types, false)), x);
  call->setDoesNotThrow();
  return call;
}

// The choice alone is one instruction, and gives b if either is NaN.
Value* Arithmetic::Extreme(Value* a_wins, Value* a, Value* b) {
  return UnlessNan(a, b_.CreateSelect(a_wins, a, b));
}

Value* Arithmetic::Compare(llvm::CmpInst::Predicate predicate, Value* a, Value* b) {
  const Comparison comparison{b_.CreateFCmp(predicate, a, b), b_.CreateFCmpUNO(a, b)};
  Value* const number = Choose(comparison, llvm::ConstantFP::get(a->getType(), 1.0),
                               llvm::ConstantFP::get(a->getType(), 0.0));
  comparisons_[number] = comparison;
  return number;
}

Value* Arithmetic::Choose(Value* condition, Value* a, Value* b) {
  const auto known = comparisons_.find(condition);
  if (known != comparisons_.end() && !llvm::isa<llvm::Constant>(condition)) {
    return Choose(known->second, a, b);
  }
  Value* const zero = llvm::ConstantFP::get(a->getType(), 0.0);
  return UnlessNan(condition, b_.CreateSelect(b_.CreateFCmpUNE(condition, zero), a, b));
}

Value* Arithmetic::Choose(Comparison comparison, Value* a, Value* b) {
  return b_.CreateSelect(comparison.unordered, llvm::ConstantFP::getNaN(a->getType()),
                         b_.CreateSelect(comparison.holds, a, b));
}

Value* Arithmetic::PowerOfRoot(Value* x, int halves) {
  Value* power = Apply(Op::kSqrt, {x});
  Value* whole = nullptr;
  for (int i = 1; i < std::abs(halves); i += 2) whole = i == 1 ? x : b_.CreateFMul(whole, x);
  if (whole != nullptr) power = b_.CreateFMul(whole, power);
  // The power of -0 is that of 0.
  power = Apply(Op::kAbs, {power});
  return halves > 0 ? power : b_.CreateFDiv(llvm::ConstantFP::get(x->getType(), 1.0), power);
}

Value* Arithmetic::RoughRoot(Value* x, int n) {
  const expr::RoughRoot root(n);
  llvm::Type* const bits = x->getType()->getWithNewType(b_.getInt64Ty());
  Value* const upper = b_.CreateLShr(b_.CreateBitCast(x, bits), 32);
  Value* const product = b_.CreateMul(upper, llvm::ConstantInt::get(bits, root.slope));
  return b_.CreateBitCast(b_.CreateSub(llvm::ConstantInt::get(bits, root.offset), product),
                          x->getType());
}

Value* Arithmetic::Random(Value* a, Value* b) {
  llvm::Type* const type = a->getType();
  llvm::Type* const bits = type->getWithNewType(b_.getInt64Ty());
  const auto whole = [&](std::uint64_t x) { return llvm::ConstantInt::get(bits, x); };
  const auto mix = [&](Value* x) {
    x = b_.CreateAdd(x, whole(expr::kMixingOffset));
    for (const auto [shift, factor] : expr::kMixingSteps)
      x = b_.CreateMul(b_.CreateXor(x, b_.CreateLShr(x, shift)), whole(factor));
    return x;
  };
  Value* const mixed = mix(b_.CreateAdd(b_.CreateBitCast(a, bits), mix(b_.CreateBitCast(b, bits))));
  Value* const from_one = b_.CreateOr(b_.CreateLShr(mixed, 12), whole(expr::RoughRoot::kOne));
  return b_.CreateFSub(b_.CreateBitCast(from_one, type),
                       llvm::ConstantFP::get(type, expr::kBelowOne));
}

Value* Arithmetic::CallMaths(std::string_view name, const Values& x) {
  MALKUS_CHECK(MathsLibrary().contains(std::string(name)));
  if (auto* const type = llvm::dyn_cast<llvm::FixedVectorType>(x[0]->getType())) {
    const std::string symbol =
        VectorSymbol(name, static_cast<int>(x.size()), static_cast<int>(type->getNumElements()));
    if (!symbol.empty()) return CallSymbol(symbol, type, x);
  }
  return LaneByLane(x, [&](const Values& one) { return CallSymbol(name, b_.getDoubleTy(), one); });
}

}  // namespace malkus::codegen
