#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "server/base/limits.h"
#include "server/base/lru_cache.h"
#include "server/base/memory_budget.h"
#include "server/base/worker_pool.h"
#include "server/engine/codegen/kernels/cache.h"

namespace malkus::language {
struct Prepared;
}

namespace malkus::sweep {
struct RunTable;
}

namespace malkus::service {

struct RequestRecord;

// Where a handler runs. Work that cannot be sliced has a pool for each kind, so that even between
// two polls it delays no run whose code is cached.
enum class Lane : std::uint8_t {
  kSliced,     // The workers. A handler yields after about a millisecond.
  kReading,    // Parsing and flattening models.
  kCompiling,  // Generating machine code.
  kFitting,    // Fits. One may hand parts of its work to the workers, and wait for them.
};

// What all requests share.
struct Resources {
  base::WorkerPool& pool(Lane lane) {
    return *std::array{&workers, &readers, &compilers, &fitters}[static_cast<std::size_t>(lane)];
  }

  const base::Limits limits;
  const int worker_count;
  const std::size_t cache_bytes;

  base::MemoryBudget memory{limits.memory_bytes};
  base::LruCache<language::Prepared> models{cache_bytes / 4};  // By their source and overrides.
  base::LruCache<sweep::RunTable> tables{cache_bytes / 4};     // By their digest.
  codegen::Cache cache{cache_bytes / 2};
  base::WorkerPool workers{worker_count, "malkus-worker"};
  // These have two threads at least, so that one long job never holds up all the rest.
  base::WorkerPool readers{std::max(worker_count, 2), "malkus-reader"};
  base::WorkerPool compilers{std::max(worker_count, 2), "malkus-compiler"};
  base::WorkerPool fitters{std::max(worker_count, 2), "malkus-fitter"};
  // When a request last found the server busy.
  std::atomic<std::chrono::steady_clock::time_point> last_refusal;
  std::atomic<bool> draining;
  // Called on any thread.
  std::function<void(const RequestRecord&)> on_request_done;
};

}  // namespace malkus::service
