#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "server/analysis/lyapunov/meter.h"
#include "server/analysis/sweep/parcel.h"
#include "server/analysis/sweep/plan.h"
#include "server/engine/solve/batch/batch.h"
#include "server/io/convert/range_watch.h"

namespace malkus::sweep {

// Sums over runs.
struct Totals {
  solve::Statistics statistics;
  std::uint64_t ended = 0;
  std::uint64_t failed = 0;
};

// Turns blocks of runs into results, in order and a slice at a time. One thread at a time may use
// it.
class Runner final : private solve::Batch::Observer {
 public:
  // What to call next. The last two cannot be sliced.
  enum class Need : std::uint8_t { kStart, kAdvance, kPrepare, kCompile };

  // The cache must outlive the runner.
  Runner(std::shared_ptr<const Plan> plan, codegen::Cache& cache);

  Need need() const { return need_; }
  void Start(const Runs& block);
  void Advance(std::chrono::steady_clock::time_point deadline);
  // Gets ready for the shape of the next run. Values that make no model fail only their run.
  absl::Status Prepare(const v1::SweepRequest& request, const base::Limits& limits);
  absl::Status Compile();

  // Gets ready for runs of that shape, and gives the number that it will do at once.
  absl::StatusOr<std::size_t> Learn(Shape shape);

  // The results that have come next in order since the last call.
  std::vector<Parcel> TakeParcels() { return std::exchange(parcels_, {}); }
  const Totals& totals() const { return totals_; }

 private:
  struct Solver {
    Shape shape;
    std::unique_ptr<solve::Batch> batch;
    convert::RangeWatch watch;                         // That has seen no rows.
    std::shared_ptr<const lyapunov::Subject> subject;  // If exponents are wanted.
    std::size_t row_width = 0;                         // With the watch's columns.
  };
  // What takes the rows of a run that is under way. It then serves another.
  struct Tally {
    Reducer reducer;
    convert::RangeWatch watch;
  };
  struct Outcome {
    std::unique_ptr<Tally> tally;
    // Null for a plain result, whose statistics are in statistics_. A message would cost a short
    // run as much as its steps.
    std::unique_ptr<v1::RunResult> message;
    bool ended = false;
    bool stopped = false;

    v1::RunResult& result() {
      if (message == nullptr) message = std::make_unique<v1::RunResult>();
      return *message;
    }
  };

  void Add(std::size_t run, const solve::Rows& rows) override;
  void Forget(std::size_t run) override;
  void AddReduced(std::size_t run, solve::Outputs outputs) override;
  void End(std::size_t run, const solve::Statistics& statistics,
           const solve::Failure* failure) override;

  Tally& TallyOf(std::size_t run);
  std::span<double> ValuesOf(std::size_t position);
  // Starts the next runs that share a shape. False if that has not been learnt.
  bool StartStretch();
  // Finds the exponents of the stretch's runs that have not ended, which it then concludes.
  solve::Run::Progress Measure(std::chrono::steady_clock::time_point deadline);
  void Conclude(std::size_t position, const solve::Failure* failure);
  void Publish();
  // Publishes the plain results that come next.
  void PublishPlain();

  const std::shared_ptr<const Plan> plan_;
  codegen::Cache& cache_;
  std::deque<Solver> solvers_;  // The newest is first.
  Need need_ = Need::kStart;

  // Positions count within the block.
  Runs block_;
  std::vector<double> values_;
  std::vector<double> statistics_;  // Of the plain results.
  std::vector<Outcome> outcomes_;
  solve::Batch* batch_ = nullptr;   // Has the runs from stretch_ up to started_, if any are left.
  const Solver* solver_ = nullptr;  // Of that batch.
  bool batch_has_finished_ = false;
  std::unique_ptr<lyapunov::Meter> meter_;  // Of the run at measured_.
  std::size_t measured_ = 0;
  std::size_t stretch_ = 0;
  std::size_t started_ = 0;
  std::size_t published_ = 0;

  std::vector<std::unique_ptr<Tally>> spare_tallies_;
  std::vector<Parcel> parcels_;
  Totals totals_;
};

}  // namespace malkus::sweep
