#include "server/engine/codegen/llvm/emit_routine.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <utility>
#include <vector>

#include "server/engine/codegen/llvm/arithmetic.h"
#include "server/engine/codegen/llvm/inline_maths.h"

namespace malkus::codegen {
namespace {

using llvm::Value;

// Where a call finds its runs' memory.
struct Frame {
  Value* slots;   // The first run's first.
  Value* stride;  // From one slot to the next.
  Value* uniforms;
  Value* fuel;
};

// A value is several vectors, whose instructions take turns and so hide each other's latency. A
// scope is entered if any lane wants it, and changes only those that do.
class RoutineEmitter {
 public:
  RoutineEmitter(llvm::Module& module, llvm::IRBuilder<>& builder, const Routine& routine,
                 Frame frame, int parts, int width)
      : routine_(routine),
        graph_(routine.graph),
        b_(builder),
        arithmetic_(module, builder),
        frame_(frame),
        parts_(parts),
        width_(width),
        type_(llvm::FixedVectorType::get(b_.getDoubleTy(), width)),
        values_(graph_.node_count()),
        contents_(routine.scopes.size()) {
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Op op = graph_[id].op;
      if (op != Op::kConstant && op != Op::kParameter && op != Op::kInput)
        contents_[routine.scope_of[id]].nodes.push_back(id);
    }
    for (int i = 1; i < std::ssize(contents_); ++i)
      contents_[routine.scopes[i].parent].scopes.push_back(i);
    for (const Routine::Join& each : routine.joins) contents_[each.scope].joins.push_back(each);
    for (const Routine::Put& each : routine.puts) contents_[each.scope].puts.push_back(each);
  }

  void Emit() {
    mask_ = Each(
        [&](int) { return llvm::ConstantInt::getTrue(type_->getWithNewType(b_.getInt1Ty())); });
    EmitContents(0);
    for (int i = 0; i < routine_.sizes.states; ++i) {
      for (int part = 0; part < parts_; ++part)
        Store(Number(routine_.states[i], part), Slot(routine_.sizes.first_state() + i, part));
    }
  }

 private:
  using Parts = llvm::SmallVector<Value*, 2>;
  using Kind = Routine::Scope::Kind;
  struct Contents {
    std::vector<NodeId> nodes;
    std::vector<int> scopes;
    std::vector<Routine::Join> joins;
    std::vector<Routine::Put> puts;
  };

  Parts Each(llvm::function_ref<Value*(int)> of_part) const {
    Parts parts;
    for (int part = 0; part < parts_; ++part) parts.push_back(of_part(part));
    return parts;
  }

  void EmitContents(int scope) {
    const Contents& contents = contents_[scope];
    auto next = contents.nodes.begin();
    const auto emit_below = [&](NodeId end) {
      for (; next != contents.nodes.end() && *next < end; ++next)
        values_[*next] = Each([&](int part) { return Compute(*next, scope, part); });
    };
    for (const int inner : contents.scopes) {
      emit_below(routine_.scopes[inner].end);
      const Parts outer = mask_;
      routine_.scopes[inner].kind == Kind::kIf ? EmitIf(inner) : EmitLoop(inner);
      mask_ = outer;
    }
    emit_below(graph_.node_count());
    for (const Routine::Put& put : contents.puts) {
      for (int part = 0; part < parts_; ++part) EmitPut(put, part);
    }
  }

  void EmitIf(int scope) {
    const NodeId condition = routine_.scopes[scope].condition;
    const std::vector<Routine::Join>& joins = contents_[scope].joins;
    const Parts holds = Each([&](int part) { return Truth(condition, part); });
    const Parts lanes = Each([&](int part) { return b_.CreateAnd(holds[part], mask_[part]); });
    mask_ = lanes;
    std::vector<Parts> before;
    for (const Routine::Join& join : joins) before.push_back(Numbers(join.before));
    Value* const fuel = frame_.fuel;
    llvm::BasicBlock* const entry = b_.GetInsertBlock();
    llvm::BasicBlock* const body = NewBlock();
    llvm::BasicBlock* const exit = NewBlock();
    b_.CreateCondBr(Any(lanes), body, exit);
    b_.SetInsertPoint(body);
    EmitContents(scope);
    std::vector<Parts> after;
    for (const Routine::Join& join : joins)
      after.push_back(Where(holds, Numbers(join.after), Numbers(join.before)));
    llvm::BasicBlock* const last = b_.GetInsertBlock();
    b_.CreateBr(exit);
    exit->moveAfter(last);
    b_.SetInsertPoint(exit);
    const auto merge = [&](Value* skipped, Value* entered) {
      return skipped == entered ? skipped : Extend(Phi(skipped, entry), entered, last);
    };
    for (std::size_t i = 0; i < joins.size(); ++i)
      values_[joins[i].result] = Each([&](int p) { return merge(before[i][p], after[i][p]); });
    frame_.fuel = merge(fuel, frame_.fuel);
  }

  void EmitLoop(int scope) {
    const Kind kind = routine_.scopes[scope].kind;
    const std::vector<Routine::Join>& joins = contents_[scope].joins;
    std::vector<Parts> inner;
    for (const Routine::Join& join : joins) inner.push_back(Numbers(join.before));
    llvm::BasicBlock* const entry = b_.GetInsertBlock();
    llvm::BasicBlock* const body = NewBlock();
    b_.CreateBr(body);
    b_.SetInsertPoint(body);
    const auto carry = [&](Parts& parts) {
      parts = Each([&](int p) { return Phi(parts[p], entry); });
    };
    for (std::size_t i = 0; i < joins.size(); ++i) {
      carry(inner[i]);
      if (joins[i].inner != kNoNode) values_[joins[i].inner] = inner[i];
    }
    const bool thins_out = kind != Kind::kRounds;
    if (thins_out) carry(mask_);
    const Parts mask = mask_;
    Value* const fuel = frame_.fuel = Phi(frame_.fuel, entry);

    EmitContents(scope);

    llvm::BasicBlock* const last = b_.GetInsertBlock();
    for (std::size_t i = 0; i < joins.size(); ++i) {
      Parts after = Numbers(joins[i].after);
      if (thins_out) after = Where(mask, after, inner[i]);
      for (int part = 0; part < parts_; ++part) Extend(inner[i][part], after[part], last);
      if (joins[i].result != kNoNode) values_[joins[i].result] = after;
    }
    const Parts lanes = Each([&](int part) {
      Value* const holds = Truth(routine_.scopes[scope].condition, part);
      return b_.CreateAnd(kind == Kind::kRounds ? b_.CreateNot(holds) : holds, mask[part]);
    });
    for (int part = 0; thins_out && part < parts_; ++part) Extend(mask[part], lanes[part], last);
    Value* again = kind == Kind::kRounds ? b_.CreateNot(Any(lanes)) : Any(lanes);
    if (kind != Kind::kLoop) {
      frame_.fuel = b_.CreateSub(frame_.fuel, b_.getInt32(1));
      again = b_.CreateAnd(again, b_.CreateICmpSGT(frame_.fuel, b_.getInt32(0)));
    }
    Extend(fuel, frame_.fuel, last);
    llvm::BasicBlock* const exit = NewBlock();
    b_.CreateCondBr(again, body, exit);
    b_.SetInsertPoint(exit);
  }

  // A lane that is not in the scope writes to its spare slot.
  void EmitPut(const Routine::Put& put, int part) {
    Value* const value = Number(put.value, part);
    if (const auto output = graph_.AsConstant(put.output)) {
      Value* const place = Slot(routine_.sizes.inputs + static_cast<int>(*output), part);
      return Store(b_.CreateSelect(mask_[part], value, Load(place)), place);
    }
    const int spare = routine_.sizes.slots() - 1 - routine_.sizes.inputs;
    Value* const output = Number(put.output, part);
    Value* const outputs =
        Indices(b_.CreateSelect(mask_[part], output, llvm::ConstantFP::get(type_, spare)));
    for (int lane = 0; lane < width_; ++lane) {
      Value* const offset = b_.CreateMul(IndexOf(outputs, lane), frame_.stride);
      b_.CreateStore(
          b_.CreateExtractElement(value, lane),
          At(Slot(routine_.sizes.inputs, part), b_.CreateAdd(offset, b_.getInt64(lane))));
    }
  }

  Value* Compute(NodeId id, int scope, int part) {
    const expr::Node node = graph_[id];
    const auto x = [&](int i) { return Number(graph_.operand(id, i), part); };
    const auto truth = [&](int i) { return Truth(graph_.operand(id, i), part); };
    const auto number = static_cast<int>(node.payload);
    // clang-format off
    switch (node.op) {
      case Op::kHeld: return Load(Slot(number, part));
      case Op::kState: return Load(Slot(routine_.sizes.first_state() + number, part));
      case Op::kLess: return b_.CreateFCmpOLT(x(0), x(1));
      case Op::kLessEqual: return b_.CreateFCmpOLE(x(0), x(1));
      case Op::kEqual: return b_.CreateFCmpOEQ(x(0), x(1));
      case Op::kNotEqual: return b_.CreateFCmpUNE(x(0), x(1));
      case Op::kNot: return b_.CreateNot(truth(0));
      case Op::kAnd: return b_.CreateAnd(truth(0), truth(1));
      case Op::kOr: return b_.CreateOr(truth(0), truth(1));
      case Op::kSelect: return b_.CreateSelect(truth(0), x(1), x(2));
      case Op::kGather: return Gather(graph_.operand(id, 0), x(1));
      default: break;
    }
    // clang-format on
    Values operands;
    for (int i = 0; i < expr::Arity(node.op); ++i) operands.push_back(x(i));
    if (node.op == Op::kMin || node.op == Op::kMax)
      return Extreme(node.op, operands[0], operands[1]);
    if (node.op == Op::kRoughRoot) {
      return arithmetic_.RoughRoot(operands[0],
                                   static_cast<int>(*graph_.AsConstant(graph_.operand(id, 1))));
    }
    if (node.op == Op::kSin || node.op == Op::kCos) {
      auto& both = waves_[{graph_.operand(id, 0), scope, part}];
      if (both.first == nullptr) both = InlineSineAndCosine(b_, operands[0]);
      return node.op == Op::kSin ? both.first : both.second;
    }
    if (node.op == Op::kAtan2 || (expr::IsSmoothFunction(node.op) && node.op != Op::kSqrt))
      return InlineFunction(b_, node.op, operands[0], operands.back());
    return arithmetic_.Apply(node.op, operands);
  }

  Value* Extreme(Op op, Value* a, Value* b) {
    return b_.CreateSelect(op == Op::kMin ? b_.CreateFCmpOLT(a, b) : b_.CreateFCmpOGT(a, b), a, b);
  }

  Value* Gather(NodeId array, Value* at) {
    Value* const last = llvm::ConstantFP::get(type_, graph_.size(array) - 1);
    Value* const indices =
        Indices(Extreme(Op::kMin, Extreme(Op::kMax, at, llvm::ConstantFP::get(type_, 0.0)), last));
    Value* const first =
        At(frame_.uniforms, b_.getInt64(routine_.sizes.scalar_uniforms + graph_[array].payload));
    Value* result = llvm::PoisonValue::get(type_);
    for (int lane = 0; lane < width_; ++lane) {
      Value* const one = b_.CreateLoad(b_.getDoubleTy(), At(first, IndexOf(indices, lane)));
      result = b_.CreateInsertElement(result, one, lane);
    }
    return result;
  }

  // A uniform is loaded at each use, where it needs no register.
  Value* Number(NodeId id, int part) {
    const expr::Node node = graph_[id];
    if (const auto literal = graph_.AsConstant(id)) return llvm::ConstantFP::get(type_, *literal);
    if (node.op == Op::kParameter) {
      return b_.CreateVectorSplat(
          width_, b_.CreateLoad(b_.getDoubleTy(), At(frame_.uniforms, b_.getInt64(node.payload))));
    }
    Value* const value = values_[id][part];
    if (value->getType() == type_) return value;
    return b_.CreateSelect(value, llvm::ConstantFP::get(type_, 1.0),
                           llvm::ConstantFP::get(type_, 0.0));
  }
  Parts Numbers(NodeId id) {
    return Each([&](int part) { return Number(id, part); });
  }
  Value* Truth(NodeId id, int part) {
    if (expr::IsCondition(graph_[id].op)) return values_[id][part];
    return b_.CreateFCmpUNE(Number(id, part), llvm::ConstantFP::get(type_, 0.0));
  }

  Parts Where(const Parts& mask, const Parts& then, const Parts& otherwise) {
    return Each([&](int part) { return b_.CreateSelect(mask[part], then[part], otherwise[part]); });
  }
  Value* Any(const Parts& mask) {
    Value* const any = b_.CreateOr(mask);
    return b_.CreateIsNotNull(b_.CreateBitCast(any, b_.getIntNTy(width_)));
  }
  Value* Indices(Value* x) { return b_.CreateFPToSI(x, type_->getWithNewType(b_.getInt32Ty())); }
  Value* IndexOf(Value* indices, int lane) {
    return b_.CreateZExt(b_.CreateExtractElement(indices, lane), b_.getInt64Ty());
  }

  Value* At(Value* base, Value* index) {
    return b_.CreateInBoundsGEP(b_.getDoubleTy(), base, index);
  }
  Value* Slot(int slot, int part) {
    Value* const row = b_.CreateMul(frame_.stride, b_.getInt64(slot));
    return At(frame_.slots, b_.CreateAdd(row, b_.getInt64(std::int64_t{part} * width_)));
  }
  Value* Load(Value* from) {
    return b_.CreateAlignedLoad(type_, from, llvm::Align(sizeof(double)));
  }
  void Store(Value* x, Value* to) { b_.CreateAlignedStore(x, to, llvm::Align(sizeof(double))); }

  llvm::BasicBlock* NewBlock() {
    return llvm::BasicBlock::Create(b_.getContext(), "", b_.GetInsertBlock()->getParent());
  }
  Value* Phi(Value* first, llvm::BasicBlock* from) {
    return Extend(b_.CreatePHI(first->getType(), 2), first, from);
  }
  static Value* Extend(Value* phi, Value* value, llvm::BasicBlock* from) {
    llvm::cast<llvm::PHINode>(phi)->addIncoming(value, from);
    return phi;
  }

  const Routine& routine_;
  const Graph& graph_;
  llvm::IRBuilder<>& b_;
  Arithmetic arithmetic_;
  Frame frame_;
  int parts_;
  int width_;
  llvm::Type* type_;
  std::vector<Parts> values_;  // A condition's are truths.
  std::vector<Contents> contents_;
  Parts mask_;  // The lanes that are in the scope.
  // The sine and cosine of a node, in a scope and a part.
  std::map<std::tuple<NodeId, int, int>, std::pair<Value*, Value*>> waves_;
};

Value* Fuel(llvm::IRBuilder<>& b, Value* given) {
  return b.CreateTrunc(b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, given, b.getInt64(INT32_MAX)),
                       b.getInt32Ty());
}

}  // namespace

void EmitForLanes(llvm::Module& module, const std::string& name, const Routine& routine, int lanes,
                  int width) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Function* const function = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy(), b.getInt64Ty()}, false),
      llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  for (unsigned i = 0; i < 2; ++i) function->addParamAttr(i, llvm::Attribute::NoAlias);
  function->addFnAttr("prefer-vector-width", std::to_string(64 * width));
  function->addFnAttr("min-legal-vector-width", std::to_string(64 * width));
  // LLVM would else spill vectors across cache lines.
  function->addFnAttr(llvm::Attribute::getWithStackAlignment(module.getContext(),
                                                             llvm::Align(width * sizeof(double))));
  function->addFnAttr("probe-stack", "inline-asm");
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  const Frame frame{function->getArg(0), b.getInt64(lanes), function->getArg(1),
                    Fuel(b, function->getArg(2))};
  RoutineEmitter(module, b, routine, frame, lanes / width, width).Emit();
  b.CreateRetVoid();
}

}  // namespace malkus::codegen
