#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/state/options.h"

namespace malkus::identify {

// Limits on the ratio of two standard deviations, and on Wasserstein's distance in deviations.
struct Closeness {
  double ratio;
  double distance;
  double ratio_for_drift;  // By how much the ratio's limit widens with the distance's.
};
// Two runs on one chaotic attractor, of some dozen cycles each, differ by less.
inline constexpr Closeness kAgreeing = {1.2, 0.25, 0.5};
// Runs that differ by more are on other attractors: rest lies 0.8 from any Gaussian.
inline constexpr Closeness kResembling = {2, 0.75, 0};

// What simulating a fit shows.
struct Evidence {
  // Forecasts of rows that their coefficients were not fitted to. A horizon is the median time
  // until the error passes 20 % of the signal's spread.
  struct Forecasts {
    int count = 0;
    double horizon = 0;
    bool lower_bound = false;  // Most were still right where the rows ended.
    double persistence = 0;    // The horizon of the forecast that nothing changes.
    bool held_out = true;      // False if some had to use coefficients fitted to their own rows.
  };
  struct State {
    double noise = 0;   // As a share of the column's standard deviation.
    double spread = 0;  // That of all the fitted rows, less the noise.
    double data_mean = 0;
    double data_std = 0;  // Less the noise.
    double mean = 0;
    double std = 0;
    double distance = 0;  // Wasserstein's, over the spread.
    double drift = 0;     // That distance between the first and second halves of the data.

    // Whether the run's statistics lie within those limits of the data's. The limits widen with the
    // drift, since the data cannot pin a distribution down better than their own halves agree.
    bool IsWithin(const Closeness& limits) const;
    bool Agrees() const { return IsWithin(kAgreeing); }
    // The larger standard deviation over the smaller. Their difference is measured against half
    // of the spread at least, since the ratio of two dying ripples means nothing.
    double Ratio() const;
  };

  // Whether any state has enough noise to move a start off the true solution.
  bool IsNoisy() const;

  Forecasts forecasts;
  // Runs from several starts to the end of the data, and as far beyond it if the data are steady.
  int runs = 0;
  int failed_within_data = 0;
  int failed_beyond_data = 0;
  std::optional<solve::Failure> failure;  // The first, within the data if any was.
  // Runs from starts all over the data's range, and the first start from which one failed.
  int other_starts = 0;
  int failed_from_other_starts = 0;
  std::vector<double> bad_start;
  std::vector<State> states;  // The measured ones.
  // Of the states whose swing dies away or builds up, the one whose last quarter agrees least.
  std::optional<std::pair<int, State>> ending;
  bool has_statistics = false;  // Whether any run lasted.
  double seconds_per_time = 0;  // What the solver needed for a unit of time, in the median run.
  // The latest time from which a trajectory was compared, if chance decides runs from its start.
  std::optional<double> late_start;

  // The opening of the first run, from that row of the samples, for each state.
  std::size_t first_row = 0;
  std::vector<std::vector<double>> opening;
};

inline constexpr std::size_t kOpeningRows = 5000;  // More than a plot can show.
// From this share of its standard deviation on, a state counts as noise.
inline constexpr double kMostlyNoise = 0.8;

// For the forecasts, each trajectory is cut in quarters, and the fit's terms are refitted to three
// and simulated over the fourth. The long runs use the fit as it is.
Evidence Validate(const Samples& samples, const Library& library, Regression& fit,
                  codegen::Cache& cache, base::Executor& executor);

// The same for pieces of the samples that the fit has not seen, which need no refitting.
Evidence ValidateOnOtherRows(const Samples& samples, std::span<const Piece> pieces,
                             const Library& library, const Regression& fit, codegen::Cache& cache,
                             base::Executor& executor);

}  // namespace malkus::identify
