#pragma once

#include <cstdint>
#include <optional>

#include "server/engine/solve/run/row_batch.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Appends a row of these evaluated nodes, unless one is not finite. There must be room.
std::optional<Fault> AppendRow(double t, const expr::Evaluator& values,
                               std::span<const expr::NodeId> columns, Rows& rows);

// Writes a run's rows in order. A value that is not finite is a fault, and its row is not written;
// the point is then moved to that row, so that the fault can be explained.
class RowWriter {
 public:
  RowWriter(const Problem& problem, std::int64_t first_row)
      : problem_(problem), grid_(problem.grid()), first_(first_row), next_(first_row) {}

  // Since the start.
  double next_elapsed() const { return grid_.Elapsed(next_); }
  double last_elapsed() const { return grid_.Elapsed(next_ - 1); }
  // The rows before this one have been written elsewhere, or are not wanted.
  void SkipTo(std::int64_t row) { due_ = next_ = row; }
  std::int64_t written() const { return next_ - first_; }

  // See RowBatch::Foresee().
  void Foresee(double end) {
    if (batch_.is_open()) batch_.Foresee(end);
  }
  // The step that ends at the point is done. Rows at that very instant are left to the next, since
  // they hold the state after its events.
  [[gnu::always_inline]] void EndStep(double elapsed) {
    end_ = elapsed - SameInstant(elapsed);
    if (batch_.is_open()) {
      const bool has_all = batch_.AddUntil(end_);
      batch_.Forget();
      next_ = first_in_batch_ + batch_.size();
      if (has_all) return;
    }
    if (next_elapsed() < end_) due_ = grid_.RowsBefore(end_);
  }
  bool has_rows_due() const { return next_ < due_; }
  // Writes the step's rows from its polynomials, as far as there is room. If they `may_wait`, some
  // may be kept back, as may those of later steps, until Flush().
  std::optional<Fault> Write(Workspace& workspace, Rows& rows, bool may_wait);
  // Must be called before the rows are read, or the workspace or the problem is changed.
  std::optional<Fault> Flush(Workspace& workspace, Rows& rows);

  // Writes the row of the point itself, where no step follows it. There must be room.
  std::optional<Fault> WriteAtPoint(Workspace& workspace, Rows& rows);

 private:
  void MoveToNextRow(Workspace& workspace) const;

  const Problem& problem_;
  const Grid& grid_;
  std::int64_t first_;
  std::int64_t next_;
  std::int64_t due_ = 0;
  double end_ = 0;  // The rows that are due lie before this time.
  RowBatch batch_;
  std::int64_t first_in_batch_ = 0;
};

}  // namespace malkus::solve
