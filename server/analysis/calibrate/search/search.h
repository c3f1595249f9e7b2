#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

struct SearchOptions {
  std::vector<bool> fixed;    // For each quantity, or empty. Those keep their values.
  std::optional<int> starts;  // By default, as many as it takes to be sure.
  std::uint64_t seed = 0;
  int most_trials = 300;  // Of one descent.
  // Sees each better fit of a search, and the share of the starts that are done. Any worker calls
  // it.
  std::function<void(const Fit&, double fraction)> watch;
};

struct Optimum {
  Fit fit;  // Weighed by its likelihood.
  int starts = 1;
  int hits = 1;                  // The starts that ended here.
  std::vector<VectorXd> equals;  // Where those ended.
  std::vector<double> scores;    // Each search's negative log-posterior, best first.
};

// The likeliest values, from a fit as Evaluate() gives it.
//
// Each start is a descent on the whole record. Unless that leaves only noise, a growing horizon is
// tried too. The result does not depend on the number of workers.
Optimum Search(Simulator& simulator, const Fit& guess, const SearchOptions& options);

// For a problem whose model fails at the guess, and whose quantities all have `draws`. Evaluates it
// at the first draw that will do. False if it finds none.
bool EvaluateAtDraw(Simulator& simulator, std::uint64_t seed, Fit& fit);

}  // namespace malkus::calibrate
