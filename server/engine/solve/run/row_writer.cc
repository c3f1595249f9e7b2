#include "server/engine/solve/run/row_writer.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// Appends the values of the column numbered `index`, where t is -1, to the row being built.
std::optional<Fault> Append(std::span<const double> values, int index, Rows& rows,
                            std::size_t& column) {
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (!std::isfinite(values[i])) return Fault{Fault::Kind::kBadColumn, index, i};
    *rows.end_of_column(column++) = values[i];
  }
  return std::nullopt;
}

std::optional<Fault> CopyOneRow(const Workspace& workspace, Rows& rows) {
  std::size_t column = 0;
  int index = -1;
  for (const codegen::Block& block : workspace.program().row_values) {
    const std::span values(workspace.At({codegen::Buffer::kWork, block.offset}), block.count());
    if (std::optional<Fault> fault = Append(values, index++, rows, column)) return fault;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Fault> AppendRow(double t, const expr::Evaluator& values,
                               std::span<const expr::NodeId> columns, Rows& rows) {
  std::size_t column = 0;
  *rows.end_of_column(column++) = t;
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (std::optional<Fault> fault = Append(values[columns[i]], i, rows, column)) return fault;
  }
  rows.Extend(1);
  return std::nullopt;
}

std::optional<Fault> RowWriter::Write(Workspace& workspace, Rows& rows, bool may_wait) {
  const codegen::Program& program = workspace.program();
  const bool waits = may_wait && program.rows_can_wait;
  while (has_rows_due()) {
    if (std::optional<Fault> fault = Flush(workspace, rows)) return fault;
    if (rows.full()) break;
    if (program.rows_per_call > 1) {
      const auto room = static_cast<std::int64_t>(rows.capacity() - rows.count());
      batch_.Open(workspace, grid_, next_, waits ? room : std::min(room, due_ - next_));
      batch_.AddUntil(end_);
      first_in_batch_ = next_;
      next_ += batch_.size();
      continue;
    }
    workspace[codegen::Slot::kFirstRow] = grid_.Tick(next_);
    workspace.Call(program.kernels.rows);
    if (std::optional<Fault> fault = CopyOneRow(workspace, rows)) {
      MoveToNextRow(workspace);
      return fault;
    }
    if (!grid_.is_even()) *rows.end_of_column(0) = grid_.Time(next_);
    rows.Extend(1);
    ++next_;
  }
  return waits ? std::nullopt : Flush(workspace, rows);
}

std::optional<Fault> RowWriter::Flush(Workspace& workspace, Rows& rows) {
  if (!batch_.is_open()) return std::nullopt;
  const std::optional<Fault> fault = batch_.Close(rows);
  next_ = first_in_batch_ + batch_.size();
  if (fault) MoveToNextRow(workspace);
  return fault;
}

// If the row has waited, its step is gone, and only what the columns read can be put back.
void RowWriter::MoveToNextRow(Workspace& workspace) const {
  if (!workspace.program().rows_can_wait)
    workspace.Advance(next_elapsed() - workspace[codegen::Slot::kStepStart]);
  for (const auto& [offset, values] : workspace.program().row_states)
    workspace.point().state()[offset] = workspace.At(values)[batch_.size()];
  workspace.point().elapsed() = next_elapsed();
}

std::optional<Fault> RowWriter::WriteAtPoint(Workspace& workspace, Rows& rows) {
  const double elapsed = workspace.point().elapsed();
  const std::int64_t row = grid_.RowsBefore(elapsed - SameInstant(elapsed));
  const bool on_grid = grid_.Elapsed(row) - elapsed <= SameInstant(elapsed);
  double t = on_grid ? grid_.Time(row) : grid_.t_start + elapsed;
  if (elapsed >= problem_.end().elapsed) t = problem_.end().t;

  const codegen::SmoothSystem& system = workspace.program().system;
  const expr::Evaluator& values = workspace.EvaluateColumns(problem_);
  if (std::optional<Fault> fault = AppendRow(t, values, system.columns, rows)) return fault;
  due_ = ++next_;
  return std::nullopt;
}

}  // namespace malkus::solve
