#pragma once

#include <cstdio>
#include <cstdlib>

// Ends the program when an invariant is broken. Bad input never reaches one: it gets a status.
#define MALKUS_CHECK(condition)                                                              \
  do {                                                                                       \
    if (!(condition)) [[unlikely]] {                                                         \
      std::fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition); \
      std::abort();                                                                          \
    }                                                                                        \
  } while (false)
