#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

inline double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double LeastSeconds(auto run, int runs = 7) {
  double best = INFINITY;
  for (int i = 0; i < runs; ++i) {
    const double start = Now();
    run();
    best = std::min(best, Now() - start);
  }
  return best;
}
