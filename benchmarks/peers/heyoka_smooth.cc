// Times heyoka on the models without switches in benchmarks/models, on one thread.
//
//   heyoka_smooth arenstorf|pleiades|lorenz96|kuramoto ORDER unrolled|compact|reference
//
// The equations are written as an expert would: each pair of stars and each link of the ring is
// computed once. A run stores 101 rows of every state. One JSON line is printed: compile_seconds is
// one cold build, solve_seconds the least of 7 runs, and `rows` the whole table, row by row.
// `reference` is one compact run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <heyoka/heyoka.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.h"

namespace {

namespace hy = heyoka;
namespace kw = heyoka::kw;
using hy::expression;

constexpr int kIntervals = 100;

struct Model {
  std::vector<std::pair<expression, expression>> system;
  std::vector<double> start;
  double t_end = 0;
};

std::vector<expression> Variables(const char* name, int count) {
  std::vector<expression> variables;
  for (int i = 0; i < count; ++i) variables.emplace_back(fmt::format("{}{}", name, i));
  return variables;
}

Model Arenstorf() {
  constexpr double kMu = 0.012277471;
  const auto [x, y, vx, vy] = hy::make_vars("x", "y", "vx", "vy");
  const expression to_earth = x + kMu, to_moon = x - (1 - kMu), y2 = pow(y, 2.0);
  const expression earth = (1 - kMu) * pow(pow(to_earth, 2.0) + y2, -1.5);
  const expression moon = kMu * pow(pow(to_moon, 2.0) + y2, -1.5);
  return {{{x, vx},
           {y, vy},
           {vx, x + 2.0 * vy - earth * to_earth - moon * to_moon},
           {vy, y - 2.0 * vx - (earth + moon) * y}},
          {0.994, 0, 0, -2.0015851063790825},
          17};
}

Model Pleiades() {
  constexpr int kStars = 7;
  const auto q = Variables("q", 2 * kStars), v = Variables("v", 2 * kStars);
  std::vector<std::vector<expression>> pulls(2 * kStars);
  for (int i = 0; i < kStars; ++i) {
    for (int j = 0; j < i; ++j) {
      const expression d[] = {q[j] - q[i], q[kStars + j] - q[kStars + i]};
      const expression per_cube = pow(hy::sum({pow(d[0], 2.0), pow(d[1], 2.0)}), -1.5);
      for (const int axis : {0, 1}) {
        const expression pull = d[axis] * per_cube;
        pulls[axis * kStars + i].push_back((j + 1.0) * pull);
        pulls[axis * kStars + j].push_back(-(i + 1.0) * pull);
      }
    }
  }
  Model model{.start = {3, 3, -1, -3, 2, -2,   2,    3, -3, 2, 0,     0, -4, 4,
                        0, 0, 0,  0,  0, 1.75, -1.5, 0, 0,  0, -1.25, 1, 0,  0},
              .t_end = 3};
  for (int i = 0; i < 2 * kStars; ++i) model.system.emplace_back(q[i], v[i]);
  for (int i = 0; i < 2 * kStars; ++i) model.system.emplace_back(v[i], sum(pulls[i]));
  return model;
}

Model Lorenz96() {
  constexpr int kSites = 1000;
  const auto x = Variables("x", kSites);
  const auto at = [&](int i) { return x[(i + kSites) % kSites]; };
  Model model{.t_end = 100};
  for (int i = 0; i < kSites; ++i) {
    model.system.emplace_back(x[i], (at(i + 1) - at(i - 2)) * at(i - 1) - x[i] + 8.0);
    model.start.push_back(2 + 3 * std::sin(i * i));
  }
  return model;
}

Model Kuramoto() {
  constexpr int kOscillators = 500;
  const auto theta = Variables("theta", kOscillators);
  const auto link = [&](int i) { return sin(theta[(i + 1) % kOscillators] - theta[i]); };
  Model model{.t_end = 200};
  for (int i = 0; i < kOscillators; ++i) {
    const expression torque = link(i) - link((i + kOscillators - 1) % kOscillators);
    model.system.emplace_back(theta[i], std::sin(i * i) + 0.6 * torque);
    model.start.push_back(3 * std::cos(i * i));
  }
  return model;
}

// Fills the rows from each step's polynomials, which is faster than propagate_grid.
void Record(hy::taylor_adaptive<double>& ta, const Model& model, std::vector<double>& rows) {
  ta.set_time(0);
  std::ranges::copy(model.start, ta.get_state_data());
  const auto states = std::ssize(model.start);
  const int terms = static_cast<int>(ta.get_order()) + 1;
  const double dt = model.t_end / kIntervals;
  for (int row = 0; row <= kIntervals;) {
    const double start = ta.get_time();
    if (std::get<0>(ta.step(/*write_tc=*/true)) == hy::taylor_outcome::err_nf_state)
      throw std::runtime_error("the state is not finite");
    const double* const c = ta.get_tc().data();
    for (; row <= kIntervals && row * dt < ta.get_time(); ++row) {
      for (int i = 0; i < states; ++i) {
        double y = 0;
        for (int k = terms - 1; k >= 0; --k) y = y * (row * dt - start) + c[i * terms + k];
        rows[row * states + i] = y;
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::invalid_argument usage(
      "usage: heyoka_smooth arenstorf|pleiades|lorenz96|kuramoto ORDER unrolled|compact|reference");
  if (argc != 4) throw usage;
  const std::string name = argv[1];
  const std::string mode = argv[3];
  hy::llvm_state::set_memcache_limit(0);
  const double start = Now();
  const Model model = name == "arenstorf"  ? Arenstorf()
                      : name == "pleiades" ? Pleiades()
                      : name == "lorenz96" ? Lorenz96()
                      : name == "kuramoto" ? Kuramoto()
                                           : throw usage;
  // heyoka derives its order, ceil(1 - ln(tol)/2), from the tolerance.
  hy::taylor_adaptive<double> ta(model.system, model.start,
                                 kw::tol = std::exp(3.0 - 2 * std::stoi(argv[2])),
                                 kw::fast_math = true, kw::force_avx512 = true,
                                 kw::compact_mode = mode != "unrolled", kw::parjit = false);
  const double compile_seconds = Now() - start;
  std::vector<double> rows((kIntervals + 1) * model.start.size());
  const double solve_seconds =
      LeastSeconds([&] { Record(ta, model, rows); }, mode == "reference" ? 1 : 7);
  fmt::println(R"({{"compile_seconds": {}, "solve_seconds": {}, "rows": {}}})", compile_seconds,
               solve_seconds, rows);
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
