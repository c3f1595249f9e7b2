#include "server/engine/solve/run/lumped_run.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/engine/expr/check.h"
#include "server/engine/solve/run/coupling.h"
#include "server/engine/solve/run/stepper.h"
#include "server/engine/system/lumping.h"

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
  LumpedRun(const Problem& lumped, Start start, std::shared_ptr<const engine::System> written,
            RunOptions options, codegen::Cache& cache)
      : lumped_(lumped, options.solver, std::move(start), cache),
        written_(std::move(written)),
        options_(std::move(options)),
        cache_(cache) {}

  Run::Progress Advance(Rows& rows, Clock::time_point deadline) override {
    if (!lumped_.has_failed()) {
      const Run::Progress progress = lumped_.Advance(rows, deadline);
      if (progress != Run::Progress::kFailed) return progress;
      failure_ = lumped_.failure();
      BeginRepeat();
    }
    return repeat_ ? Repeat(deadline) : Run::Progress::kFailed;
  }

  void Compile() override {
    (repeat_ ? *repeat_ : lumped_).Compile();
    if (!repeat_) failure_ = lumped_.failure();
  }

  double elapsed() const override { return lumped_.elapsed(); }
  const Failure& failure() const override { return failure_; }
  Statistics statistics() const override { return lumped_.statistics(); }
  Checkpoint Save() override { expr::InvariantIsBroken(__FILE__, __LINE__, "it is not lumped"); }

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

  Stepper lumped_;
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

std::shared_ptr<const engine::System> LumpedFor(const engine::System& system,
                                                const RunOptions& options) {
  if (options.checkpoint || !engine::MayLump(system)) return nullptr;
  if (IndependentCopies(system) > 0) return nullptr;  // Blocks gain more.
  engine::Values values = options.values;
  if (system.seed_parameter >= 0) values.SetSeed(system, options.seed);
  return engine::Lump(system, values, {}, options.t_start);
}

std::unique_ptr<RunImpl> RunLumped(const Problem& lumped, Start start,
                                   std::shared_ptr<const engine::System> written,
                                   const RunOptions& options, codegen::Cache& cache) {
  return std::make_unique<LumpedRun>(lumped, std::move(start), std::move(written), options, cache);
}

}  // namespace malkus::solve
