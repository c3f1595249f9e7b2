#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/solve/run/run.h"

namespace malkus::codegen::lanes {
class Reducer;
}

namespace malkus::solve {

// A run's output o is first[o*stride].
struct Outputs {
  const double* first = nullptr;
  std::size_t stride = 0;

  double operator[](std::size_t output) const { return first[output * stride]; }
  Outputs From(std::size_t output) const { return {first + output * stride, stride}; }
};

// Runs of one system that differ only in some of its parameters' values, start values among them.
// They are advanced a slice at a time, as a Run is, and small models several at once in SIMD lanes.
// No bit of a run's result depends on the slicing, or on which runs share its batch.
class Batch {
 public:
  using Outputs = solve::Outputs;

  struct Plan {
    std::shared_ptr<const engine::System> system;
    RunOptions options;
    std::vector<int> varied;  // Scalar parameters.
    // Which rows the observer needs. It may be given others as well.
    std::optional<double> rows_from;  // Those at or after this time.
    bool last_row_only = false;
    // If there is one, runs in lanes give it just those rows, and the observer gets its outputs.
    std::shared_ptr<const codegen::lanes::Reducer> reducer;
    // Runs go one at a time, in order, and each gives the bits of a Run.
    bool one_by_one = false;
  };

  // Runs are numbered from 0 within Start(). Several may be under way at once.
  class Observer {
   public:
    // The run's next rows.
    virtual void Add(std::size_t run, const Rows& rows) = 0;
    // The run starts again, so its rows so far are void.
    virtual void Forget(std::size_t run) = 0;
    // In place of all its rows, unless it stopped before `rows_from`.
    virtual void AddReduced(std::size_t run, Outputs outputs) = 0;
    // `failure` is null if it succeeded. Start values that make no sense are a failure at t_start.
    // The statistics have no times.
    virtual void End(std::size_t run, const Statistics& statistics, const Failure* failure) = 0;

   protected:
    ~Observer() = default;
  };

  // INVALID_ARGUMENT for options that make no sense. The cache must outlive the batch.
  static absl::StatusOr<std::unique_ptr<Batch>> Create(Plan plan, codegen::Cache& cache);
  virtual ~Batch() = default;

  // Begins `runs` runs, once the earlier ones have ended. `values` holds those of Plan::varied, run
  // after run. Create() costs far more than this, and lanes need about 64 runs to stay full.
  virtual void Start(std::size_t runs, std::vector<double> values) = 0;

  // kFinished once every run has ended. Never kFailed.
  virtual Run::Progress Advance(Observer& observer, Clock::time_point deadline) = 0;
  // As for a Run. An error is the fault of no run, and the batch is then of no more use.
  virtual absl::Status Compile() = 0;

  // How many runs go at once.
  virtual std::size_t lanes() const = 0;
};

}  // namespace malkus::solve
