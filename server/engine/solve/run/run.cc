#include "server/engine/solve/run/run.h"

#include <utility>

#include "server/engine/solve/run/blocks.h"
#include "server/engine/solve/run/lumped_run.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {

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
  run->impl_ = RunLumped(*run->problem_, *std::move(start), std::move(system), options, cache);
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
