#include "server/engine/solve/batch/batch.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/batch/lane_job.h"
#include "server/engine/solve/run/start.h"

namespace malkus::solve {
namespace {

// A round in lanes takes from a tenth of a microsecond to some.
constexpr int kRoundsOfCall = 256;
constexpr int kCallsBetweenClockReadings = 8;

void DropFirst(std::size_t count, Rows& rows) {
  const Rows all = rows;
  rows.Clear();
  for (std::size_t c = 0; c < all.columns(); ++c)
    std::ranges::copy(all.column(c).subspan(count), rows.end_of_column(c));
  rows.Extend(all.count() - count);
}

// Each lane has a seat for a run. What the lanes cannot do is done by a Run.
class SeatedBatch final : public Batch {
 public:
  SeatedBatch(Plan plan, const Grid& grid, codegen::Cache& cache)
      : plan_(std::move(plan)),
        cache_(cache),
        job_(LaneJob::Of(plan_, grid)),
        rows_(Rows::Holding(kValuesInCache, ColumnCount(*plan_.system), grid.last_row + 1)),
        grid_(grid),
        seats_(job_.has_value() ? codegen::Target::Host().runs_at_once() : 0, kEmpty) {}

  void Start(std::size_t runs, std::vector<double> values) override {
    values_ = std::move(values);
    runs_ = runs;
    next_run_ = 0;
  }

  Run::Progress Advance(Observer& observer, Clock::time_point deadline) override {
    if (awaits_lanes() && !MakeLanes(cache_.Find(job_->structure(), job_->Variant())))
      return Run::Progress::kNeedsCompilation;
    for (int turns = 0; next_run_ < runs_ || seated_ > 0 || !alone_.empty(); ++turns) {
      if (turns >= kCallsBetweenClockReadings) {
        if (Clock::now() >= deadline) return Run::Progress::kPaused;
        turns = 0;
      }
      if (!alone_.empty()) {
        if (!AdvanceAlone(observer, deadline)) return Run::Progress::kNeedsCompilation;
        turns = kCallsBetweenClockReadings;
      } else if (!job_.has_value()) {
        alone_.push_back(next_run_++);
      } else {
        AdvanceLanes(observer);
      }
    }
    return Run::Progress::kFinished;
  }

  absl::Status Compile() override {
    if (awaits_lanes()) {
      auto program = cache_.Get(job_->structure(), job_->Variant());
      if (program.ok()) MakeLanes(*program);
      return program.status();
    }
    run_->Compile();
    return run_->failure().of_server ? absl::InternalError(run_->failure().cause)
                                     : absl::OkStatus();
  }

  std::size_t lanes() const override { return std::max<std::size_t>(seats_.size(), 1); }

 private:
  static constexpr std::size_t kEmpty = SIZE_MAX;

  bool awaits_lanes() const { return job_.has_value() && program_ == nullptr; }

  std::span<const double> ValuesOf(std::size_t run) const {
    return std::span(values_).subspan(run * plan_.varied.size(), plan_.varied.size());
  }
  double& Slot(std::size_t slot, std::size_t lane) const {
    return slots_->data()[slot * seats_.size() + lane];
  }

  bool MakeLanes(std::shared_ptr<const codegen::Program> program) {
    if (program == nullptr) return false;
    program_ = std::move(program);
    uniforms_ = job_->Uniforms(*program_);
    slots_.emplace(program_->lanes->sizes.slots() * std::ssize(seats_));
    for (std::size_t lane = 0; lane < seats_.size(); ++lane)
      Slot(program_->lanes->sizes.first_state(), lane) =
          static_cast<double>(codegen::Status::kEnded);
    return true;
  }

  void Seat(std::size_t lane) {
    const codegen::Routine::Sizes& sizes = program_->lanes->sizes;
    seats_[lane] = next_run_++;
    ++seated_;
    for (std::size_t i = 0; const double value : ValuesOf(seats_[lane])) Slot(i++, lane) = value;
    Slot(sizes.inputs + codegen::lanes::Report::kSteps, lane) = 0;
    Slot(sizes.inputs + job_->report().reduced, lane) = 0;
    for (int i = sizes.first_state(); i < sizes.slots(); ++i) Slot(i, lane) = 0;
  }

  void AdvanceLanes(Observer& observer) {
    const codegen::Routine::Sizes& sizes = program_->lanes->sizes;
    for (std::size_t lane = 0; lane < seats_.size() && next_run_ < runs_; ++lane) {
      if (seats_[lane] == kEmpty) Seat(lane);
    }
    program_->lanes->kernel(slots_->data(), uniforms_.data(), kRoundsOfCall);
    for (std::size_t lane = 0; lane < seats_.size(); ++lane) {
      const std::size_t run = seats_[lane];
      if (run == kEmpty) continue;
      const Outputs outputs{&Slot(sizes.inputs, lane), seats_.size()};
      if (Slot(sizes.first_state(), lane) != static_cast<double>(codegen::Status::kEnded)) {
        if (job_->DeliverIfFull(run, outputs, observer))
          Slot(sizes.inputs + job_->report().reduced, lane) = 0;
        continue;
      }
      seats_[lane] = kEmpty;
      --seated_;
      if (job_->Deliver(run, outputs, observer)) continue;
      observer.Forget(run);
      alone_.push_back(run);
    }
  }

  // Null if a varied value shapes the code, or if a Run may find arrays to lump.
  std::shared_ptr<const codegen::Structure> SharedStructure() {
    if (structure_) return *structure_;
    const Problem problem(plan_.system, grid_, plan_.options);
    const codegen::Structure& own = problem.structure();
    bool is_shared =
        std::ranges::find_first_of(plan_.varied, own.shaping_parameters) == plan_.varied.end();
    for (expr::NodeId id = 0; id < own.graph.node_count(); ++id)
      is_shared = is_shared && !(own.graph[id].varies && own.graph[id].op == expr::Op::kSum);
    return structure_.emplace(is_shared ? problem.shared_structure() : nullptr);
  }

  RunOptions OptionsOf(std::size_t run) const {
    RunOptions options = plan_.options;
    for (std::size_t i = 0; const double value : ValuesOf(run))
      options.values.Set(*plan_.system, plan_.varied[i++])[0] = value;
    return options;
  }

  // A run's values may prompt a rewrite that the others do without, as where they make a
  // singularity removable. If it fails for lack of that, it starts again with its own structure.
  bool StartsAgain(std::size_t run) {
    if (own_structure_ != nullptr || SharedStructure() == nullptr) return false;
    own_structure_ = Problem(plan_.system, grid_, OptionsOf(run)).shared_structure();
    return own_structure_->key != SharedStructure()->key;
  }

  // False if the Run needs code.
  bool AdvanceAlone(Observer& observer, Clock::time_point deadline) {
    using enum Run::Progress;
    const std::size_t number = alone_.front();
    if (run_ == nullptr) {
      const RunOptions options = OptionsOf(number);
      auto run = Run::Create(plan_.system, options, cache_,
                             own_structure_ != nullptr ? own_structure_ : SharedStructure());
      if (!run.ok()) {
        const Failure failure{options.t_start, "", std::string(run.status().message())};
        alone_.pop_front();
        observer.End(number, {}, &failure);
        return true;
      }
      run_ = *std::move(run);
    }
    rows_.Clear();
    const Run::Progress progress = run_->Advance(rows_, deadline);
    const std::size_t repeated = std::min(rows_.count(), rows_to_repeat_);
    rows_to_repeat_ -= repeated;
    if (repeated > 0) DropFirst(repeated, rows_);
    if (rows_.count() > 0) observer.Add(number, rows_);
    rows_given_ += rows_.count();
    if (progress != kFinished && progress != kFailed) return progress == kPaused;
    const std::unique_ptr<Run> run = std::move(run_);
    if (progress == kFailed && StartsAgain(number)) {
      rows_to_repeat_ = rows_given_;
      return true;
    }
    own_structure_ = nullptr;
    rows_given_ = rows_to_repeat_ = 0;
    Statistics statistics = run->statistics();
    statistics.compile_seconds = statistics.solve_seconds = 0;
    alone_.pop_front();
    observer.End(number, statistics, progress == kFailed ? &run->failure() : nullptr);
    return true;
  }

  Plan plan_;
  codegen::Cache& cache_;
  std::optional<LaneJob> job_;
  Rows rows_;
  Grid grid_;
  std::optional<std::shared_ptr<const codegen::Structure>> structure_;
  std::vector<double> values_;
  std::size_t runs_ = 0;
  std::size_t next_run_ = 0;

  std::vector<std::size_t> seats_;  // The run in each lane.
  std::size_t seated_ = 0;
  std::shared_ptr<const codegen::Program> program_;
  std::vector<double> uniforms_;
  std::optional<AlignedBuffer> slots_;

  std::deque<std::size_t> alone_;                            // The runs that wait for a Run,
  std::unique_ptr<Run> run_;                                 // and that of the first.
  std::shared_ptr<const codegen::Structure> own_structure_;  // Once it has failed without.
  std::size_t rows_given_ = 0;                               // To the observer.
  std::size_t rows_to_repeat_ = 0;                           // Of those, in its second attempt.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Batch>> Batch::Create(Plan plan, codegen::Cache& cache) {
  const absl::StatusOr<Grid> grid = GridOf(*plan.system, plan.options, plan.options.t_start);
  if (!grid.ok()) return grid.status();
  return std::make_unique<SeatedBatch>(std::move(plan), *grid, cache);
}

}  // namespace malkus::solve
