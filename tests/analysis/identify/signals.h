#pragma once

// Data with known equations, for the tests of each stage.

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/regress/library.h"

namespace malkus::identify {

using Point = std::vector<double>;

// One trajectory of the states x, y, z, as many as `at` gives. `jitter` is a share of the step.
inline Samples Sample(std::size_t rows, double dt, const std::function<Point(double)>& at,
                      double jitter = 0) {
  Samples samples{.sources = {"data"}, .pieces = {{0, rows}}};
  for (std::size_t i = 0; i < rows; ++i) {
    const auto place = static_cast<double>(i);
    samples.t.push_back(dt * (place + jitter * std::sin(place * place)));
    const Point values = at(samples.t.back());
    samples.x.resize(values.size());
    for (std::size_t v = 0; v < values.size(); ++v) samples.x[v].push_back(values[v]);
  }
  samples.states = static_cast<int>(samples.x.size());
  for (int v = 0; v < samples.states; ++v) samples.names.emplace_back(1, 'x' + v);
  return samples;
}

// By classical Runge-Kutta, in steps of at most 0.01.
inline Samples Integrate(std::size_t rows, double dt, Point x,
                         const std::function<Point(double, const Point&)>& rates) {
  const int steps = static_cast<int>(std::ceil(dt / 0.01));
  const double h = dt / steps;
  return Sample(rows, dt, [&](double t) {
    const Point row = x;
    for (int step = 0; step < steps; ++step, t += h) {
      const Point from = x;
      Point k(x.size());
      for (const auto& [node, weight] : {std::pair{0.0, 1}, {0.5, 2}, {0.5, 2}, {1.0, 1}}) {
        Point stage = from;
        for (std::size_t v = 0; v < x.size(); ++v) stage[v] += node * h * k[v];
        k = rates(t + node * h, stage);
        for (std::size_t v = 0; v < x.size(); ++v) x[v] += h * weight * k[v] / 6;
      }
    }
    return row;
  });
}

// x' = y and y' = -x, with 63 rows a period.
inline Samples Circle(std::size_t rows) {
  return Sample(rows, 0.1, [](double t) { return Point{std::sin(t), std::cos(t)}; });
}

// x' = y and y' = -x - 0.1 y.
inline Samples Spiral(std::size_t rows) {
  return Integrate(rows, 0.05, {1, 0},
                   [](double, const Point& p) { return Point{p[1], -p[0] - 0.1 * p[1]}; });
}

inline Samples WithNoise(Samples samples, Noise noise, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  for (std::vector<double>& column : samples.x) {
    for (double& value : column) value += noise.At(value) * normal(random);
  }
  return samples;
}

inline Library Polynomials(const Samples& samples, int degree) {
  return Library::Create({.degree = degree}, samples, /*prune=*/false).value();
}

// The names of the terms in use, parted by blanks.
inline std::string TermsOf(const Library& library, const std::vector<double>& coefficients) {
  std::string names;
  for (int term = 0; term < library.size(); ++term) {
    if (coefficients[term] != 0) names += (names.empty() ? "" : " ") + library[term].name;
  }
  return names;
}

}  // namespace malkus::identify
