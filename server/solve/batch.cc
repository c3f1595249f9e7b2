#include "server/solve/batch.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "server/solve/problem.h"
#include "server/solve/start.h"
#include "server/solve/stopwatch.h"

namespace malkus::solve {
namespace {

// A block of rows that stays in the CPU's second cache.
constexpr std::size_t kValuesPerBlock = 8192;

}  // namespace

class Batch::Impl {
 public:
  Impl(Plan plan, codegen::Cache& cache)
      : plan_(std::move(plan)),
        cache_(cache),
        system_(std::make_shared<model::System>(*plan_.system)),
        structure_(std::make_shared<const codegen::Structure>(
            codegen::StructureOf(*system_, plan_.options.t_start))),
        rows_(ColumnCount(*system_),
              std::max<std::size_t>(1, kValuesPerBlock / ColumnCount(*system_))) {
    const auto shapes = [&](const Varied& each) {
      return std::ranges::count(structure_->shaping_parameters, each.parameter) > 0;
    };
    if (std::ranges::any_of(plan_.varied, shapes)) structure_ = nullptr;
  }

  void Start(std::size_t runs, std::vector<double> values) {
    values_ = std::move(values);
    waiting_.resize(runs);
    std::iota(waiting_.begin(), waiting_.end(), 0);
  }

  Run::Progress Advance(Observer& observer, Clock::time_point deadline) {
    const Stopwatch stopwatch(solve_seconds_);
    while (!waiting_.empty()) {
      if (AdvanceFirst(observer, deadline) == Run::Progress::kNeedsCompilation) {
        return Run::Progress::kNeedsCompilation;
      }
      if (!waiting_.empty() && Clock::now() >= deadline) return Run::Progress::kPaused;
    }
    return Run::Progress::kFinished;
  }

  void Compile() {
    const Stopwatch stopwatch(compile_seconds_);
    cache_hit_ = false;
    run_->Compile();
  }

  std::size_t column_count() const { return rows_.columns(); }
  bool cache_hit() const { return cache_hit_; }
  double& compile_seconds() { return compile_seconds_; }
  double solve_seconds() const { return solve_seconds_; }

 private:
  Run::Progress AdvanceFirst(Observer& observer, Clock::time_point deadline) {
    const std::size_t number = waiting_.front();
    if (run_ == nullptr) {
      const double* value = values_.data() + number * plan_.varied.size();
      for (const auto& [parameter, element] : plan_.varied) {
        system_->parameters[parameter].values[element] = *value++;
      }
      auto run = Run::Create(system_, plan_.options, cache_, structure_);
      if (!run.ok()) {
        const Failure failure{plan_.options.t_start, "", std::string(run.status().message())};
        waiting_.pop_front();
        observer.End(number, {}, &failure);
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
  std::shared_ptr<model::System> system_;                // With the values of the run under way.
  std::shared_ptr<const codegen::Structure> structure_;  // Null if it differs from run to run.
  Rows rows_;
  std::vector<double> values_;
  std::deque<std::size_t> waiting_;
  std::unique_ptr<Run> run_;  // Of the first that waits.
  bool cache_hit_ = true;
  double compile_seconds_ = 0;
  double solve_seconds_ = 0;
};

absl::StatusOr<std::unique_ptr<Batch>> Batch::Create(Plan plan, codegen::Cache& cache) {
  const Clock::time_point begun = Clock::now();
  if (const auto grid = GridOf(plan.options, plan.options.t_start); !grid.ok()) {
    return grid.status();
  }
  auto impl = std::make_unique<Impl>(std::move(plan), cache);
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
void Batch::Compile() { impl_->Compile(); }
std::size_t Batch::column_count() const { return impl_->column_count(); }
std::size_t Batch::lanes() const { return 1; }
bool Batch::cache_hit() const { return impl_->cache_hit(); }
double Batch::compile_seconds() const { return impl_->compile_seconds(); }
double Batch::solve_seconds() const { return impl_->solve_seconds(); }

}  // namespace malkus::solve
