#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/solve/run/run.h"

namespace malkus::solve {

// Runs of one system that differ only in some of its parameters' values, start values among them.
// They are advanced a slice at a time, as a Run is, and small models several at once in SIMD lanes.
// No bit of a run's result depends on the slicing, or on which runs share its batch.
class Batch {
 public:
  // One number of System::parameters.
  struct Varied {
    int parameter = 0;
    std::size_t element = 0;
  };

  struct Plan {
    std::shared_ptr<const engine::System> system;
    RunOptions options;
    std::vector<Varied> varied;
    // Which rows the observer needs. It may be given others as well.
    std::optional<double> rows_from;  // Those at or after this time.
    bool last_row_only = false;
    // Runs go one at a time, in order, and are never begun again. Each gives the bits of a Run.
    bool one_by_one = false;
  };

  // Runs are numbered from 0 within Start(). Several may be under way at once.
  class Observer {
   public:
    // The run's next rows.
    virtual void Add(std::size_t run, const Rows& rows) = 0;
    // The run begins again, by a slower method, so its rows so far are void.
    virtual void Restart(std::size_t run) = 0;
    // `failure` is null if it succeeded. Start values that make no sense are a failure at t_start.
    virtual void End(std::size_t run, const Statistics& statistics, const Failure* failure) = 0;

   protected:
    ~Observer() = default;
  };

  // INVALID_ARGUMENT for options that make no sense. The cache must outlive the batch.
  static absl::StatusOr<std::unique_ptr<Batch>> Create(Plan plan, codegen::Cache& cache);
  ~Batch();

  // Begins `runs` runs, once the earlier ones have ended. `values` holds those of Plan::varied, run
  // after run. Create() costs far more than this, and lanes need about 64 runs to stay full.
  void Start(std::size_t runs, std::vector<double> values);

  // kFinished once every run has ended. Never kFailed.
  Run::Progress Advance(Observer& observer, std::chrono::steady_clock::time_point deadline =
                                                std::chrono::steady_clock::time_point::max());
  // As for a Run. An error is the fault of no run, and the batch is then of no more use.
  absl::Status Compile();

  // Counts t.
  std::size_t column_count() const;
  // How many runs go at once.
  std::size_t lanes() const;
  // Over all runs so far. The statistics that the observer gets have no times.
  bool cache_hit() const;
  double compile_seconds() const;
  double solve_seconds() const;

 private:
  class Impl;
  explicit Batch(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace malkus::solve
