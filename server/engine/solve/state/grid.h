#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"

namespace malkus::solve {

// The times of a run's rows: t_start + i*dt, and last t_end.
//
// Where t_start and dt are decimals, the sums are done on whole numbers of their last place. So
// the fourth row of dt = 0.1 is at 0.3, and at the very same number as the second of dt = 0.3.
struct Grid {
  static absl::StatusOr<Grid> Make(double t_start, double t_end, std::optional<double> dt);

  // Since the start. These two are also computed, in the same way, by Kernels::rows.
  double Elapsed(std::int64_t row) const { return static_cast<double>(row) * spacing / scale; }
  double Time(std::int64_t row) const {
    return base + (start + static_cast<double>(row) * spacing) / scale;
  }
  // How many rows, the one at t_end apart, lie before that time since the start.
  std::int64_t RowsBefore(double elapsed) const;

  double t_start = 0;
  double t_end = 0;
  double span = 0;
  std::int64_t last_row = 0;  // The number of the row at t_end.
  double spacing = 1;
  double scale = 1;
  double start = 0;
  double base = 0;
};

}  // namespace malkus::solve
