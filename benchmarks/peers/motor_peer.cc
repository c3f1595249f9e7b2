// sampled_motor.yaml as a loop written by hand, with RK4: motor_peer STEPS TICKS.
// STEPS is the number in each half of a period, since the delay is 2.5 periods.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "timing.h"

namespace {

constexpr double kPeriod = 0.01;

// The speed at every `stride`th tick.
std::vector<double> Run(int steps, int ticks, int stride) {
  std::vector<double> speeds;
  std::array<double, 4> commands{};  // The newest first.
  double i = 0;
  double w = 0;
  double total = 0;
  const double h = kPeriod / 2 / steps;
  const auto rates = [](double v, double i, double w) {
    return std::array{(v - 2 * i - 0.1 * w) * (1 / 0.02), (0.1 * i - 1e-4 * w) * (1 / 1e-3)};
  };
  for (int tick = 0; tick <= ticks; ++tick) {
    if (tick % stride == 0) speeds.push_back(w);
    const double error = 50 - 0.5 * std::floor(w / 0.5 + 0.5);
    const double wanted = 0.3 * error + total;
    commands = {std::clamp(wanted, -12.0, 12.0), commands[0], commands[1], commands[2]};
    if (std::abs(wanted) < 12) total += kPeriod * 4 * error;
    for (const double v : {commands[3], commands[2]}) {
      for (int step = 0; step < steps; ++step) {
        const auto a = rates(v, i, w);
        const auto b = rates(v, i + h / 2 * a[0], w + h / 2 * a[1]);
        const auto c = rates(v, i + h / 2 * b[0], w + h / 2 * b[1]);
        const auto d = rates(v, i + h * c[0], w + h * c[1]);
        i += h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0]);
        w += h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1]);
      }
    }
  }
  return speeds;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const int steps = std::atoi(arguments[1]);
  const int ticks = std::atoi(arguments[2]);
  std::vector<double> speeds;
  const double seconds = LeastSeconds([&] { speeds = Run(steps, ticks, ticks / 100); }, 3);
  std::printf("{\"solve_seconds\": %.9f, \"w\": [", seconds);
  for (std::size_t k = 0; k < speeds.size(); ++k)
    std::printf("%s%.17g", k == 0 ? "" : ", ", speeds[k]);
  std::printf("]}\n");
}
