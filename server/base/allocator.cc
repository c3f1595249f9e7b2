#include "server/base/allocator.h"

#include <cstddef>

extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::weak]] int mallctl(const char* name, void* old_value, std::size_t* old_size, void* new_value,
                          std::size_t new_size);

// Freed pages are outside the memory budget, so they are kept for a second and not for ten.
const char* malloc_conf = "dirty_decay_ms:1000,max_background_threads:1";
}

namespace malkus::base {

void AllocationCounters::Attach() {
  if (allocated_ != &kStill || mallctl == nullptr) return;
  std::size_t size = sizeof(void*);
  mallctl("thread.allocatedp", static_cast<void*>(&allocated_), &size, nullptr, 0);
  mallctl("thread.deallocatedp", static_cast<void*>(&freed_), &size, nullptr, 0);
}

void ReturnFreedMemoryInBackground() {
  bool on = true;
  if (mallctl != nullptr) mallctl("background_thread", nullptr, nullptr, &on, sizeof on);
}

}  // namespace malkus::base
