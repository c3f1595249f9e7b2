#pragma once

namespace malkus::expr {

// Throws std::logic_error.
[[noreturn]] void InvariantIsBroken(const char* file, int line, const char* condition);

}  // namespace malkus::expr

// Ends the request, with INTERNAL, when an invariant is broken. Bad input never reaches one: it
// gets a status of its own.
#define MALKUS_CHECK(condition)                                          \
  do {                                                                   \
    if (!(condition)) [[unlikely]] {                                     \
      ::malkus::expr::InvariantIsBroken(__FILE__, __LINE__, #condition); \
    }                                                                    \
  } while (false)
