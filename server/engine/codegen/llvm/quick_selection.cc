#include "server/engine/codegen/llvm/quick_selection.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cstdint>
#include <limits>

namespace malkus::codegen {
namespace {

void SpellIntrinsic(llvm::IntrinsicInst& call) {
  llvm::IRBuilder<> b(&call);
  if (call.getIntrinsicID() == llvm::Intrinsic::fmuladd) {
    llvm::Value* const product = b.CreateFMul(call.getArgOperand(0), call.getArgOperand(1));
    call.replaceAllUsesWith(b.CreateFAdd(product, call.getArgOperand(2)));
  } else if (call.getIntrinsicID() == llvm::Intrinsic::fabs && call.getType()->isDoubleTy()) {
    constexpr std::uint64_t kAllButSign = std::numeric_limits<std::int64_t>::max();
    llvm::Value* const bits = b.CreateBitCast(call.getArgOperand(0), b.getInt64Ty());
    call.replaceAllUsesWith(b.CreateBitCast(b.CreateAnd(bits, kAllButSign), call.getType()));
  } else {
    return;
  }
  call.eraseFromParent();
}

// The selector skips the vector itself, once nothing reads it.
void StoreLaneByLane(llvm::StoreInst& store) {
  auto* const vector = llvm::dyn_cast<llvm::InsertElementInst>(store.getValueOperand());
  if (vector == nullptr) return;
  llvm::SmallVector<llvm::Value*, 8> lanes;
  for (unsigned i = 0; i < vector->getType()->getElementCount().getFixedValue(); ++i)
    lanes.push_back(llvm::findScalarElement(vector, i));
  if (llvm::is_contained(lanes, nullptr)) return;
  llvm::IRBuilder<> b(&store);
  for (unsigned i = 0; llvm::Value* const lane : lanes) {
    b.CreateStore(lane,
                  b.CreateConstInBoundsGEP1_64(lane->getType(), store.getPointerOperand(), i++));
  }
  store.eraseFromParent();
}

}  // namespace

void SpellForQuickSelection(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&each)) {
        SpellIntrinsic(*call);
      } else if (auto* const store = llvm::dyn_cast<llvm::StoreInst>(&each)) {
        StoreLaneByLane(*store);
      }
    }
  }
}

}  // namespace malkus::codegen
