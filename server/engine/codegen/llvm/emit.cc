#include "server/engine/codegen/llvm/emit.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/engine/codegen/llvm/arithmetic.h"
#include "server/engine/codegen/llvm/inline_maths.h"
#include "server/engine/codegen/llvm/maths_library.h"
#include "server/engine/codegen/structure.h"

namespace malkus::codegen {
namespace {

using llvm::Value;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const Graph& graph, const Residents& residents, int lanes)
      : module_(module),
        graph_(graph),
        residents_(residents),
        widest_(lanes),
        longest_short_(LongestShortArray(lanes)),
        b_(module.getContext()),
        arithmetic_(module, b_) {
    SetLanes(lanes);
  }

  void Emit(const std::string& name, std::span<const Schedule> stages) {
    std::vector<llvm::Function*> parts = {StartFunction()};
    for (const Schedule& stage : stages) {
      schedule_ = &stage;
      registers_.clear();  // An earlier stage may have changed what they were loaded from.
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
    // LLVM would else spill three of four such vectors across two cache lines.
    if (widest_ == kPadding) {
      function_->addFnAttr(llvm::Attribute::getWithStackAlignment(
          module_.getContext(), llvm::Align(kPadding * sizeof(double))));
    }
    // A kernel reaches no element through two of its pointers.
    for (unsigned i = 0; i < 3; ++i) function_->addParamAttr(i, llvm::Attribute::NoAlias);
    b_.SetInsertPoint(NewBlock());
    registers_.clear();
    angles_.clear();
    return function_;
  }

  llvm::BasicBlock* NewBlock() {
    return llvm::BasicBlock::Create(module_.getContext(), "", function_);
  }

  void EmitOutsideLoop(NodeId id) {
    const expr::Node node = graph_[id];
    if (node.size > longest_short_) {
      // Whole vectors are stored, since a vector load would have to wait for scalar stores.
      for (int first = 0; first < node.size; first += lanes_) {
        index_ = b_.getInt64(first);
        Keep(id, GatherOperands(id, first));
      }
      return;
    }
    const bool reads_array =
        !IsResident(node) && (expr::IsReduction(node.op) || node.op == Op::kElement);
    const int size = graph_.size(reads_array ? graph_.operand(id, 0) : id);
    const bool is_short = size != kScalar && size <= longest_short_;
    if (is_short)
      SetLanes(std::max(2, static_cast<int>(std::bit_ceil(static_cast<unsigned>(size)))));
    Value* const value = is_short ? ShortValue(id, size) : ScalarValue(id);
    registers_[id] = value;
    Keep(id, value);
    SetLanes(widest_);
  }

  // Forgets what was known of the vectors before.
  void SetLanes(int lanes) {
    lanes_ = lanes;
    vector_type_ = llvm::FixedVectorType::get(b_.getDoubleTy(), lanes);
    index_ = b_.getInt64(0);
    in_range_ = nullptr;
    vectors_.clear();
    rolled_indices_.clear();
  }

  Value* ScalarValue(NodeId id) { return IsResident(graph_[id]) ? Scalar(id) : Compute(id); }

  // Of an operation on short arrays of that size.
  Value* ShortValue(NodeId id, int size) {
    const expr::Node node = graph_[id];
    if (IsResident(node)) return Vector(id);
    if (node.op == Op::kArray) return GatherOperands(id, 0);
    const NodeId x = graph_.operand(id, 0);
    if (node.op == Op::kElement) return b_.CreateExtractElement(Vector(x), node.payload);
    if (expr::IsReduction(node.op)) {
      return FoldLanes(node.op, b_.CreateSelect(InRange(size), Vector(x), Identity(id)));
    }
    if (node.op != Op::kRoll) return Compute(id);
    llvm::SmallVector<int, kPadding> from;
    for (int i = 0; i < lanes_; ++i)
      from.push_back((i + size - static_cast<int>(node.payload)) % size);
    return b_.CreateShuffleVector(Vector(x), from);
  }

  // One vector of a kArray. Spare lanes repeat the last element, so that they hold no odd numbers.
  Value* GatherOperands(NodeId id, int first) {
    Value* vector = llvm::PoisonValue::get(vector_type_);
    for (int i = 0; i < lanes_; ++i) {
      const NodeId element = graph_.operand(id, std::min(first + i, graph_.size(id) - 1));
      vector = b_.CreateInsertElement(vector, Scalar(element), i);
    }
    return vector;
  }

  // Repeats the first vector of each array that the loop rolls behind its last element.
  void FillGhostCells(const Segment& segment) {
    absl::flat_hash_set<NodeId> closed;
    for (const NodeId id : segment.nodes) {
      if (graph_[id].op != Op::kRoll || !graph_[id].varies) continue;
      if (!closed.insert(graph_.operand(id, 0)).second) continue;
      const Address array = Home(graph_.operand(id, 0));
      b_.CreateAlignedStore(b_.CreateAlignedLoad(vector_type_, Pointer(array), AlignmentAt(array)),
                            Pointer(array + graph_.size(id)), llvm::Align(sizeof(double)));
    }
  }

  void EmitLoop(const Segment& segment) {
    FillGhostCells(segment);
    llvm::BasicBlock* const entry = b_.GetInsertBlock();
    std::vector<Reduction> reductions;
    for (const NodeId id : segment.nodes) {
      if (graph_[id].varies && expr::IsReduction(graph_[id].op)) reductions.push_back({id});
    }
    llvm::BasicBlock* const body = NewBlock();
    b_.CreateBr(body);
    b_.SetInsertPoint(body);
    index_ = Phi(b_.getInt64(0), entry);
    for (Reduction& each : reductions) each.before = Phi(Identity(each.id), entry);
    for (const NodeId id : segment.nodes) {
      if (graph_.size(id) == kScalar) continue;
      const bool is_read = IsResident(graph_[id]) || graph_[id].op == Op::kRoll;
      Value* const value = is_read ? Vector(id) : Compute(id);
      vectors_[id] = value;
      Keep(id, vectors_[id]);
      // Accumulating at once ends the life of the operand's register.
      for (Reduction& each : reductions) {
        if (graph_.operand(each.id, 0) == id) Accumulate(each, segment.loop_size);
      }
    }
    for (Reduction& each : reductions) Accumulate(each, segment.loop_size);
    CloseLoop(segment.loop_size, reductions);
    SetLanes(widest_);
    for (const Reduction& each : reductions) {
      registers_[each.id] = FoldLanes(graph_[each.id].op, each.after);
      Keep(each.id, registers_[each.id]);
    }
  }

  void CloseLoop(int size, const std::vector<Reduction>& reductions) {
    llvm::BasicBlock* const last = b_.GetInsertBlock();
    auto* const index = llvm::cast<llvm::PHINode>(index_);
    Value* const next = b_.CreateNUWAdd(index, b_.getInt64(lanes_));
    index->addIncoming(next, last);
    for (const Reduction& each : reductions) each.before->addIncoming(each.after, last);
    llvm::BasicBlock* const exit = NewBlock();
    b_.CreateCondBr(b_.CreateICmpULT(next, b_.getInt64(size)), index->getParent(), exit);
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
    Value* const before = reduction.before;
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
        return arithmetic_.CallSymbol(kSearchSymbol, b_.getDoubleTy(),
                                      {Elements(first), b_.getInt64(graph_.size(first)), x[0]});
      });
    }
    Values operands;
    for (const NodeId operand : graph_.operands(id)) operands.push_back(value(operand));
    if (const std::optional<int> halves = HalfPower(graph_, id)) {
      return arithmetic_.PowerOfRoot(operands[0], *halves);
    }
    if (node.op == Op::kRoughRoot) {
      const auto n = static_cast<int>(*graph_.AsConstant(graph_.operand(id, 1)));
      return arithmetic_.RoughRoot(operands[0], n);
    }
    const auto memo = residents_.memos.find(id);
    if (memo != residents_.memos.end())
      return Memoised(node, operands, memo->second[0], memo->second[1]);
    if (!residents_.inlines_angles || node.size > longest_short_ ||
        (node.op != Op::kSin && node.op != Op::kCos)) {
      return Apply(node.op, operands);
    }
    const auto [known, is_new] = angles_.try_emplace(operands[0]);
    if (is_new) known->second = SineAndCosine(operands[0]);
    return known->second[node.op == Op::kSin ? 0 : 1];
  }

  // The maths library takes one of the CPU's vectors at a time.
  Value* Apply(Op op, const Values& x) {
    const bool calls = (expr::IsSmoothFunction(op) && op != Op::kSqrt) || op == Op::kAtan2;
    if (!calls || !x[0]->getType()->isVectorTy() || lanes_ <= widest_)
      return arithmetic_.Apply(op, x);
    const auto half = [&](int first) {
      Values parts;
      for (Value* each : x)
        parts.push_back(
            b_.CreateShuffleVector(each, llvm::createSequentialMask(first, widest_, 0)));
      return arithmetic_.Apply(op, parts);
    };
    Value* const low = half(0);
    return b_.CreateShuffleVector(low, half(widest_), llvm::createSequentialMask(0, lanes_, 0));
  }

  // The library is left only the angles that are too large for the inline code.
  std::array<Value*, 2> SineAndCosine(Value* x) {
    if (!residents_.inlines_angles) return {Apply(Op::kSin, {x}), Apply(Op::kCos, {x})};
    const auto [sine, cosine] = InlineSineAndCosine(b_, x);
    Value* const is_left = b_.CreateFCmpOGE(
        arithmetic_.Apply(Op::kAbs, {x}), llvm::ConstantFP::get(x->getType(), kLargestInlineAngle));
    llvm::BasicBlock* const entry = b_.GetInsertBlock();
    llvm::BasicBlock* const call = NewBlock();
    llvm::BasicBlock* const done = NewBlock();
    b_.CreateCondBr(Any(is_left), call, done,
                    llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
    b_.SetInsertPoint(call);
    const std::array called = {Apply(Op::kSin, {x}), Apply(Op::kCos, {x})};
    const std::array mended = {b_.CreateSelect(is_left, called[0], sine),
                               b_.CreateSelect(is_left, called[1], cosine)};
    b_.CreateBr(done);
    b_.SetInsertPoint(done);
    const std::array both = {Phi(sine, entry), Phi(cosine, entry)};
    for (const int i : {0, 1}) both[i]->addIncoming(mended[i], call);
    return {both[0], both[1]};
  }

  Value* Any(Value* flags) {
    if (!flags->getType()->isVectorTy()) return flags;
    return b_.CreateIsNotNull(b_.CreateBitCast(flags, b_.getIntNTy(lanes_)));
  }

  // Makes the call only if its operand differs from the last. See Residents::memos.
  Value* Memoised(const expr::Node& node, const Values& operands, Address operand, Address result) {
    llvm::Type* const type = operands[0]->getType();
    llvm::Type* const bits = type->getWithNewType(b_.getInt64Ty());
    const auto place = [&](Address at) {
      return Pointer(at, type->isVectorTy() ? index_ : nullptr);
    };
    const auto inverted = [&](Value* x) { return b_.CreateNot(b_.CreateBitCast(x, bits)); };
    Value* const key = inverted(operands[0]);
    const auto load = [&](Address at) {
      return b_.CreateAlignedLoad(bits, place(at), llvm::Align(sizeof(double)));
    };
    Value* const differs = Any(b_.CreateICmpNE(key, load(operand)));
    llvm::BasicBlock* const call = NewBlock();
    llvm::BasicBlock* const known = NewBlock();
    b_.CreateCondBr(differs, call, known,
                    llvm::MDBuilder(b_.getContext()).createBranchWeights(1, 8));
    b_.SetInsertPoint(call);
    b_.CreateStore(key, place(operand));
    if (node.size == kScalar && (node.op == Op::kSin || node.op == Op::kCos)) {
      const auto [sine, cosine] = SineAndCosine(operands[0]);
      b_.CreateStore(inverted(sine), place(operand + 1));
      b_.CreateStore(inverted(cosine), place(operand + 2));
    } else {
      b_.CreateStore(inverted(Apply(node.op, operands)), place(result));
    }
    b_.CreateBr(known);
    b_.SetInsertPoint(known);
    return b_.CreateBitCast(b_.CreateNot(load(result)), type);
  }

  // Ordered comparisons send NaN, which padding may hold too, to element 0.
  Value* Gather(NodeId array, Value* at) {
    Value* const zero = llvm::ConstantFP::get(b_.getDoubleTy(), 0.0);
    Value* const last = llvm::ConstantFP::get(b_.getDoubleTy(), graph_.size(array) - 1);
    Value* clamped = b_.CreateSelect(b_.CreateFCmpOGT(at, zero), at, zero);
    clamped = b_.CreateSelect(b_.CreateFCmpOLT(clamped, last), clamped, last);
    Value* const index = b_.CreateFPToSI(clamped, b_.getInt64Ty());
    return arithmetic_.UnlessNan(
        at, LoadScalar(b_.CreateInBoundsGEP(b_.getDoubleTy(), Elements(array), index)));
  }

  Value* Elements(NodeId array) {
    Value* const home = Pointer(Home(array));
    return IsTablePart(graph_[array]) ? b_.CreateLoad(b_.getPtrTy(), home) : home;
  }

  Value* Scalar(NodeId id) {
    if (const auto literal = graph_.AsConstant(id)) {
      return llvm::ConstantFP::get(b_.getDoubleTy(), *literal);
    }
    // A load is repeated at each use, where it folds into the instruction and needs no register.
    const auto known = registers_.find(id);
    return known != registers_.end() ? known->second : LoadScalar(Pointer(Home(id)));
  }

  Value* Vector(NodeId id) {
    if (const auto known = vectors_.find(id); known != vectors_.end()) return known->second;
    if (graph_.size(id) == kScalar || graph_.AsConstant(id)) {
      return vectors_[id] = b_.CreateVectorSplat(lanes_, Scalar(id));
    }
    if (const auto known = registers_.find(id); known != registers_.end()) return known->second;
    if (graph_[id].op == Op::kRoll && graph_[id].varies && graph_.size(id) > longest_short_) {
      Value* const from = Pointer(Home(graph_.operand(id, 0)), RolledIndex(graph_[id]));
      return vectors_[id] = b_.CreateAlignedLoad(vector_type_, from, llvm::Align(sizeof(double)));
    }
    return vectors_[id] =
               b_.CreateAlignedLoad(vector_type_, Pointer(Home(id), index_), AlignmentAt(Home(id)));
  }

  Value* RolledIndex(const expr::Node& roll) {
    Value*& index = rolled_indices_[roll.payload];
    if (index == nullptr) {
      Value* const back = b_.CreateSub(index_, b_.getInt64(roll.payload));
      index =
          b_.CreateSelect(b_.CreateIsNeg(back), b_.CreateAdd(back, b_.getInt64(roll.size)), back);
    }
    return index;
  }

  void Keep(NodeId id, Value* value) {
    const auto places = schedule_->places.find(id);
    if (places == schedule_->places.end()) return;
    for (const Address to : places->second) {
      if (graph_.size(id) == kScalar) {
        b_.CreateStore(value, Pointer(to));
      } else {
        // Unless it is volatile, LLVM stores a vector that it has just put together in halves.
        b_.CreateAlignedStore(value, Pointer(to, index_), AlignmentAt(to),
                              /*isVolatile=*/graph_[id].op == Op::kArray);
      }
    }
  }

  Address Home(NodeId id) const {
    if (graph_[id].op == Op::kInput) return AddressOf(graph_[id]);
    return graph_[id].varies ? schedule_->places.at(id).front() : residents_.constants.at(id);
  }

  Value* Pointer(Address address, Value* index = nullptr) {
    Value* pointer = function_->getArg(static_cast<unsigned>(address.buffer));
    if (index != nullptr) pointer = b_.CreateInBoundsGEP(b_.getDoubleTy(), pointer, index);
    return b_.CreateConstInBoundsGEP1_64(b_.getDoubleTy(), pointer, address.offset);
  }

  Value* LoadScalar(Value* pointer) { return b_.CreateLoad(b_.getDoubleTy(), pointer); }
  llvm::Align AlignmentAt(Address array) const {
    return llvm::Align((array.buffer == Buffer::kWindow ? 1 : lanes_) * sizeof(double));
  }

  llvm::Module& module_;
  const Graph& graph_;
  const Residents& residents_;
  int widest_;
  int longest_short_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  int lanes_ = 0;  // Of the vectors at hand.
  llvm::FixedVectorType* vector_type_ = nullptr;
  llvm::Function* function_ = nullptr;
  const Schedule* schedule_ = nullptr;
  absl::flat_hash_map<NodeId, Value*> registers_;  // Computed in this function and stage.
  absl::flat_hash_map<NodeId, Value*> vectors_;    // Known in this loop.
  Value* index_ = nullptr;                         // Of this loop's first lane.
  Value* in_range_ = nullptr;
  absl::flat_hash_map<Value*, std::array<Value*, 2>> angles_;  // Their sines and cosines.
  absl::flat_hash_map<std::int64_t, Value*> rolled_indices_;   // By shift.
};

}  // namespace

void EmitKernel(llvm::Module& module, const std::string& name, const Graph& graph,
                std::span<const Schedule> stages, const Residents& residents, int lanes) {
  KernelEmitter(module, graph, residents, lanes).Emit(name, stages);
}

}  // namespace malkus::codegen
