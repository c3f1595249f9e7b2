#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/codegen/llvm/machine_code.h"

namespace malkus::codegen {

struct ObjectCode {
  std::string error;  // LLVM's, if it failed.
  std::string file;   // A relocatable ELF object, which defines KernelName(i) for each source.
  std::vector<Store> constants;
  Allocator work;  // With the kernels' scratch space, and room for their constants.
};

inline std::string KernelName(std::size_t which) { return "kernel" + std::to_string(which); }

// Schedules the kernels and has LLVM compile them. LLVM cannot be cancelled and aborts on a fatal
// error, so a server calls this only in a helper process: see compiler.h.
ObjectCode GenerateObjectCode(const Graph& graph, std::span<const KernelSource> sources,
                              Allocator work, const Target& target);
// The file defines KernelName(0).
ObjectCode GenerateObjectCode(const Routine& routine, const Target& target);

// Those calls and their result as bytes.
std::string EncodeJob(const Routine& routine, const Target& target);
std::string EncodeJob(const Graph& graph, std::span<const KernelSource> sources,
                      const Allocator& work, const Target& target);
std::string DoJob(std::string_view job);
ObjectCode DecodeAnswer(std::string_view answer);

// A small job that touches most of what a real one needs of LLVM.
std::string WarmUpJob();

}  // namespace malkus::codegen
