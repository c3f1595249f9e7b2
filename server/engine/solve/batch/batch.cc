#include "server/engine/solve/batch/batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "server/engine/solve/batch/lanes.h"
#include "server/engine/solve/run/start.h"

namespace malkus::solve {
namespace {

// A round in lanes takes about a microsecond.
constexpr int kRoundsBetweenClockReadings = 64;

// A row that nobody needs may still hold the NaN that fails its run.
std::int64_t FirstRowNeeded(const Batch::Plan& plan, const Problem& problem) {
  const Grid& grid = problem.grid();
  if (codegen::ColumnsMayBeUndefined(problem.structure())) return 0;
  if (plan.last_row_only) return grid.last_row;
  const double from = std::min(plan.rows_from.value_or(grid.t_start) - grid.t_start, grid.span);
  // One row early, since the times since the start round in another way.
  return from > 0 ? std::max<std::int64_t>(0, grid.RowsBefore(from) - 1) : 0;
}

// Each lane has a seat for a run. Where lanes cannot serve there is one seat, whose run never
// leaves its Run.
class SeatedBatch final : public Batch, private Lanes::Host {
 public:
  SeatedBatch(Plan plan, const Grid& grid, codegen::Cache& cache)
      : plan_(std::move(plan)),
        cache_(cache),
        problem_(plan_.system, grid, plan_.options),
        rows_(Rows::Holding(kValuesInCache, ColumnCount(*plan_.system), grid.last_row + 1)) {
    const auto shapes = [&](const Varied& each) {
      return std::ranges::count(problem_.structure().shaping_parameters, each.parameter) > 0;
    };
    const RunOptions& options = plan_.options;
    shares_structure_ = std::ranges::none_of(plan_.varied, shapes);
    const bool fits = shares_structure_ && !plan_.one_by_one && options.solver != Solver::kCvode &&
                      !options.checkpoint && grid.span > 0 && !HasRecordingEvents(*plan_.system) &&
                      codegen::FitsInLanes(problem_.structure(), TaylorOrderFor(options.rtol));
    seats_.resize(fits ? Lanes::kCount : 1);
    free_.resize(seats_.size());
    std::iota(free_.rbegin(), free_.rend(), 0);
  }

  void Start(std::size_t runs, std::vector<double> values) override {
    values_ = std::move(values);
    runs_ = runs;
    next_run_ = 0;
  }

  // Lanes step only when no seat is empty or with its Run, which keeps them full.
  Run::Progress Advance(Observer& observer, Clock::time_point deadline) override {
    observer_ = &observer;
    if (awaits_lanes() && !MakeLanes(cache_.Find(problem_.structure(), LanesVariant()))) {
      return Run::Progress::kNeedsCompilation;
    }
    for (int rounds = 0; next_run_ < runs_ || free_.size() < seats_.size(); ++rounds) {
      if (rounds >= kRoundsBetweenClockReadings) {
        if (Clock::now() >= deadline) return Run::Progress::kPaused;
        rounds = 0;
      }
      if (!alone_.empty()) {
        if (!AdvanceAlone(alone_.back(), deadline)) return Run::Progress::kNeedsCompilation;
        rounds = kRoundsBetweenClockReadings;
      } else if (next_run_ < runs_ && !free_.empty()) {
        SeatNextRun();
      } else {
        lanes_->Round();
      }
    }
    return Run::Progress::kFinished;
  }

  absl::Status Compile() override {
    if (awaits_lanes()) {
      auto program = cache_.Get(problem_.structure(), LanesVariant());
      if (program.ok()) MakeLanes(*program);
      return program.status();
    }
    Run& run = *seats_[alone_.back()].run;
    run.Compile();
    return run.failure().of_server ? absl::InternalError(run.failure().cause) : absl::OkStatus();
  }

  std::size_t lanes() const override { return seats_.size(); }

 private:
  struct Seat {
    std::size_t number = 0;
    std::unique_ptr<Run> run;  // Made when it is first needed.
    bool is_handed_over = false;
  };

  bool awaits_lanes() const { return seats_.size() > 1 && !lanes_; }

  std::span<const double> ValuesOf(std::size_t run) const {
    return std::span(values_).subspan(run * plan_.varied.size(), plan_.varied.size());
  }

  codegen::Variant LanesVariant() const {
    codegen::Variant variant{.taylor_order = TaylorOrderFor(problem_.rtol()),
                             .in_lanes = true,
                             .relative = problem_.relative()};
    for (const Varied& each : plan_.varied) variant.varied.push_back(each.parameter);
    return variant;
  }

  bool MakeLanes(std::shared_ptr<const codegen::Program> program) {
    if (program == nullptr) return false;
    lanes_.emplace(std::move(program), problem_, plan_.varied, FirstRowNeeded(plan_, problem_),
                   static_cast<Lanes::Host&>(*this));
    return true;
  }

  void SeatNextRun() {
    const int seat = free_.back();
    free_.pop_back();
    seats_[seat] = {.number = next_run_++};
    if (!lanes_ || !lanes_->Begin(seat, ValuesOf(seats_[seat].number))) Yield(seat);
  }

  // False if the Run needs code.
  bool AdvanceAlone(int index, Clock::time_point deadline) {
    using enum Run::Progress;
    Seat& seat = seats_[index];
    if (seat.run == nullptr && !MakeRun(index)) return true;
    Run& run = *seat.run;
    if (lanes_ && !seat.is_handed_over && !lanes_->HandTo(run, index)) return false;
    seat.is_handed_over = true;
    rows_.Clear();
    const Run::Progress progress = run.Advance(rows_, deadline);
    if (rows_.count() > 0) Add(index, rows_);
    if (progress == kFinished || progress == kFailed) {
      alone_.pop_back();
      End(index, run.t(), run.statistics(), progress == kFailed ? &run.failure() : nullptr);
    } else if (progress == kPaused && lanes_ && lanes_->TakeFrom(run, index)) {
      alone_.pop_back();
    }
    return progress != kNeedsCompilation;
  }

  // Ends the run if its values make no sense.
  bool MakeRun(int index) {
    SetVaried(plan_.varied, ValuesOf(seats_[index].number), problem_);
    plan_.options.values = problem_.values();
    auto run = Run::Create(plan_.system, plan_.options, cache_,
                           shares_structure_ ? problem_.shared_structure() : nullptr);
    if (run.ok()) {
      seats_[index].run = *std::move(run);
      return true;
    }
    const Failure failure{plan_.options.t_start, "", std::string(run.status().message())};
    alone_.pop_back();
    End(index, failure.t, {}, &failure);
    return false;
  }

  void End(int index, double t, Statistics statistics, const Failure* failure) {
    statistics.compile_seconds = statistics.solve_seconds = 0;
    if (lanes_) lanes_->Complete(index, t, statistics);
    observer_->End(seats_[index].number, statistics, failure);
    seats_[index].run = nullptr;
    free_.push_back(index);
  }

  void Add(int lane, const Rows& rows) override { observer_->Add(seats_[lane].number, rows); }
  void Yield(int lane) override {
    seats_[lane].is_handed_over = false;
    alone_.push_back(lane);
  }
  void Finish(int lane) override {
    const Grid& grid = problem_.grid();
    End(lane, grid.t_end, {.solver = "taylor", .rows = grid.last_row + 1}, nullptr);
  }

  Plan plan_;
  codegen::Cache& cache_;
  Problem problem_;
  bool shares_structure_ = false;  // No varied parameter shapes the code.
  Rows rows_;
  Observer* observer_ = nullptr;
  std::vector<double> values_;
  std::size_t runs_ = 0;
  std::size_t next_run_ = 0;
  std::vector<Seat> seats_;
  std::vector<int> free_;
  std::vector<int> alone_;  // The seats whose Runs have the next step.
  std::optional<Lanes> lanes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Batch>> Batch::Create(Plan plan, codegen::Cache& cache) {
  const absl::StatusOr<Grid> grid = GridOf(*plan.system, plan.options, plan.options.t_start);
  if (!grid.ok()) return grid.status();
  return std::make_unique<SeatedBatch>(std::move(plan), *grid, cache);
}

}  // namespace malkus::solve
