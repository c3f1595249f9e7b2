#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "server/codegen/cache.h"
#include "server/runtime/limits.h"
#include "server/runtime/lru_cache.h"
#include "server/runtime/memory_budget.h"
#include "server/runtime/worker_pool.h"

namespace malkus::model {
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
  Resources(const runtime::Limits& request_limits, int worker_count, std::size_t cache_bytes);

  runtime::WorkerPool& pool(Lane lane);

  const runtime::Limits limits;
  runtime::MemoryBudget memory;
  // The two caches share their bytes.
  runtime::LruCache<model::Prepared> models;  // By their source and overrides.
  codegen::Cache cache;
  runtime::WorkerPool workers;
  runtime::WorkerPool readers;
  runtime::WorkerPool compilers;
  runtime::WorkerPool fitters;
  // When a request last found the server busy.
  std::atomic<std::chrono::steady_clock::time_point> last_refusal;
  // Called on any thread.
  std::function<void(const RequestRecord&)> on_request_done;
};

}  // namespace malkus::service
