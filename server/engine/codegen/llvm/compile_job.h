#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/engine/codegen/llvm/object_code.h"

namespace malkus::codegen {

// A call of GenerateObjectCode() as bytes. Both sides are the same program, so plain structs cross
// as they lie in memory.

std::string EncodeJob(const Graph& graph, std::span<const KernelSource> sources,
                      const Allocator& work, const Target& target);

std::string DoJob(std::string_view job);

absl::StatusOr<ObjectCode> DecodeAnswer(std::string_view answer, Allocator& work);

// A small job that touches most of what a real one needs of LLVM.
std::string WarmUpJob();

}  // namespace malkus::codegen
