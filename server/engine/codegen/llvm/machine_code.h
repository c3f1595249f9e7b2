#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/kernel.h"

namespace llvm::orc {
class JITDylib;
}

namespace malkus::codegen {

// The CPU to generate code for.
struct Target {
  std::string cpu;
  std::string features;
  int lanes = 2;  // Doubles in a vector.

  static const Target& Host();
};

// Kernels, compiled and loaded. Their memory is given back with this object.
class MachineCode {
 public:
  // Takes the kernels' scratch space, and room for their constants, from `work`. It may throw
  // base::Interrupted: see compiler.h.
  static absl::StatusOr<std::unique_ptr<MachineCode>> Compile(
      const Graph& graph, std::span<const KernelSource> sources, Allocator& work,
      const Target& target = Target::Host());
  MachineCode(const MachineCode&) = delete;
  ~MachineCode();

  // In the order of the sources.
  Kernel kernel(std::size_t which) const { return kernels_[which]; }
  // What must be in the work buffer before a kernel runs. The values are constant during a run.
  const std::vector<Store>& constants() const { return constants_; }
  std::size_t bytes() const { return bytes_; }

 private:
  explicit MachineCode(llvm::orc::JITDylib& library) : library_(library) {}

  llvm::orc::JITDylib& library_;
  std::vector<Kernel> kernels_;
  std::vector<Store> constants_;
  std::size_t bytes_ = 0;
};

}  // namespace malkus::codegen
