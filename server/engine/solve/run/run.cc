#include "server/engine/solve/run/run.h"

#include <utility>

#include "server/engine/solve/run/blocks.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/run/stepper.h"
#include "server/engine/solve/state/stopwatch.h"

namespace malkus::solve {

struct Run::Impl {
  Problem problem;
  std::int64_t row_count = 0;
  std::unique_ptr<Driver> driver;
  double compile_seconds = 0;
  double solve_seconds = 0;
};

absl::StatusOr<std::unique_ptr<Run>> Run::Create(
    std::shared_ptr<const engine::System> system, const RunOptions& options, codegen::Cache& cache,
    std::shared_ptr<const codegen::Structure> structure) {
  const Clock::time_point begun = Clock::now();
  absl::StatusOr<Start> start = StartOf(*system, options);
  if (!start.ok()) return start.status();
  std::unique_ptr<Impl> impl(new Impl{
      .problem = {std::move(system), start->grid, options.rtol, options.atol, std::move(structure)},
      .row_count = start->grid.last_row + 1 - start->first_row});
  impl->driver = RunInBlocks(impl->problem, options, *start, cache);
  if (impl->driver == nullptr) {
    impl->driver =
        std::make_unique<Stepper>(impl->problem, options.solver, *std::move(start), cache);
  }
  impl->compile_seconds = std::chrono::duration<double>(Clock::now() - begun).count();
  return std::unique_ptr<Run>(new Run(std::move(impl)));
}

Run::Run(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Run::~Run() = default;

Run::Progress Run::Advance(Rows& rows, Clock::time_point deadline) {
  const Stopwatch stopwatch(impl_->solve_seconds);
  return impl_->driver->Advance(rows, deadline);
}

void Run::Compile() {
  const Stopwatch stopwatch(impl_->compile_seconds);
  impl_->driver->Compile();
}

std::size_t Run::column_count() const { return ColumnCount(impl_->problem.system()); }
std::int64_t Run::row_count() const { return impl_->row_count; }
double Run::t() const { return impl_->problem.grid().t_start + impl_->driver->elapsed(); }
const Failure& Run::failure() const { return impl_->driver->failure(); }

Statistics Run::statistics() const {
  Statistics statistics = impl_->driver->statistics();
  statistics.compile_seconds = impl_->compile_seconds;
  statistics.solve_seconds = impl_->solve_seconds;
  return statistics;
}

Checkpoint Run::Save() const { return impl_->driver->Save(); }

}  // namespace malkus::solve
