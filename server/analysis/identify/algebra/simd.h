#pragma once

#include <cstddef>

// Compiles a function twice, and picks the AVX2 version at start-up if the CPU has it. Such a
// function must not throw. ThreadSanitizer is not yet running when the choice is made.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define MALKUS_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define MALKUS_VECTORISED
#endif

namespace malkus::identify {

inline constexpr std::size_t kLanes = 4;
// Four doubles at any address.
using Lanes [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = double;

constexpr std::size_t RoundUpToLanes(std::size_t n) { return (n + kLanes - 1) / kLanes * kLanes; }

[[gnu::always_inline]] inline Lanes& At(double* p) { return *reinterpret_cast<Lanes*>(p); }
[[gnu::always_inline]] inline const Lanes& At(const double* p) {
  return *reinterpret_cast<const Lanes*>(p);
}
[[gnu::always_inline]] inline double Total(const Lanes& v) { return (v[0] + v[2]) + (v[1] + v[3]); }

// These work on whole lanes: they touch RoundUpToLanes(n) elements.

[[gnu::always_inline]] inline double Dot(const double* a, const double* b, std::size_t n) {
  Lanes even = {};
  Lanes odd = {};
  std::size_t i = 0;
  for (; i + kLanes < n; i += 2 * kLanes) {
    even += At(a + i) * At(b + i);
    odd += At(a + i + kLanes) * At(b + i + kLanes);
  }
  if (i < n) even += At(a + i) * At(b + i);
  return Total(even + odd);
}

// y += a x
[[gnu::always_inline]] inline void AddMultiple(double a, const double* x, double* y,
                                               std::size_t n) {
  for (std::size_t i = 0; i < n; i += kLanes) At(y + i) += a * At(x + i);
}

}  // namespace malkus::identify
