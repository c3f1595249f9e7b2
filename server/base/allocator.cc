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

std::int64_t BalanceOfThread() {
  thread_local const volatile std::uint64_t* allocated = nullptr;
  thread_local const volatile std::uint64_t* freed = nullptr;
  if (allocated == nullptr && mallctl != nullptr) {
    std::size_t size = sizeof(void*);
    mallctl("thread.allocatedp", static_cast<void*>(&allocated), &size, nullptr, 0);
    mallctl("thread.deallocatedp", static_cast<void*>(&freed), &size, nullptr, 0);
  }
  return freed == nullptr ? 0 : static_cast<std::int64_t>(*allocated - *freed);
}

void ReturnFreedMemoryInBackground() {
  bool on = true;
  if (mallctl != nullptr) mallctl("background_thread", nullptr, nullptr, &on, sizeof on);
}

}  // namespace malkus::base
