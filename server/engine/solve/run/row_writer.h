#pragma once

#include <cstdint>
#include <optional>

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
  std::int64_t next() const { return next_; }
  // The rows before this one have been written elsewhere, or are not wanted.
  void SkipTo(std::int64_t row) { due_ = next_ = row; }
  std::int64_t written() const { return next_ - first_; }

  // The step that ends at the point is done. Rows at that very instant are left to the next, since
  // they hold the state after its events.
  void EndStep(double elapsed);
  bool has_rows_due() const { return next_ < due_; }
  // Writes the step's rows from its polynomials, as far as there is room.
  std::optional<Fault> Write(Workspace& workspace, Rows& rows);

  // Writes the row of the point itself, where no step follows it. There must be room.
  std::optional<Fault> WriteAtPoint(Workspace& workspace, Rows& rows);

 private:
  std::int64_t WriteBatch(Workspace& workspace, Rows& rows, std::optional<Fault>& fault);

  const Problem& problem_;
  const Grid& grid_;
  std::int64_t first_;
  std::int64_t next_;
  std::int64_t due_ = 0;
};

}  // namespace malkus::solve
