#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/routine.h"

namespace llvm::orc {
class JITDylib;
}

namespace malkus::codegen {

struct ObjectCode;

// The CPU to generate code for.
struct Target {
  std::string cpu;
  std::string features;
  int lanes = 2;  // Doubles in a vector.

  static const Target& Host();
  // In the lanes of a routine. Two vectors of them hide each other's latency.
  int runs_at_once() const { return 2 * lanes; }
};

// Kernels, compiled and loaded. Their memory is given back with this object.
class MachineCode {
 public:
  // Takes the kernels' scratch space, and room for their constants, from `work`. It may throw
  // base::Interrupted: see compiler.h.
  static absl::StatusOr<std::unique_ptr<MachineCode>> Compile(
      const Graph& graph, std::span<const KernelSource> sources, Allocator& work,
      const Target& target = Target::Host());
  static absl::StatusOr<std::unique_ptr<MachineCode>> Link(ObjectCode object, std::size_t kernels);
  MachineCode(const MachineCode&) = delete;
  ~MachineCode();

  // In the order of the sources.
  Kernel kernel(std::size_t which) const { return reinterpret_cast<Kernel>(kernels_[which]); }
  // Of a routine.
  LaneKernel lane_kernel() const { return reinterpret_cast<LaneKernel>(kernels_[0]); }
  // What must be in the work buffer before a kernel runs. The values are constant during a run.
  const std::vector<Store>& constants() const { return constants_; }
  std::size_t bytes() const { return bytes_; }

 private:
  explicit MachineCode(llvm::orc::JITDylib& library) : library_(library) {}

  llvm::orc::JITDylib& library_;
  std::vector<void*> kernels_;
  std::vector<Store> constants_;
  std::size_t bytes_ = 0;
};

}  // namespace malkus::codegen
