// Times heyoka on the project's benchmark workloads, at its best settings and on one thread.
//
//   heyoka_peer WORKLOAD [N [quick]]
//
//   wheel         examples/waterwheel.yaml with its rates as written: a sine for every bucket
//   wheel_tuned   the same after the angle-sum rewrite: one sine and one cosine
//   wheel_lumped  the buckets replaced by their three sums, which is exact: five states for any N
//   surrogate     examples/published_surrogate.yaml
//   sweep         256 surrogate runs of 500 units in batch mode, final states only
//
// All but sweep store 50,001 rows over 5000 units. The settings favour solve time; `quick` favours
// compile time. One JSON line is printed: compile_seconds is one cold build, solve_seconds the
// least of 7 runs, and error that of the first state at t = 40 (for sweep, in the worst run).
// heyoka scales its tolerance by the largest state, so the wheel's steps are looser, to its
// advantage, once the angle has wandered further than it has at t = 40.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <heyoka/heyoka.hpp>
#include <numbers>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.h"

namespace {

namespace hy = heyoka;
namespace kw = heyoka::kw;
using hy::expression;
using std::numbers::pi;
using Integrator = hy::taylor_adaptive<double>;
using System = std::vector<std::pair<expression, expression>>;

constexpr double kDt = 0.1;
constexpr int kRows = 50001, kRowAt40 = 400;
constexpr int kLanes = 8, kStride = kRows + 2 * kLanes - 1;  // Columns have room to overshoot.
using Vec = double __attribute__((vector_size(8 * kLanes)));

// heyoka derives its order, ceil(1 - ln(tol)/2), from the tolerance and its step size from the
// order, so the order is the real setting. 8 is the lowest with an error near 1e-7 or below.
constexpr int kOrder = 8, kTerms = kOrder + 1;
double ToleranceFor(int order) { return std::exp(3.0 - 2 * order); }

struct Report {  // NaN is printed as null.
  double compile_seconds = NAN, solve_seconds = NAN, error = NAN, switches = NAN, std_omega = NAN;
};

// Standard deviation of the first column over t > 100.
double Deviation(const std::vector<double>& table) {
  const std::span x(table.begin() + 1001, table.begin() + kRows);
  const double mean = std::reduce(x.begin(), x.end()) / x.size();
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size() - mean * mean);
}

void Restart(Integrator& ta, double first_state) {
  ta.set_time(0);
  std::ranges::fill(ta.get_state_range(), 0.0);
  ta.get_state_data()[0] = first_state;
}

// Fills the columns of `table` from each step's polynomials, a vector of rows at a time, which is
// faster than propagate_grid. `series` maps the states' coefficients to the columns'.
template <int Columns>
void Record(Integrator& ta, std::vector<double>& table, auto series) {
  if (ta.get_order() != kOrder) throw std::logic_error("heyoka chose an unexpected order");
  for (int row = 0; row < kRows;) {
    const double start = ta.get_time();
    if (std::get<0>(ta.step(/*write_tc=*/true)) == hy::taylor_outcome::err_nf_state)
      throw std::runtime_error("the state is not finite");
    const int end = std::min<double>(kRows, ta.get_time() / kDt + 1);
    if (row == end) continue;
    const double* c = series(ta.get_tc().data());
    for (; row < end; row += kLanes) {
      const Vec t = (Vec{0, 1, 2, 3, 4, 5, 6, 7} + double(row)) * kDt - start;
      for (int j = 0; j < Columns; ++j) {
        Vec y = {};
        for (int k = kOrder; k >= 0; --k) y = y * t + c[j * kTerms + k];
        std::memcpy(&table[j * kStride + row], &y, sizeof y);
      }
    }
    row = end;
  }
}

enum class Form { kAsWritten, kAngleSum, kLumped };

Report Wheel(Form form, int n, bool quick) {
  constexpr double kInflow = 0.5, kLeak = 0.1, kGamma = 2;
  const bool lumped = form == Form::kLumped;
  const double pitch = 2 * pi / n;
  std::vector<double> cos_c, sin_c;
  for (int i = 0; i < n; ++i)
    cos_c.push_back(std::cos(i * pitch)), sin_c.push_back(std::sin(i * pitch));
  Report report;
  const double start = Now();

  // With c = 2*pi*index/count: a = sum(m*cos c), b = sum(m*sin c), w = sum(m). par[0] and par[1]
  // bound the angles at which the top bucket stays on top; par[2...] are the inflows.
  const auto [omega, angle, a, b, w] = hy::make_vars("omega", "angle", "a", "b", "w");
  System system(2);
  expression water = w, water_rate = kInflow - kLeak * w, moment = sin(angle) * a + cos(angle) * b;
  if (lumped) {
    system.insert(system.end(),
                  {{a, hy::par[2] - kLeak * a}, {b, hy::par[3] - kLeak * b}, {w, water_rate}});
  } else {
    std::vector<expression> m, m_dot, m_sin_theta, m_cos_c, m_sin_c;
    for (int i = 0; i < n; ++i) {
      m.emplace_back(fmt::format("m{}", i));
      m_dot.push_back(hy::par[2 + i] - kLeak * m[i]);
      m_sin_theta.push_back(m[i] * sin(angle + i * pitch));
      m_cos_c.push_back(m[i] * cos_c[i]), m_sin_c.push_back(m[i] * sin_c[i]);
      system.emplace_back(m[i], m_dot[i]);
    }
    const bool plain = form == Form::kAsWritten;
    water = sum(m);
    water_rate = plain ? sum(m_dot) : kInflow - kLeak * water;
    moment = plain ? sum(m_sin_theta) : sin(angle) * sum(m_cos_c) + cos(angle) * sum(m_sin_c);
  }
  system[0] = {omega, (-kGamma * omega - moment - omega * water_rate) / (1.0 + water)};
  system[1] = {angle, omega};

  // Two linear guards that move with the wheel were the fastest formulation. One guard per bucket
  // is slower, and so is cos(N*(angle - pi)/2), which shortens the steps; a single moving guard,
  // quadratic or cosine, silently lost crossings. So do these two unless they stand kGap outside
  // the borders, so that no step starts with a guard at zero. It is far above the angle's
  // rounding, about 1e-14, and far below the error sought.
  constexpr double kGap = 1e-10;
  int cell = 0, top = 0;  // The angle is within pitch/2 of pi + cell*pitch.
  const auto enter = [&](Integrator& ta, int next) {
    double* par = ta.get_pars_data();
    if (!lumped) par[2 + top] = 0;
    cell = next, top = (n - cell % n) % n;
    par[0] = pi + (cell - 0.5) * pitch - kGap, par[1] = pi + (cell + 0.5) * pitch + kGap;
    if (lumped) par[2] = kInflow * cos_c[top], par[3] = kInflow * sin_c[top];
    if (!lumped) par[2 + top] = kInflow;
  };
  const auto guard = [&](int bound, int turn) {
    const auto cross = [&, turn](Integrator& ta, int) {
      enter(ta, cell + turn);
      ++report.switches;
      return true;
    };
    return hy::t_event<double>(angle - hy::par[bound], kw::callback = cross, kw::cooldown = 0.0,
                               kw::direction = hy::event_direction(turn));
  };
  Integrator ta(system, std::vector<double>(system.size()),
                kw::t_events = std::vector{guard(0, -1), guard(1, +1)},
                kw::tol = ToleranceFor(kOrder), kw::fast_math = true, kw::force_avx512 = true,
                kw::slp_vectorize = !quick && !lumped, kw::opt_level = quick ? 1 : 3,
                kw::compact_mode = quick && system.size() > 50);
  // The outputs use the angle-sum form in every workload, so that rows cost heyoka little.
  hy::cfunc<double> centre(
      {(sin(angle) * a + cos(angle) * b) / w, (sin(angle) * b - cos(angle) * a) / w},
      {angle, a, b, w}, kw::fast_math = true, kw::opt_level = 1);
  report.compile_seconds = Now() - start;

  std::vector<double> table(5 * kStride), cm(2 * kStride);  // omega, angle, a, b, w; x_cm, y_cm.
  double columns[5 * kTerms];
  const auto series = [&](const double* c) -> const double* {
    if (lumped) return c;
    static_assert(kOrder == kLanes);  // One vector of coefficients and one more.
    Vec low[3] = {};
    double last[3] = {};
    for (int i = 0; i < n; ++i) {
      const double *m = c + (2 + i) * kTerms, weight[] = {cos_c[i], sin_c[i], 1};
      Vec v;
      std::memcpy(&v, m, sizeof v);
      for (int j = 0; j < 3; ++j) low[j] += weight[j] * v, last[j] += weight[j] * m[kOrder];
    }
    std::copy_n(c, 2 * kTerms, columns);
    for (int j = 0; j < 3; ++j) {
      std::memcpy(columns + (2 + j) * kTerms, &low[j], sizeof(Vec));
      columns[(2 + j) * kTerms + kOrder] = last[j];
    }
    return columns;
  };
  report.solve_seconds = LeastSeconds([&] {
    Restart(ta, 0.1);
    ta.reset_cooldowns();
    report.switches = 0;
    enter(ta, -(n / 2));  // An odd N starts on a border; this is the side that omega > 0 leads to.
    Record<5>(ta, table, series);
    centre(hy::cfunc<double>::out_2d(cm.data(), 2, kStride),
           hy::cfunc<double>::in_2d(&table[kStride], 4, kStride), kw::batch_parallel = false);
    cm[0] = cm[kStride] = 0;  // No water yet.
  });
  // A lost crossing leaves the angle outside its cell for good, and makes the run look fast.
  if (std::abs(ta.get_state()[1] - pi - cell * pitch) > pitch / 2 + 2 * kGap)
    throw std::runtime_error("a crossing was lost");
  // omega(40) from tests/cases/waterwheel.
  const double exact = n == 20    ? -0.443805465548
                       : n == 21  ? 0.623610984618
                       : n == 200 ? -0.46982949431
                                  : NAN;
  report.error = std::abs(table[kRowAt40] - exact);
  report.std_omega = Deviation(table);
  return report;
}

System SurrogateSystem() {
  const auto [x, y, z] = hy::make_vars("x", "y", "z");
  return {{x, -(y + 0.33 * x)}, {y, -(0.1 * y + x * z)}, {z, 0.08 - 0.1 * z + x * y}};
}

// x(40) at machine precision. Call it only after the timed build, which must be the first.
double SurrogateAt40(double x0) {
  static Integrator tight(SurrogateSystem(), std::vector<double>(3));
  Restart(tight, x0);
  tight.propagate_until(40.0);
  return tight.get_state()[0];
}

Report Surrogate(bool quick) {
  Report report;
  const double start = Now();
  Integrator ta(SurrogateSystem(), std::vector<double>(3), kw::tol = ToleranceFor(kOrder),
                kw::fast_math = true, kw::opt_level = quick ? 1 : 3);
  report.compile_seconds = Now() - start;
  std::vector<double> table(3 * kStride);
  report.solve_seconds = LeastSeconds([&] {
    Restart(ta, 0.1);
    Record<3>(ta, table, [](const double* c) { return c; });
  });
  report.error = std::abs(table[kRowAt40] - SurrogateAt40(0.1));
  report.std_omega = Deviation(table);
  return report;
}

Report Sweep(bool quick) {
  constexpr unsigned kRuns = 256;
  const auto x0 = [](unsigned run) { return 0.1 + run / 2560.0; };
  // Several vectors in a batch hide latency. The worst run needs one order more than the first.
  const unsigned width = hy::recommended_simd_size<double>() * (quick ? 1 : 4);
  Report report;
  const double start = Now();
  hy::taylor_adaptive_batch<double> ta(SurrogateSystem(), std::vector<double>(3 * width), width,
                                       kw::tol = ToleranceFor(kOrder + 1), kw::fast_math = true,
                                       kw::force_avx512 = true, kw::opt_level = quick ? 1 : 3);
  report.compile_seconds = Now() - start;
  double last[3][kRuns];
  std::vector<double> left(width);
  const auto run_all = [&](double t_end) {
    for (unsigned first = 0; first < kRuns; first += width) {
      double* y = ta.get_state_data();
      ta.set_time(0.0);
      std::fill_n(y, 3 * width, 0.0);
      for (unsigned i = 0; i < width; ++i) y[i] = x0(first + i);
      for (bool running = true; running;) {  // Leaner than propagate_until.
        const double* t = ta.get_time_data();
        running = false;
        for (unsigned i = 0; i < width; ++i) left[i] = t_end - t[i], running |= left[i] > 0;
        if (running) ta.step(left);
      }
      for (unsigned j = 0; j < 3; ++j) std::copy_n(y + j * width, width, last[j] + first);
    }
  };
  report.solve_seconds = LeastSeconds([&] { run_all(500); });
  run_all(40);
  report.error = 0;
  for (unsigned i = 0; i < kRuns; ++i)
    report.error = std::max(report.error, std::abs(last[0][i] - SurrogateAt40(x0(i))));
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string workload = argc > 1 ? argv[1] : "";
  const int n = argc > 2 ? std::atoi(argv[2]) : 20;
  const bool quick = argc > 3;
  // Turns off the in-memory JIT cache. heyoka 7.9, which __init__.py pins, has none on
  // disk.
  hy::llvm_state::set_memcache_limit(0);
  const std::invalid_argument usage(
      "usage: heyoka_peer wheel|wheel_tuned|wheel_lumped|surrogate|sweep [N [quick]]");
  if (n < 2 || (quick && argv[3] != std::string("quick"))) throw usage;
  const Report r = workload == "wheel"          ? Wheel(Form::kAsWritten, n, quick)
                   : workload == "wheel_tuned"  ? Wheel(Form::kAngleSum, n, quick)
                   : workload == "wheel_lumped" ? Wheel(Form::kLumped, n, quick)
                   : workload == "surrogate"    ? Surrogate(quick)
                   : workload == "sweep"        ? Sweep(quick)
                                                : throw usage;
  const auto json = [](double x) { return std::isnan(x) ? "null" : fmt::format("{:.6g}", x); };
  fmt::println(R"({{"compile_seconds": {}, "solve_seconds": {}, "error": {}, "switches": {}, )"
               R"("std_omega": {}}})",
               json(r.compile_seconds), json(r.solve_seconds), json(r.error), json(r.switches),
               json(r.std_omega));
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
