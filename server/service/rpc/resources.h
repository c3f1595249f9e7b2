#pragma once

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
  Resources(const base::Limits& request_limits, int worker_count, std::size_t cache_bytes);

  base::WorkerPool& pool(Lane lane);

  const base::Limits limits;
  base::MemoryBudget memory;
  // The two caches share their bytes.
  base::LruCache<language::Prepared> models;  // By their source and overrides.
  codegen::Cache cache;
  base::WorkerPool workers;
  base::WorkerPool readers;
  base::WorkerPool compilers;
  base::WorkerPool fitters;
  // When a request last found the server busy.
  std::atomic<std::chrono::steady_clock::time_point> last_refusal;
  // Called on any thread.
  std::function<void(const RequestRecord&)> on_request_done;
};

}  // namespace malkus::service
