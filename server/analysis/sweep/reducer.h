#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "malkus/v1/sweep.pb.h"
#include "server/analysis/sweep/moments.h"
#include "server/analysis/sweep/peaks.h"
#include "server/analysis/sweep/step_response.h"
#include "server/engine/solve/batch/batch.h"

namespace malkus::sweep {

// What is wanted of each run's rows.
struct Reduction {
  std::vector<v1::Statistic> statistics;
  std::optional<double> after;
  std::size_t most_maxima = 0;  // Of each column.
  PeakFinder::Tolerances tolerances{};
  bool with_time = false;  // Time is the first column of the results.
  bool lyapunov = false;   // It is no statistic of a column, and needs no rows.

  bool needs_moments() const;
  // Whether a run's rows must be kept until its last value is known.
  bool needs_step() const;
  bool needs_all_rows() const { return most_maxima > 0 || needs_moments() || needs_step(); }
};

// Reduces the rows of one run.
class Reducer {
 public:
  // `row_width` counts t. The reduction must outlive this.
  Reducer(const Reduction& reduction, std::size_t row_width);

  void Add(const solve::Rows& rows);
  // In place of all rows: the outputs of lane_reducer.h. Returns how many of them it has read.
  std::size_t Take(solve::Outputs outputs);
  // Whether no row was late enough.
  bool empty() const { return empty_; }
  // After the last row. They are as in v1::RunResult.
  std::size_t statistic_count() const { return last_.size() * reduction_.statistics.size(); }
  void WriteStatistics(double* out) const;
  void AddMaxima(v1::RunResult& result);
  // Gets ready for another run, which costs far less than a new reducer.
  void Reset();

 private:
  double Value(v1::Statistic statistic, std::size_t column, const StepResponse& step) const;

  const Reduction& reduction_;
  const std::size_t first_column_;
  bool empty_ = true;
  bool has_taken_ = false;
  std::vector<double> taken_;  // The statistics.
  // For each column of the results, unless they are not needed.
  std::vector<double> last_;
  std::vector<RunningMoments> moments_;
  std::vector<PeakFinder> peaks_;
  std::vector<std::vector<double>> kept_;
  std::vector<double> kept_times_;
};

}  // namespace malkus::sweep
