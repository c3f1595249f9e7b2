#pragma once

#include <cstdint>

namespace malkus::base {

// What the server asks of jemalloc. With another allocator, such as a sanitizer's, nothing happens.

// The bytes that one thread has ever allocated and freed.
class AllocationCounters {
 public:
  // Points them at the calling thread's. Until then they stand still.
  void Attach();
  std::int64_t balance() const { return static_cast<std::int64_t>(*allocated_ - *freed_); }

 private:
  static constexpr std::uint64_t kStill = 0;
  const volatile std::uint64_t* allocated_ = &kStill;
  const volatile std::uint64_t* freed_ = &kStill;
};

// Starts a thread that gives freed memory back to the system, even while the server is idle.
void ReturnFreedMemoryInBackground();

}  // namespace malkus::base
