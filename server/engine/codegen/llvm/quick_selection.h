#pragma once

#include <llvm/IR/Module.h>

namespace malkus::codegen {

// LLVM's quick instruction selector knows no intrinsics, and cannot build a vector. It leaves each
// such call, and a whole block with such a vector, to the slow one. This spells them in operations
// that it knows, which saves three quarters of LLVM's time. The code then rounds as it does on a
// CPU with no fused multiply-add.
void SpellForQuickSelection(llvm::Module& module);

}  // namespace malkus::codegen
