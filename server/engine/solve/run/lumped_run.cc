#include "server/engine/solve/run/lumped_run.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {
namespace {

// Steps times elements. So many take about a second.
constexpr std::int64_t kMostWorkToExplain = 1 << 28;
// Two runs that fail within this share of their time fail for one reason.
constexpr double kSameFailure = 1e-3;

// A failure is best explained by an element, or by a formula as it was written. So the system as
// written is run once more, for the message alone, unless that would take long.
class LumpedRun final : public RunImpl {
 public:
  LumpedRun(std::unique_ptr<RunImpl> lumped, std::shared_ptr<const engine::System> written,
            RunOptions options, codegen::Cache& cache)
      : lumped_(std::move(lumped)),
        written_(std::move(written)),
        options_(std::move(options)),
        cache_(cache) {}

  Run::Progress Advance(Rows& rows, Clock::time_point deadline) override {
    if (!has_failed_) {
      const Run::Progress progress = lumped_->Advance(rows, deadline);
      if (progress != Run::Progress::kFailed) return progress;
      failure_ = lumped_->failure();
      has_failed_ = true;
      BeginRepeat();
    }
    return repeat_ ? Repeat(deadline) : Run::Progress::kFailed;
  }

  void Compile() override {
    repeat_ ? repeat_->Compile() : lumped_->Compile();
    if (!repeat_) failure_ = lumped_->failure();
  }

  double elapsed() const override { return lumped_->elapsed(); }
  const Failure& failure() const override { return failure_; }
  Statistics statistics() const override { return lumped_->statistics(); }
  Checkpoint Save() override { return lumped_->Save(); }

 private:
  void BeginRepeat() {
    int longest = 1;
    for (expr::NodeId id = 0; id < written_->graph.node_count(); ++id) {
      if (written_->graph[id].varies) longest = std::max(longest, written_->graph.size(id));
    }
    most_steps_ = kMostWorkToExplain / longest;
    if (statistics().steps > most_steps_) return;
    absl::StatusOr<Start> start = StartOf(*written_, options_);
    if (!start.ok()) return;
    problem_.emplace(written_, start->grid, options_);
    repeat_.emplace(*problem_, options_.solver, *std::move(start), cache_);
    unwanted_.emplace(ColumnCount(*written_), 1);
  }

  // Turn by turn, so that the clock has no say in the message.
  Run::Progress Repeat(Clock::time_point deadline) {
    while (!repeat_->has_failed() && !repeat_->has_finished() &&
           repeat_->elapsed() <= (1 + kSameFailure) * elapsed() && --most_steps_ >= 0) {
      if (repeat_->has_row()) {
        unwanted_->Clear();
        repeat_->WriteRows(*unwanted_);
      } else if (!repeat_->TakeTurn()) {
        ++most_steps_;
        return Run::Progress::kNeedsCompilation;
      }
      if (Clock::now() >= deadline) return Run::Progress::kPaused;
    }
    if (repeat_->has_failed() && repeat_->has_point() && !repeat_->failure().of_server &&
        std::abs(repeat_->elapsed() - elapsed()) <= kSameFailure * elapsed()) {
      failure_ = {failure_.t, repeat_->failure().path, repeat_->failure().cause};
    }
    repeat_.reset();
    return Run::Progress::kFailed;
  }

  std::unique_ptr<RunImpl> lumped_;
  bool has_failed_ = false;
  Failure failure_;
  std::shared_ptr<const engine::System> written_;
  RunOptions options_;
  codegen::Cache& cache_;
  std::optional<Problem> problem_;
  std::optional<Stepper> repeat_;
  std::optional<Rows> unwanted_;
  std::int64_t most_steps_ = 0;
};

}  // namespace

std::unique_ptr<RunImpl> ExplainedAsWritten(std::unique_ptr<RunImpl> lumped,
                                            std::shared_ptr<const engine::System> written,
                                            const RunOptions& options, codegen::Cache& cache) {
  return std::make_unique<LumpedRun>(std::move(lumped), std::move(written), options, cache);
}

}  // namespace malkus::solve
