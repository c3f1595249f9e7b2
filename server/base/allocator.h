#pragma once

#include <cstdint>

// What the server asks of jemalloc. With another allocator, such as a sanitizer's, nothing happens.
namespace malkus::base {

// The bytes that the calling thread has ever allocated, less those that it has freed.
std::int64_t BalanceOfThread();

// Starts a thread that gives freed memory back to the system, even while the server is idle.
void ReturnFreedMemoryInBackground();

}  // namespace malkus::base
