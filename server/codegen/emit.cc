#include "server/codegen/emit.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <limits>
#include <vector>

#include "server/codegen/maths_library.h"
#include "server/expr/check.h"

namespace malkus::codegen {
namespace {

using llvm::Value;
using Values = llvm::SmallVector<Value*, 3>;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The element-wise operations, on doubles or on vectors of them, with the meaning of expr::Apply.
class Arithmetic {
 public:
  Arithmetic(llvm::Module& module, llvm::IRBuilder<>& builder) : module_(module), b_(builder) {}

  Value* Apply(Op op, const Values& x) {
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
      case Op::kSelect: return UnlessNan(x[0], b_.CreateSelect(b_.CreateFCmpUNE(x[0], zero),
                                                               x[1], x[2]));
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

  // Applies a function of scalars to each lane, if the operands are vectors.
  Value* LaneByLane(const Values& x, llvm::function_ref<Value*(const Values&)> function) {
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

  Value* UnlessNan(Value* x, Value* result) {
    return b_.CreateSelect(b_.CreateFCmpUNO(x, x), x, result);
  }

  Value* CallSymbol(std::string_view symbol, llvm::Type* result, const Values& x) {
    llvm::SmallVector<llvm::Type*, 3> types;
    for (const Value* each : x) types.push_back(each->getType());
    llvm::CallInst* const call = b_.CreateCall(
        module_.getOrInsertFunction(symbol, llvm::FunctionType::get(result, types, false)), x);
    call->setDoesNotThrow();
    return call;
  }

 private:
  // The choice alone is one instruction, and gives b if either is NaN.
  Value* Extreme(Value* a_wins, Value* a, Value* b) {
    return UnlessNan(a, b_.CreateSelect(a_wins, a, b));
  }

  Value* Compare(llvm::CmpInst::Predicate predicate, Value* a, Value* b) {
    llvm::Type* const type = a->getType();
    Value* const truth =
        b_.CreateSelect(b_.CreateFCmp(predicate, a, b), llvm::ConstantFP::get(type, 1.0),
                        llvm::ConstantFP::get(type, 0.0));
    return b_.CreateSelect(b_.CreateFCmpUNO(a, b), llvm::ConstantFP::getNaN(type), truth);
  }

  Value* CallMaths(std::string_view name, const Values& x) {
    MALKUS_CHECK(MathsLibrary().contains(std::string(name)));
    if (auto* const type = llvm::dyn_cast<llvm::FixedVectorType>(x[0]->getType())) {
      const std::string symbol =
          VectorSymbol(name, static_cast<int>(x.size()), static_cast<int>(type->getNumElements()));
      if (!symbol.empty()) return CallSymbol(symbol, type, x);
    }
    return LaneByLane(x,
                      [&](const Values& one) { return CallSymbol(name, b_.getDoubleTy(), one); });
  }

  llvm::Module& module_;
  llvm::IRBuilder<>& b_;
};

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const Graph& graph,
                const absl::flat_hash_map<NodeId, Address>& constants, int lanes)
      : module_(module),
        graph_(graph),
        constants_(constants),
        lanes_(lanes),
        b_(module.getContext()),
        arithmetic_(module, b_),
        vector_type_(llvm::FixedVectorType::get(b_.getDoubleTy(), lanes)) {}

  void Emit(const std::string& name, std::span<const Schedule> stages) {
    std::vector<llvm::Function*> parts = {StartFunction()};
    for (const Schedule& stage : stages) {
      schedule_ = &stage;
      scalars_.clear();  // An earlier stage may have changed what they were loaded from.
      for (const Segment& segment : stage.segments) {
        if (segment.starts_function) {
          b_.CreateRetVoid();
          parts.push_back(StartFunction());
        }
        if (segment.loop_size == kScalar) {
          for (const NodeId id : segment.nodes) EmitOutsideLoop(id);
        } else {
          EmitLoop(segment);
        }
      }
    }
    b_.CreateRetVoid();
    if (parts.size() > 1) {
      StartFunction();
      for (llvm::Function* part : parts) {
        b_.CreateCall(part, {function_->getArg(0), function_->getArg(1), function_->getArg(2)});
      }
      b_.CreateRetVoid();
    }
    function_->setName(name);
    function_->setLinkage(llvm::Function::ExternalLinkage);
  }

 private:
  struct Reduction {
    NodeId id;
    llvm::PHINode* before;
    Value* after;
  };

  llvm::Function* StartFunction() {
    llvm::Type* const pointer = b_.getPtrTy();
    function_ = llvm::Function::Create(
        llvm::FunctionType::get(b_.getVoidTy(), {pointer, pointer, pointer}, false),
        llvm::Function::InternalLinkage, "part", module_);
    function_->setDoesNotThrow();
    function_->addFnAttr("prefer-vector-width", std::to_string(64 * lanes_));
    function_->addFnAttr("min-legal-vector-width", std::to_string(64 * lanes_));
    // A kernel reaches no element through two of its pointers.
    for (unsigned i = 0; i < 3; ++i) function_->addParamAttr(i, llvm::Attribute::NoAlias);
    b_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function_));
    scalars_.clear();
    return function_;
  }

  void EmitOutsideLoop(NodeId id) {
    const expr::Node node = graph_[id];
    if (node.size == kScalar) {
      scalars_[id] = IsResident(node) ? Scalar(id) : Compute(id);
      return Keep(id, scalars_[id]);
    }
    for (const Address to : schedule_->places.at(id)) {
      if (node.op == Op::kArray) {
        for (int i = 0; i < node.size; ++i) {
          b_.CreateStore(Scalar(graph_.operand(id, i)), Pointer(to + i));
        }
      } else {
        const Address from = Home(graph_.operand(id, 0));
        Copy(to + node.payload, from, node.size - node.payload);
        Copy(to, from + (node.size - node.payload), node.payload);
      }
    }
  }

  void EmitLoop(const Segment& segment) {
    llvm::BasicBlock* const entry = b_.GetInsertBlock();
    const bool repeats = segment.loop_size > lanes_;
    std::vector<Reduction> reductions;
    for (const NodeId id : segment.nodes) {
      if (graph_[id].varies && expr::IsReduction(graph_[id].op)) reductions.push_back({id});
    }
    index_ = b_.getInt64(0);
    if (repeats) {
      llvm::BasicBlock* const body = llvm::BasicBlock::Create(module_.getContext(), "", function_);
      b_.CreateBr(body);
      b_.SetInsertPoint(body);
      index_ = Phi(index_, entry);
      for (Reduction& each : reductions) each.before = Phi(Identity(each.id), entry);
    }
    for (const NodeId id : segment.nodes) {
      if (graph_.size(id) == kScalar) continue;
      vectors_[id] = IsResident(graph_[id]) ? Vector(id) : Compute(id);
      Keep(id, vectors_[id]);
      // Accumulating at once ends the life of the operand's register.
      for (Reduction& each : reductions) {
        if (graph_.operand(each.id, 0) == id) Accumulate(each, segment.loop_size);
      }
    }
    for (Reduction& each : reductions) Accumulate(each, segment.loop_size);
    if (repeats) CloseLoop(segment.loop_size, reductions);
    index_ = nullptr;
    in_range_ = nullptr;
    vectors_.clear();
    for (const Reduction& each : reductions) {
      scalars_[each.id] = FoldLanes(graph_[each.id].op, each.after);
      Keep(each.id, scalars_[each.id]);
    }
  }

  void CloseLoop(int size, const std::vector<Reduction>& reductions) {
    llvm::BasicBlock* const body = b_.GetInsertBlock();
    Value* const next = b_.CreateNUWAdd(index_, b_.getInt64(lanes_));
    llvm::cast<llvm::PHINode>(index_)->addIncoming(next, body);
    for (const Reduction& each : reductions) each.before->addIncoming(each.after, body);
    llvm::BasicBlock* const exit = llvm::BasicBlock::Create(module_.getContext(), "", function_);
    b_.CreateCondBr(b_.CreateICmpULT(next, b_.getInt64(size)), body, exit);
    b_.SetInsertPoint(exit);
  }

  llvm::PHINode* Phi(Value* first, llvm::BasicBlock* entry) {
    llvm::PHINode* const phi = b_.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, entry);
    return phi;
  }

  static Op Combiner(Op reduction) {
    return reduction == Op::kSum ? Op::kAdd : reduction == Op::kSmallest ? Op::kMin : Op::kMax;
  }

  Value* Identity(NodeId reduction) {
    const Op op = graph_[reduction].op;
    return llvm::ConstantFP::get(vector_type_, op == Op::kSum        ? 0
                                               : op == Op::kSmallest ? kInfinity
                                                                     : -kInfinity);
  }

  void Accumulate(Reduction& reduction, int size) {
    if (reduction.after != nullptr) return;
    const Op op = graph_[reduction.id].op;
    Value* const before = reduction.before != nullptr ? reduction.before : Identity(reduction.id);
    const NodeId x = graph_.operand(reduction.id, 0);
    auto* const product = llvm::dyn_cast<llvm::BinaryOperator>(Vector(x));
    const bool fuses =
        op == Op::kSum && product != nullptr && product->getOpcode() == llvm::Instruction::FMul;
    reduction.after = fuses ? arithmetic_.Apply(Op::kMultiplyAdd, {product->getOperand(0),
                                                                   product->getOperand(1), before})
                            : arithmetic_.Apply(Combiner(op), {Vector(x), before});
    if (size % lanes_ != 0)
      reduction.after = b_.CreateSelect(InRange(size), reduction.after, before);
  }

  // Which lanes hold elements rather than padding.
  Value* InRange(int size) {
    if (in_range_ == nullptr) {
      Value* const left = b_.CreateVectorSplat(lanes_, b_.CreateSub(b_.getInt64(size), index_));
      in_range_ = b_.CreateICmpSLT(b_.CreateStepVector(left->getType()), left);
    }
    return in_range_;
  }

  Value* FoldLanes(Op reduction, Value* x) {
    for (int half = lanes_ / 2; half >= 1; half /= 2) {
      llvm::SmallVector<int, 4> low;
      llvm::SmallVector<int, 4> high;
      for (int i = 0; i < half; ++i) {
        low.push_back(i);
        high.push_back(half + i);
      }
      const auto part = [&](llvm::ArrayRef<int> lanes) {
        return half == 1 ? b_.CreateExtractElement(x, lanes[0]) : b_.CreateShuffleVector(x, lanes);
      };
      x = arithmetic_.Apply(Combiner(reduction), {part(low), part(high)});
    }
    return x;
  }

  Value* Compute(NodeId id) {
    const expr::Node node = graph_[id];
    const auto value = [&](NodeId x) { return node.size == kScalar ? Scalar(x) : Vector(x); };
    const NodeId first = graph_.operand(id, 0);
    if (node.op == Op::kBroadcast) return value(first);
    if (node.op == Op::kElement) return LoadScalar(Pointer(Home(first) + node.payload));
    if (node.op == Op::kGather || node.op == Op::kSearch) {
      return arithmetic_.LaneByLane({value(graph_.operand(id, 1))}, [&](const Values& x) {
        if (node.op == Op::kGather) return Gather(first, x[0]);
        return arithmetic_.CallSymbol(
            kSearchSymbol, b_.getDoubleTy(),
            {Pointer(Home(first)), b_.getInt64(graph_.size(first)), x[0]});
      });
    }
    Values operands;
    for (const NodeId operand : graph_.operands(id)) operands.push_back(value(operand));
    return arithmetic_.Apply(node.op, operands);
  }

  // Ordered comparisons send NaN, which padding may hold too, to element 0.
  Value* Gather(NodeId array, Value* at) {
    Value* const zero = llvm::ConstantFP::get(b_.getDoubleTy(), 0.0);
    Value* const last = llvm::ConstantFP::get(b_.getDoubleTy(), graph_.size(array) - 1);
    Value* clamped = b_.CreateSelect(b_.CreateFCmpOGT(at, zero), at, zero);
    clamped = b_.CreateSelect(b_.CreateFCmpOLT(clamped, last), clamped, last);
    Value* const index = b_.CreateFPToSI(clamped, b_.getInt64Ty());
    return arithmetic_.UnlessNan(at, LoadScalar(Pointer(Home(array), index)));
  }

  Value* Scalar(NodeId id) {
    if (const auto literal = graph_.AsConstant(id)) {
      return llvm::ConstantFP::get(b_.getDoubleTy(), *literal);
    }
    // A load is repeated at each use, where it folds into the instruction and needs no register.
    const auto known = scalars_.find(id);
    return known != scalars_.end() ? known->second : LoadScalar(Pointer(Home(id)));
  }

  Value* Vector(NodeId id) {
    if (const auto known = vectors_.find(id); known != vectors_.end()) return known->second;
    if (graph_.size(id) == kScalar || graph_.AsConstant(id)) {
      return vectors_[id] = b_.CreateVectorSplat(lanes_, Scalar(id));
    }
    return vectors_[id] =
               b_.CreateAlignedLoad(vector_type_, Pointer(Home(id), index_), VectorAlignment());
  }

  void Keep(NodeId id, Value* value) {
    const auto places = schedule_->places.find(id);
    if (places == schedule_->places.end()) return;
    for (const Address to : places->second) {
      if (graph_.size(id) == kScalar) {
        b_.CreateStore(value, Pointer(to));
      } else {
        b_.CreateAlignedStore(value, Pointer(to, index_), VectorAlignment());
      }
    }
  }

  Address Home(NodeId id) const {
    if (graph_[id].op == Op::kInput) return AddressOf(graph_[id]);
    return graph_[id].varies ? schedule_->places.at(id).front() : constants_.at(id);
  }

  Value* Pointer(Address address, Value* index = nullptr) {
    Value* pointer = function_->getArg(static_cast<unsigned>(address.buffer));
    if (index != nullptr) pointer = b_.CreateInBoundsGEP(b_.getDoubleTy(), pointer, index);
    return b_.CreateConstInBoundsGEP1_64(b_.getDoubleTy(), pointer, address.offset);
  }

  Value* LoadScalar(Value* pointer) { return b_.CreateLoad(b_.getDoubleTy(), pointer); }
  llvm::Align VectorAlignment() const { return llvm::Align(lanes_ * sizeof(double)); }

  void Copy(Address to, Address from, std::int64_t count) {
    const llvm::Align alignment(sizeof(double));
    b_.CreateMemCpy(Pointer(to), alignment, Pointer(from), alignment, count * sizeof(double));
  }

  llvm::Module& module_;
  const Graph& graph_;
  const absl::flat_hash_map<NodeId, Address>& constants_;
  int lanes_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  llvm::FixedVectorType* vector_type_;
  llvm::Function* function_ = nullptr;
  const Schedule* schedule_ = nullptr;
  absl::flat_hash_map<NodeId, Value*> scalars_;  // Computed in this function and stage.
  absl::flat_hash_map<NodeId, Value*> vectors_;  // Known in this loop.
  Value* index_ = nullptr;                       // Of this loop's first lane.
  Value* in_range_ = nullptr;
};

}  // namespace

void EmitKernel(llvm::Module& module, const std::string& name, const Graph& graph,
                std::span<const Schedule> stages,
                const absl::flat_hash_map<NodeId, Address>& constants, int lanes) {
  KernelEmitter(module, graph, constants, lanes).Emit(name, stages);
}

}  // namespace malkus::codegen
