#include "server/engine/solve/batch/batch.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "server/engine/solve/batch/lanes.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/stopwatch.h"

namespace malkus::solve {
namespace {

// A block of rows that stays in the CPU's second cache.
constexpr std::size_t kValuesPerBlock = 8192;
constexpr int kRoundsBetweenClockReadings = 64;

}  // namespace

class Batch::Impl {
 public:
  Impl(Plan plan, const Grid& grid, codegen::Cache& cache)
      : plan_(std::move(plan)),
        cache_(cache),
        system_(std::make_shared<engine::System>(*plan_.system)),
        structure_(std::make_shared<const codegen::Structure>(
            codegen::StructureOf(*system_, grid.t_start))),
        rows_(ColumnCount(*system_),
              std::max<std::size_t>(1, kValuesPerBlock / ColumnCount(*system_))) {
    const auto shapes = [&](const Varied& each) {
      return std::ranges::count(structure_->shaping_parameters, each.parameter) > 0;
    };
    const RunOptions& options = plan_.options;
    if (std::ranges::any_of(plan_.varied, shapes)) {
      structure_ = nullptr;
    } else if (!plan_.one_by_one && options.solver != Solver::kCvode && !options.checkpoint &&
               grid.span > 0 && codegen::FitsInLanes(*structure_, TaylorOrderFor(options.rtol))) {
      lanes_problem_.emplace(system_, grid, options.rtol, options.atol, structure_);
    }
  }

  void Start(std::size_t runs, std::vector<double> values) {
    values_ = std::move(values);
    waiting_.resize(runs);
    std::iota(waiting_.begin(), waiting_.end(), 0);
    awaits_lanes_ = lanes_problem_.has_value();
  }

  // Lanes go first, and the runs that they give up afterwards.
  Run::Progress Advance(Observer& observer, Clock::time_point deadline) {
    const Stopwatch stopwatch(solve_seconds_);
    if (awaits_lanes_ && !StartLanes()) return Run::Progress::kNeedsCompilation;
    for (int round = 1; lanes_ && !lanes_->finished(); ++round) {
      lanes_->Round(observer);
      if (round % kRoundsBetweenClockReadings == 0 && !lanes_->finished() &&
          Clock::now() >= deadline) {
        return Run::Progress::kPaused;
      }
    }
    while (!waiting_.empty()) {
      if (AdvanceFirst(observer, deadline) == Run::Progress::kNeedsCompilation) {
        return Run::Progress::kNeedsCompilation;
      }
      if (!waiting_.empty() && Clock::now() >= deadline) return Run::Progress::kPaused;
    }
    return Run::Progress::kFinished;
  }

  absl::Status Compile() {
    const Stopwatch stopwatch(compile_seconds_);
    cache_hit_ = false;
    if (!awaits_lanes_) {
      run_->Compile();
      const Failure& failure = run_->failure();
      return failure.of_server ? absl::InternalError(failure.cause) : absl::OkStatus();
    }
    auto program = cache_.Get(*structure_, LanesVariant());
    if (!program.ok()) return program.status();
    MakeLanes(*std::move(program));
    return absl::OkStatus();
  }

  std::size_t lanes() const { return lanes_problem_ ? codegen::kRunsAtOnce : 1; }
  std::size_t column_count() const { return rows_.columns(); }
  bool cache_hit() const { return cache_hit_; }
  double& compile_seconds() { return compile_seconds_; }
  double solve_seconds() const { return solve_seconds_; }

 private:
  void Select(std::size_t run) {
    const double* value = values_.data() + run * plan_.varied.size();
    for (const auto& [parameter, element] : plan_.varied) {
      system_->parameters[parameter].values[element] = *value++;
    }
  }

  codegen::Variant LanesVariant() const {
    codegen::Variant variant{.taylor_order = TaylorOrderFor(plan_.options.rtol),
                             .in_lanes = true,
                             .relative = !plan_.options.atol};
    for (const Varied& each : plan_.varied) variant.varied.push_back(each.parameter);
    return variant;
  }

  // A row that nobody needs may still hold the NaN that fails its run.
  std::int64_t FirstRowInLanes() const {
    const Grid& grid = lanes_problem_->grid();
    if (codegen::ColumnsMayBeUndefined(*structure_)) return 0;
    if (plan_.last_row_only) return grid.last_row;
    const double from = std::min(plan_.rows_from.value_or(grid.t_start) - grid.t_start, grid.span);
    // One row early, since the times since the start round in another way.
    return from > 0 ? std::max<std::int64_t>(0, grid.RowsBefore(from) - 1) : 0;
  }

  void MakeLanes(std::shared_ptr<const codegen::Program> program) {
    lanes_.emplace(std::move(program), *lanes_problem_, FirstRowInLanes(),
                   Lanes::Hooks{.select = [this](std::size_t run) { Select(run); },
                                .give_up = [this](std::size_t run) { waiting_.push_back(run); }});
  }

  // False if their code has yet to be generated.
  bool StartLanes() {
    if (!lanes_) {
      std::shared_ptr<const codegen::Program> program = cache_.Find(*structure_, LanesVariant());
      if (program == nullptr) return false;
      MakeLanes(std::move(program));
    }
    lanes_->Start(std::exchange(waiting_, {}).size());
    awaits_lanes_ = false;
    return true;
  }

  Run::Progress AdvanceFirst(Observer& observer, Clock::time_point deadline) {
    const std::size_t number = waiting_.front();
    if (run_ == nullptr) {
      Select(number);
      auto run = Run::Create(system_, plan_.options, cache_, structure_);
      if (!run.ok()) {
        const Failure failure{plan_.options.t_start, "", std::string(run.status().message())};
        observer.End(number, {}, &failure);
        waiting_.pop_front();
        return Run::Progress::kFailed;
      }
      run_ = *std::move(run);
    }
    rows_.Clear();
    const Run::Progress progress = run_->Advance(rows_, deadline);
    if (rows_.count() > 0) observer.Add(number, rows_);
    if (progress == Run::Progress::kFinished || progress == Run::Progress::kFailed) {
      Statistics statistics = run_->statistics();
      statistics.compile_seconds = statistics.solve_seconds = 0;
      waiting_.pop_front();
      observer.End(number, statistics,
                   progress == Run::Progress::kFailed ? &run_->failure() : nullptr);
      run_ = nullptr;
    }
    return progress;
  }

  Plan plan_;
  codegen::Cache& cache_;
  std::shared_ptr<engine::System> system_;               // With the values of the run under way.
  std::shared_ptr<const codegen::Structure> structure_;  // Null if it differs from run to run.
  Rows rows_;
  std::vector<double> values_;
  std::deque<std::size_t> waiting_;
  std::unique_ptr<Run> run_;              // Of the first that waits.
  std::optional<Problem> lanes_problem_;  // If lanes can serve.
  std::optional<Lanes> lanes_;
  bool awaits_lanes_ = false;  // The runs that wait have not been offered to the lanes.
  bool cache_hit_ = true;
  double compile_seconds_ = 0;
  double solve_seconds_ = 0;
};

absl::StatusOr<std::unique_ptr<Batch>> Batch::Create(Plan plan, codegen::Cache& cache) {
  const Clock::time_point begun = Clock::now();
  const absl::StatusOr<Grid> grid = GridOf(plan.options, plan.options.t_start);
  if (!grid.ok()) return grid.status();
  auto impl = std::make_unique<Impl>(std::move(plan), *grid, cache);
  impl->compile_seconds() = std::chrono::duration<double>(Clock::now() - begun).count();
  return std::unique_ptr<Batch>(new Batch(std::move(impl)));
}

Batch::Batch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Batch::~Batch() = default;

void Batch::Start(std::size_t runs, std::vector<double> values) {
  impl_->Start(runs, std::move(values));
}
Run::Progress Batch::Advance(Observer& observer, Clock::time_point deadline) {
  return impl_->Advance(observer, deadline);
}
absl::Status Batch::Compile() { return impl_->Compile(); }
std::size_t Batch::column_count() const { return impl_->column_count(); }
std::size_t Batch::lanes() const { return impl_->lanes(); }
bool Batch::cache_hit() const { return impl_->cache_hit(); }
double Batch::compile_seconds() const { return impl_->compile_seconds(); }
double Batch::solve_seconds() const { return impl_->solve_seconds(); }

}  // namespace malkus::solve
