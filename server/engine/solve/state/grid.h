#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

// The least power of ten that makes all the values whole, with `largest` still exact.
std::optional<double> DecimalScale(std::initializer_list<double> values, double largest);

// The times of a run's rows: t_start + i*dt and last t_end, or any that are given.
//
// Where t_start and dt are decimals, the sums are done on whole numbers of their last place. So
// the fourth row of dt = 0.1 is at 0.3, and at the very same number as the second of dt = 0.3.
struct Grid {
  static absl::StatusOr<Grid> Make(double t_start, double t_end, std::optional<double> dt);
  // The last of the times, of which there is one at least, is the end.
  static absl::StatusOr<Grid> At(double t_start, std::span<const double> times);

  bool is_even() const { return given == nullptr; }
  // What Kernels::rows takes for the row: its number, or on an uneven grid its time since the
  // start.
  double Tick(std::int64_t row) const {
    if (is_even()) return static_cast<double>(row);
    return row <= last_row ? given->elapsed[row] : kInfinity;
  }
  // Since the start. These two are also computed, in the same way, by Kernels::rows.
  double Elapsed(std::int64_t row) const { return Tick(row) * spacing / scale; }
  double Time(std::int64_t row) const {
    return is_even() ? base + (start + Tick(row) * spacing) / scale : given->times[row];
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
  struct Given {
    std::vector<double> times;
    std::vector<double> elapsed;
  };
  std::shared_ptr<const Given> given;
};

}  // namespace malkus::solve
