#include "server/engine/solve/run/blocks.h"

#include <deque>
#include <functional>
#include <queue>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/solve/run/coupling.h"
#include "server/engine/solve/run/diagnosis.h"
#include "server/engine/solve/run/joined_columns.h"
#include "server/engine/solve/run/split.h"
#include "server/engine/solve/run/stepper.h"

namespace malkus::solve {
namespace {

// A turn takes about a microsecond.
constexpr int kTurnsBetweenClockReadings = 32;
// Enough to pay for bringing a block into the CPU's cache. Blocks keep roughly abreast, so that the
// run shows progress, and finds a failure soon, however far off the next row is.
constexpr int kMostTurnsInARow = 256;

// Blocks take turns until each has the next row, which is then joined. The one that is furthest
// behind goes first. In *lockstep* it goes on only while it stays so. Then no block has begun a
// step after the time at which another stops the run, and all can be taken back to it.
class Blocks final : public RunImpl {
 public:
  Blocks(const Problem& whole, int copies, int block_size)
      : whole_(whole),
        columns_(whole, copies),
        split_(whole, copies, block_size, columns_.parts()),
        // Switches at one instant count once, so they too must come in order.
        in_lockstep_(split_.has_switching_rates() ||
                     std::ranges::any_of(whole.system().events, &engine::Event::stop)) {}

  // False if blocks cannot serve after all.
  bool Begin(const RunOptions& options, Start start, codegen::Cache& cache) {
    Checkpoint& checkpoint = start.checkpoint;
    if (!split_.shares_code() || !split_.Fits(checkpoint.switches)) return false;
    reached_ = checkpoint.elapsed;
    for (int i = 0; i < split_.block_count(); ++i) {
      base::Poll();
      problems_.emplace_back(
          split_.system(), start.grid,
          RunOptions{.rtol = options.rtol, .atol = options.atol, .values = split_.ValuesOf(i)},
          split_.structure());
      blocks_.emplace_back(problems_.back(), options.solver,
                           Start{start.grid, split_.Cut(checkpoint, i), start.first_row}, cache,
                           split_.ShareOf(i));
      waiting_.emplace(reached_, i);
    }
    row_.emplace(ColumnCount(problems_[0].system()), 1);
    return true;
  }

  Run::Progress Advance(Rows& rows, Clock::time_point deadline) override {
    for (int turns = 0; progress_ == Run::Progress::kPaused;) {
      if (turns >= kTurnsBetweenClockReadings) {
        if (Clock::now() >= deadline) break;
        turns = 0;
      }
      if (ChooseBlock()) {
        if (!TakeTurn()) return Run::Progress::kNeedsCompilation;
        ++turns;
      } else if (failed_) {
        Fail(blocks_[*failed_].failure());
      } else if (rows.full()) {
        break;
      } else {
        WriteRow(rows);
        turns += split_.block_count();
      }
    }
    return progress_;
  }

  void Compile() override {
    Stepper& block = blocks_[*current_];
    block.Compile();
    if (block.has_failed()) Fail(block.failure());
  }

  double elapsed() const override { return reached_; }
  const Failure& failure() const override { return failure_; }

  Statistics statistics() const override {
    Statistics all;
    for (const Stepper& block : blocks_) {
      Statistics each = block.statistics();
      if (each.steps == 0 && !all.solver.empty()) each.solver.clear();
      all.Add(each);
    }
    all.switches = switches_;
    all.rows = rows_;
    return all;
  }

  Checkpoint Save() override {
    std::vector<Checkpoint> parts;
    for (Stepper& block : blocks_) parts.push_back(block.Save());
    return split_.Join(parts, leader());
  }

 private:
  int leader() const { return stopper_.value_or(0); }
  bool IsPastEnd(double elapsed) const { return elapsed > end_ + SameInstant(end_); }

  // Makes one current, unless all have the next row or are past the end.
  bool ChooseBlock() {
    if (current_) return true;
    if (waiting_.empty() || IsPastEnd(waiting_.top().first)) return false;
    reached_ = std::max(reached_, waiting_.top().first);
    current_ = waiting_.top().second;
    waiting_.pop();
    turns_in_a_row_ = 0;
    return true;
  }

  // False if the block needs code.
  bool TakeTurn() {
    const int index = *current_;
    Stepper& block = blocks_[index];
    const std::int64_t switches = block.switch_count();
    if (!block.TakeTurn()) return false;
    const double now = block.elapsed();
    // Blocks agree on the time of a shared switch only as well as they do on the state.
    if (block.switch_count() != switches && now > switched_at_ * (1 + whole_.rtol())) {
      switched_at_ = now;
      ++switches_;
    }
    if (block.has_failed()) {
      if (!failed_ || std::pair(now, index) < std::pair(end_, *failed_)) {
        failed_ = index;
        end_ = now;
      }
    } else if (block.has_row()) {
      if (block.has_stopped() && !stopper_ && !failed_) {
        stopper_ = index;
        end_ = now;
      }
    } else if (IsPastEnd(now) || ++turns_in_a_row_ == kMostTurnsInARow ||
               (in_lockstep_ && !waiting_.empty() && now > waiting_.top().first)) {
      waiting_.emplace(now, index);
    } else {
      return true;
    }
    current_.reset();
    return true;
  }

  void WriteRow(Rows& rows) {
    for (int i = 0; i < split_.block_count(); ++i) {
      if (stopper_) blocks_[i].StopAt(end_);
      row_->Clear();
      blocks_[i].WriteRows(*row_);
      if (blocks_[i].has_failed()) return Fail(blocks_[i].failure());
      columns_.Take(*row_, split_.ShareOf(i), i == leader());
    }
    const bool is_last = blocks_[0].has_finished();
    reached_ = is_last ? blocks_[leader()].elapsed() : blocks_[0].last_row_elapsed();
    if (const std::optional<Fault> fault = columns_.Write(rows)) return ExplainColumn(*fault);
    ++rows_;
    if (is_last) {
      progress_ = Run::Progress::kFinished;
      return;
    }
    for (int i = 0; i < split_.block_count(); ++i) {
      if (!blocks_[i].has_row()) waiting_.emplace(blocks_[i].elapsed(), i);
    }
  }

  // From the whole state at the row's time.
  void ExplainColumn(const Fault& fault) {
    for (Stepper& block : blocks_) block.StopAt(reached_);
    const codegen::SmoothSystem smooth = codegen::Smooth(whole_.structure(), /*sliding=*/false);
    Point point(smooth.point, whole_.first_floor());
    point.Restore(Save());
    Fail(Explain(fault, whole_, smooth, point, Share{}));
  }

  void Fail(Failure failure) {
    failure_ = std::move(failure);
    progress_ = Run::Progress::kFailed;
  }

  const Problem& whole_;
  JoinedColumns columns_;
  Split split_;
  bool in_lockstep_;
  std::deque<Problem> problems_;
  std::deque<Stepper> blocks_;
  std::optional<Rows> row_;  // Of one block.

  // The blocks that do not have the next row, by the time that they have reached.
  using Waiting = std::pair<double, int>;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::optional<int> current_;
  int turns_in_a_row_ = 0;
  // The first block to have stopped or failed, and when.
  std::optional<int> stopper_;
  std::optional<int> failed_;
  double end_ = kInfinity;

  Run::Progress progress_ = Run::Progress::kPaused;
  Failure failure_;
  double reached_ = 0;
  double switched_at_ = 0;
  std::int64_t switches_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<RunImpl> RunInBlocks(const Problem& whole, const RunOptions& options,
                                     const Start& start, codegen::Cache& cache) {
  const bool may_split = IsOrdinary(whole.system()) && whole.system().tangents.count() == 0;
  const int copies = may_split ? IndependentCopies(whole.system()) : 0;
  const int block_size = copies > 0 ? Split::BlockSize(whole.system(), copies) : 0;
  if (block_size == 0 || HasRecordingEvents(whole.system())) return nullptr;
  auto blocks = std::make_unique<Blocks>(whole, copies, block_size);
  if (!blocks->Begin(options, start, cache)) return nullptr;
  return blocks;
}

}  // namespace malkus::solve
