#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"

namespace malkus::base {

// The memory that all requests together may hold. An eighth of it is kept for small requests, so
// that large ones cannot lock them out. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::int64_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Changes one request's share from `held` bytes to `wanted`. Shrinking always succeeds.
  // RESOURCE_EXHAUSTED says that others have the room, and INVALID_ARGUMENT that the request would
  // not fit even alone.
  absl::Status Resize(std::int64_t held, std::int64_t wanted);

  std::int64_t capacity() const { return capacity_; }
  std::int64_t used() const { return used_; }

 private:
  const std::int64_t capacity_;
  std::mutex mutex_;
  std::atomic<std::int64_t> used_ = 0;
  std::int64_t used_by_large_ = 0;
};

}  // namespace malkus::base
