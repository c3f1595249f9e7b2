#include "server/engine/solve/run/run.h"

#include <utility>

#include "server/engine/solve/run/blocks.h"
#include "server/engine/solve/run/coupling.h"
#include "server/engine/solve/run/followed_run.h"
#include "server/engine/solve/run/lumped_run.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {
namespace {

// Nothing if the run is better left as it is.
std::optional<engine::Values> ValuesToLumpBy(const engine::System& system,
                                             const RunOptions& options) {
  if (options.checkpoint || !engine::MayLump(system)) return std::nullopt;
  if (IndependentCopies(system) > 0) return std::nullopt;  // Blocks gain more.
  engine::Values values = options.values;
  if (system.seed_parameter >= 0) values.SetSeed(system, options.seed);
  return values;
}

}  // namespace

std::shared_ptr<const engine::System> LumpedFor(const engine::System& system,
                                                const RunOptions& options) {
  const std::optional<engine::Values> values = ValuesToLumpBy(system, options);
  return values ? engine::Lump(system, *values, {}, options.t_start) : nullptr;
}

absl::StatusOr<std::unique_ptr<Run>> Run::Create(
    std::shared_ptr<const engine::System> system, const RunOptions& options, codegen::Cache& cache,
    std::shared_ptr<const codegen::Structure> structure) {
  std::unique_ptr<Run> run(new Run);
  absl::StatusOr<Start> start;
  {
    const Stopwatch stopwatch(run->compile_seconds_);
    start = StartOf(*system, options);
    if (!start.ok()) return start.status();
    if (!HasRecordingEvents(*system)) run->row_count_ = start->grid.last_row + 1 - start->first_row;
    run->problem_ =
        std::make_unique<Problem>(std::move(system), start->grid, options, std::move(structure));
    run->impl_ = RunInBlocks(*run->problem_, options, *start, cache);
    if (run->impl_ == nullptr) {
      run->impl_ =
          std::make_unique<Stepper>(*run->problem_, options.solver, *std::move(start), cache);
    }
  }
  return run;
}

absl::StatusOr<std::unique_ptr<Run>> Run::CreateLumped(std::shared_ptr<const engine::System> system,
                                                       std::shared_ptr<const engine::System> lumped,
                                                       const RunOptions& options,
                                                       codegen::Cache& cache) {
  std::unique_ptr<Run> run(new Run);
  absl::StatusOr<Start> start = StartOf(*lumped, options);
  if (!start.ok()) return Create(std::move(system), options, cache);  // For its own message.
  const Stopwatch stopwatch(run->compile_seconds_);
  if (!HasRecordingEvents(*system)) run->row_count_ = start->grid.last_row + 1;
  run->problem_ = std::make_unique<Problem>(std::move(lumped), start->grid, options);
  run->impl_ = ExplainedAsWritten(
      std::make_unique<Stepper>(*run->problem_, options.solver, *std::move(start), cache),
      std::move(system), options, cache);
  return run;
}

std::unique_ptr<Run> Run::CreateFollowed(std::shared_ptr<const engine::System> system,
                                         const RunOptions& options, codegen::Cache& cache) {
  const std::optional<engine::Values> values = ValuesToLumpBy(*system, options);
  if (!values) return nullptr;
  std::unique_ptr<Run> run(new Run);
  const Stopwatch stopwatch(run->compile_seconds_);  // It ends first.
  const absl::StatusOr<Start> start = StartOf(*system, options);
  std::optional<engine::Followed> both = engine::LumpAndFollow(*system, *values, options.t_start);
  std::unique_ptr<RunImpl> impl =
      both && start.ok() ? RunFollowed(*std::move(both), options, cache) : nullptr;
  if (impl == nullptr) return nullptr;
  run->row_count_ = start->grid.last_row + 1;
  run->problem_ = std::make_unique<Problem>(system, start->grid, options);
  run->impl_ = ExplainedAsWritten(std::move(impl), std::move(system), options, cache);
  return run;
}

Run::Run() = default;
Run::~Run() = default;

Run::Progress Run::Advance(Rows& rows, Clock::time_point deadline) {
  const Stopwatch stopwatch(solve_seconds_);
  return impl_->Advance(rows, deadline);
}

void Run::Compile() {
  const Stopwatch stopwatch(compile_seconds_);
  impl_->Compile();
}

std::size_t Run::column_count() const { return ColumnCount(problem_->system()); }
double Run::t() const { return problem_->grid().t_start + impl_->elapsed(); }
const Failure& Run::failure() const { return impl_->failure(); }

Statistics Run::statistics() const {
  Statistics statistics = impl_->statistics();
  statistics.compile_seconds = compile_seconds_;
  statistics.solve_seconds = solve_seconds_;
  return statistics;
}

Checkpoint Run::Save() const { return impl_->Save(); }

}  // namespace malkus::solve
