#include "server/engine/solve/state/grid.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "absl/strings/str_format.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"

namespace malkus::solve {
namespace {

constexpr double kLargestExactWhole = 0x1p53;
constexpr int kDefaultIntervals = 1000;

// The time from `from` to `to`, in that many parts. Decimals are subtracted exactly.
double Interval(double from, double to, double parts = 1) {
  const std::optional<double> scale =
      DecimalScale({from, to}, 2 * std::max(std::abs(from), std::abs(to)));
  return scale ? (std::rint(to * *scale) - std::rint(from * *scale)) / (*scale * parts)
               : (to - from) / parts;
}

absl::Status Validate(double t_start, double t_end, std::optional<double> dt) {
  if (!std::isfinite(t_end - t_start)) {
    return absl::InvalidArgumentError("t_start and t_end must be finite numbers");
  }
  if (t_end < t_start) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "t_end (%s) is before t_start (%s)", expr::NumberText(t_end), expr::NumberText(t_start)));
  }
  if (dt && !(*dt > 0 && std::isfinite(*dt))) {
    return absl::InvalidArgumentError("dt must be a positive number, not " + expr::NumberText(*dt));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<double> DecimalScale(std::initializer_list<double> values, double largest) {
  double scale = 1;
  // Powers of ten are exact up to 1e22.
  for (int digits = 0; digits <= 22 && largest * scale < kLargestExactWhole; ++digits) {
    const auto is_whole = [&](double x) { return std::rint(x * scale) / scale == x; };
    if (std::ranges::all_of(values, is_whole)) return scale;
    scale *= 10;
  }
  return std::nullopt;
}

absl::StatusOr<Grid> Grid::Make(double t_start, double t_end, std::optional<double> dt) {
  if (absl::Status status = Validate(t_start, t_end, dt); !status.ok()) return status;
  Grid grid{.t_start = t_start, .t_end = t_end, .span = Interval(t_start, t_end), .base = t_start};
  if (grid.span == 0) return grid;
  const double largest = std::max(std::abs(t_start), std::abs(t_end));
  const double step = dt.value_or(Interval(t_start, t_end, kDefaultIntervals));
  if (step <= kEpsilon * largest) {
    return absl::InvalidArgumentError(
        absl::StrFormat("dt (%s) is too small: near t = %s, rows so close would have the same time",
                        expr::NumberText(step), expr::NumberText(largest)));
  }
  grid.spacing = step;
  if (const std::optional<double> both = DecimalScale({t_start, step}, 2 * largest + step)) {
    grid.scale = *both;
    grid.start = std::rint(t_start * grid.scale);
    grid.base = 0;
  } else {
    grid.scale = DecimalScale({step}, grid.span + step).value_or(1);
  }
  if (grid.scale != 1) grid.spacing = std::rint(step * grid.scale);

  const double rounding = std::min(SameInstant(largest), std::min(step, grid.span) / 4);
  grid.last_row = INT64_MAX;
  grid.last_row = grid.RowsBefore(grid.span - rounding);
  return grid;
}

absl::StatusOr<Grid> Grid::At(double t_start, std::span<const double> times) {
  auto given = std::make_shared<Given>(Given{.times = {times.begin(), times.end()}});
  for (const double& t : times) {
    const double elapsed = Interval(t_start, t);
    if (!std::isfinite(elapsed) || elapsed < 0) {
      return absl::InvalidArgumentError(
          absl::StrFormat("a row cannot lie at t = %s, in a run that starts at t = %s",
                          expr::NumberText(t), expr::NumberText(t_start)));
    }
    if (!given->elapsed.empty() && elapsed <= given->elapsed.back() + 2 * SameInstant(elapsed)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the times of rows must rise by more than rounding, but %s follows %s",
                          expr::NumberText(t), expr::NumberText((&t)[-1])));
    }
    given->elapsed.push_back(elapsed);
    base::Poll();
  }
  return Grid{.t_start = t_start,
              .t_end = times.back(),
              .span = given->elapsed.back(),
              .last_row = std::ssize(times) - 1,
              .base = t_start,
              .given = given};
}

std::int64_t Grid::RowsBefore(double elapsed) const {
  if (!is_even()) {
    const auto first = given->elapsed.begin();
    return std::lower_bound(first, first + last_row, elapsed) - first;
  }
  // The estimate is off by rounding at most.
  auto rows = static_cast<std::int64_t>(std::max(0.0, elapsed * (scale / spacing)));
  while (Elapsed(rows) < elapsed) ++rows;
  while (rows > 0 && Elapsed(rows - 1) >= elapsed) --rows;
  return std::min(rows, last_row);
}

}  // namespace malkus::solve
