#include "server/engine/solve/run/row_batch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

using FourRows = double __attribute__((vector_size(32), aligned(8), may_alias));

// As Grid::Elapsed() and Grid::Time(), for a count that four divides.
__attribute__((target_clones("avx", "default"))) void FillEvenTimes(
    const Grid& grid, std::int64_t first, std::int64_t count, double* elapsed, double* times) {
  const auto [spacing, scale, start, base] =
      std::array{grid.spacing, grid.scale, grid.start, grid.base};
  FourRows row = FourRows{0, 1, 2, 3} + static_cast<double>(first);
  for (std::int64_t i = 0; i < count; i += 4, row += 4) {
    const FourRows since = row * spacing / scale;
    *reinterpret_cast<FourRows*>(elapsed + i) = since;
    *reinterpret_cast<FourRows*>(times + i) =
        base + (start == 0 ? since : (start + row * spacing) / scale);
  }
}

// Whether all are finite.
__attribute__((target_clones("avx", "default"))) bool CopyFinite(const double* from,
                                                                 std::int64_t count, double* to) {
  FourRows zeros[2] = {};
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int half = 0; half < 2; ++half) {
      const FourRows values = reinterpret_cast<const FourRows*>(from + i)[half];
      reinterpret_cast<FourRows*>(to + i)[half] = values;
      zeros[half] += 0 * values;
    }
  }
  const FourRows all = zeros[0] + zeros[1];
  double zero = (all[0] + all[1]) + (all[2] + all[3]);
  for (; i < count; ++i) zero += 0 * (to[i] = from[i]);
  return zero == 0;
}

}  // namespace

void RowBatch::Open(Workspace& workspace, const Grid& grid, std::int64_t first, std::int64_t most) {
  const codegen::Program& program = workspace.program();
  workspace_ = &workspace;
  series_ = program.kernels.row_series;
  width_ = program.rows_per_call;
  capacity_ = std::min<std::int64_t>({most, codegen::kRowsInBatch, grid.last_row - first});
  size_ = ready_ = 0;
  double* const elapsed = workspace.At(program.row_elapsed);
  double* const times = workspace.At({codegen::Buffer::kWork, program.row_values[0].offset});
  elapsed_ = elapsed;
  const std::int64_t count = codegen::Padded(capacity_) + codegen::kPadding;
  const std::int64_t on_grid = std::min(count, grid.last_row - first);
  if (grid.is_even()) FillEvenTimes(grid, first, count, elapsed, times);
  for (std::int64_t i = 0; !grid.is_even() && i < on_grid; ++i) {
    elapsed[i] = grid.Elapsed(first + i);
    times[i] = grid.Time(first + i);
  }
  // The last row is written from the point itself.
  std::fill(elapsed + on_grid, elapsed + count, kInfinity);
}

std::optional<Fault> RowBatch::Close(Rows& rows) {
  Workspace& workspace = *std::exchange(workspace_, nullptr);
  const codegen::Program& program = workspace.program();
  for (std::int64_t i = 0; program.kernels.rows != nullptr && i < size_; i += width_)
    workspace.Call(program.kernels.rows, i);
  std::optional<Fault> fault;
  for (int column = 0; const codegen::Block& block : program.row_values) {
    const double* const values = workspace.At({codegen::Buffer::kWork, block.offset});
    if (!CopyFinite(values, size_, rows.end_of_column(column))) {
      size_ =
          std::find_if(values, values + size_, [](double x) { return !std::isfinite(x); }) - values;
      fault = Fault{Fault::Kind::kBadColumn, column - 1};
    }
    ++column;
  }
  rows.Extend(size_);
  return fault;
}

}  // namespace malkus::solve
