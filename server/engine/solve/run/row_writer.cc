#include "server/engine/solve/run/row_writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

using codegen::kPadding;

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

void RowWriter::EndStep(double elapsed) {
  const double end = elapsed - SameInstant(elapsed);
  if (next_elapsed() < end) due_ = grid_.RowsBefore(end);
}

std::optional<Fault> RowWriter::Write(Workspace& workspace, Rows& rows) {
  std::optional<Fault> fault;
  while (has_rows_due() && !rows.full() && !fault) {
    std::int64_t count = 0;
    if (workspace.program().rows_per_call > 1) {
      count = WriteBatch(workspace, rows, fault);
    } else {
      workspace[codegen::Slot::kFirstRow] = grid_.Tick(next_);
      workspace.Call(workspace.program().kernels.rows);
      fault = CopyOneRow(workspace, rows);
      count = fault ? 0 : 1;
    }
    if (!grid_.is_even()) *rows.end_of_column(0) = grid_.Time(next_);
    rows.Extend(count);
    next_ += count;
  }
  if (fault) {
    workspace.Advance(next_elapsed() - workspace[codegen::Slot::kStepStart]);
    workspace.point().elapsed() = next_elapsed();
  }
  return fault;
}

// Returns how many of the rows are good.
std::int64_t RowWriter::WriteBatch(Workspace& workspace, Rows& rows, std::optional<Fault>& fault) {
  const codegen::Program& program = workspace.program();
  const auto room = static_cast<std::int64_t>(rows.capacity() - rows.count());
  // The kernels space the rows of one call evenly.
  const std::int64_t most = grid_.is_even() ? codegen::kRowsInBatch : 1;
  std::int64_t count = std::min({due_ - next_, room, most});
  double faults = 0;
  const bool at_once =
      count > codegen::kRowsInBatch / 2 && program.kernels.batch_of_rows != nullptr;
  for (std::int64_t i = 0; i < count; i += at_once ? count : program.rows_per_call) {
    workspace[codegen::Slot::kFirstRow] = grid_.Tick(next_ + i);
    workspace.Call(at_once ? program.kernels.batch_of_rows : program.kernels.rows, i);
    faults += workspace[codegen::Slot::kRowFault];
  }
  int column = 0;
  for (const codegen::Block& block : program.row_values) {
    const double* const values = workspace.At({codegen::Buffer::kWork, block.offset});
    for (std::int64_t i = 0; faults != 0 && i < count; ++i) {
      if (std::isfinite(values[i])) continue;
      fault = Fault{Fault::Kind::kBadColumn, column - 1};
      count = i;
    }
    // A copy of fixed length is a few instructions. What it writes too much is overwritten later.
    if (count <= kPadding && room >= kPadding) {
      std::memcpy(rows.end_of_column(column), values, kPadding * sizeof(double));
    } else {
      std::copy_n(values, count, rows.end_of_column(column));
    }
    ++column;
  }
  return count;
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
