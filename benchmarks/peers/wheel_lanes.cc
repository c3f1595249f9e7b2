// What vector lanes can do for a sweep of a switched model: 16 waterwheels at once, written by
// hand, each with its own steps and switches. It estimates a limit. It knows the model, and it
// samples for the next crossing where a solver must bound it.
//
//   wheel_lanes RUNS
//
// The sweep and the output are those of heyoka_wheels.cc.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>

#include "timing.h"

namespace {

constexpr int kWheels = 256, kBuckets = 20, kLanes = 16, kOrder = 10;
constexpr double kPitch = 2 * std::numbers::pi / kBuckets, kInflow = 0.5, kTolerance = 1e-9;
using Vec = double __attribute__((vector_size(8 * kLanes)));
using Series = Vec[kOrder + 1];

inline Vec At(const Series& c, Vec h) {
  Vec value = c[kOrder];
  for (int n = kOrder - 1; n >= 0; --n) value = value * h + c[n];
  return value;
}

// Choices are loops over the lane l, since GCC 12 splits wide vector conditions badly.
#define EACH(expression)                                                            \
  [&] {                                                                             \
    Vec result;                                                                     \
    _Pragma("GCC ivdep") for (int l = 0; l < kLanes; ++l) result[l] = (expression); \
    return result;                                                                  \
  }()

// The wheels' speeds at t_end, for their leak rates k.
Vec Wheels(Vec k, double t_end) {
  double cosines[kBuckets], sines[kBuckets];
  for (int i = 0; i < kBuckets; ++i) sincos(kPitch * i, &sines[i], &cosines[i]);
  Vec m[kBuckets] = {}, t = {}, top = Vec{} + kBuckets / 2;
  // `offset` is the angle within its sector, and m = m(0) + m'(0) phi(t).
  Series offset = {}, omega = {}, s = {}, c = {}, phi = {};
  omega[0] += 0.1, c[0] += 1, phi[1] += 1;
  for (int n = 1; n < kOrder; ++n) phi[n + 1] = -k * phi[n] / (n + 1);
  for (bool running = true; running;) {
    Vec a0 = {}, b0 = {}, w0 = {};
    for (int i = 0; i < kBuckets; ++i) a0 += m[i] * cosines[i], b0 += m[i] * sines[i], w0 += m[i];
    const Vec a1 = kInflow * EACH(cosines[int(top[l])]) - k * a0, w1 = kInflow - k * w0;
    const Vec b1 = kInflow * EACH(sines[int(top[l])]) - k * b0, over_inertia = 1 / (1 + w0);
    Series lever;
#pragma GCC unroll 16
    for (int n = 0; n < kOrder; ++n) {
      const double over = 1.0 / (n + 1);
      Vec moment = a0 * s[n] + b0 * c[n], load = {}, ds = {}, dc = {};
      lever[n] = a1 * s[n] + b1 * c[n];
#pragma GCC unroll 16
      for (int j = 0; j <= n; ++j) {
        moment += phi[n - j] * lever[j], load += phi[n + 1 - j] * omega[j];
        ds += omega[j] * c[n - j], dc += omega[j] * s[n - j];
      }
      omega[n + 1] = (-(2 * omega[n] + moment) * over - w1 * load) * over_inertia;
      offset[n + 1] = omega[n] * over, s[n + 1] = ds * over, c[n + 1] = -dc * over;
    }
    // The step at which the terms of order 8 reach the tolerance: three square roots.
    const Vec size =
        EACH(std::max({std::abs(omega[8][l]), std::abs(s[8][l]), std::abs(c[8][l]), 1e-12}));
    Vec h = EACH(std::min(std::sqrt(std::sqrt(std::sqrt(kTolerance / size[l]))), t_end - t[l]));
    Vec side = {}, exit = h;
    for (int j = 8; j >= 1; --j) {
      const Vec there = At(offset, h * (j / 8.0));
      side = EACH(std::abs(there[l]) > kPitch / 2 ? std::copysign(1.0, there[l]) : side[l]);
      exit = EACH(std::abs(there[l]) > kPitch / 2 ? h[l] * (j / 8.0) : exit[l]);
    }
    for (int j = 0; j < 5; ++j) {
      const Vec next = exit - (At(offset, exit) - side * (kPitch / 2)) / At(omega, exit);
      exit = EACH(std::min(std::max(next[l], 0.0), h[l]));
    }
    h = EACH(side[l] != 0 ? exit[l] : h[l]);
    const Vec growth = At(phi, h);
    for (int i = 0; i < kBuckets; ++i)
      m[i] += (EACH(top[l] == i ? kInflow : 0.0) - k * m[i]) * growth;
    offset[0] = At(offset, h) - side * kPitch;
    omega[0] = At(omega, h), s[0] = At(s, h), c[0] = At(c, h);
    top -= side;
    top = EACH(top[l] < 0 ? kBuckets - 1.0 : top[l] == kBuckets ? 0.0 : top[l]);
    t = EACH(h[l] == t_end - t[l] ? t_end : t[l] + h[l]);
    running = false;
    for (int l = 0; l < kLanes; ++l) running |= t[l] < t_end;
  }
  return omega[0];
}

}  // namespace

int main(int argc, char** argv) {
  static double speeds[kWheels];
  const auto sweep = [](double t_end) {
    for (int first = 0; first < kWheels; first += kLanes) {
      const Vec last = Wheels(EACH(0.06 + 0.08 * (first + l) / (kWheels - 1)), t_end);
      for (int l = 0; l < kLanes; ++l) speeds[first + l] = last[l];
    }
    asm volatile("" : : "r"(speeds) : "memory");  // So that no sweep is optimised away.
  };
  const int runs = argc > 1 ? std::atoi(argv[1]) : 0;
  const double seconds = runs > 0 ? LeastSeconds([&] { sweep(5000); }, runs) : 0;
  sweep(40);
  std::printf(R"({"solve_seconds": %g, "omega_at_40": )", seconds);
  for (int i = 0; i < kWheels; ++i) std::printf("%c%.17g", i == 0 ? '[' : ',', speeds[i]);
  std::puts("]}");
}
