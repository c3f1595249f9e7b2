#include "server/engine/solve/run/followed_run.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {
namespace {

// The follower is put back once it has strayed by so many tolerances. Each time restarts CVODE.
constexpr double kMostStray = 2;

class FollowedRun final : public RunImpl {
 public:
  FollowedRun(engine::Followed systems, Start leading, Start following, const RunOptions& options,
              codegen::Cache& cache)
      : systems_(std::move(systems)),
        leading_(systems_.leader, leading.grid, options),
        following_(systems_.follower, following.grid, options),
        leader_(leading_, options.solver, std::move(leading), cache),
        follower_(following_, options.solver, std::move(following), cache) {}

  Run::Progress Advance(Rows& rows, Clock::time_point deadline) override {
    while (!leader_.has_failed() && !follower_.has_failed()) {
      if (follower_.has_finished()) return Run::Progress::kFinished;
      if (follower_.has_row() && leader_.has_row()) {
        if (rows.full()) return Run::Progress::kPaused;
        WriteRows(rows);
        continue;
      }
      follower_.HaltAt(leader_.elapsed());
      if (follower_.has_halted() && leader_.has_point()) KeepUp();
      turn_ = follower_.has_halted() || follower_.has_row() ? &leader_ : &follower_;
      if (!turn_->TakeTurn()) return Run::Progress::kNeedsCompilation;
      if (Clock::now() >= deadline) return Run::Progress::kPaused;
    }
    return Run::Progress::kFailed;
  }

  void Compile() override { turn_->Compile(); }
  double elapsed() const override { return follower_.elapsed(); }
  const Failure& failure() const override {
    return (leader_.has_failed() ? leader_ : follower_).failure();
  }

  Statistics statistics() const override {
    Statistics all = leader_.statistics();
    all.rows = follower_.statistics().rows;
    all.cache_hit = all.cache_hit && follower_.statistics().cache_hit;
    return all;
  }

  // The switches are not those of the system as written, which will find its modes afresh.
  Checkpoint Save() override {
    Checkpoint saved{
        .t_start = leading_.grid().t_start, .elapsed = elapsed(), .begun = leader_.Save().begun};
    for (int i = 0; const int home : systems_.homes) {
      const Point& point = (home == i++ ? leader_ : follower_).point();
      const codegen::Block block = point.layout().variables[home];
      std::ranges::copy(point.variable(home), std::back_inserter(saved.state));
      std::copy_n(&point.peaks()[block.offset], block.count(), std::back_inserter(saved.peaks));
    }
    return saved;
  }

 private:
  void KeepUp() {
    const Point& from = leader_.point();
    const Point& to = follower_.point();
    bool has_strayed = false;
    for (std::size_t v = 0; v < systems_.places.size(); ++v) {
      const std::int64_t offset = from.layout().variables[v].offset;
      for (std::int64_t i = 0; const double value : to.variable(systems_.places[v])) {
        has_strayed |= std::abs(value - from.state()[offset + i]) >
                       kMostStray * leading_.Tolerance(from, offset + i);
        ++i;
      }
    }
    if (!has_strayed) return;
    std::vector<engine::Jump> jumps;
    for (std::size_t v = 0; const int place : systems_.places) {
      const std::span<const double> values = from.variable(v++);
      jumps.push_back({false, place, 0, {values.begin(), values.end()}});
    }
    follower_.Jump(std::move(jumps));
  }

  // The follower's step lies within the leader's, which therefore has the same rows due.
  void WriteRows(Rows& rows) {
    const std::size_t first = rows.count();
    follower_.WriteRows(rows);
    if (rows.count() == first) return;
    Rows own(ColumnCount(*systems_.leader), rows.count() - first);
    leader_.WriteRows(own);
    std::size_t to = 1;
    for (std::size_t from = 1; const engine::Named& column : systems_.follower->columns) {
      const int size = systems_.follower->graph.size(column.node);
      if (size == expr::kScalar)
        std::ranges::copy(own.column(from++), rows.end_of_column(to) - own.capacity());
      to += expr::ElementCount(size);
    }
  }

  engine::Followed systems_;
  Problem leading_;
  Problem following_;
  Stepper leader_;
  Stepper follower_;
  Stepper* turn_ = &follower_;  // That had the last.
};

}  // namespace

std::unique_ptr<RunImpl> RunFollowed(engine::Followed systems, const RunOptions& options,
                                     codegen::Cache& cache) {
  absl::StatusOr<Start> leading = StartOf(*systems.leader, options);
  absl::StatusOr<Start> following = StartOf(*systems.follower, options);
  if (!leading.ok() || !following.ok()) return nullptr;
  return std::make_unique<FollowedRun>(std::move(systems), *std::move(leading),
                                       *std::move(following), options, cache);
}

}  // namespace malkus::solve
