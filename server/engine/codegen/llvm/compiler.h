#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/base/disk_cache.h"
#include "server/engine/codegen/llvm/compile_job.h"

namespace malkus::codegen {

// GenerateObjectCode(), in a helper process once UseCompilerProcesses() has been called. The job
// is also the key to the cache on disk, so it must hold all that the code depends on.
//
// A helper that crashes gives INTERNAL. Its memory is charged to the request that the thread works
// for. If that is cancelled, or the helper passes a limit, the helper is killed and
// base::Interrupted is thrown.
absl::StatusOr<ObjectCode> CompileToObject(const Graph& graph,
                                           std::span<const KernelSource> sources,
                                           const Allocator& work, const Target& target);
absl::StatusOr<ObjectCode> CompileToObject(const Routine& routine, const Target& target);

struct CompilerOptions {
  // Large compilations at once, and small ones. Together they have one more, so that neither kind
  // can lock the other out.
  int processes = 1;
  double most_seconds = 300;  // --max-compile-seconds
  std::optional<base::DiskCache> disk;
};

// Starts the first helper, which warms LLVM up meanwhile. Call it before any thread starts. The
// program's main() must call RunCompilerProcess() if its one argument is kCompilerArgument.
void UseCompilerProcesses(const CompilerOptions& options);

inline constexpr std::string_view kCompilerArgument = "--compiler-process";
[[noreturn]] void RunCompilerProcess();

}  // namespace malkus::codegen
