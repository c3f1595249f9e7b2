#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/solve/live/live_time.h"
#include "server/engine/solve/run/run.h"
#include "server/engine/solve/state/instant.h"
#include "server/engine/system/jump.h"

namespace malkus::solve {

// A run with no end, which is given its steps one by one, and new values between them.
//
// In one run whose inputs change at a time, the events and ticks of that time see the new values.
// But a step's last row shows what they did with the old ones. So if the next step brings new
// values, the run goes back to before them and repeats the instant. At the start it starts again.
class LiveRun {
 public:
  struct Step {
    // Any other than the present one must have the same variables, held values, delays and columns.
    std::shared_ptr<const engine::System> system;
    const engine::Values& values;
    std::span<const int> changed;  // The parameters that have new values.
    std::vector<engine::Jump> jumps;
    double duration = 0;
    std::optional<double> until;  // In its place.
  };

  // As Run::Create(), but `t_end` and `times` do not count, and `dt` has no default. `more` goes
  // with the options' checkpoint. The first Advance() gives the row of the start.
  static absl::StatusOr<std::unique_ptr<LiveRun>> Create(
      std::shared_ptr<const engine::System> system, RunOptions options, LiveCheckpoint more,
      codegen::Cache& cache);
  ~LiveRun();

  // After kFinished: sets the next step, for Advance() to take. After an error nothing has changed.
  absl::Status Begin(Step step);
  // As in Run, up to the step's end, where there is always a row.
  Run::Progress Advance(Rows& rows, Clock::time_point deadline);
  void Compile();
  // Moves the end of the step under way to the time reached.
  void CutShort();

  // Whether the time has yet to move, so that new values count as given from the start.
  bool is_at_start() const { return more_.starts.has_value(); }
  bool has_stopped() const;
  double t() const;
  const Failure& failure() const;
  Statistics statistics() const;

  // After kFinished.
  std::pair<Checkpoint, LiveCheckpoint> Save();

 private:
  struct Leg;
  // What Advance() does to the stepper first, once that stands at the start of the step.
  struct Change {
    bool retunes = false;
    bool steers = false;
    bool repeats = false;
    std::optional<Instant> back_to;
    std::vector<engine::Jump> jumps;
  };

  LiveRun(RunOptions options, const LiveTime& time, codegen::Cache& cache);

  // A stepper from the checkpoint, or else from the start, with a grid that reaches past `time`.
  absl::StatusOr<std::unique_ptr<Leg>> NewLeg(const Step& step, const LiveTime& time,
                                              std::optional<Checkpoint> checkpoint,
                                              std::span<const double> starts);
  bool KeepsStructure(const Step& step) const;
  absl::Status StartAgain(const Step& step, const LiveTime& time);
  absl::Status GoOn(Step& step, const LiveTime& time);
  void Apply(Change change);

  RunOptions options_;
  LiveTime time_;
  codegen::Cache& cache_;
  std::unique_ptr<Leg> leg_;
  LiveCheckpoint more_;
  std::optional<Change> change_;
  std::optional<std::int64_t> events_before_repeat_;  // During a step of no length that repeats.
  Statistics totals_;                                 // Beside the present leg's.
};

}  // namespace malkus::solve
