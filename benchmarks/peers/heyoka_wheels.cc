// Times 256 waterwheels, with leak rates from 0.06 to 0.14, in heyoka's batch mode with events.
//
//   heyoka_wheels ORDER RUNS
//
// The model and its guards are those of `wheel_lumped` in heyoka_peer.cc. One JSON line is printed:
// solve_seconds is the least of RUNS sweeps of 5,000 time units, final states only, and omega_at_40
// has each wheel's speed at t = 40.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <heyoka/heyoka.hpp>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.h"

namespace hy = heyoka;
namespace kw = heyoka::kw;

int main(int argc, char** argv) try {
  using Integrator = hy::taylor_adaptive_batch<double>;
  using std::numbers::pi;
  if (argc != 3) throw std::invalid_argument("usage: heyoka_wheels ORDER RUNS");
  constexpr int kWheels = 256, kBuckets = 20;
  constexpr double kInflow = 0.5, kGamma = 2, kPitch = 2 * pi / kBuckets, kGap = 1e-10;
  // Several vectors in a batch hide latency.
  const unsigned width = hy::recommended_simd_size<double>() * 2;

  // par[0] and par[1] bound the top bucket's angles, par[2] and par[3] are the inflows' moments,
  // and par[4] is the leak rate.
  const auto [omega, angle, a, b, w] = hy::make_vars("omega", "angle", "a", "b", "w");
  const hy::expression water_rate = kInflow - hy::par[4] * w;
  const hy::expression moment = sin(angle) * a + cos(angle) * b;
  double cosines[kBuckets], sines[kBuckets];
  for (int i = 0; i < kBuckets; ++i) sincos(i * kPitch, &sines[i], &cosines[i]);
  std::vector<int> cells(width);
  const auto enter = [&](Integrator& ta, unsigned lane, int cell) {
    double* const par = ta.get_pars_data() + lane;
    const int top = (kBuckets - cell % kBuckets) % kBuckets;
    cells[lane] = cell;
    par[0] = pi + (cell - 0.5) * kPitch - kGap, par[width] = pi + (cell + 0.5) * kPitch + kGap;
    par[2 * width] = kInflow * cosines[top], par[3 * width] = kInflow * sines[top];
  };
  const auto guard = [&](int bound, int turn) {
    const auto cross = [&, turn](Integrator& ta, int, std::uint32_t lane) {
      enter(ta, lane, cells[lane] + turn);
      return true;
    };
    return hy::t_event_batch<double>(angle - hy::par[bound], kw::callback = cross,
                                     kw::cooldown = 0.0, kw::direction = hy::event_direction(turn));
  };
  // heyoka derives its order, ceil(1 - ln(tol)/2), from the tolerance.
  Integrator ta({{omega, (-kGamma * omega - moment - omega * water_rate) / (1.0 + w)},
                 {angle, omega},
                 {a, hy::par[2] - hy::par[4] * a},
                 {b, hy::par[3] - hy::par[4] * b},
                 {w, water_rate}},
                std::vector<double>(5 * width), width,
                kw::t_events = std::vector{guard(0, -1), guard(1, +1)},
                kw::tol = std::exp(3.0 - 2 * std::stoi(argv[1])), kw::fast_math = true,
                kw::force_avx512 = true);

  std::vector<double> speeds(kWheels), left(width);
  const auto sweep = [&](double t_end) {
    for (unsigned first = 0; first < kWheels; first += width) {
      double* const y = ta.get_state_data();
      ta.set_time(0.0);
      ta.reset_cooldowns();
      std::fill_n(y, 5 * width, 0.0);
      for (unsigned i = 0; i < width; ++i) {
        y[i] = 0.1;
        ta.get_pars_data()[4 * width + i] = 0.06 + 0.08 * (first + i) / (kWheels - 1);
        enter(ta, i, -kBuckets / 2);
      }
      for (bool running = true; running;) {  // Leaner than propagate_until.
        const double* const t = ta.get_time_data();
        running = false;
        for (unsigned i = 0; i < width; ++i) {
          left[i] = std::max(0.0, t_end - t[i]);
          running |= left[i] > 0;
        }
        if (running) ta.step(left);
      }
      for (unsigned i = 0; i < width; ++i) {
        if (!(std::abs(y[width + i] - pi - cells[i] * kPitch) <= kPitch / 2 + 2 * kGap))
          throw std::runtime_error("a crossing was lost");
        speeds[first + i] = y[i];
      }
    }
  };
  const int runs = std::stoi(argv[2]);
  const double seconds = runs > 0 ? LeastSeconds([&] { sweep(5000); }, runs) : 0;
  sweep(40);
  fmt::println(R"({{"solve_seconds": {}, "omega_at_40": {}}})", seconds, speeds);
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
