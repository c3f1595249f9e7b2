#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/llvm/machine_code.h"

namespace malkus::codegen {

struct ObjectCode {
  std::string file;  // A relocatable ELF object, which defines KernelName(i) for each source.
  std::vector<Store> constants;
};

std::string KernelName(std::size_t which);

// Schedules the kernels and has LLVM compile them. LLVM cannot be cancelled and aborts on a fatal
// error, so a server calls this only in a helper process: see compiler.h.
absl::StatusOr<ObjectCode> GenerateObjectCode(const Graph& graph,
                                              std::span<const KernelSource> sources,
                                              Allocator& work, const Target& target);

}  // namespace malkus::codegen
