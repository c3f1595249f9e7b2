#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/solve/state/stopwatch.h"
#include "server/engine/system/system.h"

namespace malkus::solve {

class Problem;
class RunImpl;

// A worker's turn. It is long enough to make the cost of a turn, a few microseconds, small, and
// short enough that nobody waits for it.
inline constexpr std::chrono::milliseconds kSlice{1};

// The form of a system that is quicker for a run with these options, or null: see system/lumping.h.
// It depends on their t_start, seed and values.
std::shared_ptr<const engine::System> LumpedFor(const engine::System& system,
                                                const RunOptions& options);

// One simulation, advanced a slice at a time. It owns its state and its values, and shares its
// system and its machine code. How the work is sliced changes no bit of the result. One thread at a
// time may use it. A caller that can block leaves the slicing to Drive(), in driver.h.
class Run {
 public:
  enum class Progress : std::uint8_t {
    kPaused,            // The rows are full, or the deadline has passed.
    kNeedsCompilation,  // Call Compile(). This can happen again midway, as when stiffness sets in.
    kFinished,
    kFailed,  // See failure().
  };

  // INVALID_ARGUMENT for options, start values or a checkpoint that make no sense. Generates no
  // code. The cache must outlive the run. A caller that makes many runs of one system, from one
  // t_start, saves time by giving them its structure.
  static absl::StatusOr<std::unique_ptr<Run>> Create(
      std::shared_ptr<const engine::System> system, const RunOptions& options,
      codegen::Cache& cache, std::shared_ptr<const codegen::Structure> structure = nullptr);
  // The same for a run that cannot Save(), and solves `lumped` in the system's place.
  static absl::StatusOr<std::unique_ptr<Run>> CreateLumped(
      std::shared_ptr<const engine::System> system, std::shared_ptr<const engine::System> lumped,
      const RunOptions& options, codegen::Cache& cache);
  // A lumped run that also has the arrays' elements, for its columns or for Save(). Null if the
  // system has no such form.
  static std::unique_ptr<Run> CreateFollowed(std::shared_ptr<const engine::System> system,
                                             const RunOptions& options, codegen::Cache& cache);
  ~Run();

  // Appends to `rows`, which has column_count() columns. Rows may be added whatever is returned.
  Progress Advance(Rows& rows, Clock::time_point deadline = Clock::time_point::max());

  // Generates the code that Advance() asked for. It cannot be sliced, so it belongs on a thread
  // of its own. If it fails, so does the next Advance().
  void Compile();

  // Counts t, and each element of an array.
  std::size_t column_count() const;
  // The rows that the run gives unless it stops or fails. 0 if a condition decides that.
  std::int64_t row_count() const { return row_count_; }
  // The time reached.
  double t() const;
  const Failure& failure() const;
  Statistics statistics() const;

  // After kFinished: the place from which a later run continues.
  Checkpoint Save() const;

 private:
  Run();

  std::unique_ptr<Problem> problem_;
  std::unique_ptr<RunImpl> impl_;
  std::int64_t row_count_ = 0;
  double compile_seconds_ = 0;
  double solve_seconds_ = 0;
};

}  // namespace malkus::solve
