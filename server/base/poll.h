#pragma once

#include <cstddef>

namespace malkus::base {

// Long work calls this at least every few milliseconds, and never while it holds a lock. If the
// thread works for a request (see account.h) that has been cancelled, or has outgrown the memory
// budget, it throws Interrupted. If other jobs wait for the thread's pool, they get a turn first.
// Otherwise it takes a few nanoseconds.
void Poll();

// Polls, and makes sure that the request may have this much more memory. It goes before a single
// allocation whose size a client decides.
void NeedMemory(std::size_t bytes);

}  // namespace malkus::base
